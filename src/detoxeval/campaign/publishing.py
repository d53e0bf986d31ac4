"""Gather a board's partitions into segments, and write what each assessment makes of them."""

from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl
from threadpoolctl import threadpool_limits

from detoxeval.assessments.base import Assessment, Drawing, Edition
from detoxeval.campaign.housekeeping import prune
from detoxeval.campaign.partitions import Partitions
from detoxeval.campaign.plan import Plan
from detoxeval.campaign.run_record import run_record
from detoxeval.core.files import RESULTS_FORMAT, write_bytes, write_json
from detoxeval.core.signatures import digest
from detoxeval.scoring.bound_protocol import join_segments, refuse_winning_silence, segments_schema
from detoxeval.workspace import layout, records
from detoxeval.workspace.board import Board
from detoxeval.workspace.snapshots import Snapshots


def publish(plan: Plan, prefix: str) -> None:
    """Write a board's files, and then run.json."""
    planned, earlier = plan.boards[prefix], plan.earlier(prefix)
    board = planned.board
    edition = Edition(board, earlier, _segments(board), board.roster)
    names = [name for each in planned.assessments for name in each.files(board, earlier)]
    # The tests multiply hundreds of small matrices. BLAS's threads spin while they wait for one
    # another, which makes that twenty times slower as soon as anything else wants a core.
    with records.journal(board, names), threadpool_limits(1, "blas"):
        prune(plan, board, kept=names)
        hashes: dict[str, str] = {}
        for assessment in planned.assessments:
            hashes |= _write(assessment, board, earlier, assessment.make(edition))
        write_json(board.folder / layout.RUN_RECORD, run_record(plan, planned, hashes))


def draw(plan: Plan, prefix: str, drawing: Drawing, warn: Callable[[str], None]) -> None:
    """Write a drawing's files from a board that is up to date, and then the drawing's record."""
    board = plan.boards[prefix].board
    files = ((f"{drawing.key}/{name}", data) for name, data in drawing.draw(board, warn).items())
    written = _write(drawing, board, plan.earlier(prefix), files)
    hashes = {
        Path(name).relative_to(drawing.key).as_posix(): hashed for name, hashed in written.items()
    }
    record = {"format": RESULTS_FORMAT, "outputs": hashes, "stamp": board.stamp}
    write_json(board.folder / drawing.record_name, record)


def _write(
    assessment: Assessment, board: Board, earlier: list[Board], files: Iterable[tuple[str, bytes]]
) -> dict[str, str]:
    """Write an assessment's files, and give their hashes by name."""
    hashes = {}
    for name, data in files:
        write_bytes(board.folder / name, data)
        hashes[name] = digest(data)
    # A file that is not declared could not be a target, and might outlive what it shows.
    differing = set(hashes) ^ set(assessment.files(board, earlier))
    assert not differing, f"`files` and `make` of {assessment.key} differ in {sorted(differing)}"
    return hashes


def _segments(board: Board) -> pl.DataFrame:
    protocol, phase, partitions = board.protocol, board.phase, Partitions(board)
    frames = {}
    for slug, rows in phase.answers(Snapshots(board.root)):
        scores = {metric: partitions.read_languages(slug, metric) for metric in protocol.metrics}
        team = phase.entries[slug].team
        frames[team] = join_segments(protocol, team, rows, scores)
    segments = pl.concat(
        [segments_schema(protocol).to_frame(), *map(frames.__getitem__, sorted(frames))]
    )
    refuse_winning_silence(protocol, segments)
    return segments
