"""A sentence-transformers model: text → embedding."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from detoxeval.core.errors import ModelError
from detoxeval.models.base import Ids, Input, Tokens
from detoxeval.models.encoders.packed import (
    Checkpoint,
    Encoder,
    UnsupportedError,
    expect,
    read_settings,
    read_weights,
    require,
)
from detoxeval.models.loading import (
    load_pretrained,
    load_tokenizer,
    require_vocabulary,
    token_ids,
)
from detoxeval.models.runtime import Runtime, calibration_texts, pad, tuned_or_plain

_POOLED = {"module_input_name": "sentence_embedding", "module_output_name": "sentence_embedding"}
_TRANSFORMER = {
    "do_lower_case": False,
    "transformer_task": "feature-extraction",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
    "module_output_name": "token_embeddings",
}
_DENSE = _POOLED | {"bias": True, "activation_function": "torch.nn.modules.activation.Tanh"}
_OLD_POOLING = {"pooling_mode_cls_token": "cls", "pooling_mode_mean_tokens": "mean"}
_FORMS = [
    ["Transformer", "Pooling", *dense, *normalize]
    for dense in ([], ["Dense"])
    for normalize in ([], ["Normalize"])
]


class PackedEmbedder(nn.Module):
    """The tuned embedder: an encoder, pooling, and optionally a dense layer and a norm."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        parts = _parts(folder)
        base = parts["Transformer"]
        settings = read_settings(base / "sentence_bert_config.json")
        _only(settings, _TRANSFORMER, "max_seq_length")
        self.first_only = _pooling(read_settings(parts["Pooling"] / "config.json")) == "cls"
        self.normalised = "Normalize" in parts
        if self.normalised and (path := parts["Normalize"] / "config.json").is_file():
            _only(read_settings(path), _POOLED)
        self.head = _dense(parts["Dense"]) if "Dense" in parts else nn.Identity()
        config, weights = read_settings(base / "config.json"), Checkpoint(read_weights(base))
        self.encoder = Encoder(config, weights, "")
        weights.finish("embeddings.position_ids", "pooler.")
        self._tokenizer = load_tokenizer(base)
        self.limit: int = settings.get("max_seq_length") or min(
            self._tokenizer.model_max_length, *require(config, "max_position_embeddings")
        )

    def tokenize(self, texts: list[str]) -> list[Ids]:
        return token_ids(self._tokenizer, texts, self.limit)

    def forward(self, sequences: Sequence[Ids]) -> Tensor:
        embeddings: Tensor = self.head(self.encoder(sequences, first_only=self.first_only))
        return functional.normalize(embeddings) if self.normalised else embeddings


def _parts(folder: Path) -> dict[str, Path]:
    if (path := folder / "config_sentence_transformers.json").is_file():
        expect(
            read_settings(path),
            default_prompt_name=None,
            truncate_dim=None,
            model_type="SentenceTransformer",
        )
    modules = read_settings(folder / "modules.json")
    names = [module["type"].rpartition(".")[2] for module in modules]
    stock = all(module["type"].startswith("sentence_transformers.") for module in modules)
    if not stock or names not in _FORMS:
        raise UnsupportedError(names)
    return {name: folder / module["path"] for name, module in zip(names, modules, strict=True)}


def _pooling(settings: Mapping[str, Any]) -> str:
    modes = [
        value if key == "pooling_mode" else _OLD_POOLING.get(key)
        for key, value in settings.items()
        if key.startswith("pooling_mode") and value
    ]
    if modes not in (["cls"], ["mean"]):
        raise UnsupportedError(modes)
    return str(modes[0])


def _dense(folder: Path) -> nn.Module:
    _only(read_settings(folder / "config.json"), _DENSE, "in_features", "out_features")
    weights = Checkpoint(read_weights(folder))
    layer = weights.linear("linear")
    weights.finish()
    return nn.Sequential(layer, nn.Tanh())


def _only(settings: Mapping[str, Any], fixed: Mapping[str, object], *free: str) -> None:
    """Refuse settings that differ from `fixed`, or have a key neither there nor in `free`."""
    expect(settings, **fixed)
    if unknown := set(settings) - {*fixed, *free}:
        raise UnsupportedError(unknown)


class PlainEmbedder(nn.Module):
    """The network as sentence-transformers runs it, where `PackedEmbedder` cannot."""

    def __init__(self, folder: Path) -> None:
        from sentence_transformers import SentenceTransformer

        super().__init__()
        if not (folder / "modules.json").is_file():
            raise ModelError(
                f"{folder} has no modules.json, so it is not a sentence-transformers model and "
                "does not say how its tokens are pooled."
            )
        self.network = SentenceTransformer(str(folder), device="cpu", local_files_only=True)
        encoder: Any = getattr(self.network[0], "auto_model", None)
        if encoder is None or self.network.default_prompt_name:
            raise ModelError("only embedders that start with a transformer and no prompt can run.")
        self.encoder = encoder
        self.limit: int = self.network.max_seq_length or sys.maxsize
        require_vocabulary(folder, self.network.tokenizer)
        # sentence-transformers hides the load report. Weights are mapped, so asking again is cheap.
        subfolder = json.loads((folder / "modules.json").read_text())[0]["path"]
        load_pretrained(type(encoder), folder / subfolder, unused=("pooler.",))

    def tokenize(self, texts: list[str]) -> list[Ids]:
        features = self.network.preprocess(list(texts))
        padded = features["input_ids"].numpy().astype(np.int32)
        masks = features["attention_mask"].numpy().astype(bool)
        return [ids[mask] for ids, mask in zip(padded, masks, strict=True)]

    def forward(self, sequences: Sequence[Ids]) -> Tensor:
        features = pad(sequences, self.network.tokenizer.pad_token_id, self.network.device)
        embeddings: Tensor = self.network(features)["sentence_embedding"]
        return embeddings[:, : self.network.truncate_dim]


class Embedder:
    """The `Model` that embeds texts, on the tuned path if it can."""

    def __init__(self, folders: Mapping[str, Path], device: str, fast: bool) -> None:
        runtime = Runtime(device)
        folder = folders["weights"]
        self.network = tuned_or_plain(lambda: PackedEmbedder(folder), lambda: PlainEmbedder(folder))
        self._runtime, self.device, self.workers = runtime, runtime.device, runtime.workers
        self.budget = runtime.place(self.network)
        self.tokenizes_ahead = self.device != "cpu"
        if fast:
            usual = self.tokenize(calibration_texts())
            # Not dithered: where two texts share a rounding, its error cancels in their cosine.
            runtime.make_fast([self.network.encoder], lambda: self.compute(usual))

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        return [(ids,) for ids in self.network.tokenize([str(text) for (text,) in inputs])]

    def at_limit(self, tokens: Tokens) -> bool:
        return len(tokens[0]) >= self.network.limit

    def compute(self, batch: Sequence[Tokens]) -> NDArray[np.float32]:
        return self._runtime.rows(self.network, [ids for (ids,) in batch]).cpu().numpy()
