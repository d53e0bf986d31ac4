"""The tables of a paper, whatever they are then written as."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import polars as pl

from detoxeval.protocols.base import JOINT
from detoxeval.report import captions, text
from detoxeval.standings.analysis import FIGURES, Analysis, Comparison
from detoxeval.standings.leaderboard import TIE_DECIMALS, Groups, ranked, title_of
from detoxeval.standings.ranking import Ranking
from detoxeval.standings.roster import OTHER_RUN, places
from detoxeval.standings.standings import Standings

PODIUM = 3
BETTER, WORSE = "▲", "▼"


@dataclass(frozen=True)
class Cell:
    """One value as it is printed, with its rank in the column if it competes."""

    text: str | None
    """The printed value, or None where there is none."""
    rank: int | None = None
    spread: str = ""
    """The standard deviation between runs, as it is printed."""
    mark: str = ""
    """A sign that the caption explains, such as `BETTER` or `WORSE` than a baseline."""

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
    )


def appendix_table(blocks: Sequence[Standings], lang: str) -> Table:
    """The table of every metric in one language, with a block of columns per source of scores.

    The last block's J decides the order. The first must have every team, and decides which run
    stands for a team.
    """
    if lang not in blocks[0].languages:
        return NO_TABLE
    rankings = blocks[0].rankings.values()
    lineup = next(ranking for ranking in rankings if lang in ranking.languages).lines
    entrants = lineup.select("team", "name", "kind", "unranked")
    columns, order = [], entrants
    for at, block in enumerate(blocks):
        answered = block.summary.filter(pl.col("lang") == lang, pl.col("missing") < pl.col("rows"))
        scored = entrants.join(answered, on="team")
        title = block.origin.title if len(blocks) > 1 else ""
        columns += row_counts(block, [lang]) + _metric_columns(block, scored, lang, title)
        order = order.join(scored.select("team", pl.col(JOINT).alias(f"j{at}")), "team", how="left")
    keys = [f"j{at}" for at in reversed(range(len(blocks)))]
    protocols = " and ".join(dict.fromkeys(block.origin.label for block in blocks))
    return Table(
        f"Scores in {captions.language(lang)} {captions.basis(blocks[0].origin, protocols)}.",
        " and ".join(dict.fromkeys(block.origin.signature for block in blocks)),
        lines_of(ranked(order.filter(pl.any_horizontal(pl.col(keys).is_not_null())), keys)),
        columns,
        captions.provenance(blocks[0]),
    )


def movement_table(analysis: Analysis, ranking: Ranking) -> Table:
    """The table of each team's value and rank on two leaderboards, and how far it moved."""
    movement = analysis.movements[ranking.column]
    lines = movement.lines.with_columns(unranked=pl.lit(None, pl.String))
    before, after = captions.sides(movement)
    return Table(
        captions.movement(movement),
        f"{movement.before.signature} and {movement.after.signature}",
        lines_of(lines),
        [
            Column(movement.heading, _cells(lines, "value_before"), before, movement.column),
            replace(_plain("Rank", lines, lines["rank_before"].to_list()), block=before),
            Column(movement.heading, _cells(lines, "value"), after, movement.column),
            replace(_plain("Rank", lines, lines["rank"].to_list()), block=after),
            _plain("Moved", lines, [f"{moved:+}" if moved else 0 for moved in lines["moved"]]),
        ],
        list(movement.after.notes),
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
    return _marked(_with_spreads(column, standings.spreads(languages, JOINT)), standings, languages)


def metric_column(
    standings: Standings,
    scored: pl.DataFrame,
    languages: Sequence[str],
    score: str,
    podium: int = PODIUM,
) -> Column:
    """The column `score` of the lineup `scored`, whose values are means over `languages`."""
    protocol = standings.origin.protocol
    decimals = 3 if score == JOINT else protocol.metrics[score].decimals
    cells = _cells(
        scored, score, decimals, podium, higher_is_better=protocol.higher_is_better(score)
    )
    column = Column(standings.origin.headings[score], cells)
    if score == JOINT:
        column = _marked(column, standings, languages)
    return _with_spreads(column, standings.spreads(languages, score))


def row_counts(standings: Standings, languages: Sequence[str]) -> list[Column]:
    """The column of each line's number of rows, if lines can differ in that."""
    cells = {team: Cell(str(rows)) for team, rows in standings.rows(languages).items()}
    return [] if standings.shares_rows else [Column("Rows", cells)]


def _marked(column: Column, standings: Standings, languages: Sequence[str]) -> Column:
    """A column of J over `languages`, with a mark on each score that rests on few rows."""
    thin = {team for team, lang in standings.thin or () if lang in languages}
    cells = {
        team: replace(cell, mark=captions.THIN) if team in thin else cell
        for team, cell in column.cells.items()
    }
    return replace(column, cells=cells)


def _with_spreads(column: Column, spreads: Mapping[str, float]) -> Column:
    cells = dict(column.cells)
    for team in cells.keys() & spreads:
        decimals = len(str(cells[team].text).partition(".")[2])
        cells[team] = replace(cells[team], spread=f"{spreads[team]:.{decimals}f}")
    return replace(column, cells=cells)


def shown_columns(average: str, languages: Sequence[str]) -> list[str]:
    """An average and then its languages. The average of one language would only repeat it."""
    return [average, *languages] if len(languages) > 1 else list(languages)


def score_column(
    lineup: pl.DataFrame, name: str, groups: Groups, languages: Sequence[str]
) -> Column:
    """The column of an average or of a language, on a leaderboard that has `languages`."""
    if name in groups:
        return Column(title_of(name, groups, languages, short=True), _cells(lineup, name), key=name)
    return Column(name.upper(), _cells(lineup, name))


def interval(standings: Standings, team: str, column: str) -> str | None:
    """A leaderboard cell's interval as '[low, high]', or None if the cell is empty."""
    ends = standings.intervals.get((team, column))
    return f"[{ends[0]:.3f}, {ends[1]:.3f}]" if ends else None


def rank_range(first: int | None, last: int | None) -> str | None:
    """A range of ranks as '2–4', or as '2' if it holds only one."""
    if first is None:
        return None
    return str(first) if first == last else f"{first}–{last}"


def _metric_columns(
    standings: Standings, scored: pl.DataFrame, lang: str, block: str
) -> list[Column]:
    """The protocol's metrics, last first as in the task's overview, then J and the side metrics."""
    scores = standings.origin.protocol.scores
    joint_at = scores.index(JOINT)
    return [
        replace(metric_column(standings, scored, [lang], score), block=block)
        for score in (*reversed(scores[:joint_at]), *scores[joint_at:])
    ]


def lines_of(lineup: pl.DataFrame) -> list[Line]:
    """A lineup's lines without the other runs: a paper has one line for such a team."""
    return [
        Line(line["team"], line["name"], line["kind"], line["unranked"], line.get("cluster"))
        for line in lineup.iter_rows(named=True)
        if line["unranked"] != OTHER_RUN
    ]


def _plain(heading: str, lineup: pl.DataFrame, values: Sequence[object]) -> Column:
    pairs = zip(lineup["team"], values, strict=True)
    return Column(heading, {team: Cell(str(value)) for team, value in pairs if value is not None})


def _cells(
    lineup: pl.DataFrame,
    column: str,
    decimals: int = 3,
    podium: int = PODIUM,
    *,
    higher_is_better: bool = True,
) -> dict[str, Cell]:
    """Each team's value in a column, as a ranked cell.

    It has one more decimal for all that would look equal to a leading value and are not.
    """
    rank = places(lineup if higher_is_better else lineup.with_columns(-pl.col(column)), column)
    values = dict(lineup.select("team", column).drop_nulls().iter_rows())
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
        shown = decimals + (f"{value:.{decimals}f}" in crowded)
        cells[team] = Cell(f"{value:.{shown}f}", rank.get(team))
    return cells


_MARKS = {"better": BETTER, "worse": WORSE}


def figures_frame(compared: Iterable[Comparison]) -> pl.DataFrame:
    """The tables' numbers, unrounded."""
    frames = {
        each.ranking.column: each.figures.with_columns(baseline=pl.lit(each.baseline, pl.String))
        for each in compared
    }
    return text.stacked(frames, FIGURES)


def methods_table(standings: Standings, comparison: Comparison) -> Table:
    origin, ranking, figures = standings.origin, comparison.ranking, comparison.figures
    lineup = ranking.lines.select("team", "name", "kind", "unranked")
    columns = row_counts(standings, ranking.languages)
    if len(captions.run_counts(standings)) > 1:
        runs = {team: Cell(str(len(standings.runs[team]))) for team in lineup["team"]}
        columns.append(Column("Runs", runs))
    for score in origin.protocol.scores:
        of_score = figures.filter(metric=score)
        scored = lineup.join(of_score.select("team", pl.col("mean").alias(score)), on="team")
        column = metric_column(standings, scored, ranking.languages, score, podium=1)
        verdicts = dict(of_score.select("team", "verdict").rows())
        cells = {
            team: replace(
                cell, rank=1 if cell.best else None, mark=cell.mark + _MARKS.get(verdicts[team], "")
            )
            for team, cell in column.cells.items()
        }
        columns.append(Column(origin.short_headings[score], cells))
    scope = _scope(standings.title(ranking.column), ranking.languages)
    signatures = (f"{name}: {value}" for name, value in origin.side_signatures.items() if value)
    return Table(
        f"Scores {scope} {captions.basis(origin, origin.label)}.",
        "; ".join([f"{origin.signature}|{ranking.signature}", *signatures]),
        lines_of(lineup),
        columns,
        [*captions.provenance(standings), *_notes(standings, comparison)],
        subject="Method",
        podium=1,
    )


def _scope(title: str, languages: Sequence[str]) -> str:
    if len(languages) == 1:
        return f"in {captions.language(languages[0])}"
    return f"in {title}, as means over {', '.join(languages)},"


def _notes(standings: Standings, comparison: Comparison) -> list[str]:
    protocol, ranking = standings.origin.protocol, comparison.ranking
    notes = [] if all(map(protocol.higher_is_better, protocol.scores)) else ["↓ Lower is better."]
    lines = ranking.lines.drop_nulls(ranking.column).filter(
        pl.col("unranked").ne_missing(OTHER_RUN)
    )
    names = dict(ranking.lines.select("team", "name").rows())
    if comparison.baseline:
        notes.append(
            f"{BETTER} and {WORSE} mark what is significantly better and worse than "
            f"{names[comparison.baseline]} ({captions.method(ranking)})."
        )
        if not standings.shares_rows:
            notes.append("Only J is tested.")
    elif ranking.settings.baseline:
        notes.append(
            f"The baseline {ranking.settings.baseline} is not scored here, so nothing is marked."
        )
    summary = standings.summary.filter(pl.col("lang").is_in(ranking.languages))
    gaps = summary.filter(pl.col("empty") + pl.col("missing") > 0)["team"]
    if silent := [names[team] for team in lines["team"] if team in gaps]:
        notes.append(f"Empty or missing outputs count as failures, in {', '.join(silent)}.")
    return notes
