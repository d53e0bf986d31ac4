"""What every format is read into: rows of text cells that remember their place."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from detoxeval.config.schema import Limits
from detoxeval.ingest.uploads import MB, File, over_limit

CELL_BYTES = 16
"""What a cell counts for besides its text, so that a flood of empty cells is limited too."""

NESTED = "\0nested"
"""Stands for an object or a list of objects, which is an error only in a column that is read."""

_MOST_BYTES_A_CHARACTER = 12  # As a pair of JSON escapes.


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Grid:
    """`unit` is what the numbers count for a person who opens the file: lines, rows or records."""

    name: str
    rows: list[Row]
    unit: str = "line"
    has_own_header: bool = True
    """False if its first row was put there by the reader."""


class TextList(str):
    """A cell of JSON or Parquet that holds several texts, as a row's references may."""

    texts: Sequence[str]

    def __new__(cls, texts: Sequence[str]) -> Self:
        cell = super().__new__(cls, "\0".join(texts))
        cell.texts = texts
        return cell


def cell_text(value: object) -> str:
    """A typed cell as text. A missing value is empty; the words 'nan' and 'null' are text."""
    match value:
        case str():
            return value
        case None:
            return ""
        case float():
            return "" if value != value else str(int(value) if value.is_integer() else value)
        case list() if all(isinstance(item, str | None) for item in value):
            return TextList([item or "" for item in value])
        case list() | dict() | bytes():
            return NESTED
    return str(value)


def bounded(name: str, rows: Iterable[Row], limits: Limits) -> list[Row]:
    """Collect rows, stopping as soon as they pass a limit."""
    longest, most_rows, largest = limits.text_characters, limits.rows + 1, limits.unpacked_mb * MB
    kept, size = [], 0
    for row in rows:
        kept.append(row)
        cells = row.cells
        characters = sum(map(len, cells))
        size += characters + CELL_BYTES * len(cells)
        if characters > longest and max(map(len, cells)) > longest:
            raise over_limit(f"{name}, at {row.line},", "text_characters", limits)
        if len(kept) > most_rows:
            raise over_limit(name, "rows", limits)
        if size > largest:
            raise over_limit(name, "unpacked_mb", limits)
    return kept


def check_text_size(file: File, limits: Limits) -> None:
    """Refuse a text file from its bytes alone, if decoding and parsing it would pass a limit."""
    data, separators = file.data, (b"\n", b"\r", b"\t", b",", b";", b"|", b"{", b"[")
    stretch = _MOST_BYTES_A_CHARACTER * limits.text_characters + 1_000
    for start in range(0, len(data) - stretch, stretch):
        if all(data.find(separator, start, start + stretch) < 0 for separator in separators):
            line = data.count(b"\n", 0, start) + 1
            raise over_limit(f"{file.name}, at {line},", "text_characters", limits)
    cells = len(data) - len(data.translate(None, b"".join(separators)))
    if len(data) + CELL_BYTES * cells > limits.unpacked_mb * MB:
        raise over_limit(file.name, "unpacked_mb", limits)


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row.cells))
