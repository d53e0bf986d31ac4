"""A leaderboard for each value of a test set's column, from the scores that are already there."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import polars as pl

from detoxeval.assessments.automatic import Automatic
from detoxeval.assessments.base import Assessment, NeededResults, Result, Scores
from detoxeval.config.schema import Config, Phase
from detoxeval.core.errors import count
from detoxeval.core.teams import slug
from detoxeval.ingest.testsets import SUBSET_PREFIX
from detoxeval.report import captions, tables
from detoxeval.report.files import (
    Files,
    Outline,
    appendix_files,
    of_part,
    standings_files,
    table_files,
    under,
)
from detoxeval.report.text import visible
from detoxeval.report.web.charts import who
from detoxeval.report.web.explanations import ranking_name, terms_of, whose
from detoxeval.report.web.parts import Folded, Grid, Part, Section, Value, Who
from detoxeval.report.web.sections import absence, evidence, few_rows, language_sizes, leaderboards
from detoxeval.standings.analysis import Analysis, analyse
from detoxeval.standings.ranking import Ranking
from detoxeval.standings.standings import Standings, standings_of
from detoxeval.workspace.board import Board

_SAFE_NAME = re.compile(r"\w([\w .,+&()-]{0,48}[\w)+])?")


class _Subset(NamedTuple):
    column: str
    value: str
    languages: list[str]
    folder: str


@dataclass(frozen=True)
class SubsetsResult(Result):
    whole: Standings
    """Those of all rows."""
    by_column: Mapping[str, Mapping[str, Analysis]]
    """By column and value."""

    def sections(self) -> list[Section]:
        parts: list[Part] = []
        for column, subsets in self.by_column.items():
            if not self.whole.leaderboard.is_empty():
                parts += [_overview_grid(column, ranked, self) for ranked in self.whole.rankings]
            for value, analysis in subsets.items():
                standings = analysis.standings
                size = sum(language_sizes(standings).values())
                title = visible(f"{column}: {value} ({count(size, 'row')})")
                parts.append(Folded(title, [*leaderboards(standings), *evidence(analysis)]))
        return [Section("Subsets", parts, view="standings", has_lone_scores=self._has_lone_rows())]

    def _has_lone_rows(self) -> bool:
        """Whether a subset has one row of a language, or all of a column's lack just one."""
        for subsets in self.by_column.values():
            sizes = [language_sizes(analysis.standings) for analysis in subsets.values()]
            for lang, every in language_sizes(self.whole).items():
                shares = [each.get(lang, 0) for each in sizes]
                if 1 in (*shares, every - sum(shares)):
                    return True
        return False


class Subsets(Assessment[SubsetsResult]):
    needs = (Automatic,)

    key: str = "subsets"
    columns: list[str]

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        columns = list(config.reading(phase).subsets)
        return [cls(columns=columns)] if columns else []

    def assess(self, scores: Scores, needed: NeededResults) -> SubsetsResult:
        whole, config = needed.one(Automatic).standings, scores.board.config
        by_column: dict[str, dict[str, Analysis]] = {column: {} for column in self.columns}
        for column, value, languages, _ in self._subsets(scores.board):
            rows = scores.test_rows.filter(pl.col(SUBSET_PREFIX + column) == value)
            segments = scores.segments.join(rows, "row", "semi", maintain_order="left")
            note = f"Only the {count(rows.height, 'row')} whose {column} is {value}."
            standings = standings_of(
                replace(whole.origin, notes=[note, *whole.origin.notes], subset=value),
                segments,
                languages,
                config.language_groups,
                whole.submissions.roster,
                config.statistics,
            )
            by_column[column][value] = analyse(standings, segments, before=whole)
        return SubsetsResult(whole, by_column)

    def files(self, board: Board, earlier: Sequence[Board]) -> Files[SubsetsResult]:
        files: dict[str, Callable[[SubsetsResult], bytes]] = {}
        for subset in self._subsets(board):
            files |= _subset_files(board, subset)
        for column in self.columns:
            document = f"subsets_{_label(column)}"
            overviews = {
                f"{document}_{ranked}": partial(_overview, column, ranked)
                for ranked in board.rankings
            }
            files |= table_files(document, overviews, board.prefix)
        return files

    def _subsets(self, board: Board) -> Iterator[_Subset]:
        for column in self.columns:
            values = board.phase.subsets[column]
            for value, present in values.items():
                languages = [lang for lang in board.phase.languages if lang in present]
                folders = (_folder(column, self.columns), _folder(value, list(values)))
                yield _Subset(column, value, languages, "/".join([self.key, *folders]))


def _subset_files(board: Board, subset: _Subset) -> Files[SubsetsResult]:
    """The files of one subset's standings. Its tables lie in its folder too."""
    scope = f"{board.prefix}{_label(subset.column)}/{_label(subset.value)}/"
    outline = Outline(subset.languages, board.config.language_groups, scope)
    appendix: Files[Analysis] = of_part(lambda each: [each.standings], appendix_files(outline))
    files = under(f"{subset.folder}/", {**standings_files(outline), **appendix})
    return of_part(lambda result: result.by_column[subset.column][subset.value], files)


def _overview(column: str, ranked: str, result: SubsetsResult) -> tables.Table:
    """The table of one average on all rows, and in each subset of a column."""
    whole = result.whole
    ranking, incomplete = whole.rankings[ranked], []
    columns = [replace(tables.average_column(whole, ranking), heading="All rows", key=None)]
    for value, analysis in result.by_column[column].items():
        standings = analysis.standings
        if within := standings.rankings.get(ranked):
            own = tables.average_column(standings, within)
            cells = {team: own.cell(other) for team, other in _stand_ins(whole, within).items()}
            columns.append(tables.Column(value, cells, block=column))
            if within.languages != ranking.languages:
                incomplete.append(f"{value} has only {', '.join(within.languages)}")
    notes = [f"Of the languages, {'; '.join(incomplete)}."] if incomplete else []
    return tables.Table(
        f"{whole.title(ranked)} by {column}, under the protocol {whole.origin.label}.",
        whole.origin.signature,
        tables.lines_of(ranking.lines.drop("cluster")),
        columns,
        [*captions.provenance(whole), *notes],
    )


def _overview_grid(column: str, ranked: str, result: SubsetsResult) -> Grid:
    """`_overview` for the page, with each subset's size, and each score's rank and interval."""
    whole, table = result.whole, _overview(column, ranked, result)
    subsets = (analysis.standings for analysis in result.by_column[column].values())
    shown = [whole, *(each for each in subsets if ranked in each.rankings)]
    rows: list[list[Value | Who]] = [[who(asdict(line))] for line in table.lines]
    headings, hints, notes = ["System"], {}, []
    for standings, printed in zip(shown, table.columns, strict=True):
        ranking = standings.rankings[ranked]
        stand_ins, sizes = _stand_ins(whole, ranking), language_sizes(standings, ranking)
        for row, line in zip(rows, table.lines, strict=True):
            cell, team = printed.cell(line.team), stand_ins[line.team]
            if cell.text is None:
                row.append(absence(line.kind, standings))
                continue
            rank, ends = ranking.by_team[team]["rank"], tables.interval(standings, team, ranked)
            hint = f"rank {rank}, {ends}" if rank else ends
            row.append(Value(cell.text + cell.trailer, float(cell.text), cell.rank, hint))
        headings.append(heading := visible(printed.heading))
        hints[heading] = f"{count(sum(sizes.values()), 'row')}, {count(len(sizes), 'language')}"
        notes += [f"{heading}: {sentence}" for sentence in few_rows(sizes)]
    name = ranking_name(whole, whole.rankings[ranked])
    title = visible(f"{whose(whole.origin)}: {name} by {column}")
    note = " ".join(["Under each mean J stand its rank and its 95% interval.", *notes])
    return Grid(title, headings, rows, note, hints=hints, terms=terms_of(whole, [ranked]))


def _stand_ins(whole: Standings, within: Ranking) -> dict[str, str]:
    """Each line's line in a subset. Under `rank_runs: best`, that may be another run's."""
    ranking, identity = whole.rankings[within.column], whole.roster.identity
    ranked = {identity(team): team for team in within.rivals["team"]}
    return {
        team: ranked.get(identity(team), team) if line["rank"] else team
        for team, line in ranking.by_team.items()
    }


def _folder(name: str, siblings: Sequence[str]) -> str:
    """A name as it stands, if it is safe in a path and no other equals it but for case."""
    is_alone = sum(name.casefold() == other.casefold() for other in siblings) == 1
    return name if is_alone and _SAFE_NAME.fullmatch(name) else slug(name)


def _label(name: str) -> str:
    """A name in characters that LaTeX takes in a label and in the name of a file to input."""
    return slug(name).replace("~", "-")
