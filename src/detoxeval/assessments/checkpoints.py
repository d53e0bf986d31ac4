"""The choice of one checkpoint for each seed, which every later assessment then keeps to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from detoxeval.assessments.base import Assessment, NeededResults, Result, Scores, TableReader
from detoxeval.config.schema import Config, Phase
from detoxeval.protocols.base import JOINT
from detoxeval.report import text
from detoxeval.report.files import Files, labelled_csv
from detoxeval.standings.leaderboard import summarise
from detoxeval.standings.roster import Choice, Roster, choose_checkpoints, require_one_checkpoint
from detoxeval.workspace.board import Board
from detoxeval.workspace.records import published_scores, read_published

_KEY, _FILE = "checkpoints", "statistics/checkpoints.csv"


@dataclass(frozen=True)
class ChosenCheckpoints(Result):
    roster: Roster
    """The board's, with the choice."""
    choices: pl.DataFrame


class Checkpoints(Assessment[ChosenCheckpoints]):
    key: str = _KEY

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        is_needed = phase.choose_on or (config.rank_runs == "mean" and phase.has_checkpoints)
        return [cls()] if is_needed else []

    def read(self, board: Board, read_table: TableReader) -> None:
        if not _chosen_on(board):
            require_one_checkpoint(board.phase.runs)

    def predecessors(self, board: Board, earlier: Sequence[Board]) -> list[Board]:
        """The dev set under this protocol."""
        wanted = (_chosen_on(board), board.protocol_name)
        return [other for other in earlier if (other.phase.name, other.protocol_name) == wanted]

    def assess(self, scores: Scores, needed: NeededResults) -> ChosenCheckpoints:
        board = scores.board
        if not _chosen_on(board):
            return ChosenCheckpoints(board.roster, pl.DataFrame())
        (judged,) = self.predecessors(board, scores.earlier) or [board]
        segments = scores.segments if judged is board else published_scores(judged)
        summary = summarise(segments, judged.phase.languages, [JOINT])
        choices, findings = choose_checkpoints(
            board.phase.runs, judged.phase.runs, summary, judged.phase.name
        )
        return ChosenCheckpoints(
            _with_choice(board, choices),
            choices.with_columns(chosen_on=pl.lit(judged.phase.name)),
            findings=[(None, finding) for finding in findings],
        )

    def files(self, board: Board, earlier: Sequence[Board]) -> Files[ChosenCheckpoints]:
        if not _chosen_on(board):
            return {}
        return {_FILE: lambda result: labelled_csv(result.choices, board.protocol.label)}


def published_roster(board: Board) -> Roster:
    """A board's roster, with any choice of checkpoints that an earlier job published."""
    if _KEY not in board.assessed or not _chosen_on(board):
        return board.roster
    return _with_choice(board, text.read_csv(read_published(board, _FILE)))


def _with_choice(board: Board, choices: pl.DataFrame) -> Roster:
    passed_over = [team for team, chosen in choices.select("team", "chosen").rows() if not chosen]
    made_on = None if _chosen_on(board) == board.phase.name else _chosen_on(board)
    return board.roster.model_copy(
        update={"choice": Choice(passed_over=passed_over, made_on=made_on)}
    )


def _chosen_on(board: Board) -> str | None:
    """The test set on which a board's checkpoints are chosen. A dev set's are chosen on itself."""
    phases, name = board.config.phases, board.phase.name
    is_dev = any(phase.choose_on == name for phase in phases.values())
    return phases[name].choose_on or (name if is_dev else None)
