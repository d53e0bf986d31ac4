from itertools import combinations, permutations

import numpy as np
import pytest
from scipy import stats

from detoxeval.stats.ranks import clusters, holm, kemeny, kendall_tau, rank_ranges

CYCLE = np.array([[3, 1, 2], [2, 3, 1], [1, 2, 3]], float)


def test_holm_steps_down_and_never_reorders():
    assert holm(np.array([0.01, 0.04, 0.03, 0.6, 0.7])) == pytest.approx([0.05, 0.12, 0.12, 1, 1])


def test_a_cluster_ends_only_where_all_above_beat_all_below():
    # 0 beats all. 1 beats 3 but not 2, and 2 does not beat 3. All beat 4.
    beats = np.zeros((5, 5), bool)
    beats[0, 1:] = beats[:4, 4] = beats[1, 3] = True
    assert clusters(beats).tolist() == [1, 2, 2, 2, 3]
    assert np.transpose(rank_ranges(beats)).tolist() == [[1, 1], [2, 3], [2, 4], [3, 4], [5, 5]]


def test_tau_agrees_with_scipy_under_ties_and_is_none_for_a_constant():
    first, second = np.random.default_rng(0).integers(0, 5, (2, 20)).astype(float)
    assert kendall_tau(first, second) == pytest.approx(stats.kendalltau(first, second).statistic)
    assert kendall_tau(first, np.ones(20)) is None


@pytest.mark.parametrize("seed", range(12))
def test_the_consensus_is_the_best_of_all_orders(seed):
    scores = np.random.default_rng(seed).integers(0, 6, (7, 5)).astype(float)
    scores[6] = scores[2]
    against = (scores[:, None] < scores).sum(axis=2).tolist()

    def disagreements(order):
        return sum(against[a][b] for a, b in combinations(order, 2))

    places = kemeny(scores, 600)
    assert disagreements(np.argsort(places)) == min(map(disagreements, permutations(range(7))))
    assert places[2] == places[6]


def test_an_even_vote_keeps_the_given_order():
    assert kemeny(np.array([[1.0, 0.0], [0.0, 1.0]]), 600) == [1, 2]
    assert kemeny(CYCLE, 600) == [1, 2, 3]


def test_places_not_proved_in_time_are_left_open():
    assert kemeny(np.vstack([[9, 9, 9], CYCLE, [0, 0, 0]]), 0) == [1, None, None, None, 5]
