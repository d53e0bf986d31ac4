"""Text files without a header: one text a line, or a source and its output."""

import csv
import re
import shlex
from dataclasses import replace

from detoxeval.core.errors import InputError
from detoxeval.core.findings import Finding
from detoxeval.ingest.decoding import lines
from detoxeval.ingest.delimited import Delimited
from detoxeval.ingest.grids import Grid, Row, bounded
from detoxeval.ingest.kinds import SOURCE, TEXT

_TABLE_SUFFIXES = (".tsv", ".tab", ".csv")
_ONE_WORD = re.compile(r'"?[A-Za-z0-9_.-]+"?')
_HEADING = r'"?[A-Za-z_][A-Za-z0-9_-]*( [A-Za-z0-9_-]+){0,2}"?'
_HEADINGS = re.compile(rf"[\t,;]?{_HEADING}([\t,;]{_HEADING})+")
_FAIRSEQ_HYPOTHESIS = re.compile(r"^([DH])-[0-9]+\t-?[0-9][0-9.e-]*\t", re.MULTILINE)


def has_header(table: Delimited) -> bool:
    """A lone heading counts below the first line only where the suffix promises a table."""
    position, named = table.best_row(table.delimiter)
    # Under a row of unknown headings, 'Input:' is likelier a line of a prompt in a quoted cell.
    may_have_title = _promises_table(table) and not _HEADINGS.fullmatch(table.top[0])
    return named > 1 or (named == 1 and (position == 0 or may_have_title))


def refuse_fairseq_log(name: str, text: str) -> None:
    """Its hypotheses stand among sources and scores, in the order of their lengths."""
    if kinds := _FAIRSEQ_HYPOTHESIS.findall(text):
        kind = "D" if "D" in kinds else "H"  # D is detokenised, and older logs lack it.
        raise InputError(
            "unreadable",
            f"{name} is a log of fairseq-generate. Make a text file of it with "
            f"`grep ^{kind}- {shlex.quote(name)} | sort -V | cut -f3- > outputs.txt`.",
        )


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
        first = table.top[0]
        if _ONE_WORD.fullmatch(first) or _HEADINGS.fullmatch(first):  # Likelier than a text.
            raise table.headings.missing(table.name, re.split("[\t,;]", first), role)
        message = f"{table.name} has no header, so its first line {first[:40]!r} is a text."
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
