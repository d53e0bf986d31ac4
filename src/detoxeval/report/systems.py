"""One system's scores, and two systems' difference, in the terminal."""

from collections.abc import Sequence

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from detoxeval.analysis.defects import KINDS
from detoxeval.analysis.difference import OVERALL, Difference
from detoxeval.analysis.leaderboard import SCORES
from detoxeval.config.publishing import Statistics
from detoxeval.core.findings import count
from detoxeval.report.metamorphic import values_in_words
from detoxeval.report.text import visible

_LONGEST_TEXT = 300


def show_scores(out: Console, summary: pl.DataFrame, averages: dict[str, float]) -> None:
    grid = _grid(["Language", "Rows", "Empty", "Missing", *map(str.upper, SCORES)])
    for line in summary.iter_rows(named=True):
        answered = line["missing"] < line["rows"]
        counts = (f"{line[column]:,}" for column in ("rows", "empty", "missing"))
        scores = (f"{line[score]:.4f}" if answered else "-" for score in SCORES)
        grid.add_row(line["lang"], *counts, *scores)
    for group, value in averages.items():
        grid.add_row(group, *[""] * 6, f"{value:.4f}", style="bold")
    out.print(grid)


def official_table(summary: pl.DataFrame, protocol: str) -> str:
    """As the task's evaluator prints it, with pandas' index, which scripts skip."""
    from tabulate import tabulate

    rows = summary.sort("lang").select("lang", *SCORES).rows()
    fluency = {"pan2024": "CHRF", "lite": "FL"}.get(protocol, "XCOMET")
    return str(tabulate(rows, ["lang", "STA", "SIM", fluency, "J"], "pipe", showindex=True))


def show_violations(out: Console, rows: pl.DataFrame) -> None:
    for row in rows.iter_rows(named=True):
        kind = KINDS[row["likely_error"]]
        out.print(f"\nRow {row['row']} ({row['lang']}), likely error: {kind}", style="bold")
        out.print(f"  {values_in_words(row)}", soft_wrap=True)
        for column in ("source", "output"):
            out.print(
                Text(f"  {column.title()}  ", "dim") + Text(_shown(row[column])), soft_wrap=True
            )


def show_difference(out: Console, found: Difference, settings: Statistics, rows: int) -> None:
    grid = _grid(["J", "A", "B", "A − B", "95% interval", "p"])
    for column, a, b, gap, low, high, p in found.means.iter_rows():
        numbers = (f"{a:.4f}", f"{b:.4f}", f"{gap:+.4f}", f"[{low:+.4f}, {high:+.4f}]", f"{p:.4f}")
        grid.add_row(column, *numbers, style="bold" if column == OVERALL else None)
    out.print(grid)
    overall = found.means.row(0, named=True)
    leader = "A" if overall["difference"] >= 0 else "B"
    verdict = (
        f"{leader} is significantly better"
        if overall["p"] <= settings.alpha
        else "Neither is significantly better"
    )
    out.print(
        f"{verdict} over all languages (paired permutation test, level {settings.alpha:g}, "
        f"{settings.trials:,} trials, seed {settings.seed})."
    )
    if found.rows.is_empty():
        return
    half = int((found.rows["share"].cum_sum() < 0.5).sum()) + 1
    out.print(
        f"{leader} scores higher in {count(found.rows.height, 'row')}, and half of what it gains "
        f"there comes from {half:,}."
    )
    for row in found.rows.head(rows).iter_rows(named=True):
        out.print(
            f"\nRow {row['row']} ({row['lang']}), {row['share']:.1%} of the gain", style="bold"
        )
        labels = {
            "source": "Source ",
            **{f"output_{x}": f"{x.upper()} {row[f'j_{x}']:.3f}" for x in "ab"},
        }
        for column, label in labels.items():
            out.print(Text(f"  {label}  ", "dim") + Text(_shown(row[column])), soft_wrap=True)


def _shown(text: str | None) -> str:
    if text is None:
        return "(missing)"
    return visible(text[:_LONGEST_TEXT]) + "…" * (len(text) > _LONGEST_TEXT)


def _grid(headings: Sequence[str]) -> Table:
    grid = Table(headings[0], box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings[1:]:
        grid.add_column(heading, justify="right", overflow="fold")
    return grid
