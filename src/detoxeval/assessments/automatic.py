"""The protocol's own scores: segments, leaderboard, statistics and tables."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from rich.console import Console

from detoxeval.assessments.base import Assessment, NeededResults, Scores
from detoxeval.assessments.checkpoints import Checkpoints, published_roster
from detoxeval.assessments.ranked import Ranked, outline_of, ranked_files, show_text
from detoxeval.core.parquet import read_note, read_parquet, write_parquet
from detoxeval.core.signatures import signature
from detoxeval.ingest.submissions import as_submission
from detoxeval.ingest.testsets import with_row_columns
from detoxeval.protocols.base import JOINT
from detoxeval.report.files import Files
from detoxeval.report.terminal import show_leaderboard
from detoxeval.report.text import read_csv
from detoxeval.report.web.parts import Section
from detoxeval.report.web.sections import standings_sections
from detoxeval.standings.analysis import Movement, analyse, movements
from detoxeval.standings.audit import audit_segments
from detoxeval.standings.leaderboard import leaderboard, pooled, summarise
from detoxeval.standings.standings import Standings
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board
from detoxeval.workspace.records import published_scores

_SHOWN_FORMAT = 1


@dataclass(frozen=True)
class AutomaticResult(Ranked):
    def sections(self) -> list[Section]:
        return standings_sections(self.analysis, is_main=True)

    def appendix_blocks(self) -> list[Standings]:
        return [self.standings]


class Automatic(Assessment[AutomaticResult]):
    needs = (Checkpoints,)

    key: str = "automatic"

    def predecessors(self, board: Board, earlier: Sequence[Board]) -> list[Board]:
        """This test set under the first protocol, which later ones are compared with."""
        return [other for other in earlier if other.phase.name == board.phase.name][:1]

    def assess(self, scores: Scores, needed: NeededResults) -> AutomaticResult:
        board, segments, chosen = scores.board, scores.segments, needed.all(Checkpoints)
        roster = chosen[0].roster if chosen else board.roster
        # The audit spends its time in polars, which leaves this thread to rank the teams.
        with ThreadPoolExecutor(1) as beside:
            audited = beside.submit(list, audit_segments(segments))
            analysis = analyse(board.standings(board.origin, segments, roster), segments)
        if earlier := self.predecessors(board, scores.earlier):
            analysis = replace(analysis, movements=_movements(earlier[0], analysis.standings))
        segments = with_row_columns(segments, scores.test_rows)
        return AutomaticResult(segments, analysis, findings=audited.result())

    def files(self, board: Board, earlier: Sequence[Board]) -> Files[AutomaticResult]:
        outline = outline_of(board, has_movement=bool(self.predecessors(board, earlier)))
        baselines = [entry.team for entry in board.phase.scored.values() if entry.baseline]
        return {
            **ranked_files(outline),
            **{baseline_file(team): partial(_as_submission, team) for team in baselines},
        }

    def show(self, out: Console, board: Board) -> None:
        """The leaderboard of submissions, or the table of methods, or both."""
        config = board.config
        if config.rank_runs == "mean":
            out.print(f"\n{board.phase.name}", style="bold", end="")
        else:
            _show_leaderboard(out, board)
        if config.rank_runs == "mean" or config.metrics or config.statistics.baseline:
            show_text(out, board, outline_of(board).methods_text_file)


def baseline_file(team: str) -> str:
    """The file that holds a baseline's outputs."""
    return f"baselines/{team}.tsv"


def _as_submission(team: str, result: AutomaticResult) -> bytes:
    return as_submission(result.segments.filter(team=team))


def _movements(first: Board, standings: Standings) -> Mapping[str, Movement]:
    """The movement from the leaderboard that another board has published."""
    languages, roster = first.phase.languages, published_roster(first)
    summary = summarise(published_scores(first), languages, [JOINT])
    if roster.rank_runs == "mean":
        repeats = roster.repeats(summary["team"].unique())
        summary, roster = pooled(summary, repeats), roster.of_methods(repeats)
    before = leaderboard(summary, languages, first.config.language_groups, roster.kind)
    return movements(first.origin, before, roster, standings)


def _show_leaderboard(out: Console, board: Board) -> None:
    """The leaderboard, with what moved since it was last shown."""
    current = read_csv((board.folder / outline_of(board).leaderboard_file).read_bytes())
    memory = board.root / layout.SHOWN / f"{signature(board.prefix)}.parquet"
    # Scores under another signature are on another scale, so a change would mean nothing.
    note = {"format": _SHOWN_FORMAT, "signature": board.signature}
    previous = read_parquet(memory) if read_note(memory) == note else None
    heading = f"{board.phase.name}, protocol {board.protocol.label}"
    groups, languages = board.config.language_groups, board.phase.languages
    show_leaderboard(out, heading, current, groups, languages, published_roster(board), previous)
    if previous is None or not previous.equals(current):
        write_parquet(memory, current, note)
