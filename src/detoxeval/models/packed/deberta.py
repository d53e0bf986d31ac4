"""DeBERTa-v2 with the settings of mDeBERTa-v3."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from detoxeval.models.base import Ids
from detoxeval.models.packed.layers import (
    Checkpoint,
    Layer,
    Pack,
    UnsupportedError,
    expect,
    require,
)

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


class DisentangledLayer(Layer):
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
        return functional.scaled_dot_product_attention(query, key, value, bias, scale=self.scale)


class PackedDeberta(nn.Module):
    """The tuned encoder of XCOMET-lite."""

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
