"""The meta-evaluation of one board: its tables, its figures and its section of the report."""

from collections.abc import Sequence
from typing import Any, Self

import polars as pl

from detoxeval.assessments.base import Assessment, Edition, Files, StoredTable, TableReader, under
from detoxeval.config.schema import Config, Phase
from detoxeval.human.correlations import MEAN, MetaEvaluation, meta_evaluate
from detoxeval.human.labels import DIMENSIONS, LABELS, beside_labels
from detoxeval.ingest.labels import read_scores
from detoxeval.report import text
from detoxeval.report.web.parts import Grid, Row, Section, Value
from detoxeval.workspace.board import Board

_FIGURES = (f"{name}.{form}" for name in ("labels", "correlations") for form in ("pdf", "svg"))
_FILES = ("correlations.csv", "comparisons.csv", *_FIGURES)


class MetaEval(Assessment):
    """The assessment of how well metrics, judges and outside scores agree with people's labels."""

    targets = ("meta_eval",)
    needs = "`human_labels` in the config"

    locations: dict[str, str]
    """The file of each set of outside scores, by name."""
    outside: dict[str, StoredTable] = {}

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        return [cls(key="meta_eval", locations=phase.outside_scores)] if phase.human_labels else []

    def read(self, board: Board, read_table: TableReader) -> None:
        self.outside = {
            name: read_table(path, read_scores, "scores") for name, path in self.locations.items()
        }
        self.remarks = [finding for table in self.outside.values() for finding in table.findings]

    def files(self, board: Board, earlier: Sequence[Board]) -> list[str]:
        return [f"{self.key}/{name}" for name in _FILES]

    def make(self, edition: Edition) -> Files:
        from detoxeval.human.figures import agreement_figures

        board, labels = edition.board, edition.labels
        assert labels is not None
        labels = labels.join(
            edition.standings.left_out, ["team", "lang"], "anti", maintain_order="left"
        )
        raters = {
            name: beside_labels(scores, labels).filter("same").rename(LABELS, strict=False)
            for name, scores in edition.raters.items()
        }
        for name, table in self.outside.items():
            scores = edition.snapshots.frame(table.snapshot)
            raters[name] = scores.group_by("team", "row", maintain_order=True).mean()
        evaluation = meta_evaluate(labels, raters, board.phase.languages, board.config.statistics)
        protocol = pl.lit(board.protocol.label).alias("protocol")
        made = {
            "correlations.csv": text.csv(evaluation.correlations.with_columns(protocol)),
            "comparisons.csv": text.csv(evaluation.comparisons.with_columns(protocol)),
        }
        yield from under(
            self.key,
            made | agreement_figures(labels, evaluation.correlations, board.protocol.label),
        )
        grids = [_grid(evaluation, level) for level in ("segment", "system")]
        edition.sections.append(Section("Meta-evaluation", grids))


def _grid(evaluation: MetaEvaluation, level: str) -> Grid:
    """Each rater's mean Spearman correlation with people, and who beats whom on J."""
    headline = {"lang": MEAN, "level": level, "statistic": "spearman"}
    rows = []
    for (rater,), lines in evaluation.correlations.filter(**headline).group_by(
        "metric", maintain_order=True
    ):
        cells = {line["dimension"]: _correlation(line) for line in lines.iter_rows(named=True)}
        values = (cells.get(dimension, Value(None)) for dimension in DIMENSIONS)
        rows.append(Row([Value(text.visible(rater)), *values]))
    decided = evaluation.comparisons.filter(**headline, dimension="j").drop_nulls("better")
    wins = [
        text.visible(f"On J, {better} beats {other if better == rater else rater}.")
        for rater, other, better in decided.select("metric", "other", "better").iter_rows()
    ]
    note = " ".join(["The mean over languages, with its 95% interval.", *wins])
    headings = ["Metric", *map(str.upper, DIMENSIONS)]
    return Grid(f"Spearman with people, by {level}", headings, rows, note)


def _correlation(line: dict[str, Any]) -> Value:
    value = line["value"]
    if not isinstance(value, float):
        return Value(None, hint=line["reason"])
    ends = "" if line["low"] is None else f" [{line['low']:.3f}, {line['high']:.3f}]"
    return Value(f"{value:.3f}{ends}", value, hint=line["reason"])
