"""The tuned path: the official models' architectures, on sequences packed with no padding.

These read the checkpoint themselves, which also saves importing the libraries' model code. They
take only files that they understand in full. For any other they raise `UnsupportedError`, and the
plain path, through the libraries, gives the same values or says what is wrong with the files.
"""

import json
import math
import zipfile
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from detoxeval.models.base import Ids
from detoxeval.models.linear import gelu_in_place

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
        # Mapped, the embeddings of words that never occur cost nothing. Torch's first format
        # cannot be.
        is_zip = zipfile.is_zipfile(pickled)
        state: dict[str, Tensor] = torch.load(pickled, "cpu", weights_only=True, mmap=is_zip)
        return state
    return None


class Checkpoint:
    """Hands out each weight once, so that what is left over shows."""

    def __init__(self, state: Mapping[str, Tensor] | None) -> None:
        if state is None:
            raise UnsupportedError("no single file of weights")
        self._state = dict(state)
        self.names: dict[nn.Module, str] = {}
        """The name of each linear layer that was handed out."""

    def take(self, name: str) -> nn.Parameter:
        if name not in self._state:
            raise UnsupportedError(name)
        return nn.Parameter(self._state.pop(name).float(), requires_grad=False)

    def linear(self, name: str) -> nn.Linear:
        weight = self.take(f"{name}.weight")
        layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
        layer.weight, layer.bias = weight, self.take(f"{name}.bias")
        self.names[layer] = name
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


class PackedLayer(nn.Module):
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


ROBERTA_TYPES = ("roberta", "xlm-roberta")


class Encoder(nn.Module):
    """BERT, RoBERTa or XLM-R, which gives one vector for each sequence."""

    def __init__(self, config: Mapping[str, Any], weights: Checkpoint, prefix: str) -> None:
        super().__init__()
        if config.get("model_type") not in ("bert", *ROBERTA_TYPES):
            raise UnsupportedError(config.get("model_type"))
        expect(config, hidden_act="gelu", position_embedding_type="absolute", is_decoder=False)
        depth, heads, epsilon = require(
            config, "num_hidden_layers", "num_attention_heads", "layer_norm_eps"
        )
        self.pad_id = (
            config.get("pad_token_id", 1) if config["model_type"] in ROBERTA_TYPES else None
        )
        self.words, self.positions, self.types = (
            weights.take(f"{prefix}embeddings.{table}_embeddings.weight")
            for table in ("word", "position", "token_type")
        )
        self.norm = weights.norm(f"{prefix}embeddings.LayerNorm", epsilon)
        self.layers = nn.ModuleList(
            PackedLayer(weights, f"{prefix}encoder.layer.{at}", heads, epsilon)
            for at in range(depth)
        )

    def forward(self, sequences: Sequence[Ids], *, first_only: bool) -> Tensor:
        """The last state of each sequence's first token, or else the mean of its tokens' states."""
        pack = Pack(sequences, self.words.device)
        places = torch.from_numpy(np.concatenate([self._places(ids) for ids in sequences]))
        embedded = self.words[pack.ids] + self.types[0]
        states = self.norm(embedded + self.positions[places.to(embedded.device)])
        for layer in self.layers:
            states = layer(states, pack, first_only=first_only and layer is self.layers[-1])
        return states if first_only else torch.cat([run.mean(1) for run in pack.split(states)])

    def _places(self, ids: Ids) -> Any:
        if self.pad_id is None:
            return np.arange(len(ids))
        # RoBERTa counts from its pad id, and skips a pad token that the text spells out.
        real = ids != self.pad_id
        return real.cumsum() * real + self.pad_id


_NEEDED = {
    "model_type": "deberta-v2",
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "position_buckets": 256,
    "max_position_embeddings": 512,
}
_BUCKETS, _FARTHEST = 256, 512


class DisentangledLayer(PackedLayer):
    """A layer whose attention also compares each token with its distance to others, both ways."""

    PROJECTIONS = ("query_proj", "key_proj", "value_proj")

    def project(self, distances: Tensor) -> None:
        """Project the distances' embeddings to (head, width, distance).

        This is done once, where the library does it for every batch.
        """
        self.scale = 1 / math.sqrt(3 * self.key.out_features // self.heads)
        self.distance_keys, self.distance_queries = (
            nn.Buffer(self.by_head(linear(distances)[None])[0].mT.contiguous() * self.scale)
            for linear in (self.key, self.query)
        )

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        span, index = _distances(key.shape[2], key.device)
        index = index[: query.shape[2]]
        bias = _against(query, self.distance_keys[..., span], index)
        bias += _against(key, self.distance_queries[..., span], index.T).mT
        scale = self.scale
        if query.dtype == torch.float16:  # MPS scales after the product, which could overflow.
            query, scale = query / 16, scale * 16
        return functional.scaled_dot_product_attention(query, key, value, bias, scale=scale)


class PackedDeberta(nn.Module):
    """The encoder of XCOMET-lite and of lite2: DeBERTa-v2 with the settings of mDeBERTa-v3."""

    def __init__(self, config: Mapping[str, Any], weights: Checkpoint, prefix: str) -> None:
        super().__init__()
        *_, terms, depth, heads, epsilon = require(
            config,
            *_NEEDED,
            *("pos_att_type", "num_hidden_layers", "num_attention_heads", "layer_norm_eps"),
        )
        expect(config, **_NEEDED, hidden_act="gelu", max_relative_positions=-1)
        if set(terms.split("|") if isinstance(terms, str) else terms or ()) != {"c2p", "p2c"}:
            raise UnsupportedError(terms)
        # Token types, a convolution or an embedding projection would show as weights left over.
        expect(config, type_vocab_size=0, conv_kernel_size=0)
        self.words = weights.take(f"{prefix}embeddings.word_embeddings.weight")
        self.norm = weights.norm(f"{prefix}embeddings.LayerNorm", epsilon)
        distances = weights.norm(f"{prefix}encoder.LayerNorm", epsilon)(
            weights.take(f"{prefix}encoder.rel_embeddings.weight")
        )
        self.layers = nn.ModuleList()
        for at in range(depth):
            layer = DisentangledLayer(weights, f"{prefix}encoder.layer.{at}", heads, epsilon)
            layer.project(distances)
            self.layers.append(layer)

    def forward(self, sequences: Sequence[Ids], kept: int) -> tuple[Tensor, Tensor]:
        """Every state of the first tokens, and the state numbered `kept` of all tokens."""
        pack = Pack(sequences, self.words.device)
        states = tokens = self.norm(self.words[pack.ids])
        firsts = [states[pack.firsts]]
        for number, layer in enumerate(self.layers, start=1):
            first_only = kept < number == len(self.layers)
            states = layer(states, pack, first_only=first_only)
            firsts.append(states if first_only else states[pack.firsts])
            if number == kept:
                tokens = states
        return torch.stack(firsts), tokens


def _against(tokens: Tensor, distances: Tensor, index: Tensor) -> Tensor:
    """For each token and each other position, its product with their distance."""
    count, heads, length, _ = tokens.shape
    products = torch.bmm(tokens.transpose(0, 1).flatten(1, 2), distances)
    by_sequence = torch.unflatten(products, 1, (count, length)).transpose(0, 1)
    return by_sequence.gather(-1, index.expand(count, heads, -1, -1))


@lru_cache(maxsize=128)
@torch.inference_mode(False)  # Or else training could not use what is cached.
def _distances(length: int, device: torch.device) -> tuple[slice, Tensor]:
    """The distance buckets that occur at this length, and each pair of positions' among them.

    Near distances have a bucket each, and far ones share buckets on a logarithmic scale.
    """
    near = _BUCKETS // 2
    offsets = torch.arange(length)[:, None] - torch.arange(length)
    reach = torch.log(torch.tensor((_FARTHEST - 1) / near))
    far = torch.ceil(torch.log(offsets.abs().clamp(min=near) / near) / reach * (near - 1)) + near
    buckets = torch.where(offsets.abs() <= near, offsets, far.long() * offsets.sign())
    buckets = (buckets + _BUCKETS).clamp(0, 2 * _BUCKETS - 1)
    low, high = int(buckets.min()), int(buckets.max())
    return slice(low, high + 1), (buckets - low).to(device)
