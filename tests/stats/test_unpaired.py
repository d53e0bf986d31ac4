import numpy as np
import pytest
from scipy.stats import ttest_ind

from detoxeval.stats.unpaired import welch


def test_one_stratum_agrees_with_scipy():
    chance = np.random.default_rng(0)
    a, b = chance.normal(0.5, 0.1, 9), chance.normal(0.6, 0.3, 30)
    ours, theirs = welch([a], [b]), ttest_ind(a, b, equal_var=False)
    assert (ours.low, ours.high, ours.p) == pytest.approx(
        (*theirs.confidence_interval(), theirs.pvalue)
    )


def test_another_mix_of_strata_is_no_difference():
    low, high = np.array([0.1, 0.3]), np.array([0.7, 0.9])
    tested = welch([np.tile(low, 50), high], [low, np.tile(high, 50)])
    assert tested.difference == pytest.approx(0) and tested.p == pytest.approx(1)
