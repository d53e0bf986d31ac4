"""The meta-evaluation of one board: its tables, its figures and its section of the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, get_args

import polars as pl

from detoxeval.assessments.automatic import Automatic
from detoxeval.assessments.base import (
    Assessment,
    NeededResults,
    Result,
    Scores,
    StoredTable,
    TableReader,
)
from detoxeval.config.schema import Config, Phase
from detoxeval.human import figures
from detoxeval.human.assessment import Human
from detoxeval.human.correlations import MEAN, MetaEvaluation, meta_evaluate
from detoxeval.human.labels import DIMENSIONS, LABELS, beside_labels
from detoxeval.ingest.labels import read_scores
from detoxeval.judge.assessment import Judged
from detoxeval.protocols.base import JOINT, Aspect, Metric
from detoxeval.protocols.registry import ConfiguredProtocol
from detoxeval.report import text
from detoxeval.report.figures import figure_files
from detoxeval.report.files import Files, labelled_csv, of_part, under
from detoxeval.report.web.parts import Grid, Section, Value
from detoxeval.workspace.board import Board


@dataclass(frozen=True)
class MetaEvalResult(Result):
    labels: pl.DataFrame
    evaluation: MetaEvaluation

    def sections(self) -> list[Section]:
        grids = [_grid(self.evaluation, level) for level in ("segment", "system")]
        return [Section("Meta-evaluation", grids)]


class MetaEval(Assessment[MetaEvalResult]):
    """The assessment of how well metrics, judges and outside scores agree with people's labels."""

    needs = (Automatic, Judged, Human)
    targets = ("meta_eval",)
    requirement = "`human_labels` in the config"

    key: str = "meta_eval"
    locations: dict[str, str]
    """The file of each set of outside scores, by name."""
    outside: dict[str, StoredTable] = {}

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        return [cls(locations=phase.outside_scores)] if phase.human_labels else []

    def read(self, board: Board, read_table: TableReader) -> None:
        self.outside = {
            name: read_table(path, read_scores, "scores") for name, path in self.locations.items()
        }
        self.remarks = [finding for table in self.outside.values() for finding in table.findings]

    def assess(self, scores: Scores, needed: NeededResults) -> MetaEvalResult:
        board, left_out = scores.board, needed.one(Automatic).standings.left_out
        labels = needed.one(Human).labels
        labels = labels.join(left_out, ["team", "lang"], "anti", maintain_order="left")
        rated = _automatic_raters(board.protocol, scores.segments)
        rated |= {judge.name: judge.verdicts for judge in needed.all(Judged)}
        raters = {
            name: beside_labels(values, labels).filter("same").rename(LABELS, strict=False)
            for name, values in rated.items()
        }
        for name, table in self.outside.items():
            values = scores.snapshots.frame(table.snapshot)
            raters[name] = values.group_by("team", "row", maintain_order=True).mean()
        evaluation = meta_evaluate(labels, raters, board.phase.languages, board.config.statistics)
        return MetaEvalResult(labels, evaluation)

    def files(self, board: Board, earlier: Sequence[Board]) -> Files[MetaEvalResult]:
        label = board.protocol.label
        of_evaluation: Files[MetaEvaluation] = {
            "correlations.csv": lambda made: labelled_csv(made.correlations, label),
            "comparisons.csv": lambda made: labelled_csv(made.comparisons, label),
            **figure_files("correlations", figures.draw_correlations, label),
        }
        draw_labels = partial(figures.draw_labels, board.phase.languages)
        files: Files[MetaEvalResult] = {
            **of_part(lambda result: result.evaluation, of_evaluation),
            **of_part(lambda result: result.labels, figure_files("labels", draw_labels, label)),
        }
        return under(f"{self.key}/", files)


def _automatic_raters(
    protocol: ConfiguredProtocol, segments: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """By name, `team, row, output` with scores under the aspects' names and `j`."""

    def rising(metric: Metric) -> pl.Expr:
        return pl.col(metric.name) if metric.higher_is_better else -pl.col(metric.name)

    by_aspect = {aspect: rising(metric) for aspect, metric in protocol.aspects.items()}
    raters = {protocol.name: segments.select("team", "row", "output", JOINT, **by_aspect)}
    # What a side metric is good for is the very question, so it stands for every aspect.
    for metric in protocol.side_metrics:
        every = dict.fromkeys((*get_args(Aspect), JOINT), rising(metric))
        raters[metric.name] = segments.select("team", "row", "output", **every)
    return raters


def _grid(evaluation: MetaEvaluation, level: str) -> Grid:
    """Each rater's mean Spearman correlation with people, and who beats whom on J."""
    headline = {"lang": MEAN, "level": level, "statistic": "spearman"}
    rows = []
    for (rater,), lines in evaluation.correlations.filter(**headline).group_by(
        "metric", maintain_order=True
    ):
        cells = {line["dimension"]: _correlation(line) for line in lines.iter_rows(named=True)}
        values = (cells.get(dimension, Value(None)) for dimension in DIMENSIONS)
        rows.append([Value(text.visible(rater)), *values])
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
