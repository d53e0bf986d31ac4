"""The protocol's own scores: segments, leaderboard, statistics and tables."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, get_args

import polars as pl
from rich.console import Console

from detoxeval.assessments.base import (
    Assessment,
    Edition,
    Files,
    automatic_origin,
    published_scores,
)
from detoxeval.assessments.checkpoints import published_roster
from detoxeval.config.schema import Config, Phase
from detoxeval.core.parquet import read_note, read_parquet, write_parquet
from detoxeval.core.signatures import signature
from detoxeval.ingest.row_marks import with_row_columns
from detoxeval.ingest.submissions import as_submission
from detoxeval.protocols.base import JOINT, Aspect, Metric
from detoxeval.protocols.registry import ConfiguredProtocol
from detoxeval.report import files, methods, tables
from detoxeval.report.terminal import show_leaderboard
from detoxeval.report.text import read_csv
from detoxeval.report.web.sections import methods_section, movement_section, standings_sections
from detoxeval.standings.audit import audit_segments
from detoxeval.standings.leaderboard import leaderboard, pooled, summarise
from detoxeval.standings.methods import comparisons
from detoxeval.standings.movement import Movement, movements
from detoxeval.standings.standings import Standings
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board

_SHOWN_FORMAT = 1
_FIGURES = "statistics/methods.csv"


class Automatic(Assessment):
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
            _FIGURES,
            *methods.methods_file_names("methods", board.rankings),
            *(f"baselines/{team}.tsv" for team in _baselines(board)),
            *files.statistics_file_names(with_movement=compared),
            *files.table_file_names(_group_documents(board) | {name: [name] for name in names}),
        ]

    def make(self, edition: Edition) -> Files:
        board, segments = edition.board, edition.segments
        # The audit spends its time in polars, which leaves this thread to rank the teams.
        with ThreadPoolExecutor(1) as beside:
            audited = beside.submit(list, audit_segments(segments))
            standings = edition.standings
        moved, compared = self._movements(edition), comparisons(standings, segments)
        by_metric = [methods.methods_table(standings, comparison) for comparison in compared]
        edition.findings += audited.result()
        leaderboards, *charts = standings_sections(standings)
        edition.sections += [
            leaderboards,
            methods_section(by_metric),
            *charts,
            movement_section(moved),
        ]
        edition.appendix.append(standings)
        edition.raters[board.protocol.name] = by_aspect(board.protocol, segments)
        for metric in board.protocol.side_metrics:
            edition.raters[metric.name] = _for_every_aspect(metric, segments)
        yield from score_files(standings, with_row_columns(segments, edition.test_rows)).items()
        yield _FIGURES, methods.figures_file(compared, board.protocol.label)
        yield from methods.methods_files("methods", by_metric, board.prefix).items()
        for team in _baselines(board):
            yield f"baselines/{team}.tsv", as_submission(segments.filter(team=team))
        yield from files.statistics_files(standings, moved).items()
        documents = {table.name: [table] for table in tables.paper_tables(standings, moved)}
        yield from files.table_files({**_group_documents(board), **documents}, board.prefix).items()

    def show(self, out: Console, board: Board) -> None:
        """The leaderboard of submissions, or the table of methods, or both."""
        config = board.config
        if config.rank_runs == "mean":
            out.print(f"\n{board.phase.name}", style="bold", end="")
        else:
            self._show_leaderboard(out, board)
        if config.rank_runs == "mean" or config.metrics or config.statistics.baseline:
            show_methods(out, board, "methods")

    def _show_leaderboard(self, out: Console, board: Board) -> None:
        """The leaderboard, with what moved since it was last shown."""
        current = read_csv((board.folder / "leaderboard.csv").read_bytes())
        memory = board.root / layout.SHOWN / f"{signature(board.prefix)}.parquet"
        # Scores under another signature are on another scale, so a change would mean nothing.
        note = {"format": _SHOWN_FORMAT, "signature": board.signature}
        previous = read_parquet(memory) if read_note(memory) == note else None
        heading = f"{board.phase.name}, protocol {board.protocol.label}"
        groups, languages = board.config.language_groups, board.phase.languages
        show_leaderboard(
            out, heading, current, groups, languages, published_roster(board), previous
        )
        if previous is None or not previous.equals(current):
            write_parquet(memory, current, note)

    def _movements(self, edition: Edition) -> list[Movement]:
        moved = []
        for first in self.predecessors(edition.board, edition.earlier):
            languages = first.phase.languages
            summary = summarise(published_scores(first), languages, [JOINT])
            roster = published_roster(first)
            if roster.rank_runs == "mean":
                repeats = roster.repeats(summary["team"].unique())
                summary, roster = pooled(summary, repeats), roster.of_methods(repeats)
            before = leaderboard(summary, languages, first.config.language_groups, roster.kind)
            moved += movements(automatic_origin(first), before, roster, edition.standings)
        return moved


def score_files(standings: Standings, segments: pl.DataFrame) -> dict[str, bytes]:
    """The segments, the summary and the leaderboard, each with every submission."""
    origin, submissions = standings.origin, standings.submissions
    segments = segments.drop(origin.protocol.working_columns, strict=False)
    frames = (segments, submissions.summary, submissions.board)
    return files.score_files(origin.label, origin.signature, *frames)


def show_methods(out: Console, board: Board, name: str) -> None:
    """Print the published table of methods that is called `name`."""
    out.print(f"\n{(board.folder / methods.text_file(name)).read_text('utf-8')}", soft_wrap=True)


def by_aspect(protocol: ConfiguredProtocol, segments: pl.DataFrame) -> pl.DataFrame:
    """Segments as one of `Edition.raters`, in which higher is always better."""
    scores = {
        aspect: pl.col(metric.name) * (1 if metric.higher_is_better else -1)
        for aspect, metric in protocol.aspects.items()
    }
    return segments.select("team", "row", "output", JOINT, **scores)


def _for_every_aspect(metric: Metric, segments: pl.DataFrame) -> pl.DataFrame:
    """A side metric as one of `Edition.raters`. What it is good for is the question asked of it."""
    score = pl.col(metric.name) * (1 if metric.higher_is_better else -1)
    return segments.select(
        "team", "row", "output", **dict.fromkeys((*get_args(Aspect), JOINT), score)
    )


def _baselines(board: Board) -> list[str]:
    return [entry.team for entry in board.phase.scored.values() if entry.baseline]


def _group_documents(board: Board) -> dict[str, list[Any]]:
    """An empty document for each group, so that a paper compiles even if one has no language."""
    return {f"leaderboard_{group}": [] for group in board.config.language_groups}
