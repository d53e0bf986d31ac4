"""From tests of pairs to a ranking, as WMT draws it. `beats[a, b]` says that a is better than b."""

import math

import numpy as np
from numpy.typing import NDArray

Beats = NDArray[np.bool_]
Places = NDArray[np.int64]


def holm(p: NDArray[np.float64]) -> NDArray[np.float64]:
    """Holm's step-down adjustment. 0.01, 0.04, 0.03 become 0.03, 0.06, 0.06."""
    order = np.argsort(p, kind="stable")
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1.0)


def trials_needed(tests: int, alpha: float) -> int:
    """Enough that the smallest possible p is half of what the first of `tests` must reach."""
    return math.ceil(2 * tests / alpha)


def rank_ranges(beats: Beats) -> tuple[Places, Places]:
    """Each system's best and worst possible place: from losses + 1 to N − wins."""
    return beats.sum(axis=0) + 1, len(beats) - beats.sum(axis=1)


def clusters(beats: Beats) -> Places:
    """Each system's cluster, from 1. One ends where every system so far beats every later one."""
    starts = [beats[:at, at:].all() for at in range(len(beats))]
    return np.cumsum(starts, dtype=np.int64)


def kendall_tau(first: NDArray[np.float64], second: NDArray[np.float64]) -> float | None:
    """Kendall's tau-b. None if either side has no two values that differ."""
    left, right = (np.sign(values[:, None] - values) for values in (first, second))
    untied = np.count_nonzero(left) * np.count_nonzero(right)
    return float((left * right).sum() / math.sqrt(untied)) if untied else None
