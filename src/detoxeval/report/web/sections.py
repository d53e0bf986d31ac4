"""The sections that anyone may see: scores, ranks and their meaning, and no text of the task."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, cast

import polars as pl

from detoxeval.core.errors import count
from detoxeval.report import captions
from detoxeval.report.tables import (
    Cell,
    Table,
    interval,
    leaderboard_columns,
    methods_table,
    movement_table,
    rank_range,
    row_counts,
)
from detoxeval.report.text import visible
from detoxeval.report.web import charts
from detoxeval.report.web.parts import Folded, Grid, Part, Prose, Section, Value, Who
from detoxeval.standings.analysis import Analysis
from detoxeval.standings.ranking import Ranking
from detoxeval.standings.standings import Standings


def standings_sections(analysis: Analysis, *, comparable: bool = False) -> list[Section]:
    """The sections on any one source of scores, the leaderboards first.

    It is `comparable` if the page's section Compare is of these scores.
    """
    standings = analysis.standings
    rankings = standings.rankings.values()
    if standings.leaderboard.is_empty() or not rankings:
        return [Section("Leaderboards", [Prose("No team was scored.")])]
    by_metric = [methods_table(standings, each) for each in analysis.comparisons.values()]
    moved = [movement_table(analysis, standings.rankings[column]) for column in analysis.movements]
    contested = [ranking for ranking in rankings if ranking.rivals.height > 1]
    duels = [charts.duels(standings, ranking, comparable=comparable) for ranking in contested]
    return [
        Section("Leaderboards", [_leaderboard(standings, ranking) for ranking in rankings]),
        Section("All metrics", [table_grid(table) for table in by_metric if table.lines]),
        Section(
            "Trade-off", [charts.trade_off(standings, column) for column in standings.rankings]
        ),
        Section("Who beats whom", duels),
        Section("Movement", list(map(table_grid, moved))),
    ]


def standings_parts(analysis: Analysis) -> list[Part]:
    """The `standings_sections` for one section: the leaderboards, and the rest folded."""
    leaderboards, *others = standings_sections(analysis)
    folded = [Folded(section.title, section.parts) for section in others if section.parts]
    return [*leaderboards.parts, *folded]


def table_grid(table: Table) -> Grid:
    """A paper's table of numbers as a part of a page."""

    def value(cell: Cell) -> Value:
        if cell.text is None:
            return Value(None)
        return Value(cell.text + cell.trailer, float(cell.text), cell.rank)

    rows: list[list[Value | Who]] = [
        [charts.who(asdict(line)), *(value(each.cell(line.team)) for each in table.columns)]
        for line in table.lines
    ]
    headings = [table.subject, *(visible(column.title) for column in table.columns)]
    return Grid(
        visible(table.caption), headings, rows, visible(" ".join([*table.legend, *table.notes]))
    )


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
    column, lines = ranking.column, ranking.lines
    columns = leaderboard_columns(standings, ranking)
    first, *others = columns
    shade = charts.shading(standings)

    def cell(line: Mapping[str, Any], key: str) -> Value:
        printed = columns[key].cell(line["team"])
        return Value(
            printed.text and printed.text + printed.trailer,
            line[key],
            printed.rank,
            interval=interval(standings, line["team"], key) if key in others else None,
            shade=shade(line[key]) if key in others else None,
        )

    rows: list[list[Value | Who]] = []
    ruled, cluster, counts = [], 1, row_counts(standings, ranking.languages)
    for line in lines.iter_rows(named=True):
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
    title = standings.title(column)
    if title == column and column in standings.groups:
        title += f": the mean J over {count(len(ranking.languages), 'language')}"
    headings = ["Rank", "Team", average, "95% interval", "Rank range", "Consensus"]
    headings += [*(each.heading for each in counts), *languages]
    notes = [*captions.provenance(standings), _MARKS]
    if cluster > 1:
        notes.append("Lines separate clusters.")
    notes += [captions.significance(ranking), captions.RANGES, captions.consensus(ranking)]
    return Grid(title, headings, rows, visible(" ".join(notes)), ruled)


_MARKS = (
    "The best three of a column are bold, and the best is underlined. A language's cell is the "
    "deeper blue, the higher its J."
)

_ASPECTS = {
    "toxicity": "Style transfer accuracy: how free of toxicity an output is.",
    "content": "Similarity: how much of the source's meaning an output keeps.",
    "fluency": "Fluency: how well an output reads.",
}
_GROUPS = {
    "AvgP": "The mean J over the languages with parallel training data: {}.",
    "AvgNP": "The mean J over the languages without parallel training data: {}.",
}


def legend_section(standings: Standings) -> Section:
    origin, meanings = standings.origin, {}
    joined = origin.protocol.definition.metrics
    for metric in origin.protocol.metrics.values():
        meaning = metric.meaning and f"{metric.meaning[0].upper()}{metric.meaning[1:]}."
        if metric.aspect and metric.name in ("sta", "sim", "fl"):
            meaning = _ASPECTS[metric.aspect]
        words = [
            meaning,
            "Higher is better." if metric.higher_is_better else "Lower is better.",
            "" if metric in joined else "It is no part of J.",
        ]
        meanings[origin.short_headings[metric.name]] = " ".join(filter(None, words))
    factors = [origin.short_headings[metric.name] for metric in joined]
    formula = " × ".join(factors) if origin.protocol.is_product else f"made of {', '.join(factors)}"
    meanings["J"] = (
        f"The joint score, by which teams are ranked. In each row it is {formula}, and a "
        "language's J is the mean over its rows. An empty or missing output scores 0."
    )
    for column, languages in standings.averages.items():
        names = ", ".join(f"{captions.language(lang)} ({lang.upper()})" for lang in languages)
        title = standings.title(column)
        text = _GROUPS.get(title, "The mean J over {}.").format(names)
        meanings[title] = (
            f"{text} A language that a team left out counts as 0, and a team that entered none is "
            "not ranked."
        )
    meanings["95% interval"] = "How far a score could move with another choice of test rows."
    meanings["Rank range"] = "The places that significant wins and losses leave open."
    return Section("What the numbers mean", [{"part": "Terms", "meanings": meanings}], id="legend")
