"""A record lists a folder's published files with their hashes, and the stamp of what made them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from detoxeval.core.errors import StorageError
from detoxeval.core.files import RESULTS_FORMAT, check_format, write_json
from detoxeval.core.signatures import digest, file_digest
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board


def read_record(path: Path) -> dict[str, Any]:
    """The record at `path`. Empty if it is absent or broken, and so has to be made again."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    if not (isinstance(record, dict) and "stamp" in record):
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


@contextmanager
def journal(board: Board, names: Iterable[str]) -> Iterator[None]:
    """List the files that are about to be written, with those that are there.

    If the publishing fails halfway, the list stays, and so the next one can remove them all.
    """
    path, listed = board.folder / layout.JOURNAL, sorted({*listed_files(board.folder), *names})
    about = {"test_set": {"name": board.phase.name}, "protocol_name": board.protocol_name}
    write_json(path, {"format": RESULTS_FORMAT, **about, "outputs": listed, "stamp": board.stamp})
    yield
    path.unlink()


def listed_files(folder: Path) -> list[str]:
    """The files that we have published in a board's folder, or had begun to."""
    names = (name for record in _records(folder) for name in record.get("outputs", ()))
    # These are deleted in time, so an edited record must not be able to name any others.
    return [
        name for name in names if not (name.startswith("/") or ".." in PurePosixPath(name).parts)
    ]


def lists_folder(folder: Path, name: str) -> bool:
    """Whether a file that we published under `name` is still in a board's folder."""
    listed = listed_files(folder)
    return any(file.startswith(f"{name}/") and (folder / file).is_file() for file in listed)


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


def changed_meanwhile(path: Path) -> StorageError:
    return StorageError(f"{path} was changed by something else during this run. Run again.")
