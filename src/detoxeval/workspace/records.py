"""A record lists a folder's published files with their hashes, and the stamp of what made them.

A run deletes or replaces only what a record says that it wrote, unchanged since. A recorded file
that has changed is moved to `retired/`. Any other file is the user's.
"""

import json
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from detoxeval.core.errors import ConfigError, StorageError, some
from detoxeval.core.files import (
    RESULTS_FORMAT,
    check_format,
    is_taken,
    lies_in,
    not_ours,
    write_bytes,
    write_json,
    writing,
)
from detoxeval.core.signatures import digest, file_digest, signature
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
        if (record := _record_or_journal(results / prefix))
        # A copy that someone put aside is not ours to manage.
        if prefix in ("", f"{record['test_set']['name']}/{record['protocol_name']}/")
    ]


def _record_or_journal(folder: Path) -> dict[str, Any]:
    return read_record(folder / layout.RUN_RECORD) or read_record(folder / layout.JOURNAL)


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


Warn = Callable[[str], None]


class OwnedFiles:
    """The files that one record, such as a board's run.json, says that we wrote beside it.

    `inputs` are the resolved places that the campaign reads. A file there is never ours to touch.
    """

    def __init__(self, root: Path, record: Path, inputs: Sequence[Path]) -> None:
        self._root, self._record, self._inputs = root, record, set(inputs)
        self._folder = record.parent
        self._journal = self._folder / layout.JOURNAL
        # A record may be damaged or deleted like any result, and its copy then stands in.
        self._copy = root / layout.RECORD_COPIES / signature(record.relative_to(root).as_posix())

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse to write these files, if one is an input or something else is in its place."""
        paths = {self._record, self._journal, *(self._folder / name for name in names)}
        if inputs := sorted(filter(self._is_input, paths)):
            raise ConfigError(
                f"A run writes {some(list(map(str, inputs)))}, which the config also names as an "
                "input. Nothing was written: keep the inputs outside the results."
            )
        taken = {path for path in paths if is_taken(path) and path not in self._digests}
        if in_the_way := sorted(taken | blocked_folders(paths)):
            raise not_ours(in_the_way)

    def begin(self, about: Mapping[str, Any]) -> None:
        """Mark a folder that has no record yet, so that a later run knows whose results it has."""
        if not (is_taken(self._record) or is_taken(self._journal)):
            write_json(self._journal, {**about, "outputs": {}})

    def replace(self, files: Mapping[str, bytes], about: Mapping[str, Any], warn: Warn) -> None:
        """Put `files` in the place of all that is ours, with a record of them and of `about`."""
        self.require_free(files)
        staying = {self._record, self._journal, *(self._folder / name for name in files)}
        self.remove(warn, staying)
        # The new record is the journal until every file is there, so a kill leaves none unrecorded.
        outputs = {name: digest(data) for name, data in files.items()}
        write_json(self._journal, {**about, "outputs": outputs})
        for name, data in files.items():
            write_bytes(self._folder / name, data)
        with writing(self._record):
            write_bytes(self._copy, self._journal.read_bytes())
            self._journal.replace(self._record)

    def remove(self, warn: Warn, staying: Collection[Path] = ()) -> None:
        """Set aside the files that were changed, and delete the others but for those `staying`."""
        paths = self.paths()
        changed = [path for path in paths if not _has_digest(path, self._digests[path])]
        set_aside_changed(self._root, changed, warn)
        delete(self._root, [path for path in paths if path not in staying and path not in changed])

    def paths(self) -> list[Path]:
        """Those that are still there. The records come last, for work that is cut short."""
        there = (path for path in self._digests if is_taken(path) and not self._is_input(path))
        return sorted(there, key=lambda path: path in (self._record, self._journal))

    @cached_property
    def last_record(self) -> dict[str, Any]:
        """The record of the last publishing that was finished. Empty if there is none."""
        return self._copied or read_record(self._record)

    @cached_property
    def _copied(self) -> dict[str, Any]:
        """The copy of the record, unless none of its files is left: then this is a new folder."""
        record = read_record(self._copy)
        listed = self._listed(record)
        return record if any(_has_digest(path, {value}) for path, value in listed) else {}

    @cached_property
    def _digests(self) -> dict[Path, set[str | None]]:
        """By path, each digest that we recorded for it."""
        record, journal = read_record(self._record), read_record(self._journal)
        listed = [pair for each in (record, journal, self._copied) for pair in self._listed(each)]
        if self._copied or record:
            listed.append((self._record, file_digest(self._copy if self._copied else self._record)))
        if journal:
            listed.append((self._journal, file_digest(self._journal)))
        digests: dict[Path, set[str | None]] = {}
        for path, value in listed:
            digests.setdefault(path, set()).add(value)
        return digests

    def _listed(self, record: Mapping[str, Any]) -> list[tuple[Path, str | None]]:
        outputs = record.get("outputs", {})
        if isinstance(outputs, list):  # An earlier release's journal has only the names.
            outputs = dict.fromkeys(outputs)
        # An edited record must not be able to name a file outside its folder.
        return [
            (self._folder / name, value)
            for name, value in outputs.items()
            if not (name.startswith("/") or ".." in PurePosixPath(name).parts)
        ]

    def _is_input(self, path: Path) -> bool:
        return lies_in(path, self._inputs)


def blocked_folders(paths: Iterable[Path]) -> set[Path]:
    """The files that have the name of a folder which one of `paths` needs."""
    parents = {path.parent for path in paths}
    folders = {folder for parent in parents for folder in (parent, *parent.parents)}
    return {folder for folder in folders if is_taken(folder) and not folder.is_dir()}


def delete(root: Path, paths: Collection[Path]) -> None:
    """Delete results of ours, and the folders that held nothing else."""
    for path in paths:
        with writing(path):
            path.unlink(missing_ok=True)
    _remove_empty_folders(root, paths)


def set_aside_changed(root: Path, paths: Sequence[Path], warn: Warn) -> None:
    """Move results that someone has changed out of the way of new ones."""
    if paths:
        names = [path.relative_to(root).as_posix() for path in paths]
        target = retire(root, paths, root / layout.RESULTS)
        warn(f"Changed since it was written, and so moved to {target}: {some(names)}.")


def retire(root: Path, paths: Sequence[Path], base: Path) -> Path:
    """Move files into a new folder under `retired/`, where they lie as they did under `base`."""
    folder = root / layout.RETIRED / datetime.now(UTC).strftime("%Y-%m-%dT%H%M%S.%f")
    for path in paths:
        with writing(target := folder / path.relative_to(base)):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, target)
    _remove_empty_folders(root, paths)
    return folder


def _has_digest(path: Path, digests: Collection[str | None]) -> bool:
    return path.is_file() and file_digest(path) in digests


def _remove_empty_folders(root: Path, gone: Iterable[Path]) -> None:
    """Remove the folders in the results that held nothing but the files that are `gone`."""
    top = root / layout.RESULTS
    above = {folder for path in gone for folder in path.parents if top in folder.parents}
    for folder in sorted(above, reverse=True):
        if folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir()):
            with writing(folder):
                folder.rmdir()
