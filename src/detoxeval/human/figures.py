"""The overview's two figures: people's labels, and each metric's correlation with them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from detoxeval.human.correlations import MetaEvaluation
from detoxeval.human.labels import DIMENSIONS
from detoxeval.report.text import romanised

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLES = {"sta": "Toxicity (STA)", "sim": "Content (SIM)", "fl": "Fluency (FL)", "j": "J"}
_LABELS = {0.0: "#f0a35e", 0.5: "#d0d0d0", 1.0: "#1f62b5"}


def draw_labels(order: list[str], figure: Figure, human: pl.DataFrame) -> None:
    """The share of each label, by dimension and language."""
    languages = [lang for lang in order if lang in human["lang"]]
    figure.set_size_inches(6.5, 1.0 + 0.2 * len(languages))
    figure.set_layout_engine("constrained")
    for axes, dimension in zip(figure.subplots(1, 3, sharey=True), DIMENSIONS, strict=False):
        left = np.zeros(len(languages))
        # Half-way values go to the middle, as they do when a judge is trained.
        nearest = (
            pl.when(pl.col(dimension) < 0.25).then(0.0).when(pl.col(dimension) > 0.75).then(1.0)
        )
        known = human.drop_nulls(dimension).select("lang", label=nearest.otherwise(0.5))
        for label, colour in _LABELS.items():
            shares = dict(known.group_by("lang").agg((pl.col("label") == label).mean()).iter_rows())
            widths = np.array([shares.get(lang, 0.0) for lang in languages])
            names = [lang.upper() for lang in languages]
            axes.barh(names, widths, left=left, color=colour, label=f"{label:g}")
            left += widths
        axes.set(xlim=(0, 1), ylim=(len(languages) - 0.5, -0.5), xlabel=_TITLES[dimension])
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, title="Label", loc="outside right center", frameon=False)


def draw_correlations(figure: Figure, evaluation: MetaEvaluation) -> None:
    """Each metric's correlation with people, by dimension and language."""
    correlations = evaluation.correlations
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
    names = [romanised(metric) for metric in handles]
    figure.legend(list(handles.values()), names, loc="outside lower center", ncols=4, frameon=False)
