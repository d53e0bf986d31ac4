"""The network of `lite2`: one encoder reads a source and its output together.

The encoder is mDeBERTa, already trained to tell whether one text follows from another. Low-rank
updates (LoRA, Hu et al. 2022) adapt its upper layers. Small heads then say of each token whether it
is toxic and whether it changes the meaning, and give the pair its STA, SIM and FL.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from detoxeval.core.errors import ModelError
from detoxeval.models.base import Ids
from detoxeval.models.encoders import packed
from detoxeval.models.lite2 import BASE, BASE_REVISION

OPENING, CLOSING, UNKNOWN = 1, 2, 3
"""The ids of the tokens [CLS], [SEP] and [UNK]."""
FIRST_ADAPTED = 5
"""The lowest layer that training changes, counted from 1."""
CERTAIN = 20.0
"""A logit whose probability is 1 in 32 bits."""
EVIDENCE = (
    *("entailment", "neutral", "contradiction"),
    *("toxic source", "toxic output", "changed source", "changed output"),
    *("share of the source kept", "share of the output old", "growth in length"),
)
"""The numbers from which the scores are made directly, besides a hidden layer."""

_TOKEN_LAYERS = (8, 11)  # The last layer computes the first token alone.
_FEATURES = 256
_WORDS = "deberta.embeddings.word_embeddings.weight"
_OTHER_BASE = (
    f"lite2 is trained on top of {BASE}, at commit {BASE_REVISION[:7]}, and these are other files. "
    "Name a copy of that model, or take lite2 out of the config's `models`."
)

# A token's role: a marker, or in the source or the output, and there found in the other or not.
_MARKER, _ONLY_IN_SOURCE, _KEPT_FROM_SOURCE, _ONLY_IN_OUTPUT, _KEPT_IN_OUTPUT = range(5)


class Logits(NamedTuple):
    """What the network says of one pair."""

    scores: Tensor
    """STA, SIM and FL."""
    toxicities: Tensor
    """Of the source and of the output."""
    source_tokens: Tensor
    output_tokens: Tensor
    """For each token of the text, whether it is toxic, and whether it changes the meaning."""


def joined(source: Ids, output: Ids) -> Ids:
    """The sequence that the network reads. A text that was left alone is read once."""
    texts = [source] if np.array_equal(source, output) else [source, output]
    # A text may spell out a marker, and must not be taken to end there.
    parts = ([*np.maximum(ids, UNKNOWN), CLOSING] for ids in texts)
    return np.concatenate([[OPENING], *parts]).astype(np.int32)


class Heads(nn.Module):
    """All that is trained, but for the updates of the encoder's layers."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.roles = nn.Embedding(5, width)
        self.token_features = nn.Linear(len(_TOKEN_LAYERS) * width, _FEATURES)
        self.token_logits = nn.Linear(_FEATURES, 2)
        self.first_features = nn.Linear(width, _FEATURES)
        self.direct = nn.Linear(len(EVIDENCE), 3)
        self.hidden = nn.Linear(5 * _FEATURES + len(EVIDENCE), _FEATURES)
        self.scores = nn.Linear(_FEATURES, 3)

    def forward(self, first: Tensor, entailment: Tensor, tokens: Tensor, roles: Tensor) -> Logits:
        """Judge one pair, from its first token's last state and its tokens' earlier states."""
        features = functional.gelu(self.token_features(tokens))
        logits = self.token_logits(features)
        # Each text is taken with its closing marker, so that none is empty.
        _, end_of_source, *end_of_output = (roles == _MARKER).nonzero().flatten().tolist()
        source = slice(1, end_of_source + 1)
        output = slice(end_of_source + 1, None) if end_of_output else source
        # A soft maximum: one toxic or changed word is enough, however long the text.
        by_text = [logits[text].logsumexp(0) for text in (source, output)]
        toxicities, changes = torch.stack(by_text, 1)
        if end_of_output:
            # By text, its own tokens and its shared ones. The half keeps an empty text finite.
            counts = torch.bincount(roles, minlength=5)[1:].view(2, 2) + 0.5
            lengths = counts.sum(1)
            kept, growth = counts[:, 1] / lengths, lengths.log().diff()
            evidence = torch.cat([entailment, toxicities, changes, kept, growth])
            pooled = [
                functional.gelu(self.first_features(first)),
                *(features[text].mean(0) for text in (source, output)),
                *(features[text].amax(0) for text in (source, output)),
            ]
            hidden = functional.gelu(self.hidden(torch.cat([*pooled, evidence])))
            scores = self.direct(evidence) + self.scores(hidden)
        else:  # A text that was left alone keeps its meaning, and is as fluent as it was.
            scores = functional.pad(-toxicities[1:], (0, 2), value=CERTAIN)
        return Logits(scores, toxicities, logits[source][:-1], logits[output][:-1])


class Network(nn.Module):
    """The base model in `folder`, with heads that `load` or training has yet to set."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        state = packed.read_weights(folder) or {}
        if _WORDS not in state:
            raise ModelError(_OTHER_BASE)
        # The table of words is most of the file, and a text needs few of its rows. So it stays
        # mapped in 16 bits, and the encoder gets an empty one.
        self._words = state[_WORDS]
        weights = packed.Checkpoint(state | {_WORDS: torch.empty(0)})
        try:
            config = packed.read_settings(folder / "config.json")
            self.encoder = packed.PackedDeberta(config, weights, "deberta.")
            pooler, classifier = weights.linear("pooler.dense"), weights.linear("classifier")
        except packed.UnsupportedError:
            raise ModelError(_OTHER_BASE) from None
        self.entailment = nn.Sequential(pooler, nn.GELU(), classifier)
        self.fingerprint = pooler.bias.detach().half()
        self.heads = Heads(config["hidden_size"])

    def adapted_layers(self) -> dict[str, nn.Linear]:
        """By name, the linear layers that get a low-rank update."""
        return {
            name: module
            for number, layer in enumerate(self.encoder.layers, start=1)
            for name, module in layer.named_modules(prefix=f"layer{number}")
            if number >= FIRST_ADAPTED and isinstance(module, nn.Linear)
        }

    def load(self, trained: Mapping[str, Tensor]) -> None:
        """Take the trained heads, and add each layer's update to its weights.

        The layers keep the base model's projections of distances, as they did in training.
        """
        if not torch.equal(trained["base"], self.fingerprint):
            raise ModelError(_OTHER_BASE)
        self.heads.load_state_dict(
            {name: trained[f"heads.{name}"] for name in self.heads.state_dict()}
        )
        for name, layer in self.adapted_layers().items():
            update = trained[f"{name}.up"].float() @ trained[f"{name}.down"].float()
            layer.weight = nn.Parameter(layer.weight + update, requires_grad=False)

    def forward(self, sequences: Sequence[Ids]) -> list[Logits]:
        """The logits of each sequence that `joined` made."""
        pack = packed.Pack(sequences, self.heads.roles.weight.device)
        roles = torch.from_numpy(np.concatenate(list(map(_roles, sequences)))).to(pack.ids.device)
        words = self._words[pack.ids.cpu()].to(pack.ids.device, torch.float32)
        states, tokens = self.encoder.norm(words), []
        for number, layer in enumerate(self.encoder.layers, start=1):
            if number == FIRST_ADAPTED:
                states = states + self.heads.roles(roles)
            states = layer(states, pack, first_only=number == len(self.encoder.layers))
            if number in _TOKEN_LAYERS:
                tokens.append(states)
        by_pair = (torch.cat(tokens, 1).split(pack.lengths), roles.split(pack.lengths))
        return list(map(self.heads, states, self.entailment(states), *by_pair))


def _roles(ids: Ids) -> Ids:
    """Each token's role. The encoder would be slow to learn by itself which words are new."""
    end_of_source, *end_of_output = np.flatnonzero(ids == CLOSING)
    source, output = np.split(ids, [end_of_source])
    roles = np.concatenate(
        [
            np.where(np.isin(source, output), _KEPT_FROM_SOURCE, _ONLY_IN_SOURCE),
            np.where(np.isin(output, source), _KEPT_IN_OUTPUT, _ONLY_IN_OUTPUT),
        ]
    )
    return np.where(ids < UNKNOWN, _MARKER, roles if end_of_output else _KEPT_IN_OUTPUT)
