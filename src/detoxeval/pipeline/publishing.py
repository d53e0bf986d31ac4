"""Gather a board's partitions into its segments, leaderboard, statistics, tables and report."""

from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from detoxeval.analysis.audit import audit_segments
from detoxeval.analysis.leaderboard import leaderboard, summarise
from detoxeval.analysis.movement import Movement, movements
from detoxeval.analysis.segments import SEGMENTS, WITHOUT_TEXTS, segments_of
from detoxeval.analysis.standings import Source, Standings, assess
from detoxeval.baselines.outputs import as_submission
from detoxeval.core.errors import StorageError
from detoxeval.core.files import write_bytes
from detoxeval.core.findings import Finding
from detoxeval.core.parquet import note_of
from detoxeval.core.signatures import digest
from detoxeval.pipeline.assessments import Assessments, score_files
from detoxeval.pipeline.housekeeping import prune
from detoxeval.pipeline.jobs import content_digest
from detoxeval.pipeline.plan import Board, Partition, Plan
from detoxeval.pipeline.record import changed, read_published, versions, write_record
from detoxeval.pipeline.snapshots import Snapshots
from detoxeval.protocols.base import METRICS
from detoxeval.report import tables, text
from detoxeval.report.files import statistics_files, table_files
from detoxeval.report.web.audiences import Report
from detoxeval.report.web.parts import Section
from detoxeval.report.web.sections import facts, movement_section, standings_sections

ByTeam = dict[str, list[Finding]]

FINDINGS = pl.Schema(
    dict.fromkeys(("team", "severity", "code", "lang"), pl.String)
    | {"row": pl.Int64, "message": pl.String}
)


def publish(plan: Plan, board: Board) -> None:
    outputs = {}
    for name, data in _files(plan, board):
        write_bytes(board.folder / name, data)
        outputs[name] = digest(data)
    prune(board, list(outputs))
    write_record(plan, board, outputs)


def standings_of(plan: Plan, board: Board, segments: pl.DataFrame) -> Standings:
    roster, settings = board.publication.roster, board.publication.statistics
    groups = plan.config.language_groups
    return assess(_source(board), segments, board.phase.languages, groups, roster, settings)


def published_scores(board: Board) -> pl.DataFrame:
    """The segments that an earlier job published, without their texts."""
    return pl.read_parquet(read_published(board, "segments.parquet"), columns=WITHOUT_TEXTS)


def _files(plan: Plan, board: Board) -> Iterator[tuple[str, bytes]]:
    segments = _segments(board)
    findings = {entry.team: list(entry.findings) for entry in board.phase.scored.values()}
    for team, finding in audit_segments(segments):
        findings[team].append(finding)
    standings = standings_of(plan, board, segments)
    moved = _movements(plan, board, standings)
    yield from score_files(
        standings.source, segments.drop("truncated"), standings.summary, standings.board
    )
    for entry in (entry for entry in board.phase.scored.values() if entry.baseline):
        yield f"baselines/{entry.team}.tsv", as_submission(segments.filter(team=entry.team))
    beside = Assessments(plan, board, segments, standings)
    yield from beside.files()
    remarks = board.remarks
    for about, finding in beside.findings:
        findings.get(about or "", remarks).append(finding)
    protocol = pl.lit(board.protocol.label).alias("protocol")
    yield "findings.csv", text.csv(_findings(board, findings, remarks).with_columns(protocol))
    yield from statistics_files(standings, moved).items()
    single = [*tables.paper_tables(standings), *map(tables.movement_table, moved)]
    blocks = [standings, *beside.blocks]
    # A group without a language keeps its file, so that a paper's \input still compiles.
    documents = (
        {f"leaderboard_{group}": list[tables.Table]() for group in plan.config.language_groups}
        | {table.name: [table] for table in single}
        | {"appendix": [tables.appendix_table(blocks, lang) for lang in standings.languages]}
        | beside.documents
    )
    yield from table_files(documents.items(), board.prefix.replace("/", ":")).items()
    sections = [*standings_sections(standings), movement_section(moved), *beside.sections]
    yield from _report(
        board, segments, standings, sections, beside.private, findings, remarks
    ).files()


def _source(board: Board) -> Source:
    return Source("Automatic metrics", board.protocol.label, board.signature)


def _movements(plan: Plan, board: Board, standings: Standings) -> list[Movement]:
    if board.compared_with is None:
        return []
    first, languages = plan.boards[board.compared_with], board.phase.languages
    summary = summarise(published_scores(first), languages)
    before = leaderboard(summary, languages, plan.config.language_groups)
    return movements(_source(first), before, standings)


def _report(
    board: Board,
    segments: pl.DataFrame,
    standings: Standings,
    sections: list[Section],
    private: list[Section],
    findings: ByTeam,
    remarks: list[Finding],
) -> Report:
    phase = board.phase
    signatures = {"Scores": board.signature, "Test set": phase.digest} | {
        f"Statistics of {column}": own.signature for column, own in standings.rankings.items()
    }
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
        sections=sections,
        private=private,
        about=Section("About", about),
        segments=segments,
        references=Snapshots().frame(phase.snapshot)["references"],
        findings=findings,
        refused={entry.team: entry.findings for entry in phase.entries.values() if entry.refused},
        remarks=remarks,
    )


def _segments(board: Board) -> pl.DataFrame:
    snapshots, phase = Snapshots(), board.phase
    # Read once, so that all teams' segments share one copy of the sources and references.
    test_rows = snapshots.frame(phase.snapshot)
    frames = [SEGMENTS.to_frame()]
    for team, entry in sorted(phase.scored.items(), key=lambda item: item[1].team):
        assert entry.snapshot
        rows = test_rows.hstack(snapshots.frame(entry.snapshot))
        scores = {}
        for metric in METRICS:
            parts = [_read(board, Partition(team, lang, metric)) for lang in phase.languages]
            scores[metric] = pl.concat(parts).sort("row")
        frames.append(segments_of(entry.team, rows, scores))
    return pl.concat(frames)


def _read(board: Board, partition: Partition) -> pl.DataFrame:
    path = board.path(partition)
    data = path.read_bytes() if path.is_file() else None
    if data is None or note_of(data).get("stamp") != board.partition_stamp(partition):
        raise changed(path)
    with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        if content_digest(scores := pl.read_parquet(data)) == note_of(data).get("content"):
            return scores
    path.unlink()
    raise StorageError(f"{path} was damaged, and is now removed. Run again to make it anew.")


def _findings(board: Board, scored: ByTeam, remarks: list[Finding]) -> pl.DataFrame:
    entries = board.phase.entries.values()
    owned = [(e.team, e.findings if e.refused else scored[e.team]) for e in entries]
    rows = [
        (team, finding.severity, finding.code, finding.lang, finding.row, finding.message)
        for team, findings in [(None, remarks), *owned]
        for finding in findings
    ]
    return pl.DataFrame(rows, FINDINGS, orient="row")
