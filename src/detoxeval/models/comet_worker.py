"""The script that runs a COMET model in its own environment, where detoxeval is not installed.

Each line of its input is a JSON list of a method's name and arguments, and gets one line in answer.
"""

import json
import logging
import os
import sys
import warnings
from pathlib import Path
from typing import Any

Triple = tuple[str, str, str | None]

_CONSTANT = "embeddings.position_ids"  # Older transformers saved it with the weights.
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory")  # MPS and a CPU have no class for it.


class Worker:
    """Holds one COMET model. The client calls its public methods by name."""

    def load(self, settings: str, weights: str, encoder: str, device: str) -> dict[str, Any]:
        import torch
        import yaml
        from comet.models import UnifiedMetric, str2model

        logging.disable(logging.WARNING)
        hparams = yaml.load(Path(settings).read_bytes(), yaml.BaseLoader)
        reports = []
        architecture: Any = str2model[hparams["class_identifier"]]

        class Reporting(architecture):  # type: ignore[misc]
            def load_state_dict(self, *arguments: Any, **options: Any) -> Any:
                reports.append(super().load_state_dict(*arguments, **options))
                return reports[-1]

        # The library's own loader does the same, but cannot be told where the encoder is.
        patched = hparams.get("layer_transformation") == "sparsemax_patch"
        model = Reporting.load_from_checkpoint(
            weights,
            map_location="cpu",
            strict=False,
            pretrained_model=encoder,
            load_pretrained_weights=False,
            local_files_only=True,
            **({"layer_transformation": "softmax"} if patched else {}),
        )
        if missing := [key for key in reports[0].missing_keys if not key.endswith(_CONSTANT)]:
            raise ValueError(f"{weights} lacks the weights {missing[:3]}: scores would be random.")
        if len(model.encoder.tokenizer("a")["input_ids"]) < 3:
            raise ValueError(f"the tokenizer in {encoder} puts no special tokens around a text.")
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        torch.set_float32_matmul_precision("highest")
        self._model, self._device = model.to(device).eval(), device
        self._limit = model.encoder.max_positions - 2
        return {"device": device, "limit": self._limit, "joins": isinstance(model, UnifiedMetric)}

    def tokenize(self, texts: list[str]) -> Any:
        tokenizer = self._model.encoder.tokenizer
        return tokenizer(texts, truncation=True, max_length=self._limit)["input_ids"]

    def score(self, triples: list[Triple]) -> list[float]:
        samples = [
            {"mt": output, "src": source} | ({} if reference is None else {"ref": reference})
            for output, source, reference in triples
        ]
        scores: dict[int, float] = {}
        # The library reads the keys of a batch's first sample, and applies them to all.
        for referenced in (True, False):
            if alike := [
                at for at, sample in enumerate(samples) if ("ref" in sample) == referenced
            ]:
                if not referenced and self._model.requires_references():
                    raise ValueError("this COMET model needs references, and some rows have none.")
                scores.update(zip(alike, self._predict([samples[at] for at in alike]), strict=True))
        return [scores[at] for at in range(len(samples))]

    def _predict(self, samples: list[dict[str, str]]) -> Any:
        """Run the step of `predict`, without moving the weights to the device for each call."""
        import torch
        from lightning_fabric.utilities import move_data_to_device

        batch = move_data_to_device(self._model.prepare_for_inference(samples), self._device)
        with torch.inference_mode():
            return self._model.predict_step(batch).scores.tolist()


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints must not pass for an answer.
    warnings.simplefilter("ignore", UserWarning)
    worker = Worker()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        try:
            answer = {"value": getattr(worker, method)(*arguments)}
        except Exception as error:  # Each is sent to the client, which raises it.
            name = type(error).__name__
            memory = name.endswith("MemoryError") or any(s in str(error) for s in _OUT_OF_MEMORY)
            answer = {"error": f"{name}: {error}", "memory": memory}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
