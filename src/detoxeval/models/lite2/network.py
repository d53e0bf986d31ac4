"""The critic: the encoder's upper layers, fine-tuned to read a source and its output together."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from detoxeval.models.base import Ids
from detoxeval.models.encoders.packed import Checkpoint, Encoder, Pack, read_settings, read_weights
from detoxeval.models.lite.encoding import LAYERS, MIDDLE
from detoxeval.models.lite.heads import Array
from detoxeval.models.lite2.weights import FAULTS

_OF_OUTPUT_ALONE = [fault in ("broken", "rude") for fault in FAULTS]
_DEPTH = 4
_MARKS = 9
_SHARPNESS = 20  # Turns cosines into the logits of an alignment.
_NEVER = -1e4  # A logit whose chance is 0.


class Encoded(NamedTuple):
    """One text as the frozen lower layers leave it."""

    ids: Ids
    states: Array


Reading = tuple[Encoded, ...]
"""What the critic reads at once: an output alone, or an output and then its source."""


def length_of(reading: Reading) -> int:
    return sum(len(text.ids) for text in reading)


class Critic(nn.Module):
    """Gives the logit of each of the `FAULTS`, and each token's part in it.

    The lower layers are `lite`'s, and read each text alone, so their work is shared.
    """

    def __init__(self, folder: Path) -> None:
        """Start from the layers of the pretrained encoder in `folder`."""
        super().__init__()
        config = read_settings(folder / "config.json")
        encoder, width = (
            Encoder(config, Checkpoint(read_weights(folder)), ""),
            config["hidden_size"],
        )
        self.layers = encoder.layers[LAYERS[MIDDLE] :][:_DEPTH]
        self.marks = nn.Linear(_MARKS, width)
        self.difference = nn.Linear(width, width, bias=False)
        self.head = nn.Sequential(
            nn.Linear(width, width), nn.GELU(), nn.Linear(width, 2 * len(FAULTS))
        )

    def forward(self, readings: Sequence[Reading]) -> tuple[Tensor, Tensor]:
        """The logits as (reading, fault), and as (token, fault) with the tokens end to end.

        It is fastest if readings of one length are neighbours.
        """
        texts = [(text, side) for reading in readings for side, text in enumerate(reading)]
        device = self.marks.weight.device
        pack = Pack([np.concatenate([text.ids for text in read]) for read in readings], device)
        states = torch.from_numpy(np.concatenate([text.states for text, _ in texts]))
        sides = np.repeat([side for _, side in texts], [len(text.ids) for text, _ in texts])
        states, in_source = states.to(device).float(), torch.from_numpy(sides > 0).to(device)
        runs = zip(pack.split(states), pack.split(pack.ids), pack.split(in_source), strict=True)
        marks, differences = map(torch.cat, zip(*(_compared(*run) for run in runs), strict=True))
        states = states + self.marks(marks) + self.difference(differences)
        for layer in self.layers:
            states = layer(states, pack)
        local, overall = self.head(states).chunk(2, 1)
        unread = in_source[:, None] & torch.tensor(_OF_OUTPUT_ALONE, device=device)
        local = local.masked_fill(unread, _NEVER)
        # One bad word is enough for a fault, so the tokens' logits are joined by a soft maximum.
        worst = torch.cat([run.logsumexp(1) for run in pack.split(local)])
        return worst + torch.cat([run.mean(1) for run in pack.split(overall)]), local


def _compared(states: Tensor, ids: Tensor, in_source: Tensor) -> tuple[Tensor, Tensor]:
    """How each token stands to the other text: a few marks, and its state less its partner's.

    The arguments are (reading, position, ...). Without this, attention would have to learn to
    align two texts from nothing, which takes far more training.
    """
    across = in_source[:, :, None] != in_source[:, None, :]
    paired = across.any(2)
    directions = functional.normalize(states, dim=2)
    cosines = (directions @ directions.transpose(1, 2)).masked_fill(~across, -1)
    partners = (_SHARPNESS * cosines).softmax(2) @ states
    same = (ids[:, :, None] == ids[:, None, :]) & across
    new_with_neighbour = (~(same & same.roll((step, step), (1, 2))).any(2) for step in (1, -1))
    distance = 1 - cosines.amax(2)
    new = ~same.any(2)
    comparisons = (paired, in_source, new, new & in_source, *new_with_neighbour)
    marks = torch.stack([*comparisons, 2 * distance, 2 * distance * in_source, 4 * distance**2], 2)
    return (
        (marks * paired[..., None]).flatten(0, 1),
        ((states - partners) * paired[..., None]).flatten(0, 1),
    )
