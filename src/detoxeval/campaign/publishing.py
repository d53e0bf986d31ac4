"""Gather a board's partitions, assess them, and write the files with their record."""

import json
from datetime import UTC, datetime

import polars as pl
from threadpoolctl import threadpool_limits

from detoxeval.assessments.base import Assessment, Drawing, Edition, Files, under
from detoxeval.campaign.assessments import ASSESSMENTS, DRAWINGS
from detoxeval.campaign.partitions import Partitions, is_intact
from detoxeval.campaign.plan import BoardPlan, Plan
from detoxeval.core.files import RESULTS_FORMAT, lies_in, unfinished_writes
from detoxeval.core.signatures import digest, file_digest, versions
from detoxeval.models.resolved import ResolvedModel
from detoxeval.scoring.bound_protocol import join_segments, refuse_winning_silence, segments_schema
from detoxeval.workspace import layout, ownership
from detoxeval.workspace.board import Board
from detoxeval.workspace.folder import Snapshots, code_digest
from detoxeval.workspace.ownership import OwnedFiles, Warn


def publish(plan: Plan, prefix: str, warn: Warn) -> None:
    """Make all of a board's files, and only then put them in the place of the earlier ones."""
    planned, earlier = plan.boards[prefix], plan.earlier(prefix)
    board = planned.board
    owned = OwnedFiles(plan.root, board.folder / layout.RUN_RECORD, plan.inputs)
    named = {"test_set": {"name": board.phase.name}, "protocol_name": board.protocol_name}
    owned.begin({"format": RESULTS_FORMAT, **named, "stamp": None})
    edition = Edition(board, earlier, _segments(board), board.roster)
    files: dict[str, bytes] = {}
    # The tests multiply hundreds of small matrices. BLAS's threads spin while they wait for one
    # another, which makes that twenty times slower as soon as anything else wants a core.
    with threadpool_limits(1, "blas"):
        for assessment in planned.assessments:
            files |= _as_declared(assessment, board, earlier, assessment.make(edition))
    # A user's own code may give other values under the same stamp, so the files must tell.
    outputs = {name: digest(data) for name, data in files.items()}
    if (board.stamp, outputs) != (owned.last_record.get("stamp"), owned.last_record.get("outputs")):
        for name in DRAWINGS:
            record = board.folder / name / layout.DRAWING_RECORD
            OwnedFiles(plan.root, record, plan.inputs).remove(warn)
    _remove_strays(plan, board, warn)
    _keep_earlier_draws(plan, board, owned, outputs, warn)
    owned.replace(files, run_record(plan, planned), warn)


def draw(plan: Plan, prefix: str, drawing: Drawing, warn: Warn) -> None:
    """Write a drawing's files from a board that is up to date, and then the drawing's record."""
    board = plan.boards[prefix].board
    files = drawing.draw(board, warn)
    _as_declared(drawing, board, plan.earlier(prefix), under(drawing.key, files))
    owned = OwnedFiles(plan.root, board.folder / drawing.record_name, plan.inputs)
    owned.replace(files, {"format": RESULTS_FORMAT, "stamp": board.stamp}, warn)


def _as_declared(
    assessment: Assessment, board: Board, earlier: list[Board], made: Files
) -> dict[str, bytes]:
    """An assessment's files by name. One that it had not declared could not be a target."""
    files = dict(made)
    differing = set(files) ^ set(assessment.files(board, earlier))
    assert not differing, f"`files` and `make` of {assessment.key} differ in {sorted(differing)}"
    return files


def _keep_earlier_draws(
    plan: Plan, board: Board, owned: OwnedFiles, outputs: dict[str, str], warn: Warn
) -> None:
    """Retire a program's last outputs if it has now written others, since it may sample."""
    for name, baseline in board.config.baselines.items():
        file = f"baselines/baseline_{name}.tsv"
        path, is_rerun = (
            board.folder / file,
            baseline.kind == "command" and baseline.depends is None,
        )
        if is_rerun and path in owned.paths() and file_digest(path) != outputs.get(file):
            target = ownership.retire(plan.root, [path], plan.root / layout.RESULTS)
            warn(f"The baseline {name} has written other outputs. The last ones are in {target}.")


def _remove_strays(plan: Plan, board: Board, warn: Warn) -> None:
    """Remove the partitions of what the board no longer has, and what a kill left half written."""
    strays = [path for path in Partitions(board).strays() if not lies_in(path, plan.inputs)]
    changed = [path for path in strays if not is_intact(path)]
    ownership.set_aside_changed(plan.root, changed, warn)
    ownership.delete(plan.root, [*strays, *unfinished_writes(board.folder)])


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


def run_record(plan: Plan, planned: BoardPlan) -> dict[str, object]:
    """All of it but `outputs`, which the writing of the files adds."""
    board = planned.board
    phase, protocol, roster = board.phase, board.protocol, board.roster
    models = {name: m.description() | _effort(plan, m) for name, m in planned.models.items()}
    for role, model in board.models.items():
        if model.kind == "classifier":
            models[role]["neutral_label"] = model.label
    devices = sorted({str(model["device"]) for model in models.values() if model["device"]})
    assessed: dict[str, object] = {}
    for kind in ASSESSMENTS:
        assessed |= kind.recorded([each for each in planned.assessments if isinstance(each, kind)])
    return {
        "format": RESULTS_FORMAT,
        "protocol": protocol.label,
        "protocol_name": protocol.name,
        "modified": protocol.modified,
        "signature": board.signature,
        "metrics": board.side_signatures,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "device": ", ".join(devices) or None,
        "models": models,
        "test_set": {
            "name": phase.name,
            "path": phase.test_set,
            "hash": phase.digest,
            "excluded": phase.excluded,
            "corrected": phase.corrected,
        },
        "language_groups": plan.config.language_groups,
        "submissions": {
            entry.team: {
                "kind": roster.kind(entry.team),
                "hash": entry.digest,
                "refused": entry.refused,
                **({"baseline": entry.baseline} if entry.baseline else {}),
            }
            for entry in phase.entries.values()
        },
        "slugs": {entry.team: slug for slug, entry in phase.scored.items()},
        **assessed,
        "teams_sheet": board.teams_sheet,
        "rank_runs": roster.rank_runs,
        "statistics": plan.config.statistics.model_dump(exclude_none=True),
        "versions": versions(),
        "code": code_digest(),
        "stamp": board.stamp,
    }


def _effort(plan: Plan, model: ResolvedModel) -> dict[str, object]:
    """What a model cost in the whole run, since boards that share a model share its jobs."""
    tallies = [json.loads((plan.root / path).read_bytes()) for path in plan.tallies(model)]
    computed = sum(tally["computed"] for tally in tallies)
    workload = plan.workloads.get(model.signature)
    return {
        "computed": computed,
        "reused": max(0, workload.inputs - computed) if workload else 0,
        **(
            {"close_calls": sum(tally["close_calls"] for tally in tallies)} if model.referee else {}
        ),
        "seconds": round(sum(tally["seconds"] for tally in tallies), 2),
        "device": next((tally["device"] for tally in tallies if tally["device"]), None),
    }
