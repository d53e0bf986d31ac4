"""A model's settings and weights, each of which must be understood or the tuned path is off."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


class UnsupportedError(Exception):
    """The tuned path does not take these files, so they are for the plain path."""


def read_settings(path: Path) -> Any:
    if not path.is_file():
        raise UnsupportedError(path)
    return json.loads(path.read_bytes())


def expect(settings: Mapping[str, Any], **values: object) -> None:
    """Require these values. Each is the library's default, so a setting may also be absent."""
    if other := [key for key, value in values.items() if settings.get(key, value) != value]:
        raise UnsupportedError(other)


def require(settings: Mapping[str, Any], *keys: str) -> list[Any]:
    """The values of `keys`, all of which must be there."""
    if absent := [key for key in keys if key not in settings]:
        raise UnsupportedError(absent)
    return [settings[key] for key in keys]


def read_weights(folder: Path, *names: str) -> dict[str, Tensor] | None:
    """A folder's weights, if any. `names` may give another safetensors file and pickle."""
    safe, pickled = (folder / name for name in names or WEIGHT_FILES)
    if safe.is_file():
        return load_file(safe)
    if pickled.is_file():
        state: dict[str, Tensor] = torch.load(pickled, map_location="cpu", weights_only=True)
        return state
    return None


class Checkpoint:
    """Hands out each weight once, so that what is left over shows."""

    def __init__(self, state: Mapping[str, Tensor] | None) -> None:
        if state is None:
            raise UnsupportedError("no single file of weights")
        self._state = dict(state)

    def take(self, name: str) -> nn.Parameter:
        if name not in self._state:
            raise UnsupportedError(name)
        return nn.Parameter(self._state.pop(name).float(), requires_grad=False)

    def linear(self, name: str) -> nn.Linear:
        weight = self.take(f"{name}.weight")
        layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
        layer.weight, layer.bias = weight, self.take(f"{name}.bias")
        return layer

    def norm(self, name: str, epsilon: float) -> nn.LayerNorm:
        weight = self.take(f"{name}.weight")
        layer = nn.LayerNorm(len(weight), epsilon, device="meta")
        layer.weight, layer.bias = weight, self.take(f"{name}.bias")
        return layer

    def finish(self, *unused: str) -> None:
        """Refuse leftover weights, but for the `unused` prefixes, which affect no value."""
        if left := [name for name in self._state if not name.startswith(unused)]:
            raise UnsupportedError(left)
