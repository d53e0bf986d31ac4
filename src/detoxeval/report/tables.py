"""The tables of a paper, whatever they are then written as."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import polars as pl

from detoxeval.protocols.base import JOINT
from detoxeval.report import captions
from detoxeval.standings.analysis import Analysis, Comparison
from detoxeval.standings.leaderboard import TIE_DECIMALS, Groups, ranked, ranks, title_of, values_in
from detoxeval.standings.ranking import Ranking
from detoxeval.standings.roster import OTHER_RUN, competitors
from detoxeval.standings.standings import Standings

PODIUM = 3


@dataclass(frozen=True)
class Cell:
    """One value as it is printed, with its rank in the column if it competes."""

    text: str | None
    """The printed value, or None where there is none."""
    rank: int | None = None
    spread: str = ""
    """The standard deviation between runs, as it is printed."""
    mark: str = ""
    """A sign that the caption explains, such as a verdict against a baseline."""

    @property
    def trailer(self) -> str:
        """What follows the value in plain text."""
        spread = f" ± {self.spread}" if self.spread else ""
        return f"{spread} {self.mark}" if self.mark else spread

    @property
    def best(self) -> bool:
        return self.rank == 1

    @property
    def leading(self) -> bool:
        """Whether it is among the best three of its column."""
        return self.rank is not None and self.rank <= PODIUM


@dataclass(frozen=True)
class Column:
    """A heading, and the cells under it."""

    heading: str
    cells: Mapping[str, Cell]
    """Each team's cell."""
    block: str = ""
    """A heading that neighbouring columns share."""
    key: str | None = None
    """Its name in a CSV file, which programs read, if that is not the heading."""

    @property
    def title(self) -> str:
        """The heading where there is no row of blocks above it."""
        return f"{self.block} {self.heading}".strip()

    def cell(self, team: str) -> Cell:
        return self.cells.get(team, Cell(None))


@dataclass(frozen=True)
class Line:
    """Whom one line of a table is about. Its values are in the columns."""

    team: str
    name: str
    kind: str
    unranked: str | None = None
    cluster: int | None = None


@dataclass(frozen=True)
class Table:
    """One captioned table, before it is written as LaTeX, Markdown or CSV."""

    caption: str
    signature: str
    lines: list[Line]
    columns: list[Column]
    notes: list[str] = field(default_factory=list)
    """Sentences that follow the legend."""
    subject: str = "Team"
    """The heading of the names."""
    podium: int = PODIUM
    """How many values of a column are bold."""

    @property
    def legend(self) -> list[str]:
        if not any(cell.rank for column in self.columns for cell in column.cells.values()):
            return []
        if self.podium == 1:
            return ["The best of a column is bold and underlined."]
        return ["The best three of a column are bold, and the best is underlined."]


NO_TABLE = Table("There are no scores for this table.", "none", [], [])
"""Stands for a table for which there is nothing yet. Documents leave it out."""


def leaderboard_table(analysis: Analysis, ranking: Ranking) -> Table:
    """The table of each team's average, and its J in each of the averaged languages."""
    standings, column = analysis.standings, ranking.column
    origin, columns = standings.origin, leaderboard_columns(standings, ranking)
    if [column] == ranking.languages:
        subject = "J"
    elif column in columns:
        subject = f"J in each language, and its mean {standings.title(column)}"
    else:
        subject = (
            f"{standings.title(column)}, which is J in {captions.language(*ranking.languages)}"
        )
    return Table(
        f"{captions.source(origin)}: {subject}.",
        f"{origin.signature}|{ranking.signature}",
        lines_of(ranking.lines),
        [*row_counts(standings, ranking.languages), *columns.values()],
        [*captions.provenance(standings), captions.significance(ranking)],
        standings.roster.subject,
    )


def ranking_table(analysis: Analysis, ranking: Ranking) -> Table:
    """The table of each team's average, with its interval, rank, rank range and consensus rank."""
    standings, column = analysis.standings, ranking.column
    origin, lines = standings.origin, ranking.lines.rows(named=True)
    texts = {
        "95% interval": [interval(standings, line["team"], column) for line in lines],
        "Rank": [line["rank"] for line in lines],
        "Rank range": [rank_range(line["rank_from"], line["rank_to"]) for line in lines],
        "Consensus": [line["consensus"] for line in lines],
    }
    return Table(
        f"{captions.source(origin)}: {standings.title(column)} and its uncertainty.",
        f"{origin.signature}|{ranking.signature}",
        lines_of(ranking.lines),
        [
            *row_counts(standings, ranking.languages),
            average_column(standings, ranking),
            *(_plain(heading, ranking.lines, values) for heading, values in texts.items()),
        ],
        [
            *captions.provenance(standings),
            captions.significance(ranking),
            captions.RANGES,
            captions.consensus(ranking),
        ],
        standings.roster.subject,
    )


def appendix_table(blocks: Sequence[Standings], lang: str) -> Table:
    """The table of every metric in one language, with a block of columns per source of scores.

    The last block's J decides the order. The first must have every team, and decides which run
    stands for a team.
    """
    if lang not in blocks[0].languages:
        return NO_TABLE
    rankings = blocks[0].rankings.values()
    lineup = next(each for each in rankings if lang in each.languages).lines.drop("cluster")
    columns, keys = [], {}
    for at, block in enumerate(blocks):
        columns += row_counts(block, [lang])
        # The protocol's metrics, last first as in the task's overview, then J and the side metrics.
        scores, title = block.origin.protocol.scores, block.origin.title if len(blocks) > 1 else ""
        joint_at = scores.index(JOINT)
        for score in (*reversed(scores[:joint_at]), *scores[joint_at:]):
            columns.append(replace(_metric_column(block, lineup, [lang], score), block=title))
        j = block.means([lang], JOINT)
        keys[f"j{at}"] = pl.Series(list(map(j.get, lineup["team"])), dtype=pl.Float64)
    scored = lineup.with_columns(**keys).filter(pl.any_horizontal(pl.col(*keys).is_not_null()))
    protocols = " and ".join(dict.fromkeys(block.origin.label for block in blocks))
    return Table(
        f"Scores in {captions.language(lang)} {captions.basis(blocks[0].origin, protocols)}.",
        " and ".join(dict.fromkeys(block.origin.signature for block in blocks)),
        lines_of(ranked(scored, list(reversed(keys)))),
        columns,
        captions.provenance(blocks[0]),
        blocks[0].roster.subject,
    )


def movement_table(analysis: Analysis, ranking: Ranking) -> Table:
    """The table of each team's value and rank on two leaderboards, and how far it moved."""
    movement = analysis.movements[ranking.column]
    lines, columns = movement.lines.with_columns(unranked=pl.lit(None, pl.String)), []
    for side, suffix in zip(captions.sides(movement), ("_before", ""), strict=True):
        cells = _cells(lines, values_in(lines, f"value{suffix}"))
        columns.append(Column(movement.heading, cells, side, movement.column))
        columns.append(replace(_plain("Rank", lines, lines[f"rank{suffix}"]), block=side))
    moves = [f"{moved:+}" if moved else 0 for moved in lines["moved"]]
    return Table(
        captions.movement(movement),
        f"{movement.before.signature} and {movement.after.signature}",
        lines_of(lines),
        [*columns, _plain("Moved", lines, moves)],
        list(movement.after.notes),
        analysis.standings.roster.subject,
    )


def leaderboard_columns(standings: Standings, ranking: Ranking) -> dict[str, Column]:
    """The `shown_columns` of a ranking by name, with any spread and mark."""
    names = shown_columns(ranking.column, ranking.languages)
    return {name: _j_column(standings, ranking, name) for name in names}


def average_column(standings: Standings, ranking: Ranking) -> Column:
    """The column that a ranking is by."""
    return _j_column(standings, ranking, ranking.column)


def _j_column(standings: Standings, ranking: Ranking, name: str) -> Column:
    languages = ranking.languages if name == ranking.column else [name]
    column = score_column(ranking.lines, name, standings.groups, standings.languages)
    return _with_trailers(column, standings, languages, JOINT)


def _metric_column(
    standings: Standings,
    lineup: pl.DataFrame,
    languages: Sequence[str],
    score: str,
    podium: int = PODIUM,
) -> Column:
    """The column of a lineup's means of `score` over `languages`."""
    origin, means = standings.origin, standings.means(languages, score)
    values = {team: means[team] for team in lineup["team"].to_list() if team in means}
    decimals, is_up = origin.decimals(score), origin.protocol.higher_is_better(score)
    cells = _cells(lineup, values, decimals, podium, higher_is_better=is_up)
    return _with_trailers(Column(origin.headings[score], cells), standings, languages, score)


def row_counts(standings: Standings, languages: Sequence[str]) -> list[Column]:
    """The column of each line's number of rows, if lines can differ in that."""
    if standings.shares_rows:
        return []
    counts = standings.rows(languages)
    return [Column("Rows", {team: Cell(str(rows)) for team, rows in counts.items()})]


def _with_trailers(
    column: Column, standings: Standings, languages: Sequence[str], score: str
) -> Column:
    """A column with each method's spread, and a mark on each J that rests on few rows."""
    spreads, cells = standings.spreads(languages, score), {}
    thin = {team for team, lang in standings.thin or () if lang in languages and score == JOINT}
    for team, cell in column.cells.items():
        decimals = len(str(cell.text).partition(".")[2])
        spread = f"{spreads[team]:.{decimals}f}" if team in spreads else ""
        cells[team] = Cell(cell.text, cell.rank, spread, captions.THIN if team in thin else "")
    return replace(column, cells=cells)


def shown_columns(average: str, languages: Sequence[str]) -> list[str]:
    """An average and then its languages. The average of one language would only repeat it."""
    return [average, *languages] if len(languages) > 1 else list(languages)


def score_column(
    lineup: pl.DataFrame, name: str, groups: Groups, languages: Sequence[str]
) -> Column:
    """The column of an average or of a language, on a leaderboard that has `languages`."""
    cells = _cells(lineup, values_in(lineup, name))
    if name in groups:
        return Column(title_of(name, groups, languages, short=True), cells, key=name)
    return Column(name.upper(), cells)


def interval(standings: Standings, team: str, column: str) -> str | None:
    """A leaderboard cell's interval as '[low, high]', or None if the cell is empty."""
    ends = standings.intervals.get((team, column))
    return f"[{ends[0]:.3f}, {ends[1]:.3f}]" if ends else None


def rank_range(first: int | None, last: int | None) -> str | None:
    """A range of ranks as '2–4', or as '2' if it holds only one."""
    if first is None:
        return None
    return str(first) if first == last else f"{first}–{last}"


def lines_of(lineup: pl.DataFrame) -> list[Line]:
    """A lineup's lines without the other runs: a paper has one line for such a team."""
    return [
        Line(line["team"], line["name"], line["kind"], line["unranked"], line.get("cluster"))
        for line in lineup.iter_rows(named=True)
        if line["unranked"] != OTHER_RUN
    ]


def _plain(heading: str, lineup: pl.DataFrame, values: Iterable[object]) -> Column:
    pairs = zip(lineup["team"], values, strict=True)
    return Column(heading, {team: Cell(str(value)) for team, value in pairs if value is not None})


def _cells(
    lineup: pl.DataFrame,
    values: Mapping[str, float],
    decimals: int = 3,
    podium: int = PODIUM,
    *,
    higher_is_better: bool = True,
) -> dict[str, Cell]:
    """Each of a lineup's `values`, as a ranked cell.

    It has one more decimal for all that would look equal to a leading value and are not.
    """
    merits = values if higher_is_better else {team: -value for team, value in values.items()}
    rank = ranks(merits, competitors(lineup))
    exact = {team: round(values[team], TIE_DECIMALS) for team in rank}
    leading = {value for team, value in exact.items() if rank[team] <= podium}
    crowded = {
        f"{better:.{decimals}f}"
        for better, worse in pairwise(sorted(set(exact.values()), reverse=higher_is_better))
        if better in leading and f"{better:.{decimals}f}" == f"{worse:.{decimals}f}"
    }
    cells = {}
    for team, value in values.items():
        value = round(value, TIE_DECIMALS)
        shown = decimals + 1 if f"{value:.{decimals}f}" in crowded else decimals
        cells[team] = Cell(f"{value:.{shown}f}", rank.get(team))
    return cells


def methods_table(standings: Standings, comparison: Comparison) -> Table:
    """The table of a paper on methods: each method by its metrics, J and the side metrics."""
    origin, ranking = standings.origin, comparison.ranking
    lineup, languages = ranking.lines.drop("cluster"), ranking.languages
    columns = row_counts(standings, languages)
    if len(captions.run_counts(standings)) > 1:
        runs = [len(standings.runs[team]) for team in lineup["team"]]
        columns.append(_plain("Runs", lineup, runs))
    entrants = lineup.drop_nulls(ranking.column)
    verdicts = comparison.figures.select("metric", "team", "verdict").rows()
    marks = {(score, team): captions.VERDICTS.get(verdict, "") for score, team, verdict in verdicts}
    for score, heading in origin.short_headings.items():
        column = _metric_column(standings, entrants, languages, score, podium=1)
        cells = {
            team: replace(cell, rank=1 if cell.best else None, mark=cell.mark + marks[score, team])
            for team, cell in column.cells.items()
        }
        columns.append(Column(heading, cells))
    if len(languages) == 1:
        scope = captions.language(languages[0])
    else:
        scope = f"{standings.title(ranking.column)}, as means over {', '.join(languages)},"
    signatures = (f"{name}: {value}" for name, value in origin.side_signatures.items() if value)
    return Table(
        f"Scores in {scope} {captions.basis(origin, origin.label)}.",
        "; ".join([f"{origin.signature}|{ranking.signature}", *signatures]),
        lines_of(lineup),
        columns,
        [*captions.provenance(standings), *captions.comparison(standings, comparison)],
        subject="Method",
        podium=1,
    )
