"""A leaderboard for each value of a test set's column, from the scores that are already there."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import polars as pl

from detoxeval.assessments.base import Assessment, Edition, Files, under
from detoxeval.config.schema import Config, Phase
from detoxeval.core.errors import count
from detoxeval.core.teams import slug
from detoxeval.ingest.row_marks import SUBSET_PREFIX
from detoxeval.report import captions, files, tables
from detoxeval.report.web.parts import Section
from detoxeval.report.web.sections import table_grid
from detoxeval.standings.leaderboard import ranked_columns
from detoxeval.standings.standings import Standings, standings_of
from detoxeval.workspace.board import Board

_SAFE_NAME = re.compile(r"\w([\w .,+&()-]{0,48}[\w)+])?")


class _Subset(NamedTuple):
    column: str
    value: str
    languages: list[str]
    folder: str


class Subsets(Assessment):
    columns: list[str]

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        columns = list(config.reading(phase).subsets)
        return [cls(key="subsets", columns=columns)] if columns else []

    def files(self, board: Board, earlier: Sequence[Board]) -> list[str]:
        names = []
        for subset in self._subsets(board):
            rankings = ranked_columns(board.config.language_groups, subset.languages)
            documents = tables.paper_table_names(rankings, with_movement=False)
            in_folder = [
                *files.SUMMARY_FILES,
                *files.statistics_file_names(with_movement=False),
                *files.table_file_names({name: [name] for name in documents}),
            ]
            names += [f"{subset.folder}/{name}" for name in in_folder]
        overviews = {
            name: [f"{name}_{ranking}" for ranking in board.rankings]
            for name in map(_document_name, self.columns)
        }
        return [*names, *files.table_file_names(overviews)]

    def make(self, edition: Edition) -> Files:
        board, config = edition.board, edition.board.config
        by_column: dict[str, dict[str, Standings]] = {column: {} for column in self.columns}
        for subset in self._subsets(board):
            rows = edition.test_rows.filter(pl.col(SUBSET_PREFIX + subset.column) == subset.value)
            note = f"Only the {count(rows.height, 'row')} whose {subset.column} is {subset.value}."
            origin = edition.standings.origin
            by_column[subset.column][subset.value] = standings = standings_of(
                replace(origin, notes=[note, *origin.notes]),
                edition.segments.join(rows, "row", "semi", maintain_order="left"),
                subset.languages,
                config.language_groups,
                edition.roster,
                config.statistics,
            )
            runs = standings.submissions
            made = files.summary_files(origin.label, runs.summary, runs.board)
            made |= files.statistics_files(standings, ())
            documents = {table.name: [table] for table in tables.paper_tables(standings)}
            scope = f"{board.prefix}{_label(subset.column)}/{_label(subset.value)}/"
            yield from under(subset.folder, made | files.table_files(documents, scope))
        overviews = {
            _document_name(column): [
                _overview(column, ranking, edition.standings, subsets) for ranking in board.rankings
            ]
            for column, subsets in by_column.items()
        }
        yield from files.table_files(overviews, board.prefix).items()
        grids = [table_grid(table) for document in overviews.values() for table in document]
        edition.sections.append(Section("Subsets", [grid for grid in grids if grid.rows]))

    def _subsets(self, board: Board) -> Iterator[_Subset]:
        for column in self.columns:
            values = board.phase.subsets[column]
            for value, present in values.items():
                languages = [lang for lang in board.phase.languages if lang in present]
                folders = (_folder(column, self.columns), _folder(value, list(values)))
                yield _Subset(column, value, languages, "/".join([self.key, *folders]))


def _overview(
    column: str, ranked: str, whole: Standings, subsets: dict[str, Standings]
) -> tables.Table:
    """The table of one average on all rows, and in each subset of a column."""
    ranking, partial = whole.rankings[ranked], []
    columns = [replace(tables.average_column(whole, ranking), heading="All rows", key=None)]
    for value, standings in subsets.items():
        if within := standings.rankings.get(ranked):
            cells = dict(tables.average_column(standings, within).cells)
            # Under `rank_runs: best`, another run may stand for a team in a subset.
            standing = {
                whole.roster.identity(team): cells[team]
                for team in within.rivals["team"]
                if team in cells
            }
            for team in ranking.rivals["team"]:
                cells[team] = standing.get(whole.roster.identity(team), tables.Cell(None))
            columns.append(tables.Column(value, cells, block=column))
            if within.languages != ranking.languages:
                partial.append(f"{value} has only {', '.join(within.languages)}")
    notes = [f"Of the languages, {'; '.join(partial)}."] * bool(partial)
    return tables.Table(
        f"{_document_name(column)}_{ranked}",
        f"{whole.title(ranked)} by {column}, under the protocol {whole.origin.label}.",
        whole.origin.signature,
        tables.lines_of(ranking.lines.drop("cluster")),
        columns,
        [*captions.provenance(whole), *notes],
    )


def _folder(name: str, siblings: Sequence[str]) -> str:
    """A name as it stands, if it is safe in a path and no other equals it but for case."""
    is_alone = sum(name.casefold() == other.casefold() for other in siblings) == 1
    return name if is_alone and _SAFE_NAME.fullmatch(name) else slug(name)


def _label(name: str) -> str:
    """A name in characters that LaTeX takes in a label and in the name of a file to input."""
    return slug(name).replace("~", "-")


def _document_name(column: str) -> str:
    return f"subsets_{_label(column)}"
