"""A run deletes or replaces only what a record says that it wrote, unchanged since.

A recorded file that has changed is moved to `retired/`. Any other file is the user's.
"""

import shutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from detoxeval.core.errors import ConfigError, some
from detoxeval.core.files import is_taken, lies_in, not_ours, write_bytes, write_json, writing
from detoxeval.core.signatures import digest, file_digest, signature
from detoxeval.workspace import layout
from detoxeval.workspace.records import read_record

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
    folders = {folder for parent in {path.parent for path in paths} for folder in _from(parent)}
    return {folder for folder in folders if is_taken(folder) and not folder.is_dir()}


def _from(folder: Path) -> list[Path]:
    return [folder, *folder.parents]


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
