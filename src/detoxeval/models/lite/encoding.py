"""The frozen encoder's states for each token."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from detoxeval.core.errors import ModelError
from detoxeval.models.base import Ids, batches
from detoxeval.models.encoders.embedder import PackedEmbedder
from detoxeval.models.encoders.packed import UnsupportedError
from detoxeval.models.lite.heads import Array
from detoxeval.models.runtime import Runtime

LAYERS = (0, 6, 12)
"""The embeddings match spellings, the middle keeps words and grammar, and the top has the gist."""
MIDDLE = 1

OTHER_ENCODER = "the heads of lite fit one encoder alone. Give a copy of the default one."


class TokenEncoder:
    """The frozen sentence encoder, read token by token at a few of its layers."""

    def __init__(self, folder: Path, runtime: Runtime) -> None:
        try:
            embedder = PackedEmbedder(folder)
        except UnsupportedError:
            raise ModelError(OTHER_ENCODER) from None
        self.network, self.runtime = embedder.encoder, runtime
        self.tokenize, self.offsets = embedder.tokenize, embedder.offsets
        self.limit = embedder.limit
        self.fingerprint: Array = self.network.norm.bias.numpy().copy()
        self.budget = runtime.place(self.network)

    def states(self, sequences: Sequence[Ids], layers: Sequence[int] = LAYERS) -> list[Array]:
        """Each sequence's states, (layer, token, width). Nothing above `layers` is run."""
        by_position: dict[int, Array] = {}
        for batch in batches([len(ids) for ids in sequences], self.budget):
            with self.runtime.inferring():
                pack, first = self.network.embed([sequences[at] for at in batch])
                states = [first]
                for layer in self.network.layers[: max(layers)]:
                    states.append(layer(states[-1], pack))
                kept = torch.stack([states[at] for at in layers]).cpu().numpy()
            by_position |= zip(batch, np.split(kept, np.cumsum(pack.lengths)[:-1], 1), strict=True)
        return [by_position[at] for at in range(len(sequences))]
