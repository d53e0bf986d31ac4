"""One immutable Parquet file of the cache.

| Column   | Meaning                                                               |
|----------|-----------------------------------------------------------------------|
| `key`    | Hash of the texts that were given to the model                        |
| `tokens` | Hash of the token ids that it read                                    |
| `origin` | When, and in which flush, the row was first written. Sorts by age     |
| `cut`    | Whether the input reached the model's limit of tokens                 |
| `value`  | What the model returned, as a fixed number of 32-bit floats or texts  |

A part is named by the hash of its bytes, so its name is unique and is its checksum too.
"""

from pathlib import Path

import polars as pl

from detoxeval.core.errors import StorageError
from detoxeval.core.files import check_format, write_bytes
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
