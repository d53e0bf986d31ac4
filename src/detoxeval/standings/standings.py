"""All that is published about one table of segments, whoever scored them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from statistics import stdev
from typing import Any

import numpy as np
import polars as pl

from detoxeval.config.schema import Statistics
from detoxeval.protocols.base import JOINT, LOWER_IS_BETTER
from detoxeval.protocols.registry import ConfiguredProtocol
from detoxeval.standings.leaderboard import (
    Groups,
    entrants_only,
    has_entered,
    leaderboard,
    mean,
    order_languages,
    pooled,
    ranked_columns,
    summarise,
    title_of,
    with_titles,
)
from detoxeval.standings.ranking import Ranking, Tests, rank
from detoxeval.standings.roster import Roster
from detoxeval.standings.significance import mean_strata, pairwise_p, samples_of
from detoxeval.stats.repeats import Sample, estimate, run_means, varies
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
    side_signatures: Mapping[str, str] = field(default_factory=dict)
    """The signature of each side metric."""
    notes: Sequence[str] = ()
    """Sentences for every caption, such as on rows that were left out."""
    is_scored: bool = True
    """False for people's labels, which no protocol gave."""
    subset: str | None = None
    """The name of the rows that count, if not all do."""
    raters: str | None = None
    """Who gave the scores in the metrics' place, such as 'people'."""

    @property
    def headings(self) -> dict[str, str]:
        """The heading of each column of scores, in the columns' order."""
        metrics = self.protocol.metrics
        return {
            score: metrics[score].heading if score in metrics else score.upper()
            for score in self.protocol.scores
        }

    @property
    def short_headings(self) -> dict[str, str]:
        """`headings` for a narrow column, with an arrow where lower is better."""
        return {score: text.replace(LOWER_IS_BETTER, " ↓") for score, text in self.headings.items()}

    def decimals(self, score: str) -> int:
        """How many of a score's are shown."""
        return 3 if score == JOINT else self.protocol.metrics[score].decimals


@dataclass(frozen=True)
class Standings:
    """The means, intervals and rankings of one table of segments."""

    origin: Origin
    languages: list[str]
    groups: Groups
    roster: Roster
    summary: pl.DataFrame
    leaderboard: pl.DataFrame
    intervals: dict[tuple[str, str], Interval]
    """The interval of each cell of the leaderboard in which a line entered, by team and column."""
    rankings: dict[str, Ranking]
    """A ranking for each average that has a language, and for each language in no average."""
    runs: dict[str, list[str]]
    """By line, the submissions whose mean it is."""
    of_runs: "Standings | None" = None
    """If the lines are methods, the standings with a line for each submission."""
    thin: set[tuple[str, str]] | None = None
    """If teams have different rows, as in people's labels: each team and language with few."""

    @property
    def first_ranking(self) -> Ranking:
        """The one whose order stands for the whole leaderboard."""
        return next(iter(self.rankings.values()))

    @property
    def averages(self) -> dict[str, list[str]]:
        """The languages of each ranking that is not just one language under its own name."""
        rankings = self.rankings.items()
        return {name: each.languages for name, each in rankings if each.languages != [name]}

    @cached_property
    def summaries(self) -> dict[str, dict[str, dict[str, Any]]]:
        """The lines of `summary`, by team and language."""
        by_team = self.summary.rows_by_key("team", named=True)
        return {team: {line["lang"]: line for line in lines} for team, lines in by_team.items()}

    @property
    def shares_rows(self) -> bool:
        """Whether every line has a score in every row, as the paired tests need."""
        return self.thin is None

    @property
    def submissions(self) -> "Standings":
        """The standings with a line for each submission. Runs of a method have no rank there."""
        return self.of_runs or self

    @property
    def left_out(self) -> pl.DataFrame:
        """`team, lang` for each language that a submission left out."""
        summary = self.submissions.summary
        return summary.filter(pl.col("missing") == pl.col("rows")).select("team", "lang")

    def title(self, column: str, *, short: bool = False) -> str:
        """A column's name for people, which says if it covers only some of its languages."""
        return title_of(column, self.groups, self.languages, short=short)

    def means(self, languages: Sequence[str], score: str) -> dict[str, float]:
        """Each entrant's mean of a score over languages. One that it left out counts as worst."""
        lines = self.leaderboard.iter_rows(named=True)
        entrants = [line["team"] for line in lines if has_entered(line, languages)]
        return {team: self._mean(team, languages, score) for team in entrants}

    def _mean(self, team: str, languages: Sequence[str], score: str) -> float:
        lines = self.summaries[team]
        # People's labels have no line for a language that a team left out.
        return mean([lines[lang][score] if lang in lines else 0.0 for lang in languages])

    def rows(self, languages: Sequence[str]) -> dict[str, int]:
        """How many rows each line has in some languages."""
        lines = self.summary.filter(pl.col("lang").is_in(languages))
        return dict(lines.group_by("team").agg(pl.col("rows").sum()).iter_rows())

    def has_gaps(self, team: str, languages: Sequence[str]) -> bool:
        """Whether a line has empty or missing outputs in some languages."""
        lines = self.summaries[team].values()
        return any(line["empty"] or line["missing"] for line in lines if line["lang"] in languages)

    def spreads(self, languages: Sequence[str], score: str) -> dict[str, float]:
        """The sample standard deviation of those means between the runs of each repeated method."""
        return {
            method: stdev(self.submissions._mean(team, languages, score) for team in teams)
            for method, teams in self.runs.items()
            if len(teams) > 1
        }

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

    def of_lines(summary: pl.DataFrame, roster: Roster, runs: dict[str, list[str]]) -> Standings:
        table = leaderboard(summary, languages, groups, roster.kind)
        entrants, samples = entrants_only(table, groups), samples_of(segments, runs)
        rankings = {
            column: rank(
                roster.lineup(entrants, column),
                column,
                codes,
                partial(_tests, samples, codes),
                settings,
            )
            for column, codes in ranked_columns(groups, languages).items()
        }
        intervals = intervals_of(entrants, samples, languages, groups, settings)
        return Standings(
            origin, list(languages), groups, roster, summary, table, intervals, rankings, runs
        )

    summary = summarise(segments, languages, origin.protocol.scores, origin.protocol.metrics)
    teams = summary["team"].unique(maintain_order=True).to_list()
    submissions = of_lines(summary, roster, {team: [team] for team in teams})
    if roster.rank_runs != "mean":
        return submissions
    repeats = roster.repeats(teams)
    methods = of_lines(pooled(summary, repeats), roster.of_methods(repeats), repeats)
    return replace(methods, of_runs=submissions)


def _tests(
    samples: Mapping[str, Sample], languages: list[str], teams: list[str], settings: Statistics
) -> Tests:
    in_order = [samples[team] for team in teams]
    p = pairwise_p(in_order, languages, settings)
    if any(len(run_means(sample)) > 1 for sample in in_order):
        return Tests("t-test over rows and runs", p, signature="|runs:banerjee")
    return Tests("paired permutation test", p)


def intervals_of(
    table: pl.DataFrame,
    samples: Mapping[str, Sample],
    languages: Sequence[str],
    groups: Groups,
    settings: Statistics,
) -> dict[tuple[str, str], Interval]:
    """The interval of each filled cell of a leaderboard, from each team's sample."""
    columns = ranked_columns(groups, languages) | {lang: [lang] for lang in languages}
    in_order = [samples[team] for team in table["team"]]
    bounds = bootstrap_bounds(mean_strata(in_order, languages), columns, settings)
    intervals = {}
    for at, line in enumerate(table.iter_rows(named=True)):
        for column, codes in columns.items():
            if line[column] is None:
                continue
            sample = {lang: in_order[at][lang] for lang in codes}
            low, high = (line[column] + bounds[column][:, at]).tolist()
            ends = estimate(sample).interval if varies(sample) else (low, high)
            intervals[line["team"], column] = ends
    return intervals


def intervals_frame(
    table: pl.DataFrame, intervals: Mapping[tuple[str, str], Interval]
) -> pl.DataFrame:
    """A leaderboard's intervals as a table of `team, column, value, low, high`."""
    lines = {line["team"]: line for line in table.iter_rows(named=True)}
    rows = [(team, name, lines[team][name], *ends) for (team, name), ends in intervals.items()]
    schema = dict.fromkeys(("team", "column"), pl.String) | dict.fromkeys(
        ("value", "low", "high"), pl.Float64
    )
    return pl.DataFrame(rows, schema, orient="row")


def system_intervals(segments: pl.DataFrame, groups: Groups, settings: Statistics) -> pl.DataFrame:
    """`column, value, low, high, title` for one system, as a campaign has them on these rows."""
    segments = segments.with_columns(team=pl.lit(""))
    languages = order_languages(segments["lang"].unique().to_list(), groups)
    table = leaderboard(summarise(segments, languages, ["j"]), languages, groups)
    table = entrants_only(table, groups)
    intervals = intervals_of(table, samples_of(segments, {"": [""]}), languages, groups, settings)
    return with_titles(intervals_frame(table, intervals).drop("team"), groups, languages)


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
