"""Files as they were when a run was planned, parsed once and kept under their content's hash."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from detoxeval.core.errors import StorageError
from detoxeval.core.files import write_bytes
from detoxeval.core.parquet import note_of, to_parquet
from detoxeval.core.signatures import digest, signature, source_digest
from detoxeval.workspace import layout

FORMAT = 1

Note = dict[str, Any]
"""What a snapshot's footer says about it."""


def code_digest() -> str:
    """The hash of this package's source, so that an upgrade reads and publishes all again."""
    return source_digest(layout.PACKAGE)


class Snapshots:
    """A campaign's snapshots. New ones stay in memory until `save`, so planning writes nothing."""

    def __init__(self, root: Path) -> None:
        self._folder = root / layout.SNAPSHOTS
        self._unsaved: dict[str, bytes] = {}
        self._used: set[str] = set()

    def take(
        self, inputs: object, parse: Callable[[], tuple[pl.DataFrame, Note]]
    ) -> tuple[str, Note]:
        """The key and the note of the snapshot of `inputs`. `parse` is called if there is none."""
        key = signature(FORMAT, code_digest(), inputs)
        self._used.add(key)
        if (data := self._bytes(key)) is None:
            frame, note = parse()
            data = self._unsaved[key] = to_parquet(frame, {"format": FORMAT, **note})
        return key, note_of(data)

    def frame(self, key: str) -> pl.DataFrame:
        if (data := self._bytes(key)) is None:
            raise StorageError(f"A file in {self._folder} was lost during this run. Run again.")
        return pl.read_parquet(data)

    def save(self) -> None:
        """Write the new snapshots, and remove those that were not asked for."""
        for path in self._folder.glob("*"):
            if path.name.partition(".")[0] not in self._used - set(self._unsaved):
                path.unlink()
        for key, data in self._unsaved.items():
            write_bytes(self._folder / f"{key}.{digest(data)}.parquet", data)
        self._unsaved.clear()

    def _bytes(self, key: str) -> bytes | None:
        """A snapshot, or None. A file whose bytes do not match its name is as good as none."""
        if key in self._unsaved:
            return self._unsaved[key]
        for path in self._folder.glob(f"{key}.*.parquet"):
            if digest(data := path.read_bytes()) == path.name.split(".")[1]:
                return data
        return None
