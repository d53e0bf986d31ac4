"""A copy of the published results that no run touches, and what has changed since."""

import csv
import io
import json
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from detoxeval.assessments.base import Drawing
from detoxeval.campaign.partitions import Partitions
from detoxeval.campaign.plan import Plan
from detoxeval.campaign.planning import Planner, RunRequest
from detoxeval.campaign.reading import Campaign
from detoxeval.core.errors import DetoxevalError, StorageError, count, some
from detoxeval.core.files import check_format, write_bytes, write_json, writing
from detoxeval.core.signatures import digest, file_digest
from detoxeval.scoring.measuring import score_metric
from detoxeval.standings.leaderboard import title_of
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
    plan = Planner(
        Campaign(workspace, read_campaign(workspace.root)), RunRequest(afresh=False)
    ).plan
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
    for assessment in plan.offered:
        board = plan.boards[assessment.prefix].board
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


_SETTINGS = {
    "protocol": "The protocol",
    "signature": "The signature",
    "language_groups": "`language_groups`",
    "rank_runs": "`rank_runs`",
}


def changes_since(root: Path, name: str) -> list[str]:
    """A line for each change, and none if the inputs and every published file are the same."""
    frozen, prefixes = open_frozen(root, name)
    workspace = Workspace(root)
    boards = current_plan(workspace).boards
    changes = []
    for prefix in dict.fromkeys([*prefixes, *boards]):
        shown = layout.RESULTS / prefix
        if prefix not in boards or prefix not in prefixes:
            changes.append(f"{shown} is {'new' if prefix in boards else 'no longer made'}.")
            continue
        then, now = frozen / prefix, root / shown
        before, after = (read_record(folder / layout.RUN_RECORD) for folder in (then, now))
        board, found = boards[prefix].board, []
        if before["test_set"]["hash"] != after["test_set"]["hash"]:
            found += ["The test set changed.", *_texts(then, workspace, board)]
        found += [*_inputs(before, after), *_scores(then, now, board), *_files(before, after)]
        if found:
            changes += [f"{shown}:", *(f"  {line}" for line in [*found, *_software(before, after)])]
    return changes


def _texts(then: Path, workspace: Workspace, board: Board) -> Iterator[str]:
    """The test rows whose source, references or language changed, and those that came or went."""
    after = texts_of(workspace, board)
    if (then / TEXTS).is_file():
        before = pl.read_parquet(then / TEXTS)
    else:  # An older copy has only each row's first reference.
        segments = pl.read_parquet(then / "segments.parquet").unique("row")
        before = segments.select("row", "lang", "source", references="reference")
        after = after.with_columns(pl.col("references").list.first())
    both = before.join(after, "row", suffix="_now")
    kinds = {
        "source": "another source",
        "references": "another reference",
        "lang": "another language",
    }
    changed = {
        f"with {words}": set(both.filter(pl.col(column).ne_missing(pl.col(f"{column}_now")))["row"])
        for column, words in kinds.items()
    }
    was_excluded = read_record(then / layout.RUN_RECORD)["test_set"].get("excluded", ())
    old, new = {*before["row"], *was_excluded}, {*after["row"], *board.phase.excluded}
    for words, rows in (changed | {"added": new - old, "removed": old - new}).items():
        if rows:
            yield _naming(rows, words)


def _naming(rows: set[int], change: str) -> str:
    return f"{count(len(rows), 'test row')} {change}: {some(sorted(rows), most=20)}."


def _inputs(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    for change in ("excluded", "corrected"):
        then, now = (set(record["test_set"].get(change, ())) for record in (before, after))
        for rows, verb in ((now - then, change), (then - now, f"no longer {change}")):
            if rows:
                yield _naming(rows, verb)
    if before["teams_sheet"] != after["teams_sheet"]:
        yield "The teams sheet changed."
    if before.get("human_labels") != after["human_labels"]:
        yield "The human labels changed."
    for key, old, new in _differing(before.get("annotation", {}), after.get("annotation", {})):
        yield f"`annotation.{key}`: {old} -> {new}"
    for key, title in _SETTINGS.items():
        if before[key] != after[key]:
            yield f"{title}: {before[key]} -> {after[key]}"
    for name, old, new in _differing(before.get("metrics", {}), after["metrics"]):
        yield f"`metrics.{name}`: {'added' if old is None else 'removed' if new is None else new}"
    for key, old, new in _differing(before["statistics"], after["statistics"]):
        yield f"`statistics.{key}`: {old} -> {new}"
    for team, old, new in _differing(before["submissions"], after["submissions"]):
        if old is None or new is None:
            yield f"{team}: {'removed' if new is None else 'added'}."
        elif old["hash"] != new["hash"]:
            yield f"{team}: another file."
        if new and new["refused"] != bool(old and old["refused"]):
            yield f"{team}: {'refused' if new['refused'] else 'no longer refused'}."


def _scores(then: Path, now: Path, board: Board) -> Iterator[str]:
    """The averages that moved, with their ranks, and the languages in which a team's scores did."""
    before, after = (_rows(folder / "statistics/ranking.csv") for folder in (then, now))
    for (column, team), old, new in _differing(_standing(before), _standing(after)):
        title = title_of(column, board.config.language_groups, board.phase.languages)
        yield f"{team}, {title}: {_place(old)} -> {_place(new)}"
    earlier = {(row["team"], row["lang"]): row for row in _rows(then / "summary.csv")}
    moved: dict[str, list[str]] = {}
    for row in _rows(now / "summary.csv"):
        was = earlier.get((row["team"], row["lang"]), row)
        if any(row[score] != was[score] for score in board.protocol.scores if score in was):
            moved.setdefault(row["team"], []).append(row["lang"])
    for team, languages in moved.items():
        yield f"{team}: other scores in {', '.join(languages)}."


def _files(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    if names := [name for name, _, _ in _differing(before["outputs"], after["outputs"])]:
        yield f"Not the same: {count(len(names), 'file')} ({some(names)})."


def _software(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    for package, old, new in _differing(before["versions"], after["versions"]):
        yield f"{package}: version {old} -> {new}"
    if before["code"] != after["code"]:
        yield "The code of detoxeval changed."


def _differing(before: Mapping[Any, Any], after: Mapping[Any, Any]) -> list[tuple[Any, Any, Any]]:
    pairs = ((key, before.get(key), after.get(key)) for key in {**after, **before})
    return [(key, old, new) for key, old, new in pairs if old != new]


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(path.read_bytes().decode(), newline="")))


def _standing(rows: list[dict[str, str]]) -> dict[tuple[str, str], tuple[str, str]]:
    return {
        (row["column"], row["team"]): (row["value"], row["rank"]) for row in rows if row["value"]
    }


def _place(standing: tuple[str, str] | None) -> str:
    if standing is None:
        return "absent"
    value, rank = standing
    return f"{float(value):.6f} ({f'rank {rank}' if rank else 'unranked'})"
