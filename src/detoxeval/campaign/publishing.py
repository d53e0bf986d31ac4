"""Gather a board's partitions, assess them, and write the files with their record."""

import json
from datetime import UTC, datetime
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from detoxeval.assessments.automatic import baseline_file
from detoxeval.assessments.base import Drawing, Scores
from detoxeval.campaign.assessments import ASSESSMENTS, DRAWINGS, assess_all
from detoxeval.campaign.partitions import Partitions, is_intact
from detoxeval.campaign.plan import BoardPlan, Plan
from detoxeval.core.files import RESULTS_FORMAT, lies_in, unfinished_writes
from detoxeval.core.signatures import digest, file_digest, versions
from detoxeval.models.resolved import ResolvedModel
from detoxeval.scoring.bound_protocol import join_segments, refuse_winning_silence, segments_schema
from detoxeval.workspace import layout, records
from detoxeval.workspace.board import Board
from detoxeval.workspace.folder import Snapshots, code_digest
from detoxeval.workspace.records import OwnedFiles, Warn


def publish(plan: Plan, prefix: str, warn: Warn) -> None:
    """Make all of a board's files, and only then put them in the place of the earlier ones."""
    planned, earlier = plan.boards[prefix], plan.earlier(prefix)
    board = planned.board
    owned = OwnedFiles(plan.root, board.folder / layout.RUN_RECORD, plan.inputs)
    named = {"test_set": {"name": board.phase.name}, "protocol_name": board.protocol_name}
    owned.begin({"format": RESULTS_FORMAT, **named, "stamp": None})
    snapshots = Snapshots(board.root)
    scores = Scores(
        board, earlier, _segments(board, snapshots), board.phase.test_rows(snapshots), snapshots
    )
    # The tests multiply hundreds of small matrices. BLAS's threads spin while they wait for one
    # another, which makes that twenty times slower as soon as anything else wants a core.
    with threadpool_limits(1, "blas"):
        results = assess_all(planned.assessments, scores)
    files = {
        name: render(results[assessment.key])
        for assessment in planned.assessments
        for name, render in assessment.files(board, earlier).items()
    }
    # A user's own code may give other values under the same stamp, so the files must tell.
    outputs = {name: digest(data) for name, data in files.items()}
    if (board.stamp, outputs) != (owned.last_record.get("stamp"), owned.last_record.get("outputs")):
        for name in DRAWINGS:
            record = board.folder / name / layout.DRAWING_RECORD
            OwnedFiles(plan.root, record, plan.inputs).remove(warn)
    _remove_strays(plan, board, warn)
    _keep_earlier_draws(plan, board, owned, outputs, warn)
    _retire_unasked(plan, board, owned, warn)
    owned.replace(files, run_record(plan, planned), warn)


def draw(plan: Plan, prefix: str, drawing: Drawing[Any], warn: Warn) -> None:
    """Write a drawing's files from a board that is up to date, and then the drawing's record."""
    board = plan.boards[prefix].board
    result = drawing.draw(board)
    for _, finding in result.findings:
        warn(finding.message)
    files = {
        name.removeprefix(f"{drawing.key}/"): render(result)
        for name, render in drawing.files(board, plan.earlier(prefix)).items()
    }
    owned = OwnedFiles(plan.root, board.folder / drawing.record_name, plan.inputs)
    owned.replace(files, {"format": RESULTS_FORMAT, "stamp": board.stamp}, warn)


def _retire_unasked(plan: Plan, board: Board, owned: OwnedFiles, warn: Warn) -> None:
    """Move aside the results of a target that an earlier run named, and this one cannot renew."""
    for each in plan.offered:
        is_left_out = each.prefix == board.prefix and each.key not in board.assessed
        if not (is_left_out and each.is_listed_in(owned.last_record)):
            continue
        files = {board.folder / name for name in each.file_names}
        if paths := [path for path in owned.paths() if path in files]:
            target = records.retire(plan.root, paths, plan.root / layout.RESULTS)
            advice = f"Name the target `{each.targets[0]}` to make them again"
            if not each.is_configured:
                advice += f", and put `{each.key}: {{}}` in the config to have every run keep them"
            warn(
                f"The results of {each.key} are out of date, and were moved to {target}. {advice}."
            )


def _keep_earlier_draws(
    plan: Plan, board: Board, owned: OwnedFiles, outputs: dict[str, str], warn: Warn
) -> None:
    """Retire a program's last outputs if it has now written others, since it may sample."""
    for name, baseline in board.config.baselines.items():
        file = baseline_file(f"baseline_{name}")
        path = board.folder / file
        is_rerun = baseline.kind == "command" and baseline.depends is None
        if is_rerun and path in owned.paths() and file_digest(path) != outputs.get(file):
            target = records.retire(plan.root, [path], plan.root / layout.RESULTS)
            warn(f"The baseline {name} has written other outputs. The last ones are in {target}.")


def _remove_strays(plan: Plan, board: Board, warn: Warn) -> None:
    """Remove the partitions of what the board no longer has, and what a kill left half written."""
    strays = [path for path in Partitions(board).strays() if not lies_in(path, plan.inputs)]
    changed = [path for path in strays if not is_intact(path)]
    records.set_aside_changed(plan.root, changed, warn)
    records.delete(plan.root, [*strays, *unfinished_writes(board.folder)])


def _segments(board: Board, snapshots: Snapshots) -> pl.DataFrame:
    protocol, phase, partitions = board.protocol, board.phase, Partitions(board)
    frames = {}
    for slug, rows in phase.answers(snapshots):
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
        "seconds": round(sum(tally["seconds"] for tally in tallies), 2),
        "device": next((tally["device"] for tally in tallies if tally["device"]), None),
    }
