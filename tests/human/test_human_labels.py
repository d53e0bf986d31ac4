"""Against the published figures."""

import polars as pl
import pytest
from support.tables import tsv

from detoxeval.config.schema import Reading, Statistics
from detoxeval.human.correlations import meta_evaluate
from detoxeval.human.labels import human_segments
from detoxeval.human.standings import human_summary
from detoxeval.ingest.alignment import Aligner
from detoxeval.ingest.labels import on_test_rows, read_labels, read_scores
from detoxeval.ingest.testsets import read_test_set
from detoxeval.ingest.uploads import File, read_upload
from detoxeval.standings.leaderboard import leaderboard

READING = Reading()
QUICK = Statistics(resamples=100)


def load(folder):
    rows = read_test_set(read_upload(folder / "test.tsv", READING.limits), READING).rows

    def placed(path, read):
        return on_test_rows(
            read(read_upload(path, READING.limits), READING, []), Aligner(rows), "", []
        )

    return human_segments(placed(folder / "human_labels.tsv", read_labels), rows), placed


def test_the_2024_human_leaderboard(shared):
    published = pl.read_csv(shared / "golden/clef2024_human_leaderboard.tsv", separator="\t")
    languages, (segments, _) = published.columns[2:], load(shared / "data/clef2024")
    ours = leaderboard(human_summary(segments, languages), languages, {"average": languages})
    both = published.join(ours, on="team").fill_null(0.0)
    assert both.height == 14
    for column in published.columns[1:]:
        assert (both[column] - both[f"{column}_right"]).abs().max() <= 0.005 + 1e-9


def test_the_official_metrics_correlations(shared):
    human, placed = load(shared / "data/russe2022")
    official = placed(shared / "golden/russe2022_official.tsv", read_scores)
    found, _ = meta_evaluate(human, {"official": official}, ["ru"], QUICK)
    found = found.filter(lang="mean", level="segment", statistic="spearman")
    expected = {"sim": 0.3024, "sta": 0.4674, "fl": 0.2408, "j": 0.4741}
    assert dict(found.select("dimension", "value").rows()) == pytest.approx(expected, abs=0.001)
    assert (found["low"] < found["value"]).all() and (found["value"] < found["high"]).all()


def test_a_better_metric_wins_and_a_constant_one_has_a_reason():
    human = pl.DataFrame(
        {"team": team, "lang": "en", "row": row, "sta": (row * at + row // 3) % 3 / 2}
        for at, team in enumerate("abc")
        for row in range(40)
    ).with_columns(sim=1.0, fl=1.0, j="sta")
    scores = {"exact": pl.col("sta"), "noise": pl.col("sta").shuffle(0), "flat": pl.lit(0.5)}
    metrics = {name: human.select("team", "row", sta=own, sim=own) for name, own in scores.items()}
    metrics["noise"] = metrics["noise"].filter(pl.col("row") > 4)
    correlations, comparisons = meta_evaluate(human, metrics, ["en"], QUICK)
    headline = {"lang": "en", "level": "segment", "statistic": "kendall"}
    lines = correlations.filter(**headline).select("metric", "dimension", "value", "reason")
    assert {
        ("exact", "sta", 1.0, None),
        ("flat", "sta", None, "the metric is constant"),
        ("exact", "sim", None, "the labels are constant"),
    } <= set(lines.rows())
    assert comparisons.filter(**headline).select("better", "n").rows() == [("exact", 105)]


def test_a_repeated_source_takes_its_rows_in_turn_however_it_is_spelt():
    rows = read_test_set([File("test.tsv", tsv([("so rude", "", "en")] * 2))], READING).rows
    labels = pl.DataFrame({"team": "a", "lang": "en", "source": ["so rude", "so  rude "]})
    placed = on_test_rows(labels.with_columns(output=pl.Series(["x", "y"])), Aligner(rows), "", [])
    assert placed["row"].to_list() == [0, 1]
