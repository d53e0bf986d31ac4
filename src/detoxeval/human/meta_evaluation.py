"""The meta-evaluation of one board: its tables, its figures and its section of the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np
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
from detoxeval.human.assessment import Human
from detoxeval.human.correlations import MEAN, meta_evaluate
from detoxeval.human.labels import DIMENSIONS, LABELS
from detoxeval.ingest.labels import read_scores
from detoxeval.judge.assessment import Judged
from detoxeval.protocols.base import JOINT, Aspect, Metric
from detoxeval.protocols.registry import ConfiguredProtocol
from detoxeval.report import text
from detoxeval.report.figures import figure_files
from detoxeval.report.files import Files, labelled_csv, under
from detoxeval.report.web.parts import Grid, Section, Value
from detoxeval.workspace.board import Board

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLES = {"sta": "Toxicity (STA)", "sim": "Content (SIM)", "fl": "Fluency (FL)", "j": "J"}
_COLOURS = {0.0: "#f0a35e", 0.5: "#d0d0d0", 1.0: "#1f62b5"}


@dataclass(frozen=True)
class MetaEvalResult(Result):
    labels: pl.DataFrame
    correlations: pl.DataFrame
    """Each metric's agreement with the labels."""
    comparisons: pl.DataFrame
    """The difference in it between each two metrics."""

    def sections(self) -> list[Section]:
        grids = [_grid(self, level) for level in ("segment", "system")]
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
        human = needed.one(Human)
        labels, current = human.segments.filter(status="ok"), human.current_labels
        labels = labels.join(left_out, ["team", "lang"], "anti", maintain_order="left")
        rated = _automatic_raters(board.protocol, scores.segments)
        rated |= {judge.name: judge.verdicts for judge in needed.all(Judged)}
        raters = {
            name: values.join(current, ["team", "row"], "semi").rename(LABELS, strict=False)
            for name, values in rated.items()
        }
        for name, table in self.outside.items():
            values = scores.snapshots.frame(table.snapshot)
            raters[name] = values.group_by("team", "row", maintain_order=True).mean()
        found = meta_evaluate(labels, raters, board.phase.languages, board.config.statistics)
        return MetaEvalResult(labels, *found)

    def files(self, board: Board, earlier: Sequence[Board]) -> Files[MetaEvalResult]:
        label = board.protocol.label
        files: Files[MetaEvalResult] = {
            "correlations.csv": lambda result: labelled_csv(result.correlations, label),
            "comparisons.csv": lambda result: labelled_csv(result.comparisons, label),
            **figure_files("correlations", _draw_correlations, label),
            **figure_files("labels", partial(_draw_labels, board.phase.languages), label),
        }
        return under(f"{self.key}/", files)


def _automatic_raters(
    protocol: ConfiguredProtocol, segments: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """By name, `team, row` with scores under the aspects' names and `j`."""

    def rising(metric: Metric) -> pl.Expr:
        return pl.col(metric.name) if metric.higher_is_better else -pl.col(metric.name)

    by_aspect = {aspect: rising(metric) for aspect, metric in protocol.aspects.items()}
    raters = {protocol.name: segments.select("team", "row", JOINT, **by_aspect)}
    # What a side metric is good for is the very question, so it stands for every aspect.
    for metric in protocol.side_metrics:
        every = dict.fromkeys((*get_args(Aspect), JOINT), rising(metric))
        raters[metric.name] = segments.select("team", "row", **every)
    return raters


def _grid(result: MetaEvalResult, level: str) -> Grid:
    """Each rater's mean Spearman correlation with people, and who beats whom on J."""
    headline = {"lang": MEAN, "level": level, "statistic": "spearman"}
    rows, shown = [], result.correlations.filter(**headline)
    for (rater,), lines in shown.group_by("metric", maintain_order=True):
        cells = {line["dimension"]: _correlation(line) for line in lines.iter_rows(named=True)}
        values = (cells.get(dimension, Value(None)) for dimension in DIMENSIONS)
        rows.append([Value(text.visible(rater)), *values])
    decided = result.comparisons.filter(**headline, dimension="j").drop_nulls("better")
    wins = [
        text.visible(f"On J, {better} beats {other if better == rater else rater}.")
        for rater, other, better in decided.select("metric", "other", "better").iter_rows()
    ]
    about = (
        "Spearman's correlation with people's labels is 1 for the same order, and 0 for none. STA "
        "is politeness, SIM the meaning kept, FL fluency, and J their product. Each figure is the "
        "mean over languages, with its 95% interval."
    )
    note = " ".join([about, *wins])
    headings = ["Metric", *map(str.upper, DIMENSIONS)]
    return Grid(f"Spearman with people, by {level}", headings, rows, note)


def _correlation(line: dict[str, Any]) -> Value:
    value = line["value"]
    if not isinstance(value, float):
        return Value(None, hint=line["reason"])
    ends = "" if line["low"] is None else f" [{line['low']:.3f}, {line['high']:.3f}]"
    return Value(f"{value:.3f}{ends}", value, hint=line["reason"])


def _draw_labels(order: list[str], figure: "Figure", result: MetaEvalResult) -> None:
    """The share of each label, by dimension and language."""
    human = result.labels
    languages = [lang for lang in order if lang in human["lang"]]
    bars = max(1, len(languages))  # Before anyone has answered, there is none.
    figure.set_size_inches(6.5, 1.0 + 0.2 * bars)
    figure.set_layout_engine("constrained")
    for axes, dimension in zip(figure.subplots(1, 3, sharey=True), DIMENSIONS, strict=False):
        left = np.zeros(len(languages))
        # Half-way values go to the middle, as they do when a judge is trained.
        nearest = (
            pl.when(pl.col(dimension) < 0.25).then(0.0).when(pl.col(dimension) > 0.75).then(1.0)
        )
        known = human.drop_nulls(dimension).select("lang", label=nearest.otherwise(0.5))
        for label, colour in _COLOURS.items():
            shares = dict(known.group_by("lang").agg((pl.col("label") == label).mean()).iter_rows())
            widths = np.array([shares.get(lang, 0.0) for lang in languages])
            names = [lang.upper() for lang in languages]
            axes.barh(names, widths, left=left, color=colour, label=f"{label:g}")
            left += widths
        axes.set(xlim=(0, 1), ylim=(bars - 0.5, -0.5), xlabel=_TITLES[dimension])
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, title="Label", loc="outside right center", frameon=False)


def _draw_correlations(figure: "Figure", result: MetaEvalResult) -> None:
    """Each metric's correlation with people, by dimension and language."""
    correlations = result.correlations
    languages = correlations["lang"].unique(maintain_order=True).to_list()
    shown = correlations.filter(level="segment", statistic="spearman").drop_nulls(["value", "low"])
    metrics = correlations["metric"].unique(maintain_order=True).to_list()
    figure.set_size_inches(6.5, 6.0)
    figure.set_layout_engine("constrained")
    handles = {}
    for axes, dimension in zip(figure.subplots(4, sharex=True), DIMENSIONS, strict=True):
        for at, metric in enumerate(metrics):
            points = shown.filter(metric=metric, dimension=dimension)
            shift = 0.7 * ((at + 0.5) / len(metrics) - 0.5)
            places = [languages.index(lang) + shift for lang in points["lang"]]
            axes.vlines(places, points["low"], points["high"], color=f"C{at}", linewidth=0.8)
            marker = "osD^v<>P"[at % 8]
            (handles[metric],) = axes.plot(
                places, points["value"], marker, color=f"C{at}", markersize=3
            )
        axes.axhline(0, color="#999999", linewidth=0.5)
        axes.set_ylabel(_TITLES[dimension])
        axes.set_xticks(range(len(languages)), [lang.upper() for lang in languages])
    figure.axes[-1].set_xlabel("Spearman with people by segment, and its 95% interval")
    names = [text.romanised(metric) for metric in handles]
    figure.legend(list(handles.values()), names, loc="outside lower center", ncols=4, frameon=False)
