"""The uncertainty of a method's mean when both its test rows and its seeds could have been others.

All methods answer the same rows, so rows are paired. Seeds are not: seed 1 of one method has
nothing to do with seed 1 of another. The variance of a difference is estimated in parts, as in a
two-way analysis of variance with random effects, and each is read against its own Student's t.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from detoxeval.stats.resampling import LEVEL, Matrix

Sample = Mapping[str, Matrix]
"""One method's scores: by stratum, a matrix of rows × runs."""

_ROUNDING = 1e-12
_LEAST_P = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A mean or a difference of means, with the parts of its variance."""

    value: float
    variances: Matrix
    freedoms: Matrix
    """Each part's degrees of freedom."""

    @property
    def p(self) -> float:
        """The two-sided p-value: the least level at which the interval leaves out 0."""
        from scipy.optimize import brentq

        def excess(log_level: float) -> float:
            return self._reach(math.exp(log_level)) - abs(self.value)

        least = math.log(_LEAST_P)
        if excess(least) <= 0:
            return _LEAST_P
        return math.exp(brentq(excess, least, 0)) if excess(0) < 0 else 1.0

    @property
    def interval(self) -> tuple[float, float]:
        reach = self._reach(1 - LEVEL)
        return self.value - reach, self.value + reach

    def _reach(self, level: float) -> float:
        """Half the width of Banerjee's interval, √(Σ t² × variance), with each part's own t.

        It errs at most at the rate `level`, whatever the true variances. Welch's test, which has
        one t for all parts, errs twice as often if the method with fewer runs varies more.
        """
        from scipy.special import stdtrit

        return math.sqrt(np.sum(stdtrit(self.freedoms, level / 2) ** 2 * self.variances))


def run_means(sample: Sample) -> Matrix:
    """Each run's mean over strata of its means over rows."""
    return np.asarray(np.mean([scores.mean(0) for scores in sample.values()], 0))


def varies(sample: Sample) -> bool:
    """Whether a method's runs differ in their means. A single run never does."""
    if next(iter(sample.values())).shape[1] == 1:
        return False
    means = run_means(sample)
    return bool(np.ptp(means) > _ROUNDING * np.abs(means).max())


def estimate(first: Sample, second: Sample | None = None) -> Estimate:
    """The mean of `first`, less that of any `second`. At least one of them `varies`.

    The variance is that of the runs' means, plus that of the rows. Both hold the noise of one run
    in one row, so it is taken out once. With runs at 0.50, 0.52 and 0.54 against one at 0.48, in
    rows that all agree, the difference is 0.04, its error 0.02 / √3, and p is 0.074.
    """
    samples = [first] if second is None else [first, second]
    gaps = {
        name: scores.mean(1) - (0 if second is None else second[name].mean(1))
        for name, scores in first.items()
    }
    repeated = [(sample, run_means(sample)) for sample in samples if varies(sample)]
    of_runs = [means.var(ddof=1) / len(means) for _, means in repeated]
    of_rows = sum(gap.var(ddof=1) / len(gap) for gap in gaps.values() if len(gap) > 1)
    of_rows = max(0.0, of_rows / len(gaps) ** 2 - sum(_noise(sample) for sample, _ in repeated))
    row_freedom = max(1, sum(len(gap) - 1 for gap in gaps.values()))
    freedoms = [*(len(means) - 1 for _, means in repeated), row_freedom]
    value = np.mean([gap.mean() for gap in gaps.values()])
    return Estimate(float(value), np.array([*of_runs, of_rows]), np.array(freedoms, float))


def _noise(sample: Sample) -> float:
    """What the variance of a method's mean owes to neither rows nor runs, but to their meeting."""
    total = 0.0
    for scores in sample.values():
        rows, runs = scores.shape
        if rows < 2:
            continue
        residuals = scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()
        total += (residuals**2).sum() / ((rows - 1) * (runs - 1)) / scores.size
    return total / len(sample) ** 2
