"""What the assessments that rank teams share: their result, their files and their summary."""

from dataclasses import dataclass

import polars as pl
from rich.console import Console

from detoxeval.assessments.base import Result
from detoxeval.report.files import Files, Outline, of_part, segments_file, standings_files
from detoxeval.standings.analysis import Analysis
from detoxeval.standings.standings import Standings
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board


@dataclass(frozen=True)
class Ranked(Result):
    """Scored segments, with their standings."""

    segments: pl.DataFrame
    analysis: Analysis

    @property
    def standings(self) -> Standings:
        return self.analysis.standings


def outline_of(board: Board, folder: str = "", *, has_movement: bool = True) -> Outline:
    """The outline of standings over a whole board. `judge/a/` gives tables named `judge_a_`."""
    languages, groups = board.phase.languages, board.config.language_groups
    prefix = folder.replace("/", "_")
    return Outline(languages, groups, board.prefix, folder, prefix, has_movement)


def ranked_files(outline: Outline) -> Files[Ranked]:
    """The segments, and the files of their standings."""

    def segments(result: Ranked) -> bytes:
        return segments_file(result.standings.origin, result.segments)

    return {
        outline.folder + layout.SEGMENTS: segments,
        **of_part(lambda result: result.analysis, standings_files(outline)),
    }


def show_text(out: Console, board: Board, name: str) -> None:
    """Print a published file of text."""
    out.print(f"\n{(board.folder / name).read_text('utf-8')}", soft_wrap=True)
