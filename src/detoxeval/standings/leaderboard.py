"""Segments to means per language, and those to a leaderboard."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from detoxeval.core.teams import kind
from detoxeval.protocols.base import Metric

TIE_DECIMALS = 12
"""Means that differ only beyond this differ by rounding, and are a true tie."""

Groups = Mapping[str, Sequence[str]]


def order_languages(present: Sequence[str], groups: Groups) -> list[str]:
    """The languages of a test set: in the order of the groups, then any that are in none."""
    grouped = [lang for codes in groups.values() for lang in codes if lang in present]
    return list(dict.fromkeys([*grouped, *sorted(present)]))


def groups_present(groups: Groups, languages: Sequence[str]) -> dict[str, list[str]]:
    """Each group, with only those of its languages that the test set has."""
    return {name: [lang for lang in codes if lang in languages] for name, codes in groups.items()}


def ranked_columns(groups: Groups, languages: Sequence[str]) -> dict[str, list[str]]:
    """What is ranked, and over which languages. A language that is in no group stands alone."""
    present = {name: codes for name, codes in groups_present(groups, languages).items() if codes}
    grouped = {lang for codes in present.values() for lang in codes}
    return present | {lang: [lang] for lang in languages if lang not in grouped}


def title_of(column: str, groups: Groups, languages: Sequence[str], *, short: bool = False) -> str:
    """A column's name for people: 'AvgP (2 of 9 languages)' if `languages` lack some of its own.

    The `short` form, 'AvgP (2 of 9)', is for a heading beside those of its languages.
    """
    codes = groups.get(column, ())
    covered = sum(lang in languages for lang in codes)
    if covered == len(codes):
        return column
    share = f"{covered} of {len(codes)}"
    return f"{column} ({share})" if short else f"{column} ({share} languages)"


def with_titles(frame: pl.DataFrame, groups: Groups, languages: Sequence[str]) -> pl.DataFrame:
    """`frame` with the `title` of each line's `column`."""
    titles = [title_of(column, groups, languages) for column in frame["column"]]
    return frame.with_columns(pl.Series("title", titles, pl.String))


def summarise(
    segments: pl.DataFrame,
    languages: Sequence[str],
    scores: Sequence[str],
    metrics: Mapping[str, Metric] | None = None,
) -> pl.DataFrame:
    """The counts of rows, and the `figure` of each of `scores`, for each team in each language."""
    metrics = metrics or {}
    counts = (name for metric in metrics.values() for name in metric.counts)
    slices = segments.select("team", "lang", "status", *scores, *counts).group_by("team", "lang")
    rows = [
        (
            *(team, lang, part.height),
            *((part["status"] == status).sum() for status in ("empty", "missing")),
            *(figure(part, score, metrics.get(score)) for score in scores),
        )
        for (team, lang), part in slices
    ]
    rows.sort(key=lambda row: (row[0], languages.index(row[1])))
    schema = pl.Schema(
        dict.fromkeys(("team", "lang"), pl.String)
        | dict.fromkeys(("rows", "empty", "missing"), pl.Int64)
        | dict.fromkeys(scores, pl.Float64)
    )
    return pl.DataFrame(rows, schema, orient="row")


def figure(segments: pl.DataFrame, score: str, metric: Metric | None) -> float:
    """The one number that stands for some rows: their mean, or else the metric's corpus score."""
    if metric and metric.corpus:
        sums = segments.select(pl.col(metric.counts).cast(pl.Int64).sum())
        return metric.corpus.score(sums.row(0))
    return mean(segments[score].to_list())


def pooled(summary: pl.DataFrame, repeats: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """A summary with a line for each method: its runs' counts summed, and their scores averaged."""
    counts, rows = ("rows", "empty", "missing"), []
    for method, teams in sorted(repeats.items()):
        runs = summary.filter(pl.col("team").is_in(teams)).drop("team")
        for (lang,), part in runs.group_by("lang", maintain_order=True):
            scores = (mean(column.to_list()) for column in part.drop("lang", *counts))
            rows.append((method, lang, *part.select(counts).sum().row(0), *scores))
    return pl.DataFrame(rows, summary.schema, orient="row")


def leaderboard(
    summary: pl.DataFrame,
    languages: Sequence[str],
    groups: Groups,
    kind_of: Callable[[str], str] = kind,
) -> pl.DataFrame:
    """A line for each team, best first, with its mean J in each group and each language.

    A language left out is null, and counts as 0. A group with no language is null, and so is the
    references' mean in a group where some language has none.
    """
    members = groups_present(groups, languages)
    rows = []
    for team, lines in summary.rows_by_key("team", named=True).items():
        j = {line["lang"]: line["j"] for line in lines if line["missing"] < line["rows"]}
        averages = []
        for codes in members.values():
            has_mean = codes and (kind_of(team) != "reference" or j.keys() >= set(codes))
            averages.append(mean([j.get(lang, 0.0) for lang in codes]) if has_mean else None)
        rows.append((team, kind_of(team), *averages, *(j.get(lang) for lang in languages)))
    schema = pl.Schema(
        dict.fromkeys(("team", "kind"), pl.String)
        | dict.fromkeys((*groups, *languages), pl.Float64)
    )
    return ranked(pl.DataFrame(rows, schema, orient="row"), [*groups, *languages])


def has_entered(line: Mapping[str, Any], languages: Sequence[str]) -> bool:
    """Whether a leaderboard's line takes part in a mean over `languages`.

    A team does with any one of them. The references need all: they did not fail where they lack.
    """
    answered = [line.get(lang) is not None for lang in languages]
    return all(answered) if line["kind"] == "reference" else any(answered)


def entrants_only(table: pl.DataFrame, groups: Groups) -> pl.DataFrame:
    """A leaderboard as it is ranked and shown: a line has no mean where it did not enter."""
    lines = table.rows(named=True)
    for name, codes in groups_present(groups, table.columns).items():
        for line in lines:
            if name in line and not has_entered(line, codes):
                line[name] = None
    return pl.DataFrame(lines, table.schema)


def ranked(table: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """`table` sorted by the columns `by`, highest first. True ties are in the order of `team`."""
    keys = [*(pl.col(column).round(TIE_DECIMALS) for column in by), pl.col("team")]
    return table.sort(keys, descending=[*[True] * len(by), False], nulls_last=True)


def values_in(table: pl.DataFrame, column: str) -> dict[str, float]:
    """By team, its value in a column, if it has one."""
    pairs = zip(table["team"].to_list(), table[column].to_list(), strict=True)
    return {team: value for team, value in pairs if value is not None}


def ranks(values: Mapping[str, float], rivals: Collection[str]) -> dict[str, int]:
    """The rank of each rival that has a value, highest first. Ties share one, as in 1, 2, 2, 4."""
    teams = [team for team in values if team in rivals]
    exact = np.round([values[team] for team in teams], TIE_DECIMALS)
    above = (exact > exact[:, None]).sum(axis=1)
    return dict(zip(teams, (above + 1).tolist(), strict=True))


def mean(values: Sequence[float]) -> float:
    """The mean, summed exactly so that equal scores give equal means in any order, anywhere."""
    return math.fsum(values) / len(values)
