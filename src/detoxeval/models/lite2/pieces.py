"""Cut a long source and its output, at places that match, into pieces that the network can read."""

import re
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from detoxeval.models.base import Ids

LONGEST_PIECE = 400
"""In tokens, of both texts together. Few training examples are longer."""

_SENTENCE_END = re.compile(r"[.!?…]\s|[。！？।؟።]|.?\n", re.DOTALL)
_INSIDE_A_WORD, _BETWEEN_WORDS, _BETWEEN_SENTENCES = range(3)
_WORSE_GAP = 2  # It counts as much as so many tokens on the wrong side of a cut.


class Tokenized(NamedTuple):
    """A text's tokens, or a stretch of them."""

    ids: Ids
    places: Ids
    """The characters at which each token starts and ends."""
    gaps: Ids
    """How good a place to cut it is after each token."""

    @classmethod
    def of(cls, text: str, tokenizer: Tokenizer) -> Self:
        encoding = tokenizer.encode(text, add_special_tokens=False)
        gaps = [_gap(text, end) for _, end in encoding.offsets]
        ids, places = (np.array(each, np.int32) for each in (encoding.ids, encoding.offsets))
        return cls(ids, places.reshape(-1, 2), np.array(gaps, np.int32))

    def cut(self, at: int) -> tuple["Tokenized", "Tokenized"]:
        before, after = zip(*(np.split(array, [at]) for array in self), strict=True)
        return Tokenized(*before), Tokenized(*after)


def _gap(text: str, at: int) -> int:
    if _SENTENCE_END.match(text, max(0, at - 1)):
        return _BETWEEN_SENTENCES
    return _BETWEEN_WORDS if text[at : at + 1].isspace() else _INSIDE_A_WORD


def pieces(source: Tokenized, output: Tokenized) -> list[tuple[Tokenized, Tokenized]]:
    """Pairs of stretches that together are both texts, in order."""
    if len(source.ids) + len(output.ids) <= LONGEST_PIECE:
        return [(source, output)]
    if len(output.ids) > len(source.ids):
        return [(before, after) for after, before in pieces(output, source)]
    in_source, in_output = _matching_cuts(source, output)
    halves = zip(source.cut(in_source), output.cut(in_output), strict=True)
    return [piece for half in halves for piece in pieces(*half)]


def _matching_cuts(longer: Tokenized, shorter: Tokenized) -> tuple[int, int]:
    """A good gap in the longer text's middle third, and the place in the other that matches it.

    Two places match if the tokens that the texts share lie on the same side of both. The other
    text's start and end are places too, so a short one can stay whole.
    """
    from scipy.spatial.distance import cdist  # Slow to import, and most texts need no cut.

    start = len(longer.ids) // 3
    gaps = longer.gaps[start - 1 : 2 * start]
    cuts = _at_most(30, start + np.flatnonzero(gaps == gaps.max()))
    if not len(shorter.ids):
        return int(cuts[0]), 0
    others = np.arange(len(shorter.ids) + 1)
    other_gaps = np.pad(shorter.gaps[:-1], 1, constant_values=_BETWEEN_SENTENCES)
    shared = _at_most(500, np.intersect1d(longer.ids, shorter.ids))
    seen = _seen(longer.ids, cuts, shared), _seen(shorter.ids, others, shared)
    misfits = cdist(*seen, "cityblock") + _WORSE_GAP * (gaps.max() - other_gaps).clip(0)
    best, its_match = np.unravel_index(misfits.argmin(), misfits.shape)
    return int(cuts[best]), int(others[its_match])


def _at_most(most: int, items: NDArray[Any]) -> NDArray[Any]:
    return items[:: 1 + len(items) // most]


def _seen(ids: Ids, cuts: NDArray[np.int64], shared: Ids) -> NDArray[np.float64]:
    """For each cut, how much of each shared token's use lies before it, and of the whole text."""
    uses = [np.flatnonzero(ids == token) for token in shared]
    shares = [np.searchsorted(places, cuts) / len(places) for places in uses]
    return np.column_stack([*shares, cuts / len(ids)])
