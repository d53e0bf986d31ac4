"""The sections that anyone may see: scores, ranks and their meaning, and no text of the task."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, cast

import polars as pl

from detoxeval.core.errors import count
from detoxeval.core.languages import NAMES
from detoxeval.report import captions
from detoxeval.report.files import TABLES
from detoxeval.report.tables import (
    Cell,
    Table,
    interval,
    leaderboard_columns,
    methods_table,
    rank_range,
    row_counts,
)
from detoxeval.report.text import visible
from detoxeval.report.web import charts
from detoxeval.report.web.explanations import ranking_name, rated_by, terms_of, whose
from detoxeval.report.web.parts import Folded, Grid, Part, Prose, Section, Value, Who
from detoxeval.standings.analysis import Analysis
from detoxeval.standings.ranking import Ranking
from detoxeval.standings.standings import Standings

_FEW_ROWS = 10


def has_lone_scores(standings: Standings) -> bool:
    """Whether a figure rests on one row's score. People's labels owe nothing to a reference."""
    return standings.origin.is_scored and 1 in language_sizes(standings).values()


def standings_sections(
    analysis: Analysis, further: Sequence[Part] = (), *, is_main: bool = False
) -> list[Section]:
    """The leaderboards of one source of scores with any `further` parts, and their evidence.

    The main source's evidence lies open, and leads to the view Compare.
    """
    standings = analysis.standings
    title, parts = whose(standings.origin), evidence(analysis, is_main=is_main)
    is_lone = not is_main and has_lone_scores(standings)
    boards = [*leaderboards(standings), *further]
    return [
        Section(title, boards, view="standings", has_lone_scores=is_lone),
        Section(f"{title}: evidence", parts, has_lone_scores=is_lone),
    ]


def leaderboards(standings: Standings) -> list[Part]:
    if standings.leaderboard.is_empty() or not standings.rankings:
        return [Prose(["No system was scored."])]
    return [_leaderboard(standings, ranking) for ranking in standings.rankings.values()]


def evidence(analysis: Analysis, *, is_main: bool = False) -> list[Part]:
    """The further tables and the charts of some standings, each kind folded."""
    standings = analysis.standings
    if standings.leaderboard.is_empty():
        return []
    rankings, source = standings.rankings.values(), whose(standings.origin)
    duels = [charts.duels(standings, each) for each in rankings if each.rivals.height > 1]
    plots = [charts.trade_off(standings, ranking.column) for ranking in rankings]
    kinds: dict[str, Sequence[Part]] = {
        "All metrics": [
            _table_grid(
                replace(methods_table(standings, each), caption=""), standings, each.ranking
            )
            for each in analysis.comparisons.values()
        ],
        "Who beats whom": [
            replace(each, title=f"{source}. {each.title}", comparable=is_main) for each in duels
        ],
        "Trade-off": [replace(each, title=f"{source}: {each.title}") for each in plots],
    }
    # The leaderboards already show what the first two kinds of table hold.
    for kind in (kind for kind in TABLES if kind not in ("leaderboard", "ranking")):
        shown = analysis.movements if kind == "movement" else standings.rankings
        kinds[kind.replace("_", " ").capitalize()] = [
            _table_grid(TABLES[kind](analysis, ranking), standings, ranking)
            for ranking in rankings
            if ranking.column in shown
        ]
    return [Folded(title, parts, is_main) for title, parts in kinds.items() if parts]


def _table_grid(table: Table, standings: Standings, ranking: Ranking) -> Grid:
    """A paper's table of one ranking as a part of a page, with J first."""

    def value(cell: Cell) -> Value:
        if cell.text is None:
            return Value(None)
        is_number = re.fullmatch(r"[+-]?\d+(\.\d+)?", cell.text)
        return Value(cell.text + cell.trailer, float(cell.text) if is_number else None, cell.rank)

    columns = sorted(table.columns, key=lambda column: column.title != "J")
    rows: list[list[Value | Who]] = []
    for line in table.lines:
        cells = [value(column.cell(line.team)) for column in columns]
        if cells and not any(cell.text for cell in cells):
            cells[0] = absence(line.kind, standings)
        rows.append([charts.who(asdict(line)), *cells])
    headings = [table.subject, *(visible(column.title) for column in columns)]
    title = f"{whose(standings.origin)}: {ranking_name(standings, ranking)}"
    note = visible(" ".join([table.caption, *table.legend, *table.notes]).strip())
    return Grid(title, headings, rows, note, terms=terms_of(standings, [*headings, ranking.column]))


def absence(kind: str, standings: Standings) -> Value:
    """The cell of a line that has no score, though others have."""
    if not standings.shares_rows:
        return Value(None, hint="not rated")
    return Value(None, hint="none given" if kind == "reference" else "did not enter")


def facts(title: str, values: Mapping[str, object]) -> Grid:
    """A table of names and values, without headings."""
    rows = [[Value(visible(key)), Value(visible(str(value)))] for key, value in values.items()]
    return Grid(title, [], rows)


def frame_grid(title: str, frame: pl.DataFrame, note: str) -> Grid:
    """A frame as a table, with its columns' names as headings."""

    def value(cell: object) -> Value:
        if isinstance(cell, bool):
            return Value("yes" if cell else "no")
        if isinstance(cell, str):
            return Value(visible(cell))
        return whole(cell) if isinstance(cell, int) else score(cast(float | None, cell))

    if "lang" in frame:
        frame = frame.with_columns(pl.col("lang").replace(NAMES)).rename({"lang": "language"})
    headings = [name.replace("_", " ").capitalize() for name in frame.columns]
    return Grid(title, headings, [list(map(value, row)) for row in frame.rows()], note)


def score(value: float | None) -> Value:
    """A score as a cell with three decimals."""
    return Value(None) if value is None else Value(f"{value:.3f}", round(value, 9))


def range_of_ranks(line: Mapping[str, Any]) -> Value:
    """A ranking's line's range as a cell, which sorts by its middle and then by its start."""
    first, last = line["rank_from"], line["rank_to"]
    if first is None:
        return Value(None)
    return Value(rank_range(first, last), first + last + first / (first + last))


def whole(value: int | None) -> Value:
    """A whole number as a cell."""
    return Value(None if value is None else f"{value:,}", value)


def _leaderboard(standings: Standings, ranking: Ranking) -> Grid:
    column, columns = ranking.column, leaderboard_columns(standings, ranking)
    first, *others = columns
    shade = charts.shading(standings)

    def cell(line: Mapping[str, Any], key: str) -> Value:
        printed = columns[key].cell(line["team"])
        if printed.text is None:
            is_unsaid = key == first or line[column] is not None
            return absence(line["kind"], standings) if is_unsaid else Value(None)
        return Value(
            printed.text + printed.trailer,
            line[key],
            printed.rank,
            interval=interval(standings, line["team"], key) if key in others else None,
            shade=shade(line[key]) if key in others else None,
        )

    rows: list[list[Value | Who]] = []
    ruled, cluster, counts = [], 1, row_counts(standings, ranking.languages)
    for line in ranking.lines.iter_rows(named=True):
        cells = [
            cell(line, first),
            Value(interval(standings, line["team"], column), line[column]),
            range_of_ranks(line),
            whole(line["consensus"]),
            *(whole(int(each.cell(line["team"]).text or 0)) for each in counts),
            *(cell(line, lang) for lang in others),
        ]
        if line["cluster"] not in (None, cluster):
            cluster += 1
            ruled.append(len(rows))
        rows.append([whole(line["rank"]), charts.who(line), *cells])
    average, *languages = (shown.heading for shown in columns.values())
    headings = ["Rank", "System", average, "95% interval", "Rank range", "Consensus"]
    headings += [*(each.heading for each in counts), *languages]
    sizes, origin = language_sizes(standings, ranking), standings.origin
    is_sample = origin.subset or (origin.raters and standings.shares_rows)
    hints = {average: "mean J"} if others else {}
    for lang in (lang for lang in ranking.languages if lang in columns):
        size = f", {count(sizes[lang], 'row')}" if is_sample else ""
        hints[columns[lang].heading] = captions.language(lang) + size
    notes = [rated_by(standings.origin), *captions.provenance(standings), *few_rows(sizes), _MARKS]
    if "reference" in ranking.lines["kind"]:
        notes.append("A green line has the test set's own rewrites, and is not ranked.")
    if cluster > 1:
        method = captions.method(ranking)
        notes.append(f"A system above a thick line beats all below it beyond chance ({method}).")
    notes += captions.upsets(ranking)
    title = f"{whose(standings.origin)}: {ranking_name(standings, ranking)}"
    terms = terms_of(standings, ["J", column, *headings])
    return Grid(title, headings, rows, visible(" ".join(notes).strip()), ruled, hints, terms)


_MARKS = (
    "The best three of a column are bold, and the best is underlined. A higher J is a deeper blue."
)


def language_sizes(standings: Standings, ranking: Ranking | None = None) -> dict[str, int]:
    """How many rows count in each language of some standings, or of one of their rankings."""
    most = dict(standings.submissions.summary.group_by("lang").agg(pl.col("rows").max()).rows())
    return {lang: most.get(lang, 0) for lang in (ranking or standings).languages}


def few_rows(sizes: Mapping[str, int]) -> list[str]:
    """A sentence on the languages that have too few rows, if any do."""
    if (most := max(sizes.values())) < _FEW_ROWS and len(set(sizes.values())) == 1:
        return [f"With {count(most, 'row')} in a language, the intervals are too narrow."]
    few = [lang for lang, rows in sizes.items() if 0 < rows < min(_FEW_ROWS, max(sizes.values()))]
    named = ", ".join(f"{captions.language(lang)} ({count(sizes[lang], 'row')})" for lang in few)
    return [f"Every language weighs the same, also {named}."] if few else []
