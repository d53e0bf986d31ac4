"""All that is computed about one source of scores: standings, comparisons and movement."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from detoxeval.core.errors import ConfigError, suggest
from detoxeval.core.teams import REFERENCES
from detoxeval.protocols.base import JOINT
from detoxeval.standings.leaderboard import entrants_only, leaderboard
from detoxeval.standings.ranking import Ranking
from detoxeval.standings.roster import Roster, places
from detoxeval.standings.significance import pairwise_p, samples_of, testable
from detoxeval.standings.standings import Origin, Standings
from detoxeval.stats.ranks import holm, kendall_tau
from detoxeval.stats.resampling import unit_of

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
    rivals = [team for team in ranking.rivals["team"] if team != baseline]
    placed = set(ranking.lines.drop_nulls(ranking.column)["team"])
    figures = []
    for score in protocol.scores:
        every_mean = standings.means(ranking.languages, score)
        means = {team: value for team, value in every_mean.items() if team in placed}
        spreads = standings.spreads(ranking.languages, score)
        p = _against(baseline, rivals, standings, ranking, values, score) if baseline else {}
        for team, name in ranking.lines.select("team", "name").rows():
            verdict = None
            if baseline and p.get(team, 1) <= ranking.settings.alpha:
                is_higher = _lead(team, baseline, means, ranking) > 0
                verdict = "better" if is_higher == protocol.higher_is_better(score) else "worse"
            spread = spreads.get(team) if team in means else None
            numbers = (len(standings.runs[team]), means.get(team), spread, p.get(team))
            figures.append((team, name, score, *numbers, verdict))
    return Comparison(ranking, baseline, pl.DataFrame(figures, FIGURES, orient="row"))


def _lead(team: str, baseline: str, means: dict[str, float], ranking: Ranking) -> float:
    """How far a team is above the baseline, in the rows on which the two were tested."""
    if ranking.tests.differences is None:
        return means[team] - means[baseline]
    teams = ranking.lines["team"].to_list()
    return float(ranking.tests.differences[teams.index(team), teams.index(baseline)])


def _baseline_line(standings: Standings, ranking: Ranking) -> str | None:
    """The line that the config names: the one that is ranked, if it has several runs."""
    roster, name = standings.submissions.roster, ranking.settings.baseline
    entrants = ranking.lines.drop_nulls(ranking.column)
    lines = entrants.sort(pl.col("rank").is_null(), maintain_order=True)["team"]
    named = [line for line in lines if name in _keys(standings.runs[line][0], roster)]
    return name if name in named else next(iter(named), None)


def _against(
    baseline: str,
    rivals: list[str],
    standings: Standings,
    ranking: Ranking,
    values: pl.DataFrame,
    score: str,
) -> dict[str, float]:
    """Each rival's p-value against the baseline in one metric, after any correction."""
    if standings.shares_rows:
        runs = {team: standings.runs[team] for team in (baseline, *rivals)}
        samples = list(samples_of(values, runs, score).values())
        unit = 1 if score == JOINT else unit_of([values[score].to_numpy()])
        p = pairwise_p(samples, ranking.languages, ranking.settings, unit)[0, 1:]
    elif score == JOINT:  # The ranking's own test, on the rows that both have.
        teams = ranking.lines["team"].to_list()
        p = ranking.tests.p[teams.index(baseline), [teams.index(team) for team in rivals]]
    else:
        return {}
    corrected = holm(np.array(p)) if ranking.settings.correction == "holm" else p
    return dict(zip(rivals, corrected.tolist(), strict=True))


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
    if after.is_pooled:
        summary, roster = before.summary, before.roster
    else:
        summary, roster = before.submissions.summary, after.roster
    board = leaderboard(summary, after.languages, after.groups, roster.kind)
    return movements(before.origin, board, roster, after)


def movements(
    origin: Origin, board: pl.DataFrame, roster: Roster, after: Standings
) -> dict[str, Movement]:
    """The movement from `origin`'s leaderboard and roster to `after`, in each ranking both have."""
    boards = [
        (entrants_only(board, after.groups), roster),
        (entrants_only(after.leaderboard, after.groups), after.roster),
    ]
    return {
        column: Movement(
            column,
            after.title(column),
            after.title(column, short=True),
            origin,
            after.origin,
            _lines(boards, column),
        )
        for column in after.rankings
        if column in board.columns
    }


def _lines(boards: list[tuple[pl.DataFrame, Roster]], column: str) -> pl.DataFrame:
    """Each team's value and rank in `column` on both leaderboards, and how far it moved.

    Only those ranked on both sides take part, so that nobody moves by another's absence.
    """
    sides = []
    for board, roster in boards:
        lineup = roster.lineup(board, column)
        rivals = lineup.filter(pl.col("team").is_in(list(places(lineup, column))))
        keys = map(roster.identity, rivals["team"])
        key = pl.Series("key", list(keys), pl.String)
        sides.append(rivals.select(key, "team", "name", "kind", "unranked", value=column))
    earlier = sides[0].select("key", value_before="value")
    both = sides[1].join(earlier, on="key", maintain_order="left")
    old, new = (
        pl.Series([*map(places(both, value).get, both["team"])], dtype=pl.Int64)
        for value in ("value_before", "value")
    )
    return both.with_columns(rank_before=old, rank=new, moved=old - new).select(
        "team", "name", "kind", "value_before", "rank_before", "value", "rank", "moved"
    )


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
