"""From tests and scores to ranks: corrections, ranges, clusters and the consensus."""

import math
import time
from itertools import combinations, islice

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


_CYCLES_AT_ONCE = 3_000


def kemeny(scores: NDArray[np.float64], seconds: float) -> list[int | None]:
    """The place of each system, from a matrix of systems × voters in which higher is better.

    Of equally good orders, the one closest to the order of the rows is taken. Systems with the
    same scores share a place. A place that was not proved within `seconds` is None, never a guess.
    """
    deadline = time.monotonic() + seconds
    copies: dict[tuple[float, ...], list[int]] = {}
    for system, row in enumerate(scores):
        copies.setdefault(tuple(row), []).append(system)
    if not copies:
        return []
    members = list(copies.values())
    sizes = np.array([len(systems) for systems in members])
    margins = _margins(np.array(list(copies)), sizes)
    # Where a majority prefers all of one set to all the rest, so does every best order.
    order = np.argsort(-(margins > 0).sum(axis=1), kind="stable")
    blocks = clusters(margins[np.ix_(order, order)] > 0)
    places: list[int | None] = [None] * len(scores)
    for number in np.unique(blocks):
        block, above = order[blocks == number], sizes[order[blocks < number]].sum()
        before = _solve(margins[np.ix_(block, block)], deadline)
        if before is not None:
            for distinct, ahead in zip(block, sizes[block] @ before, strict=True):
                for system in members[distinct]:
                    places[system] = int(above + ahead + 1)
    return places


def _margins(scores: NDArray[np.float64], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """What it gains to put a before b. One vote outweighs all agreement with the given order."""
    count = len(scores)
    votes = np.sign(scores[:, None] - scores).sum(axis=2).astype(np.int64) * np.outer(sizes, sizes)
    given = np.sign(np.arange(count) - np.arange(count)[:, None])
    return np.asarray(votes * (count * (count - 1) // 2 + 1) + given)


def _solve(margins: NDArray[np.int64], deadline: float) -> Beats | None:
    """Find the best order by an integer program with a variable for each pair.

    Of its n³ rules against cycles, only those that a solution breaks are added. A solution that
    breaks none is an order, and the best one.
    """
    before = margins > 0
    if len(margins) == 1:
        return before
    import pulp

    problem = pulp.LpProblem("kemeny", pulp.LpMaximize)
    pairs = combinations(range(len(margins)), 2)
    first = {(a, b): problem.add_variable(f"x_{a}_{b}", cat=pulp.LpBinary) for a, b in pairs}
    problem += pulp.LpAffineExpression({x: int(margins[pair]) for pair, x in first.items()})
    while cycles := _cycles(before):
        for a, b, c in cycles:
            path = pulp.LpAffineExpression({first[a, b]: 1, first[b, c]: 1, first[a, c]: -1})
            problem += path <= 1 if before[a, b] else path >= 0
        if (left := deadline - time.monotonic()) <= 0:
            return None
        problem.solve(pulp.HiGHS(msg=False, timeLimit=left, gapRel=0))
        if problem.sol_status != pulp.LpSolutionOptimal:
            return None
        for (a, b), x in first.items():
            before[a, b], before[b, a] = x.value() > 0.5, x.value() <= 0.5
    return before


def _cycles(before: Beats) -> list[tuple[int, int, int]]:
    """Some of the triples a < b < c that go round in either direction."""

    def starting_at(a: int) -> list[tuple[int, int, int]]:
        row, rest = before[a, a + 1 :], before[a + 1 :, a + 1 :]
        closing = np.argwhere(np.triu((row[:, None] == rest) & (rest != row), 1)) + a + 1
        return [(a, b, c) for b, c in closing.tolist()]

    triples = (triple for a in range(len(before)) for triple in starting_at(a))
    return list(islice(triples, _CYCLES_AT_ONCE))
