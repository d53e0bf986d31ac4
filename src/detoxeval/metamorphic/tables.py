"""The violations as a paper's table, on the page and in a figure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from detoxeval.core.errors import count
from detoxeval.metamorphic import relations
from detoxeval.metamorphic.relations import COUNTED, KINDS, VALUES
from detoxeval.protocols.base import REASONS
from detoxeval.report.tables import Cell, Column, Line, Table
from detoxeval.report.text import romanised, visible
from detoxeval.report.web.parts import Grid, Section, Value
from detoxeval.report.web.rows import Layer
from detoxeval.report.web.sections import whole
from detoxeval.scoring.measuring import as_json
from detoxeval.standings.roster import Roster

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TOTAL = ""  # No team's name.


def violations_table(counts: Mapping[str, pl.DataFrame], roster: Roster, signature: str) -> Table:
    """The table of each team's violations, with a block of columns for each test set.

    `counts` has each test set's violations by team and language.
    """
    passed_over = pl.col("team").is_in(roster.choice.passed_over if roster.choice else [])
    counts = {name: by_language.filter(~passed_over) for name, by_language in counts.items()}
    blocks = {name: relations.totals(by_language) for name, by_language in counts.items()}
    if len(blocks) > 1:
        blocks["All test sets"] = relations.totals(pl.concat(blocks.values()))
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
    return Table(caption, signature, [*lines, total], columns, notes, roster.subject)


_FAULTS = {"acc": "No less toxic", "sim": "Meaning changed", "fl": "Less fluent"}
_LEGEND = (
    "A rewrite changes the meaning if its similarity to the source is under α, and is less fluent "
    "if its fluency falls by more than β. An empty or missing output fails all three tests. The "
    "last two columns have the thresholds that the META paper's sweep would choose."
)


def counts_section(
    counts: pl.DataFrame, left_out: pl.DataFrame, sweep: pl.DataFrame, roster: Roster, note: str
) -> Section:
    """The public section: each team's violations in the languages that it entered."""
    chosen = sweep.filter("chosen").group_by("team").agg("threshold")
    totals = relations.totals(counts).join(chosen, "team", maintain_order="left")
    skipped = dict(left_out["team"].value_counts().rows())
    rows = []
    for team, size, *numbers, thresholds in totals.iter_rows():
        hint = f"did not enter {count(skipped[team], 'language')}" if team in skipped else None
        rows.append(
            [
                Value(visible(roster.name(team))),
                replace(whole(size), hint=hint),
                *map(whole, numbers),
                *(Value(f"{threshold:g}", threshold) for threshold in thresholds),
            ]
        )
    headings = ["System", "Rows", *_FAULTS.values(), "Any", "α by the sweep", "β by the sweep"]
    hints = {words: f"META's {name.upper()}" for name, words in _FAULTS.items()}
    title = "Relations: how many rewrites fail each test"
    grid = Grid(title, headings, rows, f"{_LEGEND} {note}", hints=hints)
    return Section("Metamorphic relations", [grid])


def violations_layers(segments: pl.DataFrame) -> list[Layer]:
    """For the organisers' rows, what each output violates and by which values. And any reasons."""
    violated = (pl.when(name).then(pl.lit(words.lower())) for name, words in _FAULTS.items())
    likely_error = pl.col("likely_error").replace_strict(KINDS, return_dtype=pl.String)
    lines = segments.with_columns(
        violates=pl.concat_list(violated).list.drop_nulls(),
        likely_error=pl.concat_list(likely_error).list.drop_nulls(),
    )
    numbers = {name: name.replace("_", " of ") for names in VALUES.values() for name in names}
    tags = {"violates": "Fails", "likely_error": "Likely error"}
    layers = [Layer("Relations", lines, numbers, tags, is_private=True)]
    given = [name for names in relations.REASONS.values() for name in names if name in segments]
    if given:
        reasons = segments.select("team", "row", as_json(segments.select(given)))
        layers.append(Layer("Relations", reasons, {}, without_references=[REASONS]))
    return layers


_AXES = {"sim": "α, the least similarity", "fl": "β, the most fluency lost"}


def draw_sweep(roster: Roster, figure: Figure, sweep: pl.DataFrame) -> None:
    """Each team's violations at each threshold."""
    figure.set_size_inches(6.5, 2.8)
    figure.set_layout_engine("constrained")
    handles = {}
    for axes, (relation, title) in zip(figure.subplots(1, 2), _AXES.items(), strict=True):
        for at, curve in enumerate(sweep.filter(relation=relation).partition_by("team")):
            style = {"color": f"C{at}", "linestyle": ("-", "--", ":", "-.")[at // 10 % 4]}
            (line,) = axes.plot(curve["threshold"], curve["violations"], **style)
            handles[curve["team"][0]] = line
            chosen = curve.filter("chosen")
            axes.plot(chosen["threshold"], chosen["violations"], "o", color=f"C{at}", ms=4)
        axes.set(xlabel=f"{title} (a dot is chosen)", ylabel=f"{relation.upper()} violations")
    names = [romanised(roster.name(team))[:40] for team in handles]
    figure.legend(
        list(handles.values()),
        names,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=3,
        frameon=False,
    )
