"""A record lists a folder's published files with their hashes, and the stamp of what made them."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from detoxeval.core.errors import StorageError
from detoxeval.core.files import RESULTS_FORMAT, check_format
from detoxeval.core.signatures import digest, file_digest
from detoxeval.protocols.base import JOINT
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board


def read_record(path: Path) -> dict[str, Any]:
    """The record at `path`. Empty if it is absent or broken, and so has to be made again."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    if not (isinstance(record, dict) and {"format", "stamp"} <= record.keys()):
        return {}
    check_format(path, record.get("format"), RESULTS_FORMAT)
    return record


def holds(path: Path, stamp: str) -> bool:
    """Whether a record's files were made from `stamp`, and since neither edited nor deleted."""
    record = read_record(path)
    return record.get("stamp") == stamp and all(
        (file := path.parent / name).is_file() and file_digest(file) == expected
        for name, expected in record["outputs"].items()
    )


def is_published(board: Board) -> bool:
    """Whether the last publishing in a board's folder was of this very board, and was finished."""
    stamp = read_record(board.folder / layout.RUN_RECORD).get("stamp")
    return stamp == board.stamp and not (board.folder / layout.JOURNAL).exists()


def is_current(board: Board) -> bool:
    return is_published(board) and holds(board.folder / layout.RUN_RECORD, board.stamp)


def published_prefixes(results: Path) -> list[str]:
    """The prefixes under which a run has published, or had begun to."""
    nested = [f"{path.parent.name}/{path.name}/" for path in sorted(results.glob("*/*/"))]
    return [
        prefix
        for prefix in ("", *nested)
        for record in _records(results / prefix)[:1]
        # A copy that someone put aside is not ours to manage.
        if prefix in ("", f"{record['test_set']['name']}/{record['protocol_name']}/")
    ]


def _records(folder: Path) -> list[dict[str, Any]]:
    return list(
        filter(None, (read_record(folder / n) for n in (layout.RUN_RECORD, layout.JOURNAL)))
    )


def read_published(board: Board, name: str) -> bytes:
    """A file of a board that is up to date, checked against its record."""
    path, record = board.folder / name, read_record(board.folder / layout.RUN_RECORD)
    data = path.read_bytes() if path.is_file() else b""
    if record.get("stamp") != board.stamp or record["outputs"][name] != digest(data):
        raise changed_meanwhile(path)
    return data


def published_scores(board: Board) -> pl.DataFrame:
    """The segments that an earlier job published, without their texts and side metrics."""
    joined = (metric.name for metric in board.protocol.definition.metrics)
    columns = ["team", "lang", "row", "status", *joined, JOINT]
    return pl.read_parquet(read_published(board, layout.SEGMENTS), columns=columns)


def changed_meanwhile(path: Path) -> StorageError:
    return StorageError(f"{path} was changed by something else during this run. Run again.")
