"""The targets that draw a board's published results: `pdf` and `figures`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

from detoxeval.assessments.base import Drawing, Result
from detoxeval.assessments.checkpoints import published_roster
from detoxeval.assessments.paper import PAPER_FOLDER
from detoxeval.core.errors import Finding, some
from detoxeval.report import figures
from detoxeval.report.files import Files, of_part, under
from detoxeval.report.latex import VENUES, compile_tables
from detoxeval.standings.standings import Standings
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board
from detoxeval.workspace.records import published_scores, read_record


@dataclass(frozen=True)
class CompiledTables(Result):
    by_venue: Mapping[str, bytes]


class Pdf(Drawing[CompiledTables]):
    """The tables on a page of each venue's size."""

    targets = ("pdf",)

    key: str = "pdf"

    def draw(self, board: Board) -> CompiledTables:
        names = read_record(board.folder / layout.RUN_RECORD)["outputs"]
        published = [board.folder / name for name in names]
        by_venue, findings = {}, []
        for name, venue in VENUES.items():
            folder = board.folder / "tables" / venue.folder
            paper = board.folder / PAPER_FOLDER / venue.folder
            documents = [path for path in published if path.parent == folder]
            documents += [
                path for path in published if path.parent == paper and path.match("examples_*")
            ]
            compiled = compile_tables(documents, venue)
            by_venue[name] = compiled.pdf
            if compiled.overflows:
                message = f"A table does not fit the page of {name}: {some(compiled.overflows)}"
                findings.append((None, Finding("warning", "overflow", message)))
        return CompiledTables(by_venue, findings=findings)

    def files(self, board: Board, earlier: Sequence[Board]) -> Files[CompiledTables]:
        files = {f"{self.key}/{venue}.pdf": itemgetter(venue) for venue in VENUES}
        return of_part(lambda result: result.by_venue, files)


@dataclass(frozen=True)
class PublishedStandings(Result):
    standings: Standings


class Figures(Drawing[PublishedStandings]):
    """The report's figures as PDF and SVG."""

    targets = ("figures",)

    key: str = "figures"

    def draw(self, board: Board) -> PublishedStandings:
        origin = replace(board.origin, protocol=replace(board.protocol, side_metrics=()))
        segments = published_scores(board)
        return PublishedStandings(board.standings(origin, segments, published_roster(board)))

    def files(self, board: Board, earlier: Sequence[Board]) -> Files[PublishedStandings]:
        if not board.phase.scored:
            return {}
        files = figures.standings_figures(board.rankings, board.protocol.label)
        return of_part(lambda result: result.standings, under(f"{self.key}/", files))
