"""Agreement, careless annotators, and the tests of the human leaderboard, by simulation."""

import numpy as np
import polars as pl
import pytest
from nltk.metrics.agreement import AnnotationTask
from nltk.metrics.distance import interval_distance
from scipy import stats

from detoxeval.human import quality
from detoxeval.human.standings import paired_products, product_shifts
from detoxeval.ingest.labels import JUDGEMENTS


def judgements(slips, items, seed=0, constant=(), shares=(0.15, 0.2, 0.65)):
    """Each item goes to three annotators, who give the share `slips` of their answers at random.

    `shares` say how often the true label is 0, 0.5 and 1.
    """
    chance, lines = np.random.default_rng(seed), []
    for item in range(items):
        truth = chance.choice([0, 0.5, 1], 3, p=shares)
        for who in chance.permutation(len(slips))[:3]:
            said = np.where(chance.random(3) < slips[who], chance.choice([0, 0.5, 1], 3), truth)
            said = np.ones(3) if who in constant else said
            about = {"team": "t", "lang": "en", "annotator": f"p{who}", "item": str(item)}
            lines.append(about | dict(zip(("sta", "sim", "fl"), said.tolist(), strict=True)))
    return pl.DataFrame(lines, JUDGEMENTS)


def test_alpha_is_nltks_also_with_gaps():
    given = judgements([0.2, 0.3, 0.5, 0.1], 60).sample(fraction=0.7, seed=0)
    ours = dict(quality.agreement(quality.single_answers(given)).select("question", "alpha").rows())
    for question, column in (("toxicity", "sta"), ("content", "sim"), ("fluency", "fl")):
        task = AnnotationTask(given.select("annotator", "item", column).rows(), interval_distance)
        assert 0.2 < ours[question] == pytest.approx(task.alpha())


def test_without_controls_the_random_and_the_constant_are_found_and_hardly_anyone_else():
    found = np.zeros(6)
    for seed in range(50):
        given = judgements([0.2, 0.2, 0.3, 0.3, 1, 0], 200, seed, constant=[5])
        found += quality.annotators(given, ())["suspect"].to_numpy() / 50
    print(found.round(2))
    assert found[:4].max() <= 0.02 and found[4:].min() >= 0.95


@pytest.mark.parametrize("shares", [(0, 0, 1), (0.01, 0.02, 0.97)])
@pytest.mark.parametrize("last", [1, 0.03])
def test_where_answers_vary_little_only_the_random_annotator_is_accused(shares, last):
    for seed in range(10):
        given = judgements([0.03, 0.03, 0.03, last], 60, seed, shares=shares)
        assert list(quality.annotators(given, ())["suspect"]) == [False, False, False, last == 1]


def test_the_test_of_products_is_scipys_exact_one():
    first, second = np.random.default_rng(0).integers(0, 3, (2, 12, 3)) / 2
    first[0] = second[1] = np.nan

    def statistic(left, right):
        both = np.vstack([first[2:], second[2:]])
        return both[left].mean(0).prod() - both[right].mean(0).prod()

    sides = (np.arange(10), np.arange(10, 20))
    exact = stats.permutation_test(sides, statistic, permutation_type="samples", vectorized=False)
    p, gaps, rows = paired_products([{"en": first}, {"en": second}], ["en"], 20_000, 0)
    assert (gaps[0, 1], rows[0, 1]) == (pytest.approx(exact.statistic), 10)
    assert p[0, 1] == pytest.approx(exact.pvalue, abs=0.01)
    apart = [{"en": np.array([[1.0] * 3, [np.nan] * 3])[::step]} for step in (1, -1)]
    assert paired_products(apart, ["en"], 100, 0)[0][0, 1] == 1


def test_the_interval_of_a_product_is_scipys():
    labels = (np.random.default_rng(0).random((100, 3)) < 0.8).astype(float)
    library = stats.bootstrap(
        labels.T,
        lambda *columns: np.prod(np.mean(columns, 1)),
        paired=True,
        vectorized=False,
        method="percentile",
        n_resamples=3_000,
        rng=0,
    )
    ours = labels.mean(0).prod() + np.quantile(
        product_shifts("en", labels, 3_000, 0), [0.025, 0.975]
    )
    assert ours == pytest.approx(library.confidence_interval, abs=0.01)
