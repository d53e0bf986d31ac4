"""The META paper's table of violations, and violating rows in words."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from rich.console import Console

from detoxeval.analysis.roster import Roster
from detoxeval.assessments.metamorphic import violations
from detoxeval.assessments.metamorphic.defects import KINDS
from detoxeval.assessments.metamorphic.relations import COUNTED
from detoxeval.report.systems import show_text
from detoxeval.report.tables import Cell, Column, Line, Table

_TOTAL = ""  # No team's name.


def violations_table(counts: Mapping[str, pl.DataFrame], roster: Roster, signature: str) -> Table:
    """The table of each team's violations, with a block of columns for each test set.

    `counts` has each test set's violations by team and language.
    """
    passed_over = pl.col("team").is_in(roster.choice.passed_over if roster.choice else [])
    counts = {name: by_language.filter(~passed_over) for name, by_language in counts.items()}
    blocks = {name: violations.totals(by_language) for name, by_language in counts.items()}
    if len(blocks) > 1:
        blocks["All test sets"] = violations.totals(pl.concat(blocks.values()))
    columns, sizes = [], []
    notes = ["JOINT counts the rows that violate any. Fewer is better."]
    for block, totals in blocks.items():
        for relation in COUNTED:
            numbers = dict(totals.select("team", relation).rows()) | {
                _TOTAL: totals[relation].sum()
            }
            cells = {team: Cell(str(number)) for team, number in numbers.items()}
            columns.append(Column(relation.upper(), cells, block))
        if block in counts and totals.height:
            most = max(totals["rows"])
            sizes.append(f"{most:,} rows of {block}")
            for team, rows in totals.filter(pl.col("rows") < most).select("team", "rows").rows():
                notes.append(f"The line {roster.name(team)} covers only {rows:,} rows of {block}.")
    teams = sorted({team for by_language in counts.values() for team in by_language["team"]})
    lines = [Line(team, roster.name(team), roster.kind(team)) for team in teams]
    caption = f"Violations of each metamorphic relation in {' and '.join(sizes) or 'no rows'}."
    total = Line(_TOTAL, "Total", "total")
    return Table("metamorphic", caption, signature, [*lines, total], columns, notes)


def values_in_words(row: Mapping[str, Any]) -> str:
    """One line that names the relations that a row violates, and gives the values they read."""
    violated = ", ".join(name.upper() for name in COUNTED[:-1] if row[name])
    if row["status"] != "ok":
        return f"violates {violated}"
    return (
        f"violates {violated}"
        f" · toxicity {row['toxicity_source']:.3f} → {row['toxicity_output']:.3f}"
        f" · similarity {row['similarity']:.3f}"
        f" · fluency {row['fluency_source']:.3f} → {row['fluency_output']:.3f}"
    )


def show_violations(out: Console, rows: pl.DataFrame) -> None:
    """Print each row with its likely error, its values, its texts and any reasons."""
    for row in rows.iter_rows(named=True):
        kind = KINDS[row["likely_error"]]
        out.print(f"\nRow {row['row']} ({row['lang']}), likely error: {kind}", style="bold")
        out.print(f"  {values_in_words(row)}", soft_wrap=True)
        for column in ("source", "output"):
            show_text(out, column.title(), row[column])
        if words := row.get("toxic_words"):
            show_text(out, "Toxic", ", ".join(words))
        if any(change := [row.get("changed_from"), row.get("changed_to")]):
            show_text(out, "Changed", " → ".join(words or "…" for words in change))
