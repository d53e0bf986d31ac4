"""XCOMET-lite: its network, and the fluency of an output beside its source and reference."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from detoxeval.core.errors import ModelError, some
from detoxeval.models.base import Ids, Input, Tokens
from detoxeval.models.encoders.packed import WEIGHT_FILES, Checkpoint, PackedDeberta, read_weights
from detoxeval.models.loading import (
    load_official_tokenizer,
    require_fit,
    require_weights,
    token_ids,
)
from detoxeval.models.runtime import (
    Runtime,
    calibration_triples,
    pad,
    tuned_or_plain,
)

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


MAX_TEXT_TOKENS = 508
MAX_PASS_TOKENS = 510

# By the number of passes: one without a reference, three with.
SCORE_WEIGHTS = {1: (0.78,), 3: (0.12, 0.33, 0.33)}
SPAN_WEIGHTS = {1: (1.0,), 3: (0.1667, 0.3333, 0.5)}
MQM_WEIGHT = 0.22
PENALTIES = np.array([0, 1, 5, 10])  # None, minor, major, critical.
MAX_PENALTY = 25

Pass = tuple[float, NDArray[np.float32]]


class XCometLite:
    """The `Model` that runs the network's passes over an input, and combines them."""

    def __init__(self, folders: Mapping[str, Path], device: str, fast: bool) -> None:
        runtime = Runtime(device)
        encoder = folders.get("encoder", folders["weights"])
        self._tokenizer = load_official_tokenizer(encoder)
        _check_tokenizer(encoder, self._tokenizer)
        self.network = XCometNetwork(folders["weights"], encoder)
        require_fit(self._tokenizer, self.network.vocabulary)
        self._runtime, self.device, self.workers = runtime, runtime.device, runtime.workers
        self._pass_budget = runtime.place(self.network)
        # Several batches at a time, so that their passes can be sorted by length once more.
        self.budget = 4 * self._pass_budget
        self.tokenizes_ahead = self.device != "cpu"
        if fast:
            usual = self.tokenize(calibration_triples())
            runtime.make_fast([self.network.encoder], lambda: self.compute(usual), dithered=True)

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        texts = list({text for texts in inputs for text in texts if text is not None})
        encoded = zip(texts, token_ids(self._tokenizer, texts, MAX_TEXT_TOKENS), strict=True)
        ids = {text: tokens[tokens != self._tokenizer.pad_token_id] for text, tokens in encoded}
        return [tuple(ids[text] for text in texts if text is not None) for texts in inputs]

    def at_limit(self, tokens: Tokens) -> bool:
        return sum(map(len, tokens)) - len(tokens) + 1 >= MAX_PASS_TOKENS

    def compute(self, batch: Sequence[Tokens]) -> NDArray[np.float32]:
        passes = [join_passes(*tokens) for tokens in batch]
        results = self._run([ids for sequences in passes for ids in sequences])
        values = [
            fluency([results[ids.tobytes()] for ids in sequences], len(tokens[0]))
            for tokens, sequences in zip(batch, passes, strict=True)
        ]
        return np.array(values, np.float32)[:, None]

    def _run(self, sequences: list[Ids]) -> dict[bytes, Pass]:
        distinct = list({ids.tobytes(): ids for ids in sequences}.values())
        results = {}
        calls = self._runtime.run(self.network, distinct, self._pass_budget)
        for positions, (scores, labels) in calls:
            batch = [distinct[at] for at in positions]
            by_sequence = np.split(
                labels.cpu().numpy(), np.cumsum([len(ids) for ids in batch])[:-1]
            )
            for ids, score, tokens in zip(batch, scores.tolist(), by_sequence, strict=True):
                results[ids.tobytes()] = (score, tokens)
        return results


def join_passes(output: Ids, source: Ids, reference: Ids | None = None) -> list[Ids]:
    """The sequences that the network reads for one input.

    They are `CLS o SEP s SEP`, `CLS o SEP r SEP` and `CLS o SEP s SEP r SEP`, cut with no closing
    SEP.
    """
    contexts = [[source]] if reference is None else [[source], [reference], [source, reference]]
    return [
        np.concatenate([output, *(ids[1:] for ids in context)])[:MAX_PASS_TOKENS]
        for context in contexts
    ]


def fluency(passes: Sequence[Pass], output_length: int) -> float:
    """An input's score: a weighted sum of its passes' scores and its error spans' MQM score."""
    scores, labels = zip(*passes, strict=True)
    weighted = zip(SPAN_WEIGHTS[len(passes)], labels, strict=True)
    mixed = np.sum([weight * tokens[:output_length] for weight, tokens in weighted], axis=0)
    if not np.isfinite(mixed).all():
        return float("nan")  # argmax would hide it.
    return float(np.dot(SCORE_WEIGHTS[len(passes)], scores)) + MQM_WEIGHT * mqm(mixed.argmax(-1))


def mqm(labels: NDArray[np.int64]) -> float:
    """The MQM score of the error spans: runs of labels above 0, each costing as its first."""
    inside = labels > 0
    starts = np.flatnonzero(inside & ~np.concatenate([[False], inside[:-1]]))
    if inside[-1]:
        starts = starts[:-1]  # The official code drops a span that never closes.
    return 1 - min(int(PENALTIES[labels[starts]].sum()), MAX_PENALTY) / MAX_PENALTY


def _check_tokenizer(folder: Path, tokenizer: Any) -> None:
    ids = tokenizer("a")["input_ids"]
    if (ids[0], ids[-1]) != (tokenizer.cls_token_id, tokenizer.sep_token_id):
        raise ModelError(f"the tokenizer in {folder} does not put CLS and SEP around a text.")
    if (folder / "spm.model").is_file():
        from sentencepiece import SentencePieceProcessor

        # transformers 5 saves NFC where it has lost the SentencePiece model's own rules.
        probe = "ﬁ…Ａ"
        expected = SentencePieceProcessor(model_file=str(folder / "spm.model")).normalize(probe)
        normalised = tokenizer.backend_tokenizer.normalizer.normalize_str(probe)
        if normalised.lower() != expected.lstrip("▁").lower():
            raise ModelError(
                f"the tokenizer in {folder} does not normalise text as its spm.model does. "
                "If tokenizer.json is there, remove it, so that spm.model is converted anew."
            )
