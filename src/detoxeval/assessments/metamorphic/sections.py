"""The sections on the metamorphic relations: counts for everyone, and rows for the organisers."""

import polars as pl

from detoxeval.analysis.roster import Roster
from detoxeval.assessments.metamorphic import violations
from detoxeval.assessments.metamorphic.defects import KINDS
from detoxeval.assessments.metamorphic.relations import COUNTED, RELATIONS
from detoxeval.assessments.metamorphic.table import values_in_words
from detoxeval.report.text import visible
from detoxeval.report.web.audiences import cut
from detoxeval.report.web.parts import Grid, Row, Section, Value, Violation, Violations
from detoxeval.report.web.sections import whole

MOST_ROWS = 5_000


def counts_section(counts: pl.DataFrame, sweep: pl.DataFrame, roster: Roster, note: str) -> Section:
    """The public section: each team's violations, and the thresholds that the sweep chose."""
    chosen = sweep.filter("chosen").group_by("team").agg("threshold")
    totals = violations.totals(counts).join(chosen, "team", maintain_order="left")
    rows = [
        Row(
            [
                Value(visible(roster.name(team))),
                *map(whole, numbers),
                *(Value(f"{threshold:g}", threshold) for threshold in thresholds),
            ]
        )
        for team, *numbers, thresholds in totals.iter_rows()
    ]
    headings = ["Team", "Rows", *map(str.upper, COUNTED), "α by the sweep", "β by the sweep"]
    return Section("Metamorphic relations", [Grid("Violations", headings, rows, note)])


def rows_section(segments: pl.DataFrame, severity: pl.Expr, roster: Roster) -> Section:
    """The organisers' section: the worst violating rows, with their texts."""
    violating = segments.filter("joint", pl.col("status") != "missing")
    ordered = violating.sort(severity, descending=True, maintain_order=True)
    # Every team and language gets its turn, so that one bad system cannot fill the page.
    turn = pl.int_range(pl.len()).over("team", "lang")
    shown = ordered.sort(turn, maintain_order=True).head(MOST_ROWS).rows(named=True)
    rows = [
        Violation(
            visible(roster.name(line["team"])),
            line["lang"],
            line["row"],
            [name.upper() for name in RELATIONS if line[name]],
            KINDS[line["likely_error"]],
            values_in_words(line),
            cut(line["output"]),
        )
        for line in shown
    ]
    note = (
        f"The worst {len(rows):,} of {violating.height:,} violating outputs. All are in "
        "metamorphic/segments.parquet. The likely error is a heuristic."
    )
    sources = {line["row"]: cut(line["source"]) for line in shown}
    return Section("Violating rows", [Violations(note, rows, sources)] if rows else [])
