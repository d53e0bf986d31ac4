"""The targets that draw a board's published results: `pdf` and `figures`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from detoxeval.assessments.base import Drawing, automatic_origin, board_standings, published_scores
from detoxeval.assessments.checkpoints import published_roster
from detoxeval.core.errors import some
from detoxeval.report.latex import VENUES
from detoxeval.report.pdf import compile_tables
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board
from detoxeval.workspace.records import read_record


class Pdf(Drawing):
    """The tables on a page of each venue's size."""

    targets = ("pdf",)

    def files(self, board: Board, earlier: Sequence[Board]) -> list[str]:
        return [f"{self.key}/{venue}.pdf" for venue in VENUES]

    def draw(self, board: Board, warn: Callable[[str], None]) -> dict[str, bytes]:
        names = read_record(board.folder / layout.RUN_RECORD)["outputs"]
        published, drawn = [board.folder / name for name in names], {}
        for name, venue in VENUES.items():
            folder = board.folder / "tables" / venue.folder
            compiled = compile_tables([path for path in published if path.parent == folder], venue)
            if compiled.overflows:
                warn(f"A table in {folder} does not fit its page: {some(compiled.overflows)}")
            drawn[f"{name}.pdf"] = compiled.pdf
        return drawn


class Figures(Drawing):
    """The report's figures as PDF and SVG."""

    targets = ("figures",)

    def files(self, board: Board, earlier: Sequence[Board]) -> list[str]:
        kinds = ("trade_off", "who_beats_whom")
        names = ["heat_map", *(f"{kind}_{column}" for column in board.rankings for kind in kinds)]
        drawn = names if board.phase.scored else []
        return [f"{self.key}/{name}.{form}" for name in drawn for form in ("pdf", "svg")]

    def draw(self, board: Board, warn: Callable[[str], None]) -> dict[str, bytes]:
        from detoxeval.report.figures import figure_files

        origin = replace(automatic_origin(board), protocol=replace(board.protocol, side_metrics=()))
        return figure_files(
            board_standings(board, origin, published_scores(board), published_roster(board))
        )
