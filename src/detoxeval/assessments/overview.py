"""What gathers all the other assessments: the findings, the appendix and the report's pages."""

from collections.abc import Sequence
from typing import Self

import polars as pl
from rich.console import Console

from detoxeval.assessments.base import Assessment, Edition, Files
from detoxeval.config.schema import Config, Phase
from detoxeval.core.errors import Finding, count
from detoxeval.core.signatures import versions
from detoxeval.core.teams import slug
from detoxeval.report import text
from detoxeval.report.files import table_file_names, table_files
from detoxeval.report.tables import appendix_table
from detoxeval.report.terminal import show_findings
from detoxeval.report.web.audiences import Report, gets_feedback
from detoxeval.report.web.parts import Section
from detoxeval.report.web.sections import facts
from detoxeval.workspace.board import Board

_FINDINGS = pl.Schema(
    dict.fromkeys(("team", "severity", "code", "lang"), pl.String)
    | {"row": pl.Int64, "message": pl.String, "protocol": pl.String}
)


class Overview(Assessment):
    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        return [cls(key="overview")]

    def files(self, board: Board, earlier: Sequence[Board]) -> list[str]:
        entries = board.phase.entries.values()
        told = (e.team for e in entries if e.refused or gets_feedback(e.team, board.roster))
        return [
            *("findings.csv", "report.html", "public/report.html"),
            *table_file_names({"appendix": [f"appendix_{lang}" for lang in board.phase.languages]}),
            *(f"feedback/{slug(team)}.html" for team in told),
        ]

    def make(self, edition: Edition) -> Files:
        board, entries = edition.board, edition.board.phase.entries.values()
        remarks = list(board.remarks)
        scored = {entry.team: list(entry.findings) for entry in entries if not entry.refused}
        for team, finding in edition.findings:
            scored.get(team or "", remarks).append(finding)
        by_team = [(e.team, e.findings if e.refused else scored[e.team]) for e in entries]
        rows = [
            (team, f.severity, f.code, f.lang, f.row, f.message, board.protocol.label)
            for team, findings in [(None, remarks), *by_team]
            for f in findings
        ]
        yield "findings.csv", text.csv(pl.DataFrame(rows, _FINDINGS, orient="row"))
        appendix = [appendix_table(edition.appendix, lang) for lang in board.phase.languages]
        yield from table_files({"appendix": appendix}, board.prefix).items()
        yield from _report(edition, scored, remarks).files()

    def show(self, out: Console, board: Board) -> None:
        """The warnings that are no team's, who was refused and why, and where the rest is."""
        path = board.folder / "findings.csv"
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
            out.print(f"Warnings for {count(warned, 'team')}: see {path}", soft_wrap=True)
        out.print(f"Results: {board.folder} (open report.html)", soft_wrap=True)


def _report(edition: Edition, findings: dict[str, list[Finding]], remarks: list[Finding]) -> Report:
    board, phase, standings = edition.board, edition.board.phase, edition.standings
    signatures = {"Scores": board.signature, "Test set": phase.digest} | {
        f"Statistics of {standings.title(column)}": ranking.signature
        for column, ranking in standings.rankings.items()
    }
    signatures |= {name: text for name, text in board.side_signatures.items() if text}
    models = {
        role: f"{model.name} @ {model.sources['weights'].revision}"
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
        sections=edition.sections,
        private=edition.private_sections,
        about=Section("About", [grid for grid in about if grid.rows]),
        segments=edition.segments,
        test_rows=edition.snapshots.frame(phase.snapshot),
        references_released=board.config.phases[phase.name].references_released,
        layers=edition.layers,
        findings=findings,
        refused={entry.team: entry.findings for entry in phase.entries.values() if entry.refused},
        remarks=remarks,
    )
