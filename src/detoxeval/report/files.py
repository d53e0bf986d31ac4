"""The files of any standings: the automatic ones, a judge's, people's or a subset's.

Files are named before there is a result, and rendered once there is one. So a run can offer every
file as a target, and a file's name stands in one place only.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import polars as pl

from detoxeval.core.errors import DetoxevalError
from detoxeval.core.files import RESULTS_FORMAT
from detoxeval.core.parquet import to_parquet
from detoxeval.report import latex, plain, tables, text
from detoxeval.report.tables import NO_TABLE, Table, methods_table
from detoxeval.standings.analysis import FIGURES, Analysis, Comparison
from detoxeval.standings.leaderboard import Groups, ranked_columns
from detoxeval.standings.ranking import PLACES, Ranking
from detoxeval.standings.standings import Origin, Standings, intervals_frame

R = TypeVar("R")
Part = TypeVar("Part")

Files = Mapping[str, Callable[[R], bytes]]
"""By name, the function that renders each file from a result."""


def of_part(part: Callable[[R], Part], files: Files[Part]) -> Files[R]:
    """The `files` of one part of a result, as files of the whole. The part is made only once."""
    made: dict[int, tuple[R, Part]] = {}

    def render(name: str, result: R) -> bytes:
        if id(result) not in made:
            made[id(result)] = (result, part(result))  # Holding the result keeps its id its own.
        return files[name](made[id(result)][1])

    return {name: partial(render, name) for name in files}


def under(folder: str, files: Files[R]) -> Files[R]:
    """The same files in a folder, whose name ends in a slash."""
    return {folder + name: render for name, render in files.items()}


def joined(*parts: Files[R]) -> Files[R]:
    """The files of all `parts`, of which no two may share a name."""
    names = Counter(name for files in parts for name in files)
    if twice := [name for name, times in names.items() if times > 1]:
        raise DetoxevalError(f"Two tables would both be written to {twice[0]}. Rename one.")
    return {name: render for files in parts for name, render in files.items()}


def labelled_csv(frame: pl.DataFrame, protocol: str) -> bytes:
    """A frame as CSV, with a last column that names the protocol."""
    return text.csv(frame.with_columns(protocol=pl.lit(protocol)))


def table_files(document: str, named: Mapping[str, Callable[[R], Table]], scope: str) -> Files[R]:
    """Some named tables in every form. One `\\input` of the document brings them all.

    `scope` goes into the LaTeX labels, and keeps those of several boards apart.
    """

    def every(result: R) -> dict[str, Table]:
        return {name: make(result) for name, make in named.items()}

    def filled(made: dict[str, Table]) -> dict[str, Table]:
        return {name: table for name, table in made.items() if table.columns}

    def floats(venue: latex.Venue, made: dict[str, Table]) -> bytes:
        return latex.floats(filled(made), venue, scope.replace("/", ":"))

    def single(render: Callable[[Table], bytes], name: str, made: dict[str, Table]) -> bytes:
        return render(made[name])

    files: dict[str, Callable[[dict[str, Table]], bytes]] = {
        f"{venue.folder}{document}.tex": partial(floats, venue) for venue in latex.VENUES.values()
    }
    if named:
        files[f"markdown/{document}.md"] = lambda made: plain.as_markdown(filled(made).values())
    for name in named:
        files[f"bare/{name}.tex"] = partial(single, latex.bare, name)
        files[f"csv/{name}.csv"] = partial(single, plain.as_csv, name)
    return under("tables/", of_part(every, files))


RankingTable = Callable[[Analysis, Ranking], Table]

TABLES: dict[str, RankingTable] = {
    "leaderboard": tables.leaderboard_table,
    "ranking": tables.ranking_table,
    "movement": tables.movement_table,
}
"""The tables that every ranking gets. One line here gives `tables/NAME_AvgP.tex` and the rest."""

_ENTRANT = ("team", "name", "kind", "unranked")


@dataclass(frozen=True)
class Outline:
    """What is known of some standings before they are computed, and where their files go."""

    languages: Sequence[str]
    groups: Groups
    scope: str
    """Keeps the LaTeX labels apart from those of other standings with the same names."""
    folder: str = ""
    """For the CSV files. It ends in a slash."""
    prefix: str = ""
    """Begins the name of each table."""
    has_movement: bool = True

    @property
    def columns(self) -> Collection[str]:
        """Those that are ranked."""
        return ranked_columns(self.groups, self.languages)

    @property
    def leaderboard_file(self) -> str:
        return f"{self.folder}leaderboard.csv"

    @property
    def methods_text_file(self) -> str:
        """The table of methods, as a terminal shows it."""
        return f"tables/text/{self.prefix}methods.txt"


def standings_files(outline: Outline) -> Files[Analysis]:
    """The summary, the leaderboard, the statistics and the tables, but for the appendix."""
    frames: dict[str, Callable[[Analysis], pl.DataFrame]] = {
        "summary.csv": lambda analysis: analysis.standings.submissions.summary,
        "statistics/intervals.csv": _intervals,
        "statistics/ranking.csv": _places,
        "statistics/pairs.csv": _pairs,
        "statistics/methods.csv": lambda analysis: figures_frame(analysis.comparisons.values()),
    }
    if outline.has_movement:
        frames["statistics/movement.csv"] = _movements
    return {
        outline.leaderboard_file: partial(
            _csv, lambda each: each.standings.submissions.leaderboard
        ),
        **under(outline.folder, {name: partial(_csv, frame) for name, frame in frames.items()}),
        **joined(_ranking_files(outline), _methods_files(outline)),
    }


def appendix_files(outline: Outline) -> Files[Sequence[Standings]]:
    """A table for each language, with a block of columns for each of some standings."""
    document = f"{outline.prefix}appendix"
    by_language = {
        f"{document}_{lang}": partial(tables.appendix_table, lang=lang)
        for lang in outline.languages
    }
    return table_files(document, by_language, outline.scope)


def segments_file(origin: Origin, segments: pl.DataFrame) -> bytes:
    """Segments as Parquet, with their signature in the footer."""
    note = {"format": RESULTS_FORMAT, "protocol": origin.label, "signature": origin.signature}
    published = segments.drop(origin.protocol.working_columns, strict=False)
    return to_parquet(published.with_columns(protocol=pl.lit(origin.label)), note)


def _ranking_files(outline: Outline) -> Files[Analysis]:
    files: dict[str, Callable[[Analysis], bytes]] = {}
    # A group with no language gets an empty leaderboard, so that a paper still compiles.
    for group in outline.groups:
        files |= table_files(f"{outline.prefix}leaderboard_{group}", {}, outline.scope)
    for kind, make in TABLES.items():
        if kind == "movement" and not outline.has_movement:
            continue
        for column in outline.columns:
            name = f"{outline.prefix}{kind}_{column}"
            files |= table_files(name, {name: partial(_table, make, column)}, outline.scope)
    return files


def _table(make: RankingTable, column: str, analysis: Analysis) -> Table:
    """People may have labelled none of a ranking's languages yet."""
    ranking = analysis.standings.rankings.get(column)
    return make(analysis, ranking) if ranking else NO_TABLE


def _methods_files(outline: Outline) -> Files[Analysis]:
    def by_column(analysis: Analysis) -> dict[str, Table]:
        compared = analysis.comparisons.items()
        return {column: methods_table(analysis.standings, each) for column, each in compared}

    def one(column: str, made: dict[str, Table]) -> Table:
        return made.get(column, NO_TABLE)

    document = f"{outline.prefix}methods"
    named = {f"{document}_{column}": partial(one, column) for column in outline.columns}
    as_text = {outline.methods_text_file: lambda made: plain.as_text(made.values()).encode()}
    return of_part(by_column, {**table_files(document, named, outline.scope), **as_text})


def _csv(frame: Callable[[Analysis], pl.DataFrame], analysis: Analysis) -> bytes:
    return labelled_csv(frame(analysis), analysis.standings.origin.label)


def _intervals(analysis: Analysis) -> pl.DataFrame:
    return intervals_frame(analysis.standings.leaderboard, analysis.standings.intervals)


def _places(analysis: Analysis) -> pl.DataFrame:
    headings, rankings = (*_ENTRANT, *PLACES), analysis.standings.rankings
    lines = {column: ranking.lines.select(headings) for column, ranking in rankings.items()}
    return _stacked(lines, headings).join(
        _intervals(analysis), ["team", "column"], how="left", maintain_order="left"
    )


def _pairs(analysis: Analysis) -> pl.DataFrame:
    pairs = {column: ranking.pairs() for column, ranking in analysis.standings.rankings.items()}
    return _stacked(pairs, ("team", "other", "difference", "p"))


def figures_frame(compared: Iterable[Comparison]) -> pl.DataFrame:
    """The numbers in the tables of methods, unrounded."""
    frames = {
        each.ranking.column: each.figures.with_columns(baseline=pl.lit(each.baseline, pl.String))
        for each in compared
    }
    return _stacked(frames, FIGURES)


def _movements(analysis: Analysis) -> pl.DataFrame:
    lines = {
        column: moved.lines.with_columns(protocol_before=pl.lit(moved.before.label))
        for column, moved in analysis.movements.items()
    }
    return _stacked(lines, ("team", "rank_before", "rank", "moved"))


def _stacked(frames: Mapping[str, pl.DataFrame], headings: Iterable[str]) -> pl.DataFrame:
    """Each ranking's frame, with its name in a first `column`. With none, just the `headings`."""
    frames = frames or {"": pl.DataFrame(schema=dict.fromkeys(headings, pl.String))}
    return pl.concat(
        frame.with_columns(column=pl.lit(column)).select("column", *frame.columns)
        for column, frame in frames.items()
    )
