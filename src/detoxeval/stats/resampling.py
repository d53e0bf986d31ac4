"""The bootstrap and the paired permutation test, for a mean over strata of means over rows.

A stratum is a matrix with a row for each segment and a column for each system. Its draws follow
from the seed and its own name, so that a system's figures do not depend on who else takes part.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]

LEVEL = 0.95

# On this grid, sums of scores are whole numbers below 2**53. They are then exact in any order,
# and no result depends on the machine's linear algebra or its number of threads.
_GRID = 2.0**30
_TIE = 4 / _GRID
_DRAWS_AT_ONCE = 1_000
_CELLS_AT_ONCE = 1 << 21


def unit_of(strata: Iterable[Matrix]) -> float:
    """A power of two by which scores on any scale fit the grid, as those from 0 to 1 do."""
    largest = max(np.abs(scores).max(initial=0) for scores in strata)
    return float(2.0 ** np.ceil(np.log2(largest))) if largest else 1.0


def bootstrap_shifts(name: str, scores: Matrix, resamples: int, seed: int) -> Matrix:
    """How far each system's mean moves in each resample of the rows: resamples × systems."""
    rows, whole = len(scores), np.rint(scores * _GRID)
    chance = np.random.default_rng([seed, 0, *name.encode()])
    shifts = []
    for size in batch_sizes(resamples, rows):
        drawn = chance.integers(rows, size=(size, rows)) + rows * np.arange(size)[:, None]
        times = np.bincount(drawn.ravel(), minlength=size * rows).reshape(size, rows)
        shifts.append((times - 1.0) @ whole / (rows * _GRID))
    return np.concatenate(shifts)


def percentile_bounds(shifts: Matrix) -> Matrix:
    """What to add to each mean for the low and the high end of its interval: 2 × systems."""
    tail = (1 - LEVEL) / 2
    return np.asarray(np.quantile(shifts, [tail, 1 - tail], axis=0))


def permutation_p(strata: Mapping[str, Matrix], trials: int, seed: int) -> Matrix:
    """Two-sided p-values for every pair of systems: systems × systems.

    To swap two systems' scores in a row is to flip the sign of their difference, so one matrix of
    signs serves all pairs. p = (trials at least as extreme + 1) / (trials + 1). Ties count, which
    gives identical systems p = 1. If A leads B in each of 3 rows, 2 of the 8 ways to swap are as
    extreme, and p is about 0.25.
    """
    return permutation_p_by_column([strata], {"": list(strata)}, trials, seed)[0][""]


def permutation_p_by_column(
    scores: Sequence[Mapping[str, Matrix]],
    columns: Mapping[str, Sequence[str]],
    trials: int,
    seed: int,
) -> list[dict[str, Matrix]]:
    """`permutation_p` for each of some scores, and each column's mean over some of the strata.

    They share their swaps, which saves most of the time.
    """
    names = sorted(scores[0])
    whole = {name: np.rint(np.stack([each[name].T for each in scores]) * _GRID) for name in names}
    chances = {name: np.random.default_rng([seed, 1, *name.encode()]) for name in names}
    rows = {name: whole[name].shape[2] for name in names}

    def means(sums: Mapping[str, Matrix], column: str) -> Matrix:
        strata = sorted(columns[column])
        return np.asarray(sum(sums[name] / (rows[name] * len(strata) * _GRID) for name in strata))

    totals = {name: stratum.sum(axis=2) for name, stratum in whole.items()}
    observed = {column: means(totals, column) for column in columns}
    thresholds = {
        c: np.abs(mean[:, :, None] - mean[:, None]) - _TIE for c, mean in observed.items()
    }
    extreme = {column: np.zeros(each.shape, np.int64) for column, each in thresholds.items()}

    def swapped_sums(size: int, name: str) -> Matrix:
        # `tensordot` makes one product of all the scores, which is faster than one for each.
        return np.tensordot(whole[name], random_signs(chances[name], rows[name], size), 1)

    def count(swapped: Mapping[str, Matrix], column: str) -> NDArray[np.int64]:
        return _count_extreme(means(swapped, column), thresholds[column])

    with ThreadPoolExecutor(2) as pool:
        for size in batch_sizes(trials, max(rows.values())):
            swapped = dict(zip(names, pool.map(partial(swapped_sums, size), names), strict=True))
            counts = pool.map(partial(count, swapped), columns)
            for column, counted in zip(columns, counts, strict=True):
                extreme[column] += counted
    return [
        {
            column: (np.maximum(each[at], each[at].T) + 1.0) / (trials + 1)
            for column, each in extreme.items()
        }
        for at in range(len(scores))
    ]


def _count_extreme(means: Matrix, thresholds: Matrix) -> NDArray[np.int64]:
    """In how many trials each two systems' means lie at least their threshold apart.

    `means` is scores × systems × trials. Only the upper triangle of each score's result is filled.
    """
    counts = np.zeros(thresholds.shape, np.int64)
    for at in range(means.shape[1]):
        gaps = means[:, at:] - means[:, at, None]
        is_extreme = np.abs(gaps, out=gaps) >= thresholds[:, at, at:, None]
        # Counted eight at a time, since this is the innermost loop.
        counts[:, at, at:] = np.bitwise_count(np.packbits(is_extreme, 2)).sum(2, np.int64)
    return counts


def random_signs(chance: np.random.Generator, rows: int, size: int) -> Matrix:
    """A matrix of `rows` × `size`, with 1 or −1 in each cell."""
    noise = np.frombuffer(chance.bytes(-(-rows * size // 8)), np.uint8)
    bits = np.unpackbits(noise, count=rows * size).view(np.int8)
    return (2 * bits - 1).astype(np.float64).reshape(rows, size)


def batch_sizes(draws: int, rows: int) -> Iterator[int]:
    """How many of the draws to make at a time, so that memory stays small."""
    most = max(1, min(_DRAWS_AT_ONCE, _CELLS_AT_ONCE // rows))
    return (min(most, draws - start) for start in range(0, draws, most))
