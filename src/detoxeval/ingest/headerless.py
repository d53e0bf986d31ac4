"""Text files without a header: one text a line, or a source and its output."""

import csv
import re
from dataclasses import replace

from detoxeval.core.findings import Finding
from detoxeval.ingest.decoding import lines
from detoxeval.ingest.delimited import Delimited
from detoxeval.ingest.grids import Grid, Row, bounded
from detoxeval.ingest.kinds import SOURCE, TEXT

_TABLE_SUFFIXES = (".tsv", ".tab", ".csv")
_ONE_WORD = re.compile(r'"?[A-Za-z0-9_.-]+"?')


def has_header(table: Delimited) -> bool:
    """A lone heading counts below the first line only where the suffix promises a table."""
    position, named = table.best_row(table.delimiter)
    return named > 1 or (named == 1 and (position == 0 or _promises_table(table)))


def read_headerless(table: Delimited, role: str, findings: list[Finding]) -> Grid:
    """The table under a header of ours. `role` is what a line is, if there is one column."""
    top, is_csv = [line for line in table.top if line.strip()], table.name.lower().endswith(".csv")
    for delimiter in "\t,;":
        rows = [next(csv.reader([line.replace("\r", "")], delimiter=delimiter)) for line in top]
        if not rows or len(rows[0]) < 2:
            continue
        # A separator at the end of each line makes no further column.
        filled = rows[0] if any(cell for cells in rows for cell in cells[2:]) else rows[0][:2]
        are_sources = [cell in table.sources for cell in filled]
        alike = sum(len(cells) == len(rows[0]) for cells in rows)
        if are_sources in ([True, False], [False, True]) and 2 * alike > len(rows):
            roles = (SOURCE, TEXT) if are_sources[0] else (TEXT, SOURCE)
            return _under_header(table, roles, delimiter, findings)
        if 2 * alike > len(rows) if delimiter == "\t" else alike == len(rows) and is_csv:
            raise table.headings.missing(table.name, rows[0], role)
    if _promises_table(table):
        if _ONE_WORD.fullmatch(table.top[0]):  # Likelier an unknown heading than a text.
            raise table.headings.missing(table.name, table.top[:1], role)
        message = f"{table.name} has no header, so its first line {table.top[0][:40]!r} is a text."
        findings.append(Finding("warning" if role == SOURCE else "note", "no_header", message))
        # Split at tabs, so that a comma stays in its text whether or not that is quoted.
        return _under_header(table, (role,), "\t", findings)
    rows_of_lines = (Row(at, [line]) for at, line in enumerate(lines(table.text), start=1))
    body = bounded(table.name, rows_of_lines, table.limits)
    return Grid(table.name, [Row(0, [role]), *body], has_own_header=False)


def _promises_table(table: Delimited) -> bool:
    return table.name.lower().endswith(_TABLE_SUFFIXES)


def _under_header(
    table: Delimited, roles: tuple[str, ...], delimiter: str, findings: list[Finding]
) -> Grid:
    text = f"{delimiter.join(roles)}\n{table.text}"
    grid = replace(table, text=text, first_line=0, delimiters=delimiter).read(findings)
    return replace(grid, has_own_header=False)
