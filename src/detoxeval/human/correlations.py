"""Each metric against people's labels, and each against the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from detoxeval.config.schema import Statistics
from detoxeval.human.labels import DIMENSIONS, LABELS
from detoxeval.stats.agreement import STATISTICS, by_segment, by_system, source_weights
from detoxeval.stats.resampling import LEVEL, Matrix

MEAN = "mean"

_KEYS = dict.fromkeys(("dimension", "lang", "level", "statistic"), pl.String)
_ENDS = dict.fromkeys(("low", "high"), pl.Float64) | {"n": pl.Int64}
_CORRELATIONS = {"metric": pl.String, **_KEYS, "value": pl.Float64, **_ENDS, "reason": pl.String}
_COMPARISONS = {"metric": pl.String, "other": pl.String, **_KEYS, "difference": pl.Float64, **_ENDS}


class _Estimate(NamedTuple):
    """One statistic over `n` segments or systems. `reason` says what is missing from it."""

    draws: Matrix | None
    """The value in the sample, then in each resample."""
    n: int
    reason: str | None = None

    def columns(self) -> tuple[float | None, float | None, float | None, int]:
        """`value, low, high, n`."""
        if self.draws is None:
            return None, None, None, self.n
        value, resampled = round(float(self.draws[0]), 9), self.draws[1:]
        if np.isnan(resampled).all():
            return value, None, None, self.n
        tail = (1 - LEVEL) / 2
        low, high = np.nanquantile(resampled, [tail, 1 - tail]).round(9)
        return value, low, high, self.n


_Estimates = dict[tuple[str, str, str], _Estimate]
"""One metric's estimates, by language, level and statistic."""


def meta_evaluate(
    human: pl.DataFrame,
    metrics: Mapping[str, pl.DataFrame],
    languages: Sequence[str],
    settings: Statistics,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each metric's agreement with the `human` labels, and its difference from each other's.

    Each of `metrics` has `team`, `row` and some of the four dimensions.
    """
    correlations, comparisons = [], []
    for dimension in DIMENSIONS:
        rows = human.drop_nulls(dimension).select("team", "lang", "row", *DIMENSIONS)
        offered = {}
        for name, table in metrics.items():
            if dimension in table.columns:
                scores = table.select("team", "row", dimension)
                joined = rows.join(scores, ["team", "row"], how="left", maintain_order="left")
                offered[name] = joined[f"{dimension}_right"]
        present = [lang for lang in languages if lang in rows["lang"]]
        labelled = _Dimension(rows, dimension, present, settings)
        alone = {name: labelled.measure(scores) for name, scores in offered.items()}
        for name, estimates in alone.items():
            for key, estimate in _with_means(estimates).items():
                correlations.append((name, dimension, *key, *estimate.columns(), estimate.reason))
        for pair in combinations(offered, 2):
            both = offered[pair[0]].is_not_null() & offered[pair[1]].is_not_null()
            first, second = (
                alone[name]
                if both.sum() == offered[name].count()
                else labelled.measure(offered[name].set(~both, None))
                for name in pair
            )
            for key, estimate in _with_means(_differences(first, second)).items():
                if estimate.draws is not None:
                    comparisons.append((*pair, dimension, *key, *estimate.columns()))
    better = pl.when(pl.col("low") > 0).then("metric").when(pl.col("high") < 0).then("other")
    return (
        pl.DataFrame(correlations, _CORRELATIONS, orient="row"),
        pl.DataFrame(comparisons, _COMPARISONS, orient="row").with_columns(better=better),
    )


@dataclass(frozen=True)
class _Dimension:
    """The rows that people labelled on one dimension, against which any metric is measured."""

    rows: pl.DataFrame
    name: str
    languages: Sequence[str]
    settings: Statistics

    def measure(self, scores: pl.Series) -> _Estimates:
        """Every statistic of agreement between the labels and `scores`, in each language."""
        rows = self.rows.with_columns(metric=scores)
        estimates: _Estimates = {}
        for lang in self.languages:
            scored = rows.filter(lang=lang).drop_nulls("metric")
            sizes = {"segment": scored.height, "system": scored["team"].n_unique()}
            obstacle = self._obstacle(scored)
            draws = {} if obstacle else self._draws(lang, scored)
            for level, statistics in STATISTICS.items():
                for statistic in statistics:
                    values = draws.get(level, {}).get(statistic)
                    reason = obstacle or _why_undefined(level, sizes["system"], values)
                    kept = None if reason else values
                    estimates[lang, level, statistic] = _Estimate(kept, sizes[level], reason)
        return estimates

    def _obstacle(self, rows: pl.DataFrame) -> str | None:
        """Why no agreement can be measured on these rows, or None if it can."""
        if rows.is_empty():
            return "no labelled row has a score"
        for column, what in ((self.name, "the labels are"), ("metric", "the metric is")):
            if rows[column].n_unique() == 1:
                return f"{what} constant"
        return None

    def _draws(self, lang: str, rows: pl.DataFrame) -> dict[str, dict[str, Matrix]]:
        """By level and statistic, the value in one language's sample and then in each resample."""
        source, system = (rows[key].rank("dense").to_numpy() - 1 for key in ("row", "team"))

        def matrix(column: str) -> Matrix:
            values = np.full((source.max() + 1, system.max() + 1), np.nan)
            values[source, system] = rows[column].to_numpy()
            return values

        metric, seed = matrix("metric"), self.settings.seed
        weights = source_weights(lang, len(metric), self.settings.resamples, seed)
        draws = {"segment": by_segment(matrix(self.name), metric, weights)}
        if metric.shape[1] > 1:
            factors = LABELS.values() if self.name == "j" else [self.name]
            draws["system"] = by_system(list(map(matrix, factors)), metric, weights, seed)
        return draws


def _why_undefined(level: str, systems: int, draws: Matrix | None) -> str | None:
    if draws is not None and not np.isnan(draws[0]):
        return None
    if systems == 1:
        return "only one system has labels"
    constant = level == "system" and draws is not None
    return "the systems' means are constant" if constant else "no two systems share a source"


def _differences(first: _Estimates, second: _Estimates) -> _Estimates:
    """Each estimate of `first` minus that of `second`, paired as both were resampled alike."""
    gaps: _Estimates = {}
    for key, (draws, n, _) in first.items():
        other = second[key].draws
        gaps[key] = _Estimate(None if draws is None or other is None else draws - other, n)
    return gaps


def _with_means(estimates: _Estimates) -> _Estimates:
    """The estimates, after each statistic's mean over languages."""
    languages = dict.fromkeys(lang for lang, _, _ in estimates)
    means = {
        (MEAN, level, name): _mean({lang: estimates[lang, level, name] for lang in languages})
        for level, statistics in STATISTICS.items()
        for name in statistics
    }
    return means | estimates


def _mean(by_language: Mapping[str, _Estimate]) -> _Estimate:
    """The mean over the languages in which a statistic is defined."""
    draws = {lang: each.draws for lang, each in by_language.items() if each.draws is not None}
    if not draws:
        reasons = {str(each.reason) for each in by_language.values()}
        return _Estimate(None, 0, "; ".join(sorted(reasons)) or "no labels")
    without = ", ".join(lang for lang in by_language if lang not in draws)
    n = sum(by_language[lang].n for lang in draws)
    return _Estimate(np.mean(list(draws.values()), 0), n, f"without {without}" if without else None)
