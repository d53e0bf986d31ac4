"""The content of run.json, which says what made a folder of results."""

import json
from datetime import UTC, datetime

from detoxeval.assessments.registry import ASSESSMENTS
from detoxeval.campaign.plan import BoardPlan, Plan
from detoxeval.core.files import RESULTS_FORMAT
from detoxeval.core.versions import versions
from detoxeval.models.resolved import ResolvedModel
from detoxeval.workspace.snapshots import code_digest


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
