"""TSV and CSV, where `"` may be pandas' quoting, R's, or just a character."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from detoxeval.config.schema import Limits
from detoxeval.core.errors import InputError
from detoxeval.core.findings import Finding
from detoxeval.ingest.decoding import lines
from detoxeval.ingest.grids import Grid, Row, bounded, is_blank
from detoxeval.ingest.headers import HEADER_ROWS, Header, Headings
from detoxeval.ingest.kinds import SOURCE

_DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar", " ": "space"}
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_SPACED_HEADER = re.compile(r'"[^"]+"( "[^"]+")+')  # As R's write.table has it by default.
_STRAY_CR = "\ud800"  # Stands for a CR inside a text, which `csv` refuses. No decoded text has it.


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

    def best_row(self, delimiter: str) -> tuple[int, int]:
        return self.headings.best_row([Row(0, line.split(delimiter)) for line in self.top])

    def read(self, findings: list[Finding]) -> Grid:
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

    def read_quoted(self) -> Grid:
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

    def _grid(self, rows: Iterator[Row]) -> Grid:
        found = bounded(self.name, rows, self.limits)
        position, _ = self.headings.best_row(found)
        if self._has_row_names(found, position):
            found[position].cells.insert(0, "")
        return Grid(self.name, found)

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

    def _choose(self, literal: Grid, quoted: Grid, header: Header, findings: list[Finding]) -> Grid:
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
        self, literal: Grid, header: Header, fault: InputError | None, findings: list[Finding]
    ) -> Grid:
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

    def _is_all_quoted(self, literal: Grid, header: Header) -> bool:
        """Nobody puts quotation marks around a column's name, or around every source, as text."""
        rows, at = literal.rows[header.position + 1 :], header.first(SOURCE)
        sources = [row.cells[at] for row in rows if at is not None and at < len(row.cells)]
        added = sum(cell not in self.sources and cell[1:-1] in self.sources for cell in sources)
        return any('"' in cell for cell in header.cells) or 2 * added > len(rows)

    def _known(self, grid: Grid) -> int:
        return sum(cell in self.sources for row in grid.rows for cell in row.cells)

    def _fault(self, grid: Grid) -> InputError | None:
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


def _misfits(grid: Grid, header: Header) -> int:
    rows = grid.rows[header.position :]
    return sum(len(row.cells) != len(header.cells) for row in rows if not is_blank(row))


def _cells_with_quotes(grid: Grid, header: Header) -> list[tuple[int, str]]:
    """Each with its line, and without any space before it."""
    rows = grid.rows[header.position :]
    padded = any(cell.startswith(" ") for cell in header.cells)
    cells = ((row.line, cell) for row in rows for cell in row.cells if '"' in cell)
    return [(line, cell.removeprefix(" ") if padded else cell) for line, cell in cells]
