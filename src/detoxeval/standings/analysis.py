"""All that is computed about one source of scores: standings, comparisons and movement."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from detoxeval.core.errors import ConfigError, suggest
from detoxeval.core.teams import REFERENCES
from detoxeval.protocols.base import JOINT
from detoxeval.standings.leaderboard import entrants_only, leaderboard, values_in
from detoxeval.standings.ranking import Ranking
from detoxeval.standings.roster import Roster, places
from detoxeval.standings.significance import p_by_score, testable
from detoxeval.standings.standings import Origin, Standings
from detoxeval.stats.ranks import holm, kendall_tau

FIGURES = pl.Schema(
    {"team": pl.String, "name": pl.String, "metric": pl.String, "runs": pl.Int64}
    | dict.fromkeys(("mean", "sd", "p"), pl.Float64)
    | {"verdict": pl.String}
)


@dataclass(frozen=True)
class Comparison:
    """The lines of one ranking under every metric."""

    ranking: Ranking
    baseline: str | None
    """The line that the others are tested against."""
    figures: pl.DataFrame
    """`team, name, metric, runs, mean, sd, p, verdict`. A verdict is 'better', 'worse' or null."""


def comparisons(standings: Standings, segments: pl.DataFrame) -> list[Comparison]:
    """A comparison for each ranking. `segments` are those that the standings were made of."""
    protocol, rankings = standings.origin.protocol, list(standings.rankings.values())
    has_baseline = any(ranking.settings.baseline for ranking in rankings)
    values = testable(segments, protocol) if has_baseline else segments
    return [_comparison(standings, ranking, values) for ranking in rankings]


def require_baseline(name: str | None, roster: Roster, teams: list[str]) -> None:
    """Refuse a baseline that names none of the lines which `teams` can give."""
    known = dict.fromkeys(key for team in teams for key in _keys(team, roster))
    if name and name not in known:
        methods = dict.fromkeys(roster.owner(team) for team in teams if team != REFERENCES)
        raise ConfigError(f"The baseline '{name}' is no system here. {suggest(name, methods)}")


def _keys(team: str, roster: Roster) -> list[str]:
    """The names by which a user may mean a submission's line."""
    owner = roster.owner(team)
    keys = [] if roster.rank_runs == "mean" else [team, roster.name(team)]
    if roster.rank_runs != "all" or owner == team:
        keys += [owner, roster.name(owner), owner.removeprefix("baseline_")]
    return keys


def _comparison(standings: Standings, ranking: Ranking, values: pl.DataFrame) -> Comparison:
    protocol, baseline = standings.origin.protocol, _baseline_line(standings, ranking)
    tests = _against(baseline, standings, ranking, values) if baseline else {}
    figures = []
    for score in protocol.scores:
        means = standings.means(ranking.languages, score)
        spreads, p = standings.spreads(ranking.languages, score), tests.get(score, {})
        for team, line in ranking.by_team.items():
            value, spread, verdict = None, None, None
            if line[ranking.column] is not None:
                value, spread = means.get(team), spreads.get(team)
            if baseline and p.get(team, 1) <= ranking.settings.alpha:
                is_higher = _lead(team, baseline, means, ranking) > 0
                verdict = "better" if is_higher == protocol.higher_is_better(score) else "worse"
            runs = len(standings.runs[team])
            figures.append((team, line["name"], score, runs, value, spread, p.get(team), verdict))
    return Comparison(ranking, baseline, pl.DataFrame(figures, FIGURES, orient="row"))


def _lead(team: str, baseline: str, means: dict[str, float], ranking: Ranking) -> float:
    """How far a team is above the baseline, in the rows on which the two were tested."""
    if ranking.tests.differences is None:
        return means[team] - means[baseline]
    teams = list(ranking.by_team)
    return float(ranking.tests.differences[teams.index(team), teams.index(baseline)])


def _baseline_line(standings: Standings, ranking: Ranking) -> str | None:
    """The line that the config names: the one that is ranked, if it has several runs."""
    roster, name = standings.submissions.roster, ranking.settings.baseline
    entrants = ranking.lines.drop_nulls(ranking.column)
    lines = entrants.sort(pl.col("rank").is_null(), maintain_order=True)["team"]
    named = [line for line in lines if name in _keys(standings.runs[line][0], roster)]
    return name if name in named else next(iter(named), None)


def _against(
    baseline: str, standings: Standings, ranking: Ranking, values: pl.DataFrame
) -> dict[str, dict[str, float]]:
    """By score, each rival's p-value against the baseline, after any correction."""
    rivals = [team for team in ranking.rivals["team"] if team != baseline]
    if standings.shares_rows:
        runs = {team: standings.runs[team] for team in (baseline, *rivals)}
        scores, columns = standings.origin.protocol.scores, {ranking.column: ranking.languages}
        tests = p_by_score(values, runs, scores, columns, ranking.settings)
        by_score = {score: p[ranking.column][0, 1:] for score, p in tests.items()}
    else:  # Only J has a test: the ranking's own, on the rows that both have.
        place = list(ranking.by_team).index
        by_score = {JOINT: ranking.tests.p[place(baseline), list(map(place, rivals))]}
    if ranking.settings.correction == "holm":
        by_score = {score: holm(p) for score, p in by_score.items()}
    return {score: dict(zip(rivals, p.tolist(), strict=True)) for score, p in by_score.items()}


@dataclass(frozen=True)
class Movement:
    """Each team's value and rank in one column, on an earlier leaderboard and on a later one."""

    column: str
    title: str
    heading: str
    """The column's name for people, in full and short."""
    before: Origin
    after: Origin
    lines: pl.DataFrame
    """`team, name, kind, value_before, rank_before, value, rank, moved`. Up is positive."""

    @property
    def tau(self) -> float | None:
        """Kendall's tau between the two rankings, or None if either is all ties."""
        return kendall_tau(self.lines["rank_before"].to_numpy(), self.lines["rank"].to_numpy())


def movements_between(before: Standings, after: Standings) -> dict[str, Movement]:
    """The movement in each of the later rankings, over the languages that those have."""
    if after.of_runs:
        summary, roster = before.summary, before.roster
    else:
        summary, roster = before.submissions.summary, after.roster
    earlier = leaderboard(summary, after.languages, after.groups, roster.kind)
    return movements(before.origin, earlier, roster, after)


def movements(
    origin: Origin, earlier: pl.DataFrame, roster: Roster, after: Standings
) -> dict[str, Movement]:
    """The movement from `origin`'s leaderboard and roster to `after`, in each ranking both have.

    Only those ranked on both sides take part, so that nobody moves by another's absence.
    """
    entrants, found = entrants_only(earlier, after.groups), {}
    for column, ranking in after.rankings.items():
        if column in earlier.columns:
            old = _rivals(roster.lineup(entrants, column), roster, column)
            new = _rivals(ranking.lines, after.roster, column)
            both = new.join(old.select("key", value_before="value"), "key", maintain_order="left")
            titles = after.title(column), after.title(column, short=True)
            found[column] = Movement(column, *titles, origin, after.origin, _with_ranks(both))
    return found


def _rivals(lineup: pl.DataFrame, roster: Roster, column: str) -> pl.DataFrame:
    """The lines that are ranked in `column`, each with a `key` that any leaderboard gives it."""
    rivals = lineup.filter(pl.col("team").is_in(list(places(lineup, column))))
    key = pl.Series("key", list(map(roster.identity, rivals["team"])), pl.String)
    return rivals.select(key, "team", "name", "kind", "unranked", value=column)


def _with_ranks(both: pl.DataFrame) -> pl.DataFrame:
    old, new = (
        pl.Series(list(map(places(both, value).get, both["team"])), dtype=pl.Int64)
        for value in ("value_before", "value")
    )
    return both.with_columns(rank_before=old, rank=new, moved=old - new).select(
        "team", "name", "kind", "value_before", "rank_before", "value", "rank", "moved"
    )


def changes(
    previous: pl.DataFrame, lineup: pl.DataFrame, column: str
) -> dict[str, tuple[int, float]]:
    """For each team with a value in both lineups, the places that it rose and what it gained."""
    old, new = values_in(previous, column), values_in(lineup, column)
    old_ranks, new_ranks = places(previous, column), places(lineup, column)
    rises = {team: old_ranks[team] - new_ranks[team] for team in old_ranks.keys() & new_ranks}
    return {team: (rises.get(team, 0), new[team] - old[team]) for team in old.keys() & new}


@dataclass(frozen=True)
class Analysis:
    """Standings, with each ranking's lines under every metric and their movement."""

    standings: Standings
    comparisons: Mapping[str, Comparison]
    """By ranked column."""
    movements: Mapping[str, Movement]
    """By ranked column. Empty if there is no other leaderboard to compare with."""


def analyse(
    standings: Standings, segments: pl.DataFrame, before: Standings | None = None
) -> Analysis:
    """Analyse the standings of `segments`, and how they differ from the standings `before`."""
    compared = {each.ranking.column: each for each in comparisons(standings, segments)}
    return Analysis(standings, compared, movements_between(before, standings) if before else {})
