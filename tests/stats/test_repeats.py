"""The test between methods that have several runs."""

import numpy as np
import pytest
from scipy import stats

from detoxeval.stats.repeats import estimate
from detoxeval.stats.resampling import permutation_p

ROWS, TRIALS = 60, 1_500


def method(chance, rows, runs, of_seeds, of_rows, level=0.0):
    """Scores that vary by row, by the method's luck in each row, by seed, and by both at once."""
    seeds = chance.normal(0, of_seeds, runs) * (runs > 1)
    return {
        lang: level
        + shared
        + seeds
        + chance.normal(0, of_rows, shared.shape)
        + chance.normal(0, 0.1, (len(shared), runs))
        for lang, shared in rows.items()
    }


def pairs(runs, of_seeds, of_rows, gap=0.0, trials=TRIALS):
    """`runs` and `of_seeds` have a value for each of the two methods."""
    chance = np.random.default_rng(0)
    for _ in range(trials):
        rows = {"en": chance.random((ROWS, 1)), "de": chance.random((ROWS // 2, 1))}
        yield [method(chance, rows, runs[at], of_seeds[at], of_rows, at * gap) for at in (0, 1)]


@pytest.mark.parametrize("runs", [(3, 1), (3, 3), (3, 5), (2, 5)])
@pytest.mark.parametrize("of_seeds", [(0, 0), (0.05, 0.05), (0.15, 0.05), (0.2, 0.01)])
def test_equal_methods_are_called_different_at_most_six_times_in_a_hundred(runs, of_seeds):
    called = np.mean([estimate(*pair).p <= 0.05 for pair in pairs(runs, of_seeds, 0.1)])
    print(f"{called:.1%}")
    assert called <= 0.06


def test_a_test_of_the_rows_alone_would_call_them_different_far_more_often():
    called = [
        permutation_p({k: np.column_stack([a[k].mean(1), b[k].mean(1)]) for k in a}, 200, 0)[0, 1]
        for a, b in pairs((3, 3), (0.1, 0.1), 0.1, trials=200)
    ]
    print(f"{np.mean(np.array(called) <= 0.05):.1%}")
    assert np.mean(np.array(called) <= 0.05) > 0.5


@pytest.mark.parametrize(("deviations", "low", "high"), [(1, 0.02, 0.1), (3.5, 0.5, 0.65)])
def test_three_seeds_find_only_large_differences(deviations, low, high):
    found = np.mean(
        [estimate(*pair).p <= 0.05 for pair in pairs((3, 3), (0.1, 0.1), 0, deviations / 10, 500)]
    )
    print(f"{found:.1%}")
    assert low < found < high


def test_where_only_the_runs_vary_each_method_has_its_own_t():
    runs = [0.50, 0.52, 0.57], [0.45, 0.47, 0.48, 0.44]
    found = estimate(*({"en": np.tile(means, (10, 1))} for means in runs))

    def reach(level):
        return np.hypot(*(stats.t.isf(level / 2, len(own) - 1) * stats.sem(own) for own in runs))

    assert found.interval == pytest.approx((0.07 - reach(0.05), 0.07 + reach(0.05)))
    assert reach(found.p) == pytest.approx(0.07)
    same = {"en": np.tile(runs[0], (10, 1))}
    assert estimate(same, same).p == 1
    single = estimate({"en": np.tile([0.50, 0.52, 0.54], (5, 1))}, {"en": np.full((5, 1), 0.48)})
    assert single.p == pytest.approx(0.074, abs=5e-4)
