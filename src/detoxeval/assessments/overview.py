"""What gathers all the other assessments: the findings, the appendix and the report's pages."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl
from rich.console import Console

from detoxeval.assessments.automatic import Automatic
from detoxeval.assessments.base import Assessment, NeededResults, Result, Scores
from detoxeval.assessments.ranked import Ranked, outline_of
from detoxeval.core.errors import Finding, count
from detoxeval.core.signatures import versions
from detoxeval.core.teams import slug
from detoxeval.report import text
from detoxeval.report.files import Files, appendix_files, of_part
from detoxeval.report.terminal import show_findings
from detoxeval.report.text import last_part
from detoxeval.report.web.audiences import Pages, Report, gets_feedback
from detoxeval.report.web.parts import Section
from detoxeval.report.web.sections import facts
from detoxeval.standings.details import Details, details_of
from detoxeval.standings.standings import Standings
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board

_FINDINGS = pl.Schema(
    dict.fromkeys(("team", "severity", "code", "lang"), pl.String)
    | {"row": pl.Int64, "message": pl.String, "protocol": pl.String}
)


@dataclass(frozen=True)
class OverviewResult(Result):
    scores: Scores
    standings: Standings
    """The automatic ones."""
    details: Details
    others: Sequence[Result]
    by_team: Mapping[str, Sequence[Finding]]
    """The findings on each team that was scored."""
    remarks: Sequence[Finding]
    """The findings that are no scored team's."""


class Overview(Assessment[OverviewResult]):
    needs = (Automatic, Assessment)  # That is, every other one.

    key: str = "overview"

    def assess(self, scores: Scores, needed: NeededResults) -> OverviewResult:
        board, others = scores.board, needed.all(Assessment)
        remarks = list(board.remarks)
        by_team = {entry.team: list(entry.findings) for entry in board.phase.scored.values()}
        for result in others:
            for team, finding in result.findings:
                by_team.get(team or "", remarks).append(finding)
        standings = needed.one(Automatic).standings
        systems = [team for team in by_team if gets_feedback(team, board.roster)]
        details = details_of(standings, scores.segments, systems)
        return OverviewResult(scores, standings, details, others, by_team, remarks)

    def files(self, board: Board, earlier: Sequence[Board]) -> Files[OverviewResult]:
        pages: dict[str, Callable[[Pages], bytes]] = {
            "report.html": lambda pages: pages.organisers,
        }
        if not board.config.is_study:
            pages["public/report.html"] = lambda pages: pages.public
            for entry in board.phase.entries.values():
                if entry.refused or gets_feedback(entry.team, board.roster):
                    pages[f"feedback/{slug(entry.team)}.html"] = partial(_feedback, entry.team)
        return {
            layout.FINDINGS: _findings_file,
            **of_part(_appendix_blocks, appendix_files(outline_of(board))),
            **of_part(_pages, pages),
        }

    def show(self, out: Console, board: Board) -> None:
        """The warnings that are no team's, who was refused and why, and where the rest is."""
        path = board.folder / layout.FINDINGS
        findings = text.read_csv(path.read_bytes())
        warnings = findings.filter(severity="warning")
        general = findings.filter(pl.col("team").is_null(), pl.col("severity") != "note")
        columns = general.select("severity", "code", "message", "lang")
        show_findings(out, [Finding(*row) for row in columns.rows()])
        for entry in (entry for entry in board.phase.entries.values() if entry.refused):
            out.print(f"Refused: {text.visible(entry.team)}", style="bold red")
            show_findings(
                out, [finding for finding in entry.findings if finding.severity == "error"]
            )
        if warned := warnings["team"].drop_nulls().n_unique():
            whom = count(warned, "run" if board.config.is_study else "team")
            out.print(f"Warnings for {whom}: see {path}", soft_wrap=True)
        out.print(f"Results: {board.folder} (open report.html)", soft_wrap=True)


def _findings_file(result: OverviewResult) -> bytes:
    board = result.scores.board
    by_team: dict[str | None, Sequence[Finding]] = {None: result.remarks}
    for entry in board.phase.entries.values():
        by_team[entry.team] = entry.findings if entry.refused else result.by_team[entry.team]
    rows = [
        (team, each.severity, each.code, each.lang, each.row, each.message, board.protocol.label)
        for team, findings in by_team.items()
        for each in findings
    ]
    return text.csv(pl.DataFrame(rows, _FINDINGS, orient="row"))


def _appendix_blocks(result: OverviewResult) -> list[Standings]:
    return [block for other in result.others for block in other.appendix_blocks()]


def _feedback(team: str, pages: Pages) -> bytes:
    return pages.feedback[team]


def _pages(result: OverviewResult) -> Pages:
    scores, standings, others = result.scores, result.standings, result.others
    board, phase = scores.board, scores.board.phase
    signatures = {"Scores": board.signature, "Test set": phase.digest} | {
        f"Statistics of {standings.title(column)}": ranking.signature
        for column, ranking in standings.rankings.items()
    }
    for name, signature in board.side_signatures.items():
        if signature:
            signatures[name] = re.sub(r"(?<=:)[/~.][^|]*", lambda m: last_part(m[0]), signature)
    ranked = [other.standings for other in others if isinstance(other, Ranked)]
    models = {
        role: f"{last_part(model.name)} @ {model.sources['weights'].revision}"
        for role, model in board.models.items()
    }
    about = [
        facts("Signatures", signatures),
        facts("Models", models),
        facts("Versions", versions()),
    ]
    return Report(
        title=f"Detoxification results: {phase.name}",
        standings=standings,
        others=[each for each in ranked if each is not standings],
        details=result.details,
        sections=[section for other in others for section in other.sections()],
        private=[section for other in others for section in other.private_sections()],
        about=Section("About", [grid for grid in about if grid.rows], view="about"),
        segments=scores.segments,
        test_rows=scores.snapshots.frame(phase.snapshot),
        references_released=board.config.phases[phase.name].references_released,
        layers=[layer for other in others for layer in other.layers()],
        findings=result.by_team,
        refused={entry.team: entry.findings for entry in phase.entries.values() if entry.refused},
        remarks=result.remarks,
    ).pages(for_others=not board.config.is_study)
