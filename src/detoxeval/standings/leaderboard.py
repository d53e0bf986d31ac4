"""Segments to means per language, and those to a leaderboard."""

import math
from collections.abc import Callable, Mapping, Sequence

import polars as pl

from detoxeval.core.teams import kind
from detoxeval.protocols.base import Metric

TIE_DECIMALS = 12
"""Means that differ only beyond this differ by rounding, and are a true tie."""

Groups = Mapping[str, Sequence[str]]

_IS_REFERENCE = pl.col("kind") == "reference"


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
    for (team,), team_summary in summary.group_by("team"):
        answered = team_summary.filter(pl.col("missing") < pl.col("rows"))
        j = dict(answered.select("lang", "j").iter_rows())
        averages = [
            mean([j.get(lang, 0.0) for lang in codes]) if codes else None
            for codes in members.values()
        ]
        rows.append((team, kind_of(team), *averages, *(j.get(lang) for lang in languages)))
    schema = pl.Schema(
        dict.fromkeys(("team", "kind"), pl.String)
        | dict.fromkeys((*groups, *languages), pl.Float64)
    )
    board = pl.DataFrame(rows, schema, orient="row").with_columns(
        pl.when(~_IS_REFERENCE | has_entered(codes)).then(name) for name, codes in members.items()
    )
    return ranked(board, [*groups, *languages])


def has_entered(languages: Sequence[str]) -> pl.Expr:
    """Whether a leaderboard's line takes part in a mean over `languages`.

    A team does with any one of them. The references need all: they did not fail where they lack.
    """
    answered = pl.sum_horizontal(0, *(pl.col(lang).is_not_null() for lang in languages))
    return pl.when(_IS_REFERENCE).then(answered == len(languages)).otherwise(answered > 0)


def entrants_only(board: pl.DataFrame, groups: Groups) -> pl.DataFrame:
    """A leaderboard as it is ranked and shown: a line has no mean where it did not enter."""
    return board.with_columns(
        pl.when(has_entered(codes)).then(name)
        for name, codes in groups_present(groups, board.columns).items()
        if name in board.columns
    )


def ranked(board: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """`board` sorted by the columns `by`, highest first. True ties are in the order of `team`."""
    keys = [*(pl.col(column).round(TIE_DECIMALS) for column in by), pl.col("team")]
    return board.sort(keys, descending=[*[True] * len(by), False], nulls_last=True)


def ranks(board: pl.DataFrame, column: str) -> dict[str, int]:
    """Each team's rank in `column`. Ties share one, as in 1, 2, 2, 4.

    The references do not compete, and nor does a team with no value.
    """
    rivals = board.filter(~_IS_REFERENCE, pl.col(column).is_not_null())
    place = pl.col(column).round(TIE_DECIMALS).rank("min", descending=True)
    return dict(rivals.select("team", place).iter_rows())


def mean(values: Sequence[float]) -> float:
    """The mean, summed exactly so that equal scores give equal means in any order, anywhere."""
    return math.fsum(values) / len(values)
