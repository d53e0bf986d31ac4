"""One row of a file, with its cells in their roles and its place."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import repeat
from typing import NamedTuple

from detoxeval.core.errors import InputError
from detoxeval.core.languages import language_code
from detoxeval.ingest.contents import LINE_NUMBER
from detoxeval.ingest.grids import NESTED, Grid, Row, TextList
from detoxeval.ingest.headers import Header
from detoxeval.ingest.layouts import Layout


class Record(NamedTuple):
    """`texts` is a row's references, or an output and then any extra columns."""

    file: str
    unit: str
    line: int
    id: str | None
    source: str | None
    lang: str | None
    texts: tuple[str, ...]
    number: int | None = None
    """What the file itself numbers the row with, as in pandas' index."""
    marks: tuple[str, ...] = ()
    """In a test set, its cell in each of the config's `marked_columns`."""

    @property
    def place(self) -> str:
        return f"{self.file}, {self.unit} {self.line}"


def records_of(
    grid: Grid, header: Header, rows: list[Row], layout: Layout, lang: str | None, *, lists: bool
) -> list[Record]:
    """`lang` serves the rows that name none. With `lists`, a cell may hold several texts."""
    single = [(position, False) for position in (layout.id, layout.source, layout.lang)]
    read = [*single, *((at, lists) for at in layout.texts), *((at, True) for at in layout.marks)]
    # Column by column, which takes a third of the time that it takes cell by cell.
    columns = {position: _column(rows, position) for position, _ in read}
    faults = [
        (at, position or 0)
        for position, may_be_list in read
        if (at := _first_misfit(columns[position], may_be_list)) is not None
    ]
    if faults:
        at, position = min(faults, key=lambda fault: fault[0])
        line, heading = rows[at].line, header.cells[position]
        message = f"{grid.name}, {grid.unit} {line}: '{heading}' must be one text."
        raise InputError("malformed", message, line)

    def by_row(positions: list[int | None]) -> Iterable[tuple[str, ...]]:
        return zip(*map(columns.__getitem__, positions), strict=True) if positions else repeat(())

    sources = layout.bare_sources or columns[layout.source]
    codes = {label: language_code(label) or lang for label in set(columns[layout.lang])}
    return list(
        map(
            partial(Record, grid.name, grid.unit),
            [row.line for row in rows],
            [cell.strip() or None for cell in columns[layout.id]],
            repeat(None) if layout.source is None else sources,
            map(codes.__getitem__, columns[layout.lang]),
            map(_flattened, by_row(layout.texts)) if lists else by_row(layout.texts),
            _numbers(rows, layout),
            by_row(layout.marks),
        )
    )


def _column(rows: list[Row], position: int | None) -> list[str]:
    """Each row's cell, which is empty where the row or the table has none."""
    if position is None:
        return [""] * len(rows)
    return [cells[position] if position < len(cells) else "" for _, cells in rows]


def _first_misfit(cells: list[str], may_be_list: bool) -> int | None:
    """The position of the first cell that holds an object, or a list where none may be."""
    kinds = [] if may_be_list else list(map(type, cells))
    found = [cells.index(NESTED)] if NESTED in cells else []
    found += [kinds.index(TextList)] if TextList in kinds else []
    return min(found, default=None)


def _flattened(cells: tuple[str, ...]) -> tuple[str, ...]:
    """The texts of some cells, of which any may be a list. An empty list is one empty text."""
    lists = (cell.texts or [""] if isinstance(cell, TextList) else [cell] for cell in cells)
    return tuple(text for texts in lists for text in texts)


def _numbers(rows: list[Row], layout: Layout) -> list[int] | list[None]:
    """The rows' own numbers. Of several such columns, one that is out of order says most."""
    columns = [[row.cells[at] for row in rows if at < len(row.cells)] for at in layout.indexes]
    if all(len(row.cells) == 1 and re.match(LINE_NUMBER, row.cells[0]) for row in rows):
        columns.append([row.cells[0] for row in rows])
    numberings = []
    for cells in columns:
        numbers = [int(match[0]) for cell in cells if (match := re.search("[0-9]{1,18}", cell))]
        if len(numbers) == len(rows):
            numberings.append(numbers)
    return max(
        numberings, key=lambda numbers: numbers != sorted(numbers), default=[None] * len(rows)
    )
