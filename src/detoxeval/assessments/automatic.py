"""The protocol's own scores: segments, leaderboard, statistics and tables."""

from collections.abc import Sequence
from typing import Any, Self

import polars as pl
from rich.console import Console

from detoxeval.analysis.audit import audit_segments
from detoxeval.analysis.leaderboard import leaderboard, summarise
from detoxeval.analysis.movement import Movement, movements
from detoxeval.assessments.base import Assessment, Edition, Files, automatic_origin
from detoxeval.baselines.outputs import as_submission
from detoxeval.config.schema import Config, Phase
from detoxeval.core.parquet import read_note, read_parquet, write_parquet
from detoxeval.core.signatures import signature
from detoxeval.protocols.base import JOINT
from detoxeval.protocols.registry import ConfiguredProtocol
from detoxeval.report import files, tables
from detoxeval.report.terminal import show_leaderboard
from detoxeval.report.text import read_csv
from detoxeval.report.web.sections import movement_section, standings_sections
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board
from detoxeval.workspace.records import read_published

_SHOWN_FORMAT = 1


class Automatic(Assessment):
    patterns = ("baselines/baseline_*.tsv",)

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        return [cls(key="automatic")]

    def predecessors(self, board: Board, earlier: Sequence[Board]) -> list[Board]:
        """This test set under the first protocol, which later ones are compared with."""
        return [other for other in earlier if other.phase.name == board.phase.name][:1]

    def files(self, board: Board, earlier: Sequence[Board]) -> list[str]:
        compared = bool(self.predecessors(board, earlier))
        names = tables.paper_table_names(board.rankings, with_movement=compared)
        return [
            *files.SCORE_FILES,
            *(f"baselines/{team}.tsv" for team in _baselines(board)),
            *files.statistics_file_names(with_movement=compared),
            *files.table_file_names(_group_documents(board) | {name: [name] for name in names}),
        ]

    def make(self, edition: Edition) -> Files:
        board, segments, standings = edition.board, edition.segments, edition.standings
        origin, moved = standings.origin, self._movements(edition)
        edition.findings += audit_segments(segments)
        edition.sections += [*standings_sections(standings), movement_section(moved)]
        edition.appendix.append(standings)
        edition.raters[board.protocol.name] = by_aspect(board.protocol, segments)
        frames = (segments.drop("truncated"), standings.summary, standings.board)
        yield from files.score_files(origin.label, origin.signature, *frames).items()
        for team in _baselines(board):
            yield f"baselines/{team}.tsv", as_submission(segments.filter(team=team))
        yield from files.statistics_files(standings, moved).items()
        documents = {table.name: [table] for table in tables.paper_tables(standings, moved)}
        yield from files.table_files({**_group_documents(board), **documents}, board.prefix).items()

    def show(self, out: Console, board: Board) -> None:
        """The leaderboard, with what moved since it was last shown."""
        current = read_csv((board.folder / "leaderboard.csv").read_bytes())
        memory = board.root / layout.SHOWN / f"{signature(board.prefix)}.parquet"
        # Scores under another signature are on another scale, so a change would mean nothing.
        note = {"format": _SHOWN_FORMAT, "signature": board.signature}
        previous = read_parquet(memory) if read_note(memory) == note else None
        heading = f"{board.phase.name}, protocol {board.protocol.label}"
        show_leaderboard(out, heading, current, board.rankings, board.roster, previous)
        if previous is None or not previous.equals(current):
            write_parquet(memory, current, note)

    def _movements(self, edition: Edition) -> list[Movement]:
        moved = []
        for first in self.predecessors(edition.board, edition.earlier):
            languages = first.phase.languages
            summary = summarise(published_scores(first), languages, [JOINT])
            before = leaderboard(summary, languages, first.config.language_groups)
            moved += movements(automatic_origin(first), before, edition.standings)
        return moved


def published_scores(board: Board) -> pl.DataFrame:
    """The segments that an earlier job published, without their texts."""
    columns = ["team", "lang", "row", "status", *board.protocol.scores]
    return pl.read_parquet(read_published(board, "segments.parquet"), columns=columns)


def by_aspect(protocol: ConfiguredProtocol, segments: pl.DataFrame) -> pl.DataFrame:
    """Segments as one of `Edition.raters`, in which higher is always better."""
    scores = {
        aspect: pl.col(metric.name) * (1 if metric.higher_is_better else -1)
        for aspect, metric in protocol.aspects.items()
    }
    return segments.select("team", "row", "output", JOINT, **scores)


def _baselines(board: Board) -> list[str]:
    return [entry.team for entry in board.phase.scored.values() if entry.baseline]


def _group_documents(board: Board) -> dict[str, list[Any]]:
    """An empty document for each group, so that a paper compiles even if one has no language."""
    return {f"leaderboard_{group}": [] for group in board.config.language_groups}
