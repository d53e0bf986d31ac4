"""Files as they were when a run was planned, parsed once and kept under their content's hash."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import polars as pl

from detoxeval.core.errors import StorageError
from detoxeval.core.files import write_bytes
from detoxeval.core.parquet import note_of, to_parquet
from detoxeval.core.signatures import digest, signature
from detoxeval.pipeline import layout
from detoxeval.pipeline.plan import Entry, PhasePlan

FORMAT = 1

Note = dict[str, Any]


@cache
def code_digest() -> str:
    """Of the package's source, so that an upgrade reads the files and draws the tables again."""
    sources = sorted(layout.PACKAGE.rglob("*.py"))
    return signature([digest(path.read_bytes()) for path in sources])


class Snapshots:
    """New snapshots stay in memory until `save`, so that planning writes nothing."""

    def __init__(self) -> None:
        self._unsaved: dict[str, bytes] = {}
        self._used: set[str] = set()

    def take(
        self, inputs: object, parse: Callable[[], tuple[pl.DataFrame, Note]]
    ) -> tuple[str, Note]:
        """The key and the note of the snapshot of `inputs`. `parse` is called if there is none."""
        key = signature(FORMAT, code_digest(), inputs)
        self._used.add(key)
        data = self._unsaved.get(key) or self._stored(key)
        if data is None:
            frame, note = parse()
            data = self._unsaved[key] = to_parquet(frame, {"format": FORMAT, **note})
        return key, note_of(data)

    def frame(self, key: str) -> pl.DataFrame:
        data = self._unsaved.get(key) or self._stored(key)
        if data is None:
            raise StorageError(f"A file in {layout.SNAPSHOTS} was lost during this run. Run again.")
        return pl.read_parquet(data)

    def rows(self, phase: PhasePlan, entry: Entry, languages: Sequence[str]) -> pl.DataFrame:
        """The test rows of some languages, with a team's `output`."""
        assert entry.snapshot
        rows = self.frame(phase.snapshot).hstack(self.frame(entry.snapshot))
        return rows.filter(pl.col("lang").is_in(languages)).drop("id", "number")

    def save(self) -> None:
        for path in layout.SNAPSHOTS.glob("*"):
            if path.name.partition(".")[0] not in self._used - set(self._unsaved):
                path.unlink()
        for key, data in self._unsaved.items():
            write_bytes(layout.SNAPSHOTS / f"{key}.{digest(data)}.parquet", data)
        self._unsaved.clear()

    def _stored(self, key: str) -> bytes | None:
        """A file whose bytes do not match its name is as good as none, and is parsed anew."""
        for path in layout.SNAPSHOTS.glob(f"{key}.*.parquet"):
            data = path.read_bytes()
            if digest(data) == path.name.split(".")[1]:
                return data
        return None
