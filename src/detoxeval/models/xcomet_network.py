"""The XCOMET-lite network, loaded strictly: an encoder, a mix of its layers and two heads."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from detoxeval.core.errors import ModelError
from detoxeval.core.findings import some
from detoxeval.models.base import Ids
from detoxeval.models.loading import require_weights
from detoxeval.models.packed.checkpoint import WEIGHT_FILES, Checkpoint, read_weights
from detoxeval.models.packed.deberta import PackedDeberta
from detoxeval.models.runtime import pad, tuned_or_plain

SPAN_LAYER = 8  # Of the hidden states, where 0 is the embeddings.
SPAN_LABELS = 4
ENCODER = "encoder.model."

_REGRESSOR = ("estimator.ff.0.weight", "estimator.ff.3.weight")
_NOT_FOR_INFERENCE = {
    "layerwise_attention.dropout_mask",
    "layerwise_attention.dropout_fill",
    "wordloss.weight",
    f"{ENCODER}embeddings.position_ids",  # A constant that older transformers saved.
}

State = dict[str, Tensor]


class LayerMix(nn.Module):
    """A learned weighted sum of the encoder's layers."""

    def __init__(self, states: int) -> None:
        super().__init__()
        self.scalar_parameters = nn.ParameterList(torch.zeros(1) for _ in range(states))
        self.gamma = nn.Parameter(torch.ones(1))

    def forward(self, states: Tensor) -> Tensor:
        weights = torch.cat(list(self.scalar_parameters)).softmax(0)
        return self.gamma * (weights[:, None, None] * states).sum(0)


class Heads(nn.Module):
    """The heads for the score and the span labels, under the names that the checkpoint uses."""

    def __init__(self, depth: int, width: int, first: int, second: int) -> None:
        super().__init__()
        self.layerwise_attention = LayerMix(depth + 1)
        regressor = nn.Sequential(
            *(nn.Linear(width, first), nn.Tanh(), nn.Identity()),  # Identity was dropout.
            *(nn.Linear(first, second), nn.Tanh(), nn.Identity()),
            nn.Linear(second, 1),
        )
        self.estimator = nn.ModuleDict({"ff": regressor})
        self.hidden2tag = nn.Linear(width, SPAN_LABELS)

    def forward(self, firsts: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        score = self.estimator["ff"](self.layerwise_attention(firsts)).squeeze(-1).clamp(max=1)
        return score, self.hidden2tag(tokens).softmax(-1)


class PlainDeberta(nn.Module):
    """The encoder as transformers runs it, for files that `PackedDeberta` does not take."""

    def __init__(self, folder: Path, state: State, weights: Path) -> None:
        from transformers import AutoConfig, DebertaV2Model
        from transformers.initialization import no_init_weights

        super().__init__()
        with no_init_weights():
            self.model = DebertaV2Model(AutoConfig.from_pretrained(folder, local_files_only=True))
        _load_strictly(self.model, state, weights, ENCODER)

    def forward(self, sequences: Sequence[Ids], kept: int) -> tuple[Tensor, Tensor]:
        features = pad(sequences, 0, self.model.device)
        states = self.model(**features, output_hidden_states=True).hidden_states
        firsts = torch.stack([state[:, 0] for state in states])
        return firsts, states[kept][features["attention_mask"].bool()]


class XCometNetwork(nn.Module):
    def __init__(self, weights: Path, encoder: Path) -> None:
        super().__init__()
        state = read_weights(weights)
        if state is None:
            raise ModelError(
                f"{weights} has neither {' nor '.join(WEIGHT_FILES)}. "
                "For a checkpoint of unbabel-comet, add `kind: comet`."
            )
        state = {name: state[name] for name in state.keys() - _NOT_FOR_INFERENCE}
        config = json.loads((encoder / "config.json").read_bytes())
        if config.get("model_type") != "deberta-v2":
            raise ModelError(f"its encoder must be a deberta-v2, and {encoder} is not.")
        depth, self.vocabulary = config["num_hidden_layers"], config["vocab_size"]
        self.span_layer = config.get("word_layer", SPAN_LAYER)
        if not 0 <= self.span_layer <= depth:
            raise ModelError(f"{encoder} has no layer {self.span_layer} to read spans from.")
        require_weights(weights, set(_REGRESSOR) - set(state))
        self.heads = Heads(depth, config["hidden_size"], *(len(state[name]) for name in _REGRESSOR))
        inner = {name: state.pop(name) for name in list(state) if name.startswith(ENCODER)}
        _load_strictly(self.heads, state, weights)

        def tuned() -> PackedDeberta:
            checkpoint = Checkpoint(inner)
            network = PackedDeberta(config, checkpoint, ENCODER)
            checkpoint.finish()
            return network

        self.encoder = tuned_or_plain(tuned, lambda: PlainDeberta(encoder, inner, weights))

    def forward(self, sequences: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        """Each sequence's score, and all tokens' probabilities of the span labels, end to end."""
        scores, labels = self.heads(*self.encoder(sequences, self.span_layer))
        return scores, labels


def _load_strictly(module: nn.Module, state: State, folder: Path, prefix: str = "") -> None:
    expected = set(module.state_dict(prefix=prefix))
    require_weights(folder, expected - set(state))
    if unknown := sorted(set(state) - expected):
        raise ModelError(f"the checkpoint in {folder} has unknown weights: {some(unknown)}.")
    unprefixed = {name.removeprefix(prefix): tensor for name, tensor in state.items()}
    module.load_state_dict(unprefixed, strict=True, assign=True)
