"""From bytes to text, and the grid of cells that every format is read into."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import chardet

from detoxeval.config.schema import Limits
from detoxeval.core.errors import Finding, InputError
from detoxeval.ingest.uploads import MB, File, check_limit, over_limit

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# What Windows, DOS and old Macs save the task's languages in.
_LEGACY = (
    *("cp1250", "cp1251", "cp1252", "cp1255", "cp1256", "cp850", "cp866", "koi8-u", "mac-roman"),
    *("gb18030", "big5hkscs", "cp932", "euc_jis_2004"),
)
_LINE_WITH_LF = re.compile(r".+\n?|\n")
_LINE_WITH_ANY_END = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|.+")


def decode(file: File, findings: list[Finding]) -> str:
    """The text of a file."""
    encoding = chardet.detect(
        file.data,
        max_bytes=len(file.data) + 1,
        include_encodings=_UNICODE + _LEGACY,
        prefer_superset=False,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        message = f"{file.name} does not look like text. Send a TSV with a header, in UTF-8."
        raise InputError("unreadable", message)
    if encoding not in _UNICODE:
        message = f"{file.name} is not UTF-8, and was read as {encoding}. Save it as UTF-8."
        findings.append(Finding("warning", "encoding_guessed", message))
    try:
        text = file.data.decode(encoding)
    except UnicodeDecodeError as error:
        line = file.data.count(b"\n", 0, error.start) + 1
        message = f"{file.name}, line {line}: a character is cut or broken. Is the file complete?"
        raise InputError("encoding", message, line) from error
    if "\0" in text:  # A transfer may reserve a file's room before it fills it.
        line = text.count("\n", 0, text.index("\0")) + 1
        message = f"{file.name} is not text, or is unfinished: line {line} has a zero byte."
        raise InputError("unreadable", message, line)
    return text


def lines(text: str, *, with_ends: bool = False) -> Iterator[str]:
    """The lines as `wc -l` and Python's writers see them, one at a time.

    A lone CR ends a line only in a file where most do so. Elsewhere it is part of a text, and to
    split there, as `str.splitlines` does, would shift every later row.
    """
    pattern = _LINE_WITH_ANY_END if _is_mostly_cr(text) else _LINE_WITH_LF
    whole = (match[0] for match in pattern.finditer(text))
    return whole if with_ends else (line.rstrip("\r\n") for line in whole)


def _is_mostly_cr(text: str) -> bool:
    if "\r" not in text:
        return False
    return text.count("\r") - text.count("\r\n") - text.count("\r\r\n") > text.count("\n")


CELL_BYTES = 16
"""What a cell counts for besides its text, so that a flood of empty cells is limited too."""

NESTED = "\0nested"
"""Stands for an object or a list of objects, which is an error only in a column that is read."""

_MOST_BYTES_A_CHARACTER = 12  # As a pair of JSON escapes.


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class CellGrid:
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


class JsonText(str):
    """A cell that holds a list as JSON. It can be kept as a log's field, and is no row's text."""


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
    check_limit(file.name, "unpacked_mb", len(data) + CELL_BYTES * cells, limits)


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row.cells))
