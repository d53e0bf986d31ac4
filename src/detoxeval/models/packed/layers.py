"""A checkpoint's weights, and the layers that run them on sequences with no padding."""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from detoxeval.models.base import Ids
from detoxeval.models.products import gelu_in_place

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


class Pack:
    """Sequences end to end. Neighbours of one length form a run, which attention takes at once."""

    def __init__(self, sequences: Sequence[Ids], device: torch.device) -> None:
        self.lengths = [len(ids) for ids in sequences]
        self.runs = [(len(list(alike)), length) for length, alike in groupby(self.lengths)]
        self.ids = torch.from_numpy(np.concatenate(sequences)).to(device)
        self.firsts = torch.from_numpy(np.cumsum([0, *self.lengths[:-1]])).to(device)

    def split(self, tokens: Tensor) -> list[Tensor]:
        """Reshape (token, width) into one (sequence, position, width) for each run."""
        # Where only the first token of each sequence is left, every run has length 1.
        whole = len(tokens) == len(self.ids)
        blocks = tokens.split([count * (length if whole else 1) for count, length in self.runs])
        return [
            block.unflatten(0, (count, -1))
            for block, (count, _) in zip(blocks, self.runs, strict=True)
        ]


class Layer(nn.Module):
    """One transformer layer, on the tokens of a `Pack`."""

    PROJECTIONS = ("query", "key", "value")

    def __init__(self, weights: Checkpoint, name: str, heads: int, epsilon: float) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value = (
            weights.linear(f"{name}.attention.self.{part}") for part in self.PROJECTIONS
        )
        self.merge = weights.linear(f"{name}.attention.output.dense")
        self.merged_norm = weights.norm(f"{name}.attention.output.LayerNorm", epsilon)
        self.widen = weights.linear(f"{name}.intermediate.dense")
        self.narrow = weights.linear(f"{name}.output.dense")
        self.norm = weights.norm(f"{name}.output.LayerNorm", epsilon)
        self.projections: nn.Linear | None = None
        self._product_type = torch.float32

    def fuse(self) -> None:
        """Project queries, keys and values at once, so that their input is converted only once."""
        parts = (self.query, self.key, self.value)
        fused = nn.Linear(self.key.in_features, 3 * self.key.out_features, device="meta")
        for name in ("weight", "bias"):
            joined = torch.cat([getattr(part, name) for part in parts])
            setattr(fused, name, nn.Parameter(joined, requires_grad=False))
        self.projections = fused
        del self.query, self.key, self.value

    def halve(self) -> None:
        """Multiply and attend in 16-bit floats. Norms, and the sums before them, keep 32 bits."""
        self._product_type = torch.float16
        for child in self.children():
            if isinstance(child, nn.Linear):
                child.half().__class__ = nn.Linear
        for name, buffer in self.named_buffers():
            setattr(self, name, buffer.half())

    def forward(self, states: Tensor, pack: Pack, *, first_only: bool = False) -> Tensor:
        """The next states. `first_only` is for a last layer read only at each first token."""
        asking = states[pack.firsts] if first_only else states
        if self.projections:
            query, *others = self.projections(states.to(self._product_type)).chunk(3, 1)
            projected = (query[pack.firsts] if first_only else query, *others)
        else:
            projected = (self.query(asking), self.key(states), self.value(states))
        runs = zip(*map(pack.split, projected), strict=True)
        attended = (self.attend(*map(self.by_head, run)) for run in runs)
        context = torch.cat([run.transpose(1, 2).flatten(2).flatten(0, 1) for run in attended])
        merged = self.merged_norm(self.merge(context).float().add_(asking))
        widened = gelu_in_place(self.widen(merged.to(self._product_type)))
        result: Tensor = self.norm(self.narrow(widened).float().add_(merged))
        return result

    def by_head(self, run: Tensor) -> Tensor:
        """Reshape (sequence, position, width) to (sequence, head, position, head's width)."""
        return torch.unflatten(run, -1, (self.heads, -1)).transpose(1, 2)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(query, key, value)
