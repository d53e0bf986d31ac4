"""The trained weights, as they ship. Importing this costs no torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

from detoxeval.core.files import check_format, write_bytes

FORMAT = 1
SHIPPED = Path(__file__).with_name("heads.safetensors")

Array = NDArray[Any]
Weights = Mapping[str, Array]


def load_heads(path: Path = SHIPPED) -> Weights:
    with safe_open(path, framework="numpy") as file:
        check_format(path, file.metadata().get("format"), FORMAT)
        stored = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    return {name: _as(array, np.float32) for name, array in stored.items()}


def save_heads(path: Path, weights: Weights) -> None:
    """Write the weights. The n-gram tables, nearly all of the size, need only 16 bits."""
    tensors = {
        name: _as(array, np.float16 if name.endswith(".ngrams") else np.float32)
        for name, array in weights.items()
    }
    write_bytes(path, save(tensors, metadata={"format": str(FORMAT)}))


def _as(array: Array, precision: type[np.floating]) -> Array:
    return np.ascontiguousarray(array, precision if array.dtype.kind == "f" else np.int32)


def sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def perceptron(inputs: Array, weights: Weights, name: str) -> Array:
    """Run the network of one hidden layer that `weights` holds under `name`."""
    hidden = np.maximum(inputs @ weights[f"{name}.hidden"] + weights[f"{name}.hidden_bias"], 0)
    return np.asarray(hidden @ weights[f"{name}.output"] + weights[f"{name}.output_bias"])
