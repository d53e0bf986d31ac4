"""Parquet files that carry a format version and a JSON note in their footer."""

import io
import json
from pathlib import Path
from typing import Any

import polars as pl

from detoxeval.core.files import write_bytes

_KEY = "detoxeval"


def to_parquet(frame: pl.DataFrame, note: dict[str, Any], *, compress: bool = True) -> bytes:
    """A frame as the bytes of a Parquet file, with `note` in its footer."""
    buffer = io.BytesIO()
    frame.write_parquet(
        buffer,
        compression="zstd" if compress else "uncompressed",
        metadata={_KEY: json.dumps(note)},
    )
    return buffer.getvalue()


def write_parquet(path: Path, frame: pl.DataFrame, note: dict[str, Any]) -> None:
    write_bytes(path, to_parquet(frame, note))


def read_parquet(path: Path) -> pl.DataFrame:
    # Read from bytes: polars takes brackets in a path for a pattern, and '=' for a partition.
    return pl.read_parquet(path.read_bytes())


def note_of(data: bytes) -> dict[str, Any]:
    """The note in the footer of a Parquet file's bytes."""
    note: dict[str, Any] = json.loads(pl.read_parquet_metadata(io.BytesIO(data)).get(_KEY, "{}"))
    return note


def read_note(path: Path) -> dict[str, Any]:
    """The note of a derived file, or nothing if the file is absent or broken and must be remade."""
    try:
        return note_of(path.read_bytes())
    except (OSError, ValueError, pl.exceptions.PolarsError):
        return {}
