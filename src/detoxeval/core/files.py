"""Writes that are whole or absent, and the version check on what was stored."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from detoxeval.core.errors import ConfigError, StorageError

TEMPORARY_SUFFIX = ".tmp"
RESULTS_FORMAT = 1
"""The format version of run.json, the segments, and what commands print as JSON."""


def write_bytes(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Write under a temporary name, then rename. `durable` also survives a power cut."""
    temporary = path.with_name(f".{uuid.uuid4().hex}{TEMPORARY_SUFFIX}")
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


def write_json(path: Path, value: object) -> None:
    write_bytes(path, (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode())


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
