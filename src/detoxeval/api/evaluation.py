"""Score submissions as a campaign would, without one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from detoxeval.analysis.audit import audit_segments
from detoxeval.analysis.leaderboard import leaderboard, summarise
from detoxeval.api.engine import Engine
from detoxeval.core.findings import Finding


@dataclass(frozen=True)
class System:
    """The frames have the columns of a campaign's files of the same names."""

    name: str
    segments: pl.DataFrame
    summary: pl.DataFrame
    leaderboard: pl.DataFrame
    findings: list[Finding]


@dataclass(frozen=True)
class Evaluation:
    protocol: str
    signature: str
    systems: list[System]
    findings: list[Finding]
    """On the test set."""


def evaluate(
    engine: Engine,
    submissions: Sequence[Path],
    test_set: str | None,
    references: Sequence[str] | None = None,
) -> Evaluation:
    """Every file is read before any model is loaded."""
    rows, read = engine.read(test_set, references, submissions)
    languages = engine.languages(rows)
    scored = engine.segments(rows, [(system.name, system.outputs) for system in read])
    systems = []
    for system, segments in zip(read, scored, strict=True):
        name, remarks = system.name, system.findings
        summary = summarise(segments, languages)
        board = leaderboard(summary, languages, engine.config.language_groups)
        audited = [*remarks, *(finding for _, finding in audit_segments(segments))]
        systems.append(System(name, segments.drop("truncated"), summary, board, audited))
    return Evaluation(engine.protocol.label, engine.signature(rows), systems, engine.findings)
