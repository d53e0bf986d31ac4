"""All that is computed about one source of scores. `report` turns it into files and pages."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from detoxeval.standings.methods import Comparison, comparisons
from detoxeval.standings.movement import Movement, movements_between
from detoxeval.standings.standings import Standings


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
