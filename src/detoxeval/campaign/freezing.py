"""A copy of the published results that no run touches, with the hash of every file."""

import io
import json
import re
import shutil
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from detoxeval.assessments.base import Drawing
from detoxeval.campaign.boards import Boards
from detoxeval.campaign.partitions import Partitions
from detoxeval.campaign.plan import Plan
from detoxeval.campaign.planning import Request, plan_run
from detoxeval.core.errors import DetoxevalError, StorageError
from detoxeval.core.files import check_format, write_bytes, write_json, writing
from detoxeval.core.findings import some
from detoxeval.core.signatures import digest, file_digest
from detoxeval.scoring.measuring import score_metric
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board
from detoxeval.workspace.folder import Workspace, read_campaign
from detoxeval.workspace.records import read_record

FORMAT = 1
MANIFEST = "freeze.json"
_NOISE = 1e-5  # A model's values depend a little on what else is in their batch.
TEXTS = "test_rows.parquet"
"""Beside a copy's results, which hold only the first of a row's references."""


def freeze(root: Path, name: str) -> Path:
    """Copy the results of the campaign at `root`, and give the copy's folder."""
    target = _folder(root, name)
    if target.exists():
        raise DetoxevalError(
            f"{target.absolute()} exists, and is never overwritten. Compare with it by --diff, "
            "or give another name."
        )
    workspace = Workspace(root)
    plan = current_plan(workspace)
    staging, hashes = root / layout.FROZEN / f".{uuid.uuid4().hex}", {}
    try:
        for copy, data in _contents(workspace, plan):
            write_bytes(staging / copy, data, durable=True)
            hashes[copy.as_posix()] = digest(data)
        manifest = {
            "format": FORMAT,
            "frozen": datetime.now(UTC).isoformat(timespec="seconds"),
            "prefixes": list(plan.boards),
            "files": hashes,
        }
        write_json(staging / MANIFEST, manifest)
        with writing(target):
            staging.rename(target)
    finally:
        if staging.exists():
            shutil.rmtree(staging)
    return target


def current_plan(workspace: Workspace) -> Plan:
    """The plan of a campaign that is up to date. No other may pass for final, or for unchanged."""
    plan = plan_run(Boards(workspace, read_campaign(workspace.root)), Request(afresh=False)).plan
    if behind := [
        str(layout.RESULTS / at) for at, board in plan.boards.items() if not board.current
    ]:
        raise DetoxevalError(
            f"What is in {some(behind)} does not follow from {layout.CONFIG} and the files that it "
            "names, as they are now. Run `detoxeval run` first."
        )
    for planned in plan.boards.values():
        _require_same_values(planned.board, workspace)
    return plan


def _require_same_values(board: Board, workspace: Workspace) -> None:
    """Compute again the metrics that do not declare their files, since no stamp speaks for them."""
    partitions, protocol = Partitions(board), board.protocol
    for name in filter(protocol.is_undeclared, protocol.metrics):
        metric = protocol.metrics[name]
        for slug, rows in board.phase.answers(workspace.snapshots):
            stored = pl.concat(partitions.read_languages(slug, name)).sort("row")[name]
            measured = board.scoring.measure(metric.measure.name, rows).partition_by("lang")
            fresh = pl.concat(score_metric(metric, lines) for lines in measured).sort("row")[name]
            if not np.allclose(stored, fresh, rtol=0, atol=_NOISE):
                raise DetoxevalError(
                    f"The metric '{name}' now gives other values than those in {board.folder}. Run "
                    "`detoxeval run` first. If it differs every time, give it `depends`."
                )


def open_frozen(root: Path, name: str) -> tuple[Path, list[str]]:
    """The results folder of a frozen copy and its prefixes, once every file has been checked."""
    folder = _folder(root, name)
    path = folder / MANIFEST
    if not path.is_file():
        names = [found.parent.name for found in sorted(folder.parent.glob(f"*/{MANIFEST}"))]
        hint = f"There is: {some(names)}." if names else "Run `detoxeval freeze` first."
        raise DetoxevalError(f"Nothing is frozen as '{name}' ({path.absolute()}). {hint}")
    try:
        manifest = json.loads(path.read_bytes())
        check_format(path, manifest["format"], FORMAT)
        files, prefixes = dict(manifest["files"]), list(manifest["prefixes"])
    except (ValueError, KeyError, TypeError) as error:
        raise StorageError(f"{path} is damaged ({error}). Restore it from a backup.") from error
    altered = [
        file
        for file, expected in files.items()
        if not (folder / file).is_file() or file_digest(folder / file) != expected
    ]
    if altered:
        raise StorageError(f"In {folder}, changed or removed since the freeze: {some(altered)}.")
    return folder / layout.RESULTS, prefixes


def texts_of(workspace: Workspace, board: Board) -> pl.DataFrame:
    """`row, lang, source, references` for each of a board's scored test rows."""
    return board.phase.test_rows(workspace.snapshots).select("row", "lang", "source", "references")


def _folder(root: Path, name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise DetoxevalError(
            f"A freeze cannot be named {name!r}: use letters, digits, '.', '_' and '-'. "
            "A campaign is named with -d."
        )
    return root / layout.FROZEN / name


def _contents(workspace: Workspace, plan: Plan) -> Iterator[tuple[Path, bytes]]:
    """Each file of the copy, with its path there."""
    for path in (layout.CONFIG, layout.LOCK):
        if (plan.root / path).is_file():
            yield path, (plan.root / path).read_bytes()
    if plan.config.teams:
        sheet = workspace.path(plan.config.teams)
        yield Path("teams", sheet.name), sheet.read_bytes()
    for planned in plan.boards.values():
        yield from _recorded(planned.board, layout.RUN_RECORD)
        texts = io.BytesIO()
        texts_of(workspace, planned.board).write_parquet(texts)
        yield layout.RESULTS / planned.board.prefix / TEXTS, texts.getvalue()
    for offer in plan.offers:
        board, assessment = plan.boards[offer.prefix].board, offer.assessment
        if isinstance(assessment, Drawing) and assessment.is_current(board):
            yield from _recorded(board, assessment.record_name)


def _recorded(board: Board, record_name: str) -> Iterator[tuple[Path, bytes]]:
    """A record, and each file that it lists."""
    disturbed = StorageError(
        f"{board.folder} changed while it was frozen. Let the run end, and repeat."
    )
    record = read_record(record_path := board.folder / record_name)
    if record.get("stamp") != board.stamp:
        raise disturbed
    yield record_path.relative_to(board.root), record_path.read_bytes()
    for name, expected in record["outputs"].items():
        path = record_path.parent / name
        if not path.is_file() or digest(data := path.read_bytes()) != expected:
            raise disturbed
        yield path.relative_to(board.root), data
