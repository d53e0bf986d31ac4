"""Print to the terminal: the leaderboard with what moved since the last run, findings, tables."""

import io
import sys
from collections.abc import Iterable, Mapping, Sequence

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from detoxeval.core.errors import Finding
from detoxeval.report.tables import Cell, Column, score_column, shown_columns
from detoxeval.report.text import visible
from detoxeval.standings.leaderboard import Groups, entrants_only, ranked_columns
from detoxeval.standings.roster import Roster, places

_STYLES = {"baseline": "dim", "reference": "green"}
_SEVERITIES = {"error": "bold red", "warning": "yellow", "note": "dim"}
_UNLIMITED = 10_000
_NAME_WIDTH = 16


def console(*, stderr: bool = False) -> Console:
    """The console to print to.

    Markup is off, so that a team named '[red]' is just that. A log file is never wrapped.
    """
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):  # A name must not crash a terminal that lacks it.
        stream.reconfigure(errors="backslashreplace")
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = _UNLIMITED
    return made


def show_leaderboard(
    out: Console,
    heading: str,
    board: pl.DataFrame,
    groups: Groups,
    languages: Sequence[str],
    roster: Roster,
    previous: pl.DataFrame | None,
) -> None:
    """Print a table for each group of languages, with each team's move since `previous`."""
    out.print(Text(f"\n{heading}", "bold"))
    if board.is_empty():
        out.print("No team was scored.")
    else:
        for group, codes in ranked_columns(groups, languages).items():
            lineup, moves = roster.lineup(entrants_only(board, groups), group), {}
            if previous is not None and group in previous.columns:
                moves = _moves(lineup, roster.lineup(entrants_only(previous, groups), group), group)
            names = shown_columns(group, codes)
            columns = [score_column(lineup, name, groups, languages) for name in names]
            out.print(_render(lineup, columns, moves, out.width))
    if previous is not None and (gone := sorted(set(previous["team"]) - set(board["team"]))):
        out.print(f"No longer listed: {visible(', '.join(gone))}")


def show_findings(out: Console, findings: Iterable[Finding]) -> None:
    for finding in findings:
        where = f" [{finding.lang}]" if finding.lang else ""
        label = Text(f"{finding.severity} {finding.code}{where}: ", _SEVERITIES[finding.severity])
        out.print(label + Text(visible(finding.message)), soft_wrap=True)


def show_frame(out: Console, frame: pl.DataFrame) -> None:
    grid = RichTable(box=box.SIMPLE_HEAD, pad_edge=False)
    for name, kind in frame.schema.items():
        grid.add_column(name, justify="right" if kind.is_numeric() else "left", overflow="fold")
    for row in frame.iter_rows():
        grid.add_row(*map(_plain, row))
    out.print(grid)


def _plain(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"
    return "-" if value is None else visible(str(value))


def _moves(board: pl.DataFrame, previous: pl.DataFrame, group: str) -> dict[str, str]:
    """By team, its change in rank and value since `previous`, in words. Unmoved teams have none."""
    before = dict(previous.select("team", group).drop_nulls().iter_rows())
    old_ranks, new_ranks = places(previous, group), places(board, group)
    moves = {}
    for team, value in board.select("team", group).drop_nulls().iter_rows():
        if team not in before:
            moves[team] = "new"
            continue
        rise = old_ranks[team] - new_ranks[team] if team in old_ranks.keys() & new_ranks else 0
        arrow = f"{'up' if rise > 0 else 'down'} {abs(rise)}" if rise else ""
        change = f"{value - before[team]:+.4f}" if abs(value - before[team]) >= 5e-5 else ""
        if arrow or change:
            moves[team] = f"{arrow} {change}".strip()
    return moves


def _render(
    lineup: pl.DataFrame, columns: list[Column], moves: Mapping[str, str], width: int
) -> RichTable:
    grid = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0))
    grid.add_column("#", justify="right", no_wrap=True)
    grid.add_column("Team", overflow="fold")
    # A cut number would mislead, so in a narrow terminal the languages give way instead.
    room = width - _NAME_WIDTH - 6 - max(map(len, moves.values()), default=0)
    needed = sum(max(6, len(column.heading) + 1) for column in columns)
    shown = columns if room >= needed else columns[:1]
    for column in shown:
        grid.add_column(column.heading, justify="right", no_wrap=True)
    if moves:
        grid.add_column("Moved", no_wrap=True)
    for team, name, kind, unranked in lineup.select("team", "name", "kind", "unranked").rows():
        grid.add_row(
            str(columns[0].cell(team).rank or ""),
            Text(visible(name) + (f" ({unranked.replace('_', ' ')})" if unranked else "")),
            *(_cell(column.cell(team)) for column in shown),
            *([Text(moves.get(team, ""), "cyan")] if moves else []),
            style=_STYLES.get(kind),
        )
    return grid


def _cell(cell: Cell) -> Text:
    return Text(cell.text or "-", "bold underline" if cell.best else "bold" * cell.leading)
