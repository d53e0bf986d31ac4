"""Text files as grids: tables with any separator and quoting, and lines without a header."""

import csv
import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from detoxeval.config.schema import Limits
from detoxeval.core.errors import Finding, InputError
from detoxeval.ingest.grids import CellGrid, Row, bounded, is_blank, lines
from detoxeval.ingest.headers import HEADER_ROWS, SOURCE, TEXT, Header, Headings

_DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar", " ": "space"}
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_SPACED_HEADER = re.compile(r'"[^"]+"( "[^"]+")+')  # As R's write.table has it by default.
_STRAY_CR = "\ud800"  # Stands for a CR inside a text, which `csv` refuses. No decoded text has it.
_ONE_WORD = re.compile(r'"?[A-Za-z0-9_.-]+"?')
_HEADING = r'"?[A-Za-z_][A-Za-z0-9_-]*( [A-Za-z0-9_-]+){0,2}"?'
_HEADINGS = re.compile(rf"[\t,;]?{_HEADING}([\t,;]{_HEADING})+")
_FAIRSEQ_HYPOTHESIS = re.compile(r"^([DH])-[0-9]+\t-?[0-9][0-9.e-]*\t", re.MULTILINE)


@dataclass(frozen=True)
class Delimited:
    """One text, and what is known of what it should hold."""

    name: str
    text: str
    headings: Headings
    sources: Collection[str]
    limits: Limits
    first_line: int = 1
    """The number of the text's first line, which is 0 if a header was put before the file's."""
    delimiters: str = "\t,;|"

    @cached_property
    def top(self) -> list[str]:
        """The lines among which the header is looked for."""
        return [line[:20_000] for line in islice(lines(self.text), HEADER_ROWS)] or [""]

    @cached_property
    def delimiter(self) -> str:
        """The one under which the header names most columns."""

        def merit(delimiter: str) -> tuple[int, int, bool]:
            header, named = self.best_row(delimiter)
            expected = (delimiter == ",") == self.name.lower().endswith(".csv")
            return named, self.top[header].count(delimiter), expected

        spaced = _SPACED_HEADER.fullmatch(self.top[0])
        return " " if spaced else max(self.delimiters, key=merit)

    @property
    def promises_table(self) -> bool:
        return self.name.lower().endswith((".tsv", ".tab", ".csv"))

    def best_row(self, delimiter: str) -> tuple[int, int]:
        return self.headings.best_row([Row(0, line.split(delimiter)) for line in self.top])

    def read(self, findings: list[Finding]) -> CellGrid:
        """The table under the reading that makes it well-formed, or has more known sources."""
        literal = self._grid(self._literal_rows())
        header = self.headings.find(literal)
        literal_fault = self._fault(literal)
        if '"' not in self.text:
            if literal_fault:
                raise literal_fault
            return literal
        try:
            quoted = self.read_quoted()
        except InputError as quoted_fault:
            if literal_fault:
                # The reading that got further is likelier to be the writer's.
                raise max(quoted_fault, literal_fault, key=lambda fault: fault.line or 0) from None
            return self._unquoted(literal, header, quoted_fault, findings)
        if literal_fault or literal.rows == quoted.rows:
            return quoted
        return self._choose(literal, quoted, header, findings)

    def read_quoted(self) -> CellGrid:
        """The table, if a quotation mark at the start of a cell always quotes it."""
        try:
            grid = self._grid(self._quoted_rows())
            if fault := self._fault(grid):
                raise fault
        except InputError as fault:
            # R writes \" for a quotation mark, and leaves every other backslash as it is.
            if fault.code == "malformed" and '\\"' in self.text:
                return replace(self, text=self.text.replace('\\"', '""')).read_quoted()
            raise
        return grid

    def _grid(self, rows: Iterator[Row]) -> CellGrid:
        found = bounded(self.name, rows, self.limits)
        position, _ = self.headings.best_row(found)
        if self._has_row_names(found, position):
            found[position].cells.insert(0, "")
        return CellGrid(self.name, found)

    def _has_row_names(self, rows: list[Row], header: int) -> bool:
        """Whether each row begins with a number that has no heading, as R writes them."""
        # Under a bare header, the spare cell could as well come from a comma in each text.
        like_r = self.delimiter == "\t" or self.top[0].startswith('"')
        body = rows[header + 1 :] if like_r else []
        return any(row.cells and row.cells[-1].strip() for row in body) and all(
            len(row.cells) == len(rows[header].cells) + 1 and row.cells[0].strip('"').isdigit()
            for row in body
            if not is_blank(row)
        )

    def _literal_rows(self) -> Iterator[Row]:
        for number, line in enumerate(lines(self.text), start=self.first_line):
            yield Row(number, line.split(self.delimiter))

    def _quoted_rows(self) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), self.limits.text_characters + 1))
        titles, _ = self.best_row(self.delimiter)
        yield from islice(self._literal_rows(), titles)
        stream = (
            re.sub(r"\r(?!\r*\n?\Z)", _STRAY_CR, line) if "\r" in line else line
            for line in islice(lines(self.text, with_ends=True), titles, None)
        )
        # A space after each separator stands before the quotation mark, and is not part of a text.
        spaced = f"{self.delimiter} "
        padded = f'{spaced}"' in self.text and (
            spaced in self.top[titles] or self._spaces_every_cell()
        )
        reader = csv.reader(stream, delimiter=self.delimiter, skipinitialspace=padded, strict=True)
        line = start = self.first_line + titles
        has_cr = "\r" in self.text
        try:
            for cells in reader:
                if has_cr:
                    cells = [cell.replace(_STRAY_CR, "\r") for cell in cells]
                yield Row(line, cells or [""])
                line = start + reader.line_num
        except csv.Error as error:
            raise InputError(
                "malformed",
                f"{self.name}, line {line}: a quotation mark opens a cell and is not closed at its "
                f'end ({error}). Is the file complete? Inside a quoted cell, write " twice.',
                line,
            ) from error

    def _spaces_every_cell(self) -> bool:
        """Whether each separator below the header and outside quotes has a space after it."""
        below = self.top[self.best_row(self.delimiter)[0] + 1 :]
        bare = _QUOTED.sub("x", "\n".join(below)) + "\n"
        return bare.count(self.delimiter) == bare.count(f"{self.delimiter} ") > 0

    def _choose(
        self, literal: CellGrid, quoted: CellGrid, header: Header, findings: list[Finding]
    ) -> CellGrid:
        """Both readings give a well-formed table, and they differ."""
        lead = self._known(quoted) - self._known(literal)
        if lead > 0 or any('"' in cell for cell in header.cells):
            return quoted
        # Read literally, a quoted separator looks like a spare cell, and a quoted line break like
        # two rows whose last cells were trimmed.
        if lead == 0 and _misfits(literal, header) > _misfits(quoted, header):
            return quoted
        marked = _cells_with_quotes(literal, header)
        # A writer that quotes never leaves a quotation mark in a cell that it did not quote.
        bare = not all(
            _QUOTED.fullmatch(cell) or _QUOTED.fullmatch(cell.replace('\\"', ""))
            for _, cell in marked
        )
        # With one column, only the quotation marks show that a text runs over several lines.
        spanning = len(header.cells) == 1 and len(quoted.rows) < len(literal.rows)
        if lead < 0 or not marked or (bare and not spanning):
            return self._unquoted(literal, header, None, findings)
        if not any('""' in cell[1:-1] or cell == '""' for _, cell in marked):
            outcome = "They were dropped, as the official evaluator does. To keep them,"
            findings.append(self._guess(marked[0][0], outcome))
        return quoted

    def _guess(self, line: int, outcome: str) -> Finding:
        message = (
            f"{self.name}, line {line}: nothing shows whether the quotation marks around a cell "
            f"belong to its text. {outcome} write the file with pandas or as JSON Lines."
        )
        return Finding("warning", "quoting_guessed", message, line=line)

    def _unquoted(
        self, literal: CellGrid, header: Header, fault: InputError | None, findings: list[Finding]
    ) -> CellGrid:
        marked = _cells_with_quotes(literal, header)
        whole = [cell for _, cell in marked if _QUOTED.fullmatch(cell) and '""' in cell[1:-1]]
        # Quoted but for a slip or a cut: read literally, every quoted text would be changed.
        if fault and (
            (whole and 2 * len(whole) >= len(marked)) or self._is_all_quoted(literal, header)
        ):
            raise fault
        wrapped = [line for line, cell in marked if _QUOTED.fullmatch(cell)]
        if fault and 2 * len(wrapped) > len(marked):
            findings.append(self._guess(wrapped[0], "They were kept. To be sure,"))
        message = f"{self.name} is not quoted, so its quotation marks were read as text."
        findings.append(Finding("note", "unquoted", message))
        return literal

    def _is_all_quoted(self, literal: CellGrid, header: Header) -> bool:
        """Nobody puts quotation marks around a column's name, or around every source, as text."""
        rows, at = literal.rows[header.position + 1 :], header.first(SOURCE)
        sources = [row.cells[at] for row in rows if at is not None and at < len(row.cells)]
        added = sum(cell not in self.sources and cell[1:-1] in self.sources for cell in sources)
        return any('"' in cell for cell in header.cells) or 2 * added > len(rows)

    def _known(self, grid: CellGrid) -> int:
        return sum(cell in self.sources for row in grid.rows for cell in row.cells)

    def _fault(self, grid: CellGrid) -> InputError | None:
        """The error for the first row that has the wrong number of cells."""
        header = self.headings.find(grid)
        for row in grid.rows[header.position + 1 :]:
            if len(row.cells) != len(header.cells) and not self._is_harmless(row, header):
                return InputError(
                    "malformed",
                    f"{self.name}, line {row.line}: {len(row.cells)} cells where the header has "
                    f"{len(header.cells)}. A text with a {_DELIMITERS[self.delimiter]} or a line "
                    "break must be in quotation marks. If this is the last line, the file may be "
                    "cut off.",
                    row.line,
                )
        return None

    def _is_harmless(self, row: Row, header: Header) -> bool:
        """Editors add and trim empty cells at the end of a line."""
        if is_blank(row):
            return True
        if len(row.cells) > len(header.cells):
            return is_blank(Row(0, row.cells[len(header.cells) :]))
        if max(header.key_columns, default=0) >= len(row.cells):
            return False
        # A lone cell may be the rest of a text that holds a line break.
        if len(row.cells) > 1 or SOURCE not in self.headings.kind.usual_names:
            return True
        return header.first(SOURCE) == 0 and row.cells[0] in self.sources


def _misfits(grid: CellGrid, header: Header) -> int:
    rows = grid.rows[header.position :]
    return sum(len(row.cells) != len(header.cells) for row in rows if not is_blank(row))


def _cells_with_quotes(grid: CellGrid, header: Header) -> list[tuple[int, str]]:
    """Each with its line, and without any space before it."""
    rows = grid.rows[header.position :]
    padded = any(cell.startswith(" ") for cell in header.cells)
    cells = ((row.line, cell) for row in rows for cell in row.cells if '"' in cell)
    return [(line, cell.removeprefix(" ") if padded else cell) for line, cell in cells]


def has_header(table: Delimited) -> bool:
    """A lone heading counts below the first line only where the suffix promises a table."""
    position, named = table.best_row(table.delimiter)
    # Under a row of unknown headings, 'Input:' is likelier a line of a prompt in a quoted cell.
    may_have_title = table.promises_table and not _HEADINGS.fullmatch(table.top[0])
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


def read_headerless(table: Delimited, role: str, findings: list[Finding]) -> CellGrid:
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
        is_table = 2 * alike > len(rows) if delimiter == "\t" else is_csv and alike == len(rows)
        if is_table:
            raise table.headings.missing(table.name, rows[0], role)
    if table.promises_table:
        first = table.top[0]
        if _ONE_WORD.fullmatch(first) or _HEADINGS.fullmatch(first):  # Likelier than a text.
            raise table.headings.missing(table.name, re.split("[\t,;]", first), role)
        message = f"{table.name} has no header, so its first line {first[:40]!r} is a text."
        findings.append(Finding("warning" if role == SOURCE else "note", "no_header", message))
        # Split at tabs, so that a comma stays in its text whether or not that is quoted.
        return _under_header(table, (role,), "\t", findings)
    rows_of_lines = (Row(at, [line]) for at, line in enumerate(lines(table.text), start=1))
    body = bounded(table.name, rows_of_lines, table.limits)
    return CellGrid(table.name, [Row(0, [role]), *body], has_own_header=False)


def _under_header(
    table: Delimited, roles: tuple[str, ...], delimiter: str, findings: list[Finding]
) -> CellGrid:
    text = f"{delimiter.join(roles)}\n{table.text}"
    grid = replace(table, text=text, first_line=0, delimiters=delimiter).read(findings)
    return replace(grid, has_own_header=False)
