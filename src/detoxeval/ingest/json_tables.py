"""JSON Lines, JSON in the shapes that pandas and people write, and records that are nested."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from detoxeval.config.schema import Limits
from detoxeval.core.errors import InputError
from detoxeval.ingest.grids import CellGrid, JsonText, Row, bounded, cell_text, lines
from detoxeval.ingest.uploads import check_limit

_START = re.compile(r'\s*((\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*\n\s*")')
# Whole pairs and escaped backslashes come first, so that only a lone half fills the group.
_SURROGATES = re.compile(r"(?i)\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f][0-9a-f]{2}))")
_INDEX = ""  # The heading that pandas gives its index in a CSV.


@dataclass(frozen=True)
class Unnesting:
    """Which of a record's nested values become columns, each named by its path."""

    paths: Sequence[str] = ()
    """Such as `choices.0.text`, or `messages.-1.content` for the last of a list."""
    every_field: bool = False

    def columns_of(self, record: dict[str, Any]) -> dict[str, Any]:
        """A column of the very name of a path comes before what the path leads to."""
        columns = dict(_leaves(record)) if self.every_field else record
        return columns | self.at_paths(record)

    def at_paths(self, record: dict[str, Any]) -> dict[str, Any]:
        found = {}
        for path in self.paths:
            value: Any = record
            for step in [path] if path in record else path.split("."):
                if isinstance(value, list) and re.fullmatch("-?[0-9]{1,9}", step):
                    value = value[int(step)] if -len(value) <= int(step) < len(value) else None
                else:
                    value = value.get(step) if isinstance(value, dict) else None
            if value is not None:
                found[path] = value
        return found


def _leaves(record: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    """The values of an object and of the objects in it. A null may stand for a whole object."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{above}{key}.")
        elif isinstance(value, list):
            yield above + key, JsonText(json.dumps(value, ensure_ascii=False, default=str))
        elif value is not None:
            yield above + key, value


def is_json(name: str, text: str) -> bool:
    return name.lower().endswith((".json", ".jsonl", ".ndjson")) or bool(_START.match(text))


def read_json(
    name: str, text: str, limits: Limits, heading_of_texts: str | None, unnesting: Unnesting
) -> CellGrid:
    """The table in a JSON file. Bare texts become a column named `heading_of_texts`, if given."""
    bare = False
    # An emoji that was cut in two is no text, and becomes the mark of a lost character.
    text = _SURROGATES.sub(lambda escape: "\ufffd" if escape[1] else escape[0], text)

    def as_record(value: Any) -> Any:
        nonlocal bare
        bare = bool(heading_of_texts) and isinstance(value, str | None)
        return {heading_of_texts: value} if bare else value

    if _is_json_lines(text):
        numbered = ((at, line) for at, line in enumerate(lines(text), start=1) if line.strip())
        records = ((at, as_record(_parse(name, line, at))) for at, line in numbered)
        return CellGrid(name, rows_of(name, records, limits, unnesting), has_own_header=not bare)
    document = _parse(name, text, 1)
    if isinstance(document, dict) and document and all(key.isdigit() for key in document):
        values = map(as_record, document.values())
        table: Iterable[Any] = map(_with_index, document, values)
    elif isinstance(document, dict):
        is_record = any("." in path for path in unnesting.at_paths(document))
        inner = None if is_record else _table_in(document)
        table = [document] if inner is None else inner
    elif isinstance(document, list):
        table = map(as_record, document)
    else:
        raise InputError("malformed", f"{name} must be a list of objects, one for each row.")
    rows = rows_of(name, enumerate(table, start=1), limits, unnesting)
    return CellGrid(name, rows, unit="record", has_own_header=not bare)


def _is_json_lines(text: str) -> bool:
    """Whether a whole value stands on the first line, and more follows it."""
    first, *later = islice((line for line in lines(text) if line.strip()), 2)
    try:
        return bool(later) and isinstance(json.loads(first), dict | str)
    except (ValueError, RecursionError):
        return False


def _parse(name: str, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", error)
        raise InputError(
            "malformed", f"{name}, line {line}: not valid JSON ({cause}). Is it complete?", line
        ) from error


def _table_in(document: dict[str, Any]) -> Iterable[Any] | None:
    """The records of an object that holds a whole table, or None if it is itself a record."""
    values = list(document.values())
    columns, data, index = map(document.get, ("columns", "data", "index"))
    if isinstance(columns, list) and isinstance(data, list):  # pandas' orient="split".
        if not all(isinstance(row, list) and len(row) == len(columns) for row in data):
            return None
        records = (dict(zip(map(str, columns), row, strict=True)) for row in data)
        indexed = isinstance(index, list) and len(index) == len(data)
        return map(_with_index, index or (), records) if indexed else records
    nested = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(nested) == 1 and (len(nested[0]) > 1 or len(values) == 1):
        return nested[0]
    if values and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
    if values and all(isinstance(v, dict) and v.keys() == values[0].keys() for v in values):
        return (
            _with_index(key, {column: cells[key] for column, cells in document.items()})
            for key in values[0]
        )
    return None


def _with_index(key: Any, record: Any) -> Any:
    """A key is kept as a column, since it shows whether the rows are still in their order."""
    return {_INDEX: key} | record if isinstance(record, dict) else record


def rows_of(
    name: str, records: Iterable[tuple[int, Any]], limits: Limits, unnesting: Unnesting
) -> list[Row]:
    """A header of all keys, and a row for each numbered record."""
    columns: dict[str, None] = {}

    def cells() -> Iterator[Row]:
        for number, record in records:
            if not isinstance(record, dict):
                raise InputError("malformed", f"{name}: entry {number} is not an object.", number)
            record = unnesting.columns_of(record)
            columns.update(dict.fromkeys(record))
            check_limit(name, "columns", len(columns), limits)
            yield Row(number, [cell_text(record.get(column)) for column in columns])

    rows = bounded(name, cells(), limits)
    return [Row(0, list(columns)), *rows]
