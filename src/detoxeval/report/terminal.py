"""Print to the terminal: findings, a leaderboard, one system's scores, and two's difference."""

import io
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from detoxeval.config.schema import Statistics
from detoxeval.core.errors import Finding, count
from detoxeval.protocols.base import JOINT
from detoxeval.protocols.registry import ConfiguredProtocol
from detoxeval.report.tables import Cell, Column, score_column, shown_columns
from detoxeval.report.text import visible
from detoxeval.standings.analysis import changes
from detoxeval.standings.difference import OVERALL, Difference, Gate
from detoxeval.standings.leaderboard import Groups, entrants_only, ranked_columns, values_in
from detoxeval.standings.roster import Roster
from detoxeval.standings.standings import Origin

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
    leaderboard: pl.DataFrame,
    groups: Groups,
    languages: Sequence[str],
    roster: Roster,
    previous: pl.DataFrame | None,
) -> None:
    """Print a table for each group of languages, with each team's move since `previous`."""
    out.print(Text(f"\n{heading}", "bold"))
    if leaderboard.is_empty():
        out.print("No team was scored.")
    else:
        for group, codes in ranked_columns(groups, languages).items():
            lineup, moves = roster.lineup(entrants_only(leaderboard, groups), group), {}
            if previous is not None and group in previous.columns:
                moves = _moves(roster.lineup(entrants_only(previous, groups), group), lineup, group)
            names = shown_columns(group, codes)
            columns = [score_column(lineup, name, groups, languages) for name in names]
            out.print(_render(lineup, columns, moves, out.width))
    gone = [] if previous is None else sorted(set(previous["team"]) - set(leaderboard["team"]))
    if gone:
        out.print(f"No longer listed: {visible(', '.join(gone))}")


def show_findings(out: Console, findings: Iterable[Finding]) -> None:
    for finding in findings:
        where = f" [{finding.lang}]" if finding.lang else ""
        label = Text(f"{finding.severity} {finding.code}{where}: ", _SEVERITIES[finding.severity])
        out.print(label + Text(visible(finding.message)), soft_wrap=True)


def show_frame(out: Console, frame: pl.DataFrame) -> None:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name, kind in frame.schema.items():
        grid.add_column(name, justify="right" if kind.is_numeric() else "left", overflow="fold")
    for row in frame.iter_rows():
        grid.add_row(*map(_plain, row))
    out.print(grid)


def _plain(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"
    return "-" if value is None else visible(str(value))


def _moves(previous: pl.DataFrame, lineup: pl.DataFrame, group: str) -> dict[str, str]:
    """By team, its change in rank and value since `previous`, in words. Unmoved teams have none."""
    moves = dict.fromkeys(values_in(lineup, group), "new")
    for team, (rise, gain) in changes(previous, lineup, group).items():
        arrow = f"{'up' if rise > 0 else 'down'} {abs(rise)}" if rise else ""
        moves[team] = f"{arrow} {gain:+.4f}".strip() if abs(gain) >= 5e-5 else arrow
    return {team: words for team, words in moves.items() if words}


def _render(
    lineup: pl.DataFrame, columns: list[Column], moves: Mapping[str, str], width: int
) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0))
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
    style = "bold" if cell.leading else ""
    return Text(cell.text or "-", "bold underline" if cell.best else style)


_LONGEST_TEXT = 300
_DIFFERENCE_HEADINGS = ("A", "B", "A − B", "95% interval", "p")


def show_scores(
    out: Console, origin: Origin, summary: pl.DataFrame, intervals: pl.DataFrame
) -> None:
    """One system's means by language, and then those averages that `intervals` has."""
    headings = origin.headings
    grid = _grid(["Language", "Rows", "Empty", "Missing", *headings.values(), "95% interval of J"])
    cells = {line["column"]: line for line in intervals.iter_rows(named=True)}
    ends = {name: f"[{line['low']:.4f}, {line['high']:.4f}]" for name, line in cells.items()}
    for line in summary.iter_rows(named=True):
        answered = line["missing"] < line["rows"]
        counts = (f"{line[column]:,}" for column in ("rows", "empty", "missing"))
        scores = (f"{line[score]:.4f}" if answered else "-" for score in headings)
        grid.add_row(line["lang"], *counts, *scores, ends.get(line["lang"], "-"))
    for group in (name for name in cells if name not in summary["lang"]):
        scores = (f"{cells[group]['value']:.4f}" if score == JOINT else "" for score in headings)
        grid.add_row(cells[group]["title"], "", "", "", *scores, ends[group], style="bold")
    out.print(grid)


def official_headings(protocol: ConfiguredProtocol) -> dict[str, str]:
    """By column of scores, its heading in the task's own evaluators."""
    renamed = {name: metric.official_heading for name, metric in protocol.metrics.items()}
    headings: dict[str, str] = {}
    for score in protocol.scores:
        heading = renamed.get(score) or score.upper()
        # Under pan2024, CHRF is the task's name for FL.
        headings[score] = f"{heading}_BESIDE_J" if heading in headings.values() else heading
    return headings


def official_table(protocol: ConfiguredProtocol, summary: pl.DataFrame) -> str:
    """The means as the task's evaluator prints them, with pandas' index, which scripts skip."""
    from tabulate import tabulate

    headings = official_headings(protocol)
    rows = summary.sort("lang").select("lang", *headings).rows()
    return str(tabulate(rows, ["lang", *headings.values()], "pipe", showindex=True))


def show_text(out: Console, label: str, text: str | None) -> None:
    """One of a row's texts, indented and cut to a few lines."""
    shown = "(missing)" if text is None else visible(text[:_LONGEST_TEXT])
    if text and len(text) > _LONGEST_TEXT:
        shown += "…"
    out.print(Text(f"  {label}  ", "dim") + Text(shown), soft_wrap=True)


def show_signatures(out: Console, origin: Origin) -> None:
    out.print(f"Signature: {origin.signature}", soft_wrap=True)
    for name, signature in origin.side_signatures.items():
        if signature:
            out.print(f"Signature of {name}: {visible(signature)}", soft_wrap=True)


def show_gate(out: Console, gate: Gate) -> None:
    by = f" by more than {gate.margin:g}" if gate.margin else ""
    verdict = "FAILED: A is" if gate.failed else "Passed: A is not"
    style = "bold red" if gate.failed else "bold green"
    out.print(f"{verdict} significantly worse than B{by}.", style=style, soft_wrap=True)


def show_difference(
    out: Console, origin: Origin, found: Difference, settings: Statistics, rows: int
) -> None:
    """Print two systems' means, whether one is better, and the first `rows` deciding rows."""
    grid = _grid(["J", *_DIFFERENCE_HEADINGS])
    for line in found.means.iter_rows(named=True):
        style = "bold" if line["column"] == OVERALL else None
        grid.add_row(line["title"], *_difference_cells(line), style=style)
    out.print(grid)
    headings = origin.short_headings
    grid = _grid(["Metric", *_DIFFERENCE_HEADINGS, "Better"])
    for line in found.metrics.filter(column=OVERALL).iter_rows(named=True):
        cells = (headings[line["metric"]], *_difference_cells(line), (line["better"] or "").upper())
        grid.add_row(*cells, style="bold" if line["metric"] == JOINT else None)
    out.print(grid)
    overall = found.means.row(0, named=True)
    leader = "A" if overall["difference"] >= 0 else "B"
    verdict = (
        f"{leader} is significantly better"
        if overall["p"] <= settings.alpha
        else "Neither is significantly better"
    )
    level = f"level {settings.alpha:g}"
    test = f"the files have different sources, so by Welch's t-test for unpaired rows, {level}"
    if found.trials:
        test = f"paired permutation test, {level}, {found.trials:,} trials, seed {settings.seed}"
    out.print(f"{verdict} over all languages ({test}).")
    if found.rows.is_empty():
        return
    out.print(
        f"{leader} scores higher in {count(found.rows.height, 'row')}, and half of what it gains "
        f"there comes from {found.rows_for_half:,}."
    )
    for row in found.rows.head(rows).iter_rows(named=True):
        out.print(
            f"\nRow {row['row']} ({row['lang']}), {row['share']:.1%} of the gain", style="bold"
        )
        show_text(out, "Source ", row["source"])
        show_text(out, f"A {row['j_a']:.3f}", row["output_a"])
        show_text(out, f"B {row['j_b']:.3f}", row["output_b"])


def _difference_cells(line: Mapping[str, Any]) -> list[str]:
    return [
        *(f"{line[side]:.4f}" for side in "ab"),
        f"{line['difference']:+.4f}",
        f"[{line['low']:+.4f}, {line['high']:+.4f}]",
        f"{line['p']:.4f}",
    ]


def _grid(headings: Sequence[str]) -> Table:
    grid = Table(headings[0], box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings[1:]:
        grid.add_column(heading, justify="right", overflow="fold")
    return grid
