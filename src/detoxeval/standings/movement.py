"""How a ranking moves between two leaderboards of the same teams."""

from dataclasses import dataclass

import polars as pl

from detoxeval.standings.leaderboard import entrants_only, leaderboard
from detoxeval.standings.roster import Roster, places
from detoxeval.standings.standings import Origin, Standings
from detoxeval.stats.ranks import kendall_tau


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
        (entrants_only(after.board, after.groups), after.roster),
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
