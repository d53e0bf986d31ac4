"""XCOMET-lite: (output, source, reference or None) → fluency. docs/protocols.md has the steps."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detoxeval.core.errors import ModelError
from detoxeval.models import calibration
from detoxeval.models.base import Ids, Input, Tokens
from detoxeval.models.loading import require_fit
from detoxeval.models.official_tokenizers import load_official_tokenizer
from detoxeval.models.runtime import Runtime
from detoxeval.models.xcomet_network import XCometNetwork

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
            usual = self.tokenize(calibration.triples())
            runtime.make_fast([self.network.encoder], lambda: self.compute(usual), dithered=True)

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        texts = list({text for texts in inputs for text in texts if text is not None})
        encoded = self._tokenizer(texts, truncation=True, max_length=MAX_TEXT_TOKENS)["input_ids"]
        pad_id = self._tokenizer.pad_token_id
        ids = {
            text: np.array([token for token in tokens if token != pad_id], np.int32)
            for text, tokens in zip(texts, encoded, strict=True)
        }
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
