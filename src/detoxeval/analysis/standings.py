"""All that is published about one table of segments, whoever scored them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from detoxeval.analysis.leaderboard import (
    Groups,
    leaderboard,
    order_languages,
    ranked_columns,
    summarise,
)
from detoxeval.analysis.ranking import Ranking, rank
from detoxeval.analysis.roster import Roster
from detoxeval.analysis.segments import strata
from detoxeval.config.publishing import Statistics
from detoxeval.protocols.registry import ConfiguredProtocol
from detoxeval.stats.resampling import Matrix, bootstrap_shifts, percentile_bounds

Interval = tuple[float, float]


@dataclass(frozen=True)
class Origin:
    """Where scores come from."""

    title: str
    """The origin's name as a heading, such as 'Automatic metrics'."""
    label: str
    """The protocol as it is shown."""
    signature: str
    protocol: ConfiguredProtocol
    """The protocol whose metrics the scores are."""

    @property
    def headings(self) -> dict[str, str]:
        """The heading of each column of scores, in the columns' order."""
        metrics = self.protocol.metrics
        return {
            score: metrics[score].heading if score in metrics else score.upper()
            for score in self.protocol.scores
        }


@dataclass(frozen=True)
class Standings:
    """The means, intervals and rankings of one table of segments."""

    origin: Origin
    languages: list[str]
    roster: Roster
    summary: pl.DataFrame
    board: pl.DataFrame
    intervals: dict[tuple[str, str], Interval]
    """The interval of each cell of `board` that has a value, by team and column."""
    rankings: dict[str, Ranking]
    """A ranking for each average that has a language, and for each language in no average."""

    def metric_means(self, column: str) -> pl.DataFrame:
        """A ranking's lines with each metric's mean over the languages that a team answered."""
        ranking = self.rankings[column]
        answered = self.summary.filter(
            pl.col("lang").is_in(ranking.languages), pl.col("missing") < pl.col("rows")
        )
        means = answered.group_by("team").agg(pl.col(*self.origin.protocol.scores).mean().round(6))
        lines = ranking.lines.select("team", "name", "kind", "unranked", "rank")
        return lines.join(means, on="team", maintain_order="left")


def standings_of(
    origin: Origin,
    segments: pl.DataFrame,
    languages: Sequence[str],
    groups: Groups,
    roster: Roster,
    settings: Statistics,
) -> Standings:
    """Summarise, rank and test a table of segments."""
    summary = summarise(segments, languages, origin.protocol.scores)
    board = roster.with_kinds(leaderboard(summary, languages, groups))
    teams, columns = board["team"].to_list(), ranked_columns(groups, languages)
    scores = strata(segments, teams) if teams else dict.fromkeys(languages, np.empty((1, 0)))
    rankings = {}
    for column, codes in columns.items():
        lineup = roster.lineup(board, column)
        order = [teams.index(team) for team in lineup["team"]]
        in_lineup_order = {lang: scores[lang][:, order] for lang in codes}
        rankings[column] = rank(lineup, column, in_lineup_order, settings)
    intervals = intervals_of(board, scores, groups, settings)
    return Standings(origin, list(languages), roster, summary, board, intervals, rankings)


def intervals_of(
    board: pl.DataFrame, scores: Mapping[str, Matrix], groups: Groups, settings: Statistics
) -> dict[tuple[str, str], Interval]:
    """The interval of each filled cell of a leaderboard. `scores` has its teams in its order."""
    languages = order_languages(list(scores), groups)
    columns = ranked_columns(groups, languages) | {lang: [lang] for lang in languages}
    bounds = bootstrap_bounds(scores, columns, settings)
    return {
        (team, column): (value + float(ends[0, at]), value + float(ends[1, at]))
        for at, team in enumerate(board["team"])
        for column, ends in bounds.items()
        if (value := board[column][at]) is not None
    }


def intervals_frame(
    board: pl.DataFrame, intervals: Mapping[tuple[str, str], Interval]
) -> pl.DataFrame:
    """A leaderboard's intervals as a table of `team, column, value, low, high`."""
    lines = {line["team"]: line for line in board.iter_rows(named=True)}
    rows = [(team, name, lines[team][name], *ends) for (team, name), ends in intervals.items()]
    schema = dict.fromkeys(("team", "column"), pl.String) | dict.fromkeys(
        ("value", "low", "high"), pl.Float64
    )
    return pl.DataFrame(rows, schema, orient="row")


def system_intervals(segments: pl.DataFrame, groups: Groups, settings: Statistics) -> pl.DataFrame:
    """`column, value, low, high` for one system, as a campaign gives them on the same rows."""
    segments = segments.with_columns(team=pl.lit(""))
    languages = order_languages(segments["lang"].unique().to_list(), groups)
    board = leaderboard(summarise(segments, languages, ["j"]), languages, groups)
    intervals = intervals_of(board, strata(segments, [""]), groups, settings)
    return intervals_frame(board, intervals).drop("team")


def bootstrap_bounds(
    scores: Mapping[str, Matrix], columns: Groups, settings: Statistics
) -> dict[str, Matrix]:
    """For each mean over languages, what to add to it for the ends of its interval."""
    shifts = {
        lang: bootstrap_shifts(lang, matrix, settings.resamples, settings.seed)
        for lang, matrix in scores.items()
    }
    return {
        column: percentile_bounds(np.mean([shifts[lang] for lang in codes], axis=0))
        for column, codes in columns.items()
    }
