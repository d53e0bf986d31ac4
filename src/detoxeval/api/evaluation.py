"""Score submissions as a campaign would, without one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from detoxeval.api.session import Session
from detoxeval.core.errors import Finding
from detoxeval.ingest.row_marks import with_row_columns
from detoxeval.standings.audit import audit_segments
from detoxeval.standings.leaderboard import leaderboard, summarise
from detoxeval.standings.standings import Origin, system_intervals


@dataclass(frozen=True)
class ScoredSystem:
    """One system's results. The frames have the columns of a campaign's files of those names."""

    name: str
    segments: pl.DataFrame
    """With the protocol's `working_columns`."""
    summary: pl.DataFrame
    leaderboard: pl.DataFrame
    intervals: pl.DataFrame
    findings: list[Finding]


@dataclass(frozen=True)
class Evaluation:
    """The results of some systems on one test set."""

    origin: Origin
    systems: list[ScoredSystem]
    findings: list[Finding]
    """The findings that concern no one system, such as those on the test set."""


def evaluate(
    session: Session,
    submissions: Sequence[Path],
    test_set: str | None,
    references: Sequence[str] | None = None,
) -> Evaluation:
    """Score the files. Each is read before any model is loaded."""
    rows, read = session.read(test_set, references, submissions)
    protocol, config, languages = session.protocol, session.config, session.languages(rows)
    scored = session.segments(rows, [(system.name, system.outputs) for system in read])
    systems = []
    for system, segments in zip(read, scored, strict=True):
        summary = summarise(segments, languages, protocol.scores, protocol.metrics)
        board = leaderboard(summary, languages, config.language_groups)
        intervals = system_intervals(segments, config.language_groups, config.statistics)
        findings = [*system.findings, *(finding for _, finding in audit_segments(segments))]
        frames = (with_row_columns(segments, rows), summary, board, intervals)
        systems.append(ScoredSystem(system.name, *frames, findings))
    return Evaluation(session.origin(rows), systems, session.findings)
