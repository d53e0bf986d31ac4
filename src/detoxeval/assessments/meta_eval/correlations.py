"""Each metric against people's labels, and each against the others."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from detoxeval.assessments.human import DIMENSIONS, LABELS
from detoxeval.config.publishing import Statistics
from detoxeval.stats.agreement import STATISTICS, by_segment, by_system, source_weights
from detoxeval.stats.resampling import LEVEL, Matrix

MEAN = "mean"

_KEYS = dict.fromkeys(("dimension", "lang", "level", "statistic"), pl.String)
_ENDS = dict.fromkeys(("low", "high"), pl.Float64) | {"n": pl.Int64}
_CORRELATIONS = {"metric": pl.String, **_KEYS, "value": pl.Float64, **_ENDS, "reason": pl.String}
_COMPARISONS = {"metric": pl.String, "other": pl.String, **_KEYS, "difference": pl.Float64, **_ENDS}


class _Found(NamedTuple):
    draws: Matrix | None
    """The value in the sample, then in each resample."""
    n: int
    reason: str | None = None


_Findings = dict[tuple[str, str, str], _Found]
"""By language, level and statistic."""


@dataclass(frozen=True)
class MetaEvaluation:
    correlations: pl.DataFrame
    comparisons: pl.DataFrame


def meta_evaluate(
    human: pl.DataFrame,
    metrics: Mapping[str, pl.DataFrame],
    languages: Sequence[str],
    settings: Statistics,
) -> MetaEvaluation:
    """Each of `metrics` has `team`, `row` and some of the four dimensions."""
    correlations, comparisons = [], []
    for dimension in DIMENSIONS:
        rows, offered = human.drop_nulls(dimension).select("team", "lang", "row", *DIMENSIONS), {}
        for name, own in metrics.items():
            if dimension in own.columns:
                scores = own.select("team", "row", dimension)
                joined = rows.join(scores, ["team", "row"], how="left", maintain_order="left")
                offered[name] = joined[f"{dimension}_right"]
        own_rows = _Dimension(rows, dimension, languages, settings)
        alone = {name: own_rows.measure(scores) for name, scores in offered.items()}
        for name, findings in alone.items():
            for key, found in _with_means(findings).items():
                correlations.append((name, dimension, *key, *_figures(found), found.reason))
        for pair in combinations(offered, 2):
            both = offered[pair[0]].is_not_null() & offered[pair[1]].is_not_null()
            first, second = (
                alone[name]
                if both.sum() == offered[name].count()
                else own_rows.measure(offered[name].set(~both, None))
                for name in pair
            )
            for key, found in _with_means(dict(_differences(first, second))).items():
                if found.draws is not None:
                    comparisons.append((*pair, dimension, *key, *_figures(found)))
    better = pl.when(pl.col("low") > 0).then("metric").when(pl.col("high") < 0).then("other")
    return MetaEvaluation(
        pl.DataFrame(correlations, _CORRELATIONS, orient="row"),
        pl.DataFrame(comparisons, _COMPARISONS, orient="row").with_columns(better=better),
    )


@dataclass(frozen=True)
class _Dimension:
    rows: pl.DataFrame
    name: str
    languages: Sequence[str]
    settings: Statistics

    def measure(self, scores: pl.Series) -> _Findings:
        rows = self.rows.with_columns(metric=scores)
        findings: _Findings = {}
        for lang in (lang for lang in self.languages if lang in rows["lang"]):
            own = rows.filter(lang=lang).drop_nulls("metric")
            sizes = {"segment": own.height, "system": own["team"].n_unique()}
            obstacle = self._obstacle(own)
            draws = {} if obstacle else self._draws(lang, own)
            for level, statistics in STATISTICS.items():
                for statistic in statistics:
                    found = draws.get(level, {}).get(statistic)
                    reason = obstacle or _why_undefined(level, sizes["system"], found)
                    kept = None if reason else found
                    findings[lang, level, statistic] = _Found(kept, sizes[level], reason)
        return findings

    def _obstacle(self, rows: pl.DataFrame) -> str | None:
        if rows.is_empty():
            return "no labelled row has a score"
        for column, what in ((self.name, "the labels are"), ("metric", "the metric is")):
            if rows[column].n_unique() == 1:
                return f"{what} constant"
        return None

    def _draws(self, lang: str, rows: pl.DataFrame) -> dict[str, dict[str, Matrix]]:
        source, system = (rows[key].rank("dense").to_numpy() - 1 for key in ("row", "team"))

        def matrix(column: str) -> Matrix:
            values = np.full((source.max() + 1, system.max() + 1), np.nan)
            values[source, system] = rows[column].to_numpy()
            return values

        metric, seed = matrix("metric"), self.settings.seed
        weights = source_weights(lang, len(metric), self.settings.resamples, seed)
        draws = {"segment": by_segment(matrix(self.name), metric, weights)}
        if metric.shape[1] > 1:
            factors = [
                matrix(name) for name in (LABELS.values() if self.name == "j" else [self.name])
            ]
            draws["system"] = by_system(factors, metric, weights, seed)
        return draws


def _why_undefined(level: str, systems: int, draws: Matrix | None) -> str | None:
    if draws is not None and not np.isnan(draws[0]):
        return None
    if systems == 1:
        return "only one system has labels"
    constant = level == "system" and draws is not None
    return "the systems' means are constant" if constant else "no two systems share a source"


def _differences(
    first: _Findings, second: _Findings
) -> Iterator[tuple[tuple[str, str, str], _Found]]:
    """Both were resampled alike, so the differences are paired."""
    for key, own in first.items():
        other = second[key].draws
        gap = None if own.draws is None or other is None else own.draws - other
        yield key, _Found(gap, own.n)


def _with_means(findings: _Findings) -> _Findings:
    means: _Findings = {}
    languages = list(dict.fromkeys(lang for lang, _, _ in findings))
    for level, statistics in STATISTICS.items():
        for statistic in statistics:
            own = {lang: findings[lang, level, statistic] for lang in languages}
            defined = [found for found in own.values() if found.draws is not None]
            without = [lang for lang, found in own.items() if found.draws is None]
            reason = f"without {', '.join(without)}" if without else None
            draws = np.mean([np.asarray(found.draws) for found in defined], 0) if defined else None
            if not defined:
                reason = (
                    "; ".join(sorted({str(found.reason) for found in own.values()})) or "no labels"
                )
            means[MEAN, level, statistic] = _Found(draws, sum(found.n for found in defined), reason)
    return means | findings


def _figures(found: _Found) -> tuple[float | None, float | None, float | None, int]:
    if found.draws is None:
        return None, None, None, found.n
    resampled, tail = found.draws[1:][~np.isnan(found.draws[1:])], (1 - LEVEL) / 2
    low, high = (
        np.quantile(resampled, [tail, 1 - tail]).round(9) if len(resampled) else (None, None)
    )
    return round(float(found.draws[0]), 9), low, high, found.n
