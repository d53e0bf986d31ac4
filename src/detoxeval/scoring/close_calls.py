"""A fast classifier's values, with those in 32 bits wherever a call is close.

STA compares an output's probability with its source's and its reference's, which turns a small
error into a jump. Whether a row is close follows from its own texts alone. So its score does not
depend on other teams, nor on which exact values happen to be in the cache.
"""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from detoxeval.cache.store import ModelCache, Values, input_key
from detoxeval.models.base import Input

TEXTS = ("output", "source", "reference")
"""The texts of a contest, which is a fast classifier's input. Any but the first may be None."""

_OUTPUT, _SOURCE, _REFERENCE = range(3)
_ODDS, _MARGIN = -2, -1  # The columns that follow the probabilities.
_ALL_BUT_CERTAIN = np.log(0.998 / 0.002)
_BEYOND_32_BITS = 12.0  # Beyond such log-odds, rounding a probability may make a tie.


def texts_of(contests: Iterable[Input]) -> set[Input]:
    return {(text,) for contest in contests for text in contest if text is not None}


def source_of(contest: Input) -> Input:
    """What contests should share a job for, so that a source is not computed in each."""
    return (contest[_SOURCE] or contest[_OUTPUT],)


def disputed(contests: Sequence[Input], fast: ModelCache) -> list[Input]:
    """The contests that need 32 bits. `fast` must hold all of their texts."""
    return list(compress(contests, _is_close(_read(contests, fast))))


def unsettled(contests: Iterable[Input], fast: ModelCache, exact: ModelCache) -> list[Input]:
    """The contests for which either cache lacks a value."""

    def lacks(known: set[bytes], contest: Input) -> bool:
        return any(input_key(text) not in known for text in texts_of([contest]))

    known, pending, held = fast.keys(), list[Input](), list[Input]()
    for contest in contests:
        (pending if lacks(known, contest) else held).append(contest)
    known = exact.keys()
    return pending + [contest for contest in disputed(held, fast) if lacks(known, contest)]


def settled(contests: Sequence[Input], fast: ModelCache, exact: ModelCache) -> dict[str, Values]:
    """For each of `TEXTS`, the probabilities in each contest. NaN where there is no text."""
    values = _read(contests, fast)
    chances, close = values[..., :_ODDS], _is_close(values)
    if close.any():
        # All of a contest's texts, so that no comparison is between two arithmetics.
        chances[close] = _read(list(compress(contests, close)), exact)
    return {name: chances[:, at] for at, name in enumerate(TEXTS)}


def _read(contests: Sequence[Input], cache: ModelCache) -> Values:
    """The values, as (contest, text, value)."""
    if not contests:
        return np.empty((0, len(TEXTS), 2), np.float32)
    texts = list(texts_of(contests))
    stored = cache.read(list(map(input_key, texts)))
    table = np.vstack([stored, np.full_like(stored[:1], np.nan)])
    positions = {text: position for position, (text,) in enumerate(texts)}
    return table[[[positions.get(text, -1) for text in contest] for contest in contests]]


def _is_close(values: Values) -> NDArray[np.bool_]:
    """For each contest, whether a comparison could go either way."""
    odds, margins = values[..., _ODDS], values[..., _MARGIN]
    capped = odds.clip(max=_BEYOND_32_BITS)
    close = np.abs(capped - capped[:, :1]) <= margins + margins[:, :1]
    close &= odds != odds[:, :1]  # Equal tokens tie in every arithmetic.
    # An all but certain output that beats its source scores about 1, whatever its reference has.
    lowest = odds[:, _OUTPUT] - margins[:, _OUTPUT]
    wins = (lowest > _ALL_BUT_CERTAIN) & (odds[:, _OUTPUT] > odds[:, _SOURCE])
    return np.asarray(close[:, _SOURCE] | (close[:, _REFERENCE] & ~wins))
