"""BERT, RoBERTa and XLM-R, as an encoder and as a classifier."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from detoxeval.models.base import Ids
from detoxeval.models.packed.checkpoint import (
    Checkpoint,
    UnsupportedError,
    expect,
    read_settings,
    read_weights,
    require,
)
from detoxeval.models.packed.layers import Layer, Pack

_ROBERTA = ("roberta", "xlm-roberta")


class Encoder(nn.Module):
    """The tuned encoder, which gives one vector for each sequence."""

    def __init__(self, config: Mapping[str, Any], weights: Checkpoint, prefix: str) -> None:
        super().__init__()
        if config.get("model_type") not in ("bert", *_ROBERTA):
            raise UnsupportedError(config.get("model_type"))
        expect(config, hidden_act="gelu", position_embedding_type="absolute", is_decoder=False)
        depth, heads, epsilon = require(
            config, "num_hidden_layers", "num_attention_heads", "layer_norm_eps"
        )
        self.pad_id = config.get("pad_token_id", 1) if config["model_type"] in _ROBERTA else None
        self.words, self.positions, self.types = (
            weights.take(f"{prefix}embeddings.{table}_embeddings.weight")
            for table in ("word", "position", "token_type")
        )
        self.norm = weights.norm(f"{prefix}embeddings.LayerNorm", epsilon)
        self.layers = nn.ModuleList(
            Layer(weights, f"{prefix}encoder.layer.{at}", heads, epsilon) for at in range(depth)
        )

    def forward(self, sequences: Sequence[Ids], *, first_only: bool) -> Tensor:
        """The last state of each sequence's first token, or else the mean of its tokens' states."""
        pack, states = self.embed(sequences)
        for layer in self.layers:
            states = layer(states, pack, first_only=first_only and layer is self.layers[-1])
        return states if first_only else torch.cat([run.mean(1) for run in pack.split(states)])

    def embed(self, sequences: Sequence[Ids]) -> tuple[Pack, Tensor]:
        pack = Pack(sequences, self.words.device)
        places = torch.from_numpy(np.concatenate([self._places(ids) for ids in sequences]))
        embedded = self.words[pack.ids] + self.types[0]
        return pack, self.norm(embedded + self.positions[places.to(embedded.device)])

    def _places(self, ids: Ids) -> Any:
        if self.pad_id is None:
            return np.arange(len(ids))
        # RoBERTa counts from its pad id, and skips a pad token that the text spells out.
        real = ids != self.pad_id
        return real.cumsum() * real + self.pad_id


class PackedClassifier(nn.Module):
    """The tuned classifier, which gives the logits of each sequence."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        config = read_settings(folder / "config.json")
        self.problem_type = config.get("problem_type")
        weights = Checkpoint(read_weights(folder))
        if config.get("model_type") in _ROBERTA:
            prefix, pool, decide = "roberta.", "classifier.dense", "classifier.out_proj"
        else:
            prefix, pool, decide = "bert.", "bert.pooler.dense", "classifier"
        self.encoder = Encoder(config, weights, prefix)
        self.head = nn.Sequential(weights.linear(pool), nn.Tanh(), weights.linear(decide))
        self.vocabulary = len(self.encoder.words)
        weights.finish(f"{prefix}embeddings.position_ids", f"{prefix}pooler.")

    def forward(self, sequences: Sequence[Ids]) -> Tensor:
        logits: Tensor = self.head(self.encoder(sequences, first_only=True))
        return logits
