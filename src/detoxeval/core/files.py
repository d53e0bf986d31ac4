"""Writes that are whole or absent, and the version check on what was stored."""

import json
import os
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from detoxeval.core.errors import ConfigError, StorageError, some
from detoxeval.core.signatures import DIGEST_GLOB

RESULTS_FORMAT = 1
"""The format version of run.json, the segments, and what commands print as JSON."""

# A name that no other program gives a file, so that one which a kill left behind is surely ours.
_TEMPORARY_SUFFIX = ".detoxeval-unfinished"


def write_bytes(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Write under a temporary name, then rename. `durable` also survives a power cut."""
    temporary = path.with_name(f".{uuid.uuid4().hex}{_TEMPORARY_SUFFIX}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as file:
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def unfinished_writes(folder: Path) -> list[Path]:
    """The temporary files of `write_bytes` in a folder and below it."""
    return list(folder.rglob(f".{DIGEST_GLOB}{_TEMPORARY_SUFFIX}"))


def write_json(path: Path, value: object) -> None:
    write_bytes(path, (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode())


def is_taken(path: Path) -> bool:
    """Whether anything has this name, be it only a link that leads nowhere."""
    return os.path.lexists(path)


def lies_in(path: Path, places: Collection[Path]) -> bool:
    """Whether a path leads to one of some resolved `places`, or to anywhere below one."""
    resolved = path.resolve()
    return any(place in places for place in (resolved, *resolved.parents))


def require_replaceable(path: Path, is_ours: Callable[[Path], bool]) -> None:
    """Refuse to let a command write over a file that is neither empty nor an earlier output."""
    if is_taken(path) and not (path.is_file() and (path.stat().st_size == 0 or is_ours(path))):
        raise not_ours([path])


def begins_with(path: Path, start: str) -> bool:
    """Whether there is a file at `path` whose text begins so."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(expected := start.encode())) == expected


def not_ours(paths: Sequence[Path]) -> StorageError:
    """The error for files that stand where we were to write."""
    return StorageError(
        f"An output would replace {some(list(map(str, paths)))}, and no record says that detoxeval "
        "wrote that. Nothing was written: move it away, and run the same command again."
    )


def files_under(folder: Path) -> dict[str, Path]:
    """The files that are part of a model or a program, by their names from `folder` down."""
    files = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            files[path.relative_to(folder).as_posix()] = path
    return files


def read_template(path: Path) -> str:
    """A prompt's file as text, without a byte order mark or its last line break."""
    try:
        return path.read_text("utf-8-sig").removesuffix("\n")
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"Cannot read the template {path}: {error}") from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full or read-only disk into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. Nothing stored was damaged: "
            "run the same command again once this is mended."
        ) from error


def check_format(path: Path, found: Any, supported: int) -> None:
    """Refuse a stored file whose format version is not the one that this code reads."""
    if str(found) != str(supported):
        raise StorageError(
            f"{path} has format {found}, and this version of detoxeval reads format {supported}. "
            "Upgrade detoxeval."
        )
