"""An embedder in our two precisions and in ONNX Runtime's: MODEL TEXTS FIGURES.

All get the same batches, sorted by length, with a thread for each core. Loading is not timed,
and the times are CPU times.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from transformers import AutoModel

from detoxeval.models.base import plan_batches
from detoxeval.models.kinds import load_model
from detoxeval.models.runtime import pad
from detoxeval.scoring.inference import compute_batches


class FirstState(torch.nn.Module):
    def __init__(self, folder):
        super().__init__()
        self.encoder = AutoModel.from_pretrained(folder, attn_implementation="eager")

    def forward(self, input_ids, attention_mask):
        return self.encoder(input_ids, attention_mask).last_hidden_state[:, 0]


class Peer:
    """A `Model` that runs the encoder in ONNX Runtime, and then our pooling's last steps."""

    def __init__(self, path, ours):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session, self._head = onnxruntime.InferenceSession(path, options), ours.network.head
        self.workers = ours.workers

    def compute(self, batch):
        features = pad([ids for (ids,) in batch], 0, "cpu")
        (states,) = self._session.run(None, {key: ids.numpy() for key, ids in features.items()})
        return torch.nn.functional.normalize(self._head(torch.from_numpy(states))).numpy()


def export(folder, work):
    """The fused graph in 32 bits, and in 8 with weights that AVX2 does not saturate on."""
    example = pad([np.arange(5), np.arange(3)], 0, "cpu")
    torch.onnx.export(
        FirstState(folder).eval(),
        tuple(example.values()),
        work / "plain.onnx",
        input_names=list(example),
        dynamic_axes={name: {0: "texts", 1: "tokens"} for name in example},
        dynamo=False,
    )
    optimize_model(str(work / "plain.onnx"), "bert").save_model_to_file(str(work / "fp32.onnx"))
    quantize_dynamic(
        *(work / "fp32.onnx", work / "int8.onnx"),
        op_types_to_quantize=["MatMul", "Attention"],
        per_channel=True,
        reduce_range=torch.backends.cpu.get_cpu_capability() == "AVX2",
        weight_type=QuantType.QInt8,
        extra_options={"DefaultTensorType": 1},
    )
    return work / "fp32.onnx", work / "int8.onnx"


def main():
    folder, texts, target = map(Path, sys.argv[1:])
    exact, fast = (load_model("embedder", {"weights": folder}, "cpu", on) for on in (False, True))
    tokens = exact.tokenize([(text,) for text in json.loads(texts.read_text())])
    batches = [[tokens[at] for at in batch] for batch in plan_batches(exact, tokens)]
    with tempfile.TemporaryDirectory() as work:
        plain, small = (Peer(path, exact) for path in export(folder, Path(work)))
    ways = {"ours, exact": exact, "ours, fast": fast}
    ways |= {"ONNX Runtime, 32 bits": plain, "ONNX Runtime, int8": small}
    figures, expected = {}, None
    for way, model in ways.items():
        dict(compute_batches(model, batches[: model.workers], way))  # The first are slower.
        start = time.process_time()
        ready = dict(compute_batches(model, batches, way))
        seconds = time.process_time() - start
        values = np.concatenate([ready[at] for at in range(len(batches))])
        expected = values if expected is None else expected
        figures[way] = seconds, float(np.square(values - expected).sum(1).mean())
    target.write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
