import polars as pl

from detoxeval.standings.leaderboard import leaderboard, summarise
from detoxeval.standings.roster import Roster, places

GROUPS = {"AvgP": ("en", "de", "ru"), "AvgNP": ("it",)}


def board(rows):
    segments = pl.DataFrame(rows, ["team", "lang", "status", "j"], orient="row")
    summary = summarise(segments, ["en", "de"], ["j"])
    return leaderboard(summary, ["en", "de"], GROUPS)


def test_a_language_left_out_counts_as_zero_and_one_not_tested_does_not_count():
    rows = [("a", "en", "ok", 0.5), ("a", "en", "empty", 0.0), ("a", "de", "missing", 0.0)]
    assert board(rows).rows() == [("a", "team", 0.125, None, 0.25, None)]


def test_ties_share_a_rank_and_the_references_have_none():
    scores = {"a": 0.5, "b": 0.5, "baseline_c": 0.25, "Human References": 1.0}
    lineup = Roster().lineup(board([(team, "en", "ok", j) for team, j in scores.items()]), "AvgP")
    assert places(lineup, "AvgP") == {"a": 1, "b": 1, "baseline_c": 3}
