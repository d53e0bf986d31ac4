"""The trained weights, as they ship. Importing this costs no torch."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save

from detoxeval.core.files import write_bytes
from detoxeval.models.lite.heads import FORMAT, Weights

SHIPPED = Path(__file__).with_name("critic.safetensors")

FAULTS = ("changed", "unlike", "broken", "rude")
"""What the critic looks for: another claim, little in common, broken grammar, and rudeness."""

TOXIC_WORDS = 3
"""The most that are named for one output."""

CRITIC = "critic."
"""The prefix of the network's weights."""


def save_weights(path: Path, weights: Weights) -> None:
    """Write the weights in the format of `lite`'s heads. The network's need only 16 bits."""
    tensors = {
        name: np.ascontiguousarray(array, np.float16 if name.startswith(CRITIC) else np.float32)
        for name, array in weights.items()
    }
    write_bytes(path, save(tensors, metadata={"format": str(FORMAT)}))
