import numpy as np
import polars as pl
import pytest
from scipy import stats
from support.synthetic import AUTOMATIC, JUDGE, noisy, roster, segments, standings

from detoxeval.standings.analysis import movements


def by_team(found, *columns, group="AvgP"):
    lines = found.rankings[group].lines.select("team", *columns)
    return {team: own[0] if len(own) == 1 else tuple(own) for team, *own in lines.rows()}


def test_ranges_and_clusters_leave_out_those_who_do_not_compete():
    scores = noisy({"Human References": 0.9, "a": 0.7, "tardy": 0.6, "b": 0.5, "c": 0.2})
    found = standings(scores | {"twin": scores["b"]}, roster(tardy={"status": "late"}))
    assert by_team(found, "rank", "rank_from", "rank_to", "cluster", "consensus") == {
        "Human References": (None,) * 5,
        "a": (1, 1, 1, 1, 1),
        "tardy": (None,) * 5,
        "b": (2, 2, 3, 2, 2),
        "twin": (2, 2, 3, 2, 2),
        "c": (4, 4, 4, 3, 4),
    }
    pairs = {(a, b): rest for a, b, *rest in found.rankings["AvgP"].pairs().rows()}
    assert len(pairs) == 15 and pairs["b", "twin"] == [0, 1, 1, False]
    assert pairs["a", "tardy"] == [pytest.approx(0.1, abs=0.03), 1 / 1001, None, None]


def test_each_average_tests_its_own_languages_and_the_right_teams():
    scores = noisy({"a": 0.3, "b": 0.5, "c": 0.7}, ["en"])
    for team, level in {"a": 0.8, "b": 0.2, "c": 0.2}.items():
        scores[team]["it"] = np.full(20, level)
    found = standings(scores)
    assert by_team(found, "cluster") == {"c": 1, "b": 2, "a": 3}
    assert by_team(found, "cluster", group="AvgNP") == {"a": 1, "b": 2, "c": 2}
    assert found.intervals["a", "AvgNP"] == (0.8, 0.8)


def test_an_averages_interval_resamples_within_each_language():
    chance = np.random.default_rng(0)
    en, de = chance.random(200) / 10, 0.5 + chance.random(20) / 2
    found = standings({"a": {"en": en, "de": de}, "half": {"en": en}}, resamples=20_000)

    def average(first, second, axis):
        return (first.mean(axis) + second.mean(axis)) / 2

    expected = stats.bootstrap([en, de], average, method="percentile", rng=0).confidence_interval
    assert found.intervals["a", "AvgP"] == pytest.approx(expected, abs=0.002)
    assert ("half", "de") not in found.intervals
    assert found.intervals["half", "AvgP"] == pytest.approx(
        np.divide(found.intervals["a", "en"], 2)
    )


def test_holm_gets_enough_trials_to_find_anything_and_finds_less():
    scores = noisy({f"t{at:02}": 0.3 + at / 70 for at in range(35)})
    plain, holm = (standings(scores, correction=c).rankings["AvgP"] for c in ("none", "holm"))
    assert "trials:1000|" in plain.signature and "trials:23800|" in holm.signature
    assert 0 < holm.beats.sum() < plain.beats.sum()
    assert holm.pairs()["significant"].sum() == holm.beats.sum()


def test_a_winner_that_depends_on_one_language_is_seen():
    levels = {"spike": (0.9, 0.5, 0.5), "steady": (0.6, 0.6, 0.6), "last": (0.1, 0.1, 0.1)}
    languages = ("en", "de", "ru")
    found = standings(
        {
            t: {lang: [j] for lang, j in zip(languages, own, strict=True)}
            for t, own in levels.items()
        }
    )
    assert by_team(found, "rank", "consensus") == {
        "spike": (1, 2),
        "steady": (2, 1),
        "last": (3, 3),
    }
    assert found.rankings["AvgP"].upsets() == {"en": ["steady"]}


@pytest.mark.parametrize(
    ("rule", "parallel", "other"),
    [
        ("all", ["Acme (r2)", "solo", "Acme (r1)"], ["r1", "solo", "r2"]),
        ("best", ["Acme", "solo"], ["r1", "solo"]),
        ("declared", ["solo", "Acme"], ["r1", "solo"]),
    ],
)
def test_runs_of_one_team(rule, parallel, other):
    levels = {"r1": (0.4, 0.9), "r2": (0.6, 0.1), "r3": (1.0, 1.0), "solo": (0.5, 0.5)}
    runs = roster(
        rule,
        r1={"run_of": "Acme", "declared": True},
        r2={"run_of": "Acme"},
        r3={"run_of": "Acme", "status": "late"},
    )
    found = standings({t: {"en": [en], "it": [it]} for t, (en, it) in levels.items()}, runs)
    assert found.rankings["AvgP"].rivals["name"].to_list() == parallel
    assert found.rankings["AvgNP"].rivals["team"].to_list() == other


def test_movement_counts_only_those_on_both_leaderboards():
    before = standings(noisy({"gone": 0.9, "a": 0.7, "b": 0.5, "c": 0.3}))
    after = standings(noisy({"a": 0.5, "b": 0.3, "c": 0.7}), source=JUDGE)
    (moved,) = movements(AUTOMATIC, before.leaderboard, before.roster, after).values()
    ranks = moved.lines.select("team", "rank_before", "rank", "moved").rows()
    assert ranks == [("c", 3, 1, 2), ("a", 1, 2, -1), ("b", 2, 3, -1)]
    assert moved.tau == pytest.approx(-1 / 3)


def test_a_team_whose_best_run_changes_still_moves():
    runs = roster("best", r1={"run_of": "Acme"}, r2={"run_of": "Acme"})
    before = standings(noisy({"r1": 0.8, "r2": 0.1, "b": 0.5}), runs)
    after = standings(noisy({"r1": 0.1, "r2": 0.3, "b": 0.5}), runs, source=JUDGE)
    (moved,) = movements(AUTOMATIC, before.leaderboard, before.roster, after).values()
    assert moved.lines.select("name", "moved").rows() == [("b", 1), ("Acme", -1)]


def test_unpaired_rows_are_an_error():
    frame = segments(noisy({"a": 0.5, "b": 0.5}))
    with pytest.raises(ValueError, match="each row of 'en'"):
        standings(frame.filter((pl.col("team") != "b") | (pl.col("row") != 0)))
