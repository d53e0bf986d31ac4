"""Methods side by side: each one's metrics, their spread, and tests against a baseline."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from detoxeval.core.errors import ConfigError, suggest
from detoxeval.core.teams import REFERENCES
from detoxeval.protocols.base import JOINT
from detoxeval.standings.ranking import Ranking
from detoxeval.standings.roster import Roster
from detoxeval.standings.significance import pairwise_p, samples_of, testable
from detoxeval.standings.standings import Standings
from detoxeval.stats.ranks import holm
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
