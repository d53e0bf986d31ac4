"""Welch's t-test (Welch, 1947) for two samples of different rows, each in the same strata."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detoxeval.stats.resampling import LEVEL, Matrix

LEAST_ROWS = 2
"""In each sample's stratum, for a variance."""


class Welch(NamedTuple):
    """The two means, and their difference with its interval and its two-sided p-value."""

    a: float
    b: float
    difference: float
    low: float
    high: float
    p: float


def welch(a: Sequence[Matrix], b: Sequence[Matrix]) -> Welch:
    """Compare the samples' means over their strata.

    A stratum has one weight in both, so that another mix of strata is no difference. The weight is
    the harmonic mean of its sizes, so that a few rows cannot decide.
    """
    sizes = np.array([list(map(len, sample)) for sample in (a, b)])
    from scipy.special import stdtr, stdtrit  # A run of the workflow must not pay for SciPy.

    weights = 1 / (1 / sizes).sum(axis=0)
    weights /= weights.sum()
    first, second = (float(weights @ [rows.mean() for rows in sample]) for sample in (a, b))
    gap = first - second
    variances = weights**2 * [[rows.var(ddof=1) for rows in sample] for sample in (a, b)] / sizes
    if not (error := float(np.sqrt(variances.sum()))):
        return Welch(first, second, gap, gap, gap, float(np.isclose(first, second)))
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    reach = error * float(stdtrit(freedom, (1 + LEVEL) / 2))
    p = 2 * float(stdtr(freedom, -abs(gap) / error))
    return Welch(first, second, gap, gap - reach, gap + reach, p)
