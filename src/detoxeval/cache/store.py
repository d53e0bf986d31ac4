"""One model's values, as immutable Parquet parts that are only added or merged, so need no lock.

| Column   | Meaning                                                               |
|----------|-----------------------------------------------------------------------|
| `key`    | Hash of the texts that were given to the model                        |
| `tokens` | Hash of the token ids that it read                                    |
| `origin` | When, and in which flush, the row was first written. Sorts by age     |
| `cut`    | Whether the input reached the model's limit of tokens                 |
| `value`  | What the model returned, as a fixed number of 32-bit floats or texts  |

A part is named by the hash of its bytes, so its name is unique and is its checksum too.
"""

import hashlib
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from json.encoder import encode_basestring_ascii
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from detoxeval.core.errors import StorageError
from detoxeval.core.files import check_format, write_bytes, write_json, writing
from detoxeval.core.parquet import note_of, to_parquet
from detoxeval.core.signatures import DIGEST_GLOB, digest

FORMAT = 1


class DamagedPartError(Exception):
    """The bytes of a part are not those that were written."""


def list_parts(folder: Path) -> list[Path]:
    """The parts in a folder. A file with another kind of name is not ours."""
    return sorted(folder.glob(f"{DIGEST_GLOB}.parquet"))


def write_part(folder: Path, rows: pl.DataFrame) -> Path:
    """Store `rows` as a new part, and return its path."""
    # Hashes and floats hardly compress, and reading them raw is several times faster.
    data = to_parquet(rows, {"format": FORMAT}, compress=False)
    path = folder / f"{digest(data)}.parquet"
    write_bytes(path, data, durable=True)
    return path


def read_part(path: Path, columns: list[str] | None = None) -> pl.DataFrame:
    """A part's rows, once its checksum and its format are checked."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise  # Compacted meanwhile, which is the caller's to handle.
    except OSError as error:
        raise StorageError(f"Cannot read the cache's part {path}: {error.strerror}.") from error
    if digest(data) != path.stem:
        raise DamagedPartError(path)
    check_format(path, note_of(data).get("format"), FORMAT)
    return pl.read_parquet(data, columns=columns)


Values = NDArray[Any]
"""A row for each input: 32-bit floats, or a generator's texts."""

DESCRIPTION = "model.json"
DAMAGED_SUFFIX = ".damaged"

_INDEX = pl.Schema({"key": pl.Binary, "tokens": pl.Binary, "origin": pl.Binary, "cut": pl.Boolean})
_READ_ATTEMPTS = 5


def input_key(texts: Sequence[str | None]) -> bytes:
    """The 16-byte digest of an input's texts, under which its value is stored."""
    # This is `json.dumps(texts)` in half the time, which counts a million times in a large run.
    parts = ["null" if text is None else encode_basestring_ascii(text) for text in texts]
    return hashlib.sha256(f"[{', '.join(parts)}]".encode()).digest()[:16]


class ModelCache:
    """One model's cached values, which are the parts under `root/signature`.

    Texts with the same token ids have one value: the oldest. So a part that arrives later never
    changes an answer, and two jobs that computed the same input agree from then on.
    """

    def __init__(self, root: Path, signature: str) -> None:
        self.folder = root / signature
        self.damaged: list[Path] = []
        self._indexes: dict[str, pl.DataFrame] = {}

    def keys(self) -> set[bytes]:
        """The `input_key` of every input that has a value."""
        return set(self._index()["key"].to_list())

    def size(self) -> int:
        """The number of stored rows."""
        return self._index().height

    def tokens(self) -> set[bytes]:
        """The digest of every sequence of token ids that has a value."""
        return set(self._index()["tokens"].to_list())

    def truncated(self) -> set[bytes]:
        """The keys of the inputs that reached the model's limit of tokens."""
        return set(self._index().filter("cut")["key"])

    def read(self, keys: Sequence[bytes], *, by: str = "key") -> Values:
        """A row of values for each of `keys`: input keys, or token digests if `by` is 'tokens'."""
        for _ in range(_READ_ATTEMPTS):
            try:
                return self._gather(self._locate(keys, by))
            except FileNotFoundError:
                continue  # Compacted meanwhile: the rows are in a part that the next listing has.
            except DamagedPartError as error:
                self._indexes.pop(error.args[0].name)
        raise StorageError(f"The cache at {self.folder} kept changing while it was read.")

    def write(
        self, keys: Sequence[bytes], tokens: Sequence[bytes], values: Values, cut: Sequence[bool]
    ) -> None:
        """Add one part, with a row for each key."""
        origin = time.time_ns().to_bytes(8) + os.urandom(8)
        rows = pl.DataFrame([keys, tokens, [origin] * len(keys), cut], _INDEX, orient="col")
        column = (
            pl.Series("value", values.tolist(), pl.Array(pl.String, values.shape[1]))
            if values.dtype == object
            else pl.Series("value", values)
        )
        write_part(self.folder, rows.with_columns(column))

    def describe(self, description: Mapping[str, object]) -> None:
        """Say whose values these are, for whoever looks into the folder."""
        write_json(self.folder / DESCRIPTION, description)

    def set_aside_damaged(self) -> None:
        """Rename the parts that were found damaged, so that they are not read again."""
        for path in self.damaged:
            with writing(path), suppress(FileNotFoundError):  # Another job may have done it.
                path.replace(path.with_suffix(DAMAGED_SUFFIX))

    def _index(self) -> pl.DataFrame:
        """Every sound row but for its value, with the part and the position that hold it."""
        while True:
            self.damaged = []
            paths = list_parts(self.folder)
            try:
                indexes = [self._index_of(path) for path in paths]
            except FileNotFoundError:
                if paths == list_parts(self.folder):
                    raise
                continue
            return pl.concat([_located(_INDEX.to_frame(), ""), *indexes])

    def _index_of(self, path: Path) -> pl.DataFrame:
        if path.name not in self._indexes:
            try:
                self._indexes[path.name] = _located(read_part(path, _INDEX.names()), path.name)
            except DamagedPartError:
                self.damaged.append(path)
                return _located(_INDEX.to_frame(), path.name)
        return self._indexes[path.name]

    def _locate(self, keys: Sequence[bytes], by: str) -> pl.DataFrame:
        """For each key, the part and the position of the oldest row that has its token ids."""
        index = self._index()
        wanted = pl.DataFrame({by: keys}, {by: pl.Binary}).with_row_index("target")
        if by == "key":
            wanted = wanted.join(_oldest(index, wanted["key"]), on="key", how="left")
        oldest = _oldest(index, wanted["tokens"])
        located = wanted.select("target", "tokens").join(oldest, on="tokens", how="left")
        if absent := located["part"].null_count():
            raise StorageError(
                f"{absent:,} values were removed from {self.folder}, or damaged, during this run. "
                "Run the same command again to compute them."
            )
        return located

    def _gather(self, located: pl.DataFrame) -> Values:
        """Read the values that `_locate` found, in the order in which they were asked for."""
        values = np.empty((0, 0), np.float32)
        for (part,), rows in located.group_by("part"):
            stored = read_part(self.folder / part, ["value"])["value"].gather(rows["position"])
            block = stored.to_numpy()
            if not len(values):
                values = np.empty((located.height, block.shape[1]), block.dtype)
            values[rows["target"].to_numpy()] = block
        return values


def _oldest(index: pl.DataFrame, wanted: pl.Series) -> pl.DataFrame:
    """The oldest row for each wanted value of the column that has the name of `wanted`."""
    rows = index.join(wanted.to_frame(), on=wanted.name, how="semi", maintain_order="left")
    return rows.sort("origin", maintain_order=True).unique(wanted.name, keep="first")


def _located(rows: pl.DataFrame, part: str) -> pl.DataFrame:
    return rows.with_row_index("position").with_columns(part=pl.lit(part))
