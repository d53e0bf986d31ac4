"""What the pages show beyond the leaderboards: every pair's tests, and where a system loses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from detoxeval.config.schema import Statistics
from detoxeval.protocols.base import JOINT
from detoxeval.protocols.registry import ConfiguredProtocol
from detoxeval.standings.significance import p_by_score, testable, with_enough_trials
from detoxeval.standings.standings import Standings
from detoxeval.stats.resampling import Matrix

MOST_SYSTEMS = 60
"""Every pair is tested beforehand, which takes time and room by the square of their number."""
UNANSWERED = "empty"
LENGTHS = ("The shortest quarter", "The second", "The third", "The longest quarter")
FAILED = 0.25

_is_answered = pl.col("status") == "ok"


@dataclass(frozen=True)
class PairTests:
    """The test of every pair of systems, under every metric and in every scope."""

    lineup: pl.DataFrame
    """The systems, with the leaders first."""
    scopes: Mapping[str, list[str]]
    """The languages of each average, and then each language alone."""
    p: Mapping[str, Mapping[str, Matrix]]
    """By metric and scope, without any correction."""
    settings: Statistics


@dataclass(frozen=True)
class Details:
    """Each field is what the function of its name gives."""

    pair_tests: PairTests | None
    costs: pl.DataFrame
    by_length: pl.DataFrame
    failed_by_all: list[int]


def details_of(standings: Standings, segments: pl.DataFrame, systems: Sequence[str]) -> Details:
    """The details of every line. `systems` are the teams that are not references."""
    protocol, written = standings.origin.protocol, segments.filter(pl.col("team").is_in(systems))
    tests = pair_tests(standings, segments)
    return Details(tests, costs(segments, protocol), by_length(segments), failed_by_all(written))


def pair_tests(standings: Standings, segments: pl.DataFrame) -> PairTests | None:
    """The tests of the first `MOST_SYSTEMS`, or None if there are fewer than two."""
    if standings.leaderboard.height < 2:
        return None
    protocol, first = standings.origin.protocol, standings.first_ranking
    lineup = first.lines.sort(pl.col("rank").is_null(), maintain_order=True).head(MOST_SYSTEMS)
    runs = {team: standings.runs[team] for team in lineup["team"]}
    scopes = standings.averages | {lang: [lang] for lang in standings.languages}
    settings = with_enough_trials(first.settings, 1)
    p = p_by_score(testable(segments, protocol), runs, protocol.scores, scopes, settings)
    return PairTests(lineup, scopes, p, settings)


def costs(segments: pl.DataFrame, protocol: ConfiguredProtocol) -> pl.DataFrame:
    """By team and language, how far J would rise if each of its metrics were perfect.

    Perfect is 1, or the best value seen of a metric on another scale. `UNANSWERED` is the share of
    the rows that have no output.
    """
    gains = {}
    for metric in protocol.definition.metrics:
        value = pl.col(metric.name)
        perfect = value.max().clip(lower_bound=1) if metric.higher_is_better else value.min()
        mended = segments.with_columns(perfect.alias(metric.name)).select(protocol.joint)
        gains[metric.name] = mended[JOINT] - segments[JOINT]
    by_row = segments.select("team", "lang", **gains, **{UNANSWERED: ~_is_answered})
    return by_row.group_by("team", "lang").mean().with_columns(pl.col(pl.Float64).round(6))


def by_length(segments: pl.DataFrame) -> pl.DataFrame:
    """`team, quarter, j, rows`: the mean J in each quarter of the answered languages' sources."""
    place = pl.col("source").str.len_chars().rank("ordinal").over("team", "lang") - 1
    quarter = len(LENGTHS) * place.cast(pl.Int64) // pl.len().over("team", "lang")
    attempted = (pl.col("status") != "missing").any().over("team", "lang")
    quarters = segments.select("team", JOINT, attempted=attempted, quarter=quarter).filter(
        "attempted"
    )
    means = quarters.group_by("team", "quarter").agg(pl.col(JOINT).mean().round(6), rows=pl.len())
    return means.sort("team", "quarter")


def failed_by_all(segments: pl.DataFrame) -> list[int]:
    """The test rows that two or more systems answered, and none with a J of `FAILED`."""
    by_row = segments.filter(_is_answered).group_by("row").agg(pl.col(JOINT).max(), pl.len())
    return sorted(by_row.filter(pl.col(JOINT) < FAILED, pl.col("len") > 1)["row"])
