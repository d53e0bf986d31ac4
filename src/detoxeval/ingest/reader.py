"""The one reader: from an upload's files to records, without the files that are no data."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from detoxeval.config.schema import Limits, Reading
from detoxeval.core.errors import Finding, InputError, Severity, count, some
from detoxeval.core.languages import any_language_of_file, language_code, language_of_file
from detoxeval.ingest.binary_tables import read_parquet_grid, read_sheets
from detoxeval.ingest.delimited import Delimited, has_header, read_headerless, refuse_fairseq_log
from detoxeval.ingest.grids import CellGrid, Row, check_text_size, decode, is_blank
from detoxeval.ingest.headers import (
    LEXICON,
    LOG_NAMES,
    SOURCE,
    SUBMISSION,
    TEXT,
    Headings,
    TableKind,
)
from detoxeval.ingest.json_tables import Unnesting, is_json, read_json
from detoxeval.ingest.records import Known, Record, RecordMaker
from detoxeval.ingest.uploads import (
    TABLE_SUFFIXES,
    File,
    Unpacker,
    check_limit,
    is_paperwork,
    is_unfinished,
    is_workbook,
)

_SEARCHED_BYTES = 20_000
_FOREIGN_SUFFIXES = (".rar", ".7z", ".tar", ".tgz", ".bz2", ".xz", ".xls", ".pkl", ".pdf")
_PARQUET_START = b"PAR1\x15"  # With the first byte of a header, since a text may begin 'PAR1'.

_Outcome = list[Record] | InputError
"""What came of reading one of several files."""


@dataclass
class Reader:
    """Reads one upload, and collects the findings and the headings that it meets."""

    kind: TableKind
    reading: Reading
    known: Known = field(default_factory=Known)
    findings: list[Finding] = field(default_factory=list)
    headings_met: set[str] = field(default_factory=set)
    log_paths: Sequence[str] | None = None
    """Unless None, the upload is a log: its other fields and these paths are kept."""
    _team_file: str | None = None
    _has_several_files: bool = False
    _rows: int = 0
    _characters: int = 0

    def read(self, upload: list[File]) -> list[Record]:
        if self.kind is SUBMISSION and len(upload) == 1 and "/" not in upload[0].name:
            self._team_file = upload[0].name
        try:
            with naming_guesses(self.findings):
                return self._read_upload(upload)
        except MemoryError:
            message = f"{upload[0].name} is too large for the memory that is allowed here."
            raise InputError("too_large", message) from None

    @cached_property
    def _headings(self) -> Headings:
        has_own_sources = self.log_paths is not None and not self.known.sources
        return Headings(self.kind, self.reading.columns, LOG_NAMES if has_own_sources else {})

    @cached_property
    def _unnesting(self) -> Unnesting:
        names = (*self._headings.given.values(), *(self.log_paths or ()))
        return Unnesting([name for name in names if "." in name], self.log_paths is not None)

    def _read_upload(self, upload: list[File]) -> list[Record]:
        unpacker = Unpacker(self.reading.limits)
        files = [member for file in upload for member in unpacker.unpack(file)]
        self._has_several_files = len(files) > 1
        records = self._read_file(files[0]) if len(files) == 1 else self._read_data_files(files)
        if not records:
            names = some([file.name for file in files or upload]) or "The folder"
            raise InputError("no_rows", f"{names} holds no rows.")
        return records

    def _read_data_files(self, files: list[File]) -> list[Record]:
        """The records of those files that are data. Unless they answer a test set, every table is.

        Files without a table's suffix, such as `en.hyp`, are tried only if no table is data, or if
        those that are only repeat the test set, as a `source.txt` beside the outputs does.
        """
        offered = [f for f in files if not (is_paperwork(_last_part(f)) or is_unfinished(f.name))]
        tables = [file for file in offered if file.name.lower().endswith(TABLE_SUFFIXES)]
        outcomes: dict[File, _Outcome] = {}
        copies: list[File] = []
        for data in (tables, [file for file in offered if file not in tables]):
            outcomes |= {file: self._attempt(file) for file in data}
            if self.kind.line_role == TEXT:
                data = [file for file in data if _is_data(file, outcomes[file], self.known)]
                copies += [file for file in data if _copies_test_set(outcomes[file], self.known)]
            if set(data) - set(copies):
                break
        else:
            # Where nothing is data, it is the files' own faults that the sender needs to hear.
            data = copies or list(outcomes)
        if ignored := [file.name for file in files if file not in data]:
            severity: Severity = "warning" if set(outcomes) - set(data) else "note"
            self._report(severity, "ignored_files", f"Not read as data: {some(ignored)}.")
        records = []
        for file in data:
            if isinstance(outcome := outcomes[file], InputError):
                raise outcome
            records += outcome
        return records

    def _attempt(self, file: File) -> _Outcome:
        try:
            return self._read_file(file)
        except InputError as error:
            if error.code == "too_large":
                raise
            return error

    def _read_file(self, file: File) -> list[Record]:
        records = [record for grid in self._grids(file) for record in self._records(grid)]
        self._rows += len(records)
        self._characters += sum(len(r.source or "") + sum(map(len, r.texts)) for r in records)
        check_limit(file.name, "rows", self._rows, self.reading.limits)
        check_limit(file.name, "unpacked_mb", self._characters, self.reading.limits)
        return records

    def _grids(self, file: File) -> list[CellGrid]:
        name, limits, line_role = file.name.lower(), self.reading.limits, self.kind.line_role
        if name.endswith(_FOREIGN_SUFFIXES):
            message = f"{file.name} is in a format that is not read. Send a TSV, or a zip of one."
            raise InputError("unreadable", message)
        if is_workbook(file) or name.endswith((".xlsx", ".ods")):
            return self._sheets(file)
        if file.data.startswith(_PARQUET_START) or name.endswith(".parquet"):
            return [read_parquet_grid(file, limits, self._unnesting)]
        check_text_size(file, limits)
        text = decode(file, self.findings)
        if not text or text.isspace():
            self._report("warning", "no_rows", f"{file.name} is empty.")
            return []
        if is_json(name, text):
            return [read_json(file.name, text, limits, line_role, self._unnesting)]
        refuse_fairseq_log(file.name, text)
        table = Delimited(file.name, text, self._headings, self.known.sources, limits)
        if line_role and not has_header(table):
            return [read_headerless(table, line_role, self.findings)]
        return [table.read(self.findings)]

    def _sheets(self, file: File) -> list[CellGrid]:
        sheets = [sheet for sheet in read_sheets(file, self.reading.limits) if sheet.rows]
        tables = [sheet for sheet in sheets if self._headings.best_row(sheet.rows)[1]]
        if tables and (ignored := [sheet.name for sheet in sheets if sheet not in tables]):
            self._report("warning", "ignored_files", f"No header, so not read: {some(ignored)}.")
        return tables or sheets

    def _records(self, grid: CellGrid) -> list[Record]:
        header = self._headings.find(grid)
        check_limit(grid.name, "columns", _filled_cells(header.cells), self.reading.limits)
        if grid.has_own_header:
            self.headings_met.update(cell[:200] for cell in header.cells)
        rows = self._body(grid, header.position)
        maker = RecordMaker(
            grid.name,
            grid.unit,
            header,
            rows,
            self._headings,
            self.known,
            self.findings,
            keeps_fields=self.log_paths is not None,
        )
        return maker.records(self.reading, self._language_of)

    def _body(self, grid: CellGrid, position: int) -> list[Row]:
        """The rows below the header, without what an editor or a typist put around them."""
        header, below = grid.rows[position], grid.rows[position + 1 :]
        if self.kind.line_role == SOURCE and not grid.has_own_header:
            while below and is_blank(below[-1]):
                below.pop()
            return below
        # Where nothing else says which row it is, a blank one is an empty text and holds its place.
        positional = self.kind.line_role == TEXT and len(header.cells) == 1
        body = [row for row in below if positional or not is_blank(row)]
        # Files that were joined end to end repeat their header.
        rows = [row for row in body if row.cells != header.cells]
        titles = [row for row in grid.rows[:position] if not is_blank(row)]
        self._check_titles(grid, header, titles, rows)
        if skipped := len(titles) + len(body) - len(rows):
            message = f"{grid.name}: skipped {count(skipped, grid.unit)} of title or header."
            self._report("note", "skipped_lines", message)
        if not rows:
            self._report("warning", "no_rows", f"{grid.name} has a header and no rows.")
        return self._unpadded(grid, rows) if _is_padded(header) else rows

    def _unpadded(self, grid: CellGrid, rows: list[Row]) -> list[Row]:
        """The rows below a header that has a space after each separator, less theirs if all do."""
        if rows and all(map(_is_padded, rows)):
            message = f"{grid.name} has a space after every separator, which was not read as text."
            self._report("warning", "padded_cells", message)
            return [Row(at, [first, *(cell[1:] for cell in rest)]) for at, (first, *rest) in rows]
        if spaced := [at for at, cells in rows if any(cell.startswith(" ") for cell in cells[1:])]:
            message = (
                f"{grid.name} has a space after only some separators ({grid.unit} {some(spaced)}), "
                "which was read as text. If it is no part of the texts, save the file without it."
            )
            self._report("warning", "padded_cells", message)
        return rows

    def _check_titles(
        self, grid: CellGrid, header: Row, titles: list[Row], rows: list[Row]
    ) -> None:
        """Object to rows above the header that are as full as those below, as after a sorting."""
        if not (titles and rows):
            return
        fewest = max(2, min(_filled_cells(row.cells) for row in rows))
        if full := [row for row in titles if _filled_cells(row.cells) >= fewest]:
            message = (
                f"{grid.name}: the header is in {grid.unit} {header.line}, below what looks like "
                f"{count(len(full), 'row')} of the table. If it was sorted with them, move it back "
                "to the top."
            )
            if len(full) > 1:
                raise InputError("malformed", message, header.line)
            self._report("warning", "skipped_lines", message)  # It may be a row of group headings.

    def _language_of(self, name: str) -> str | None:
        """The language of a file that has no column for it."""
        first, _, below = name.partition("/")
        languages, given = self.known.languages, self.reading.language
        if self._team_file and self._team_file.startswith(first):
            # The file bears the team's name, and 'de-tox' is not German.
            team = language_code(first.partition(".")[0])
            named = language_of_file(below, languages) or (team if team in languages else None)
        else:
            named = language_of_file(name, languages)
        # A test set may be in any language. But a lone hr.txt is not Croatian against `language`.
        if self.kind.line_role == SOURCE and (self._has_several_files or not given):
            named = named or any_language_of_file(name)
        if given and named not in (None, given):
            raise InputError(
                "no_language",
                f"{name} names the language '{named}', and `language` says '{given}'. Add a "
                "column 'lang', or drop one of the two.",
            )
        return given or named

    def _report(self, severity: Severity, code: str, message: str) -> None:
        self.findings.append(Finding(severity, code, message))


def read_lexicon(files: list[File], limits: Limits) -> frozenset[str]:
    """The entries of a lexicon, as the union over its files.

    Those of a Parquet file are taken exactly, as the task's baseline takes them. Elsewhere a space
    at an end is a slip.
    """
    records = Reader(LEXICON, Reading(limits=limits)).read(files)
    entries = ((record.source or "", record.file.endswith(".parquet")) for record in records)
    if words := frozenset(text if exact else text.strip() for text, exact in entries) - {""}:
        return words
    raise InputError("no_rows", f"The lexicon {files[0].name} has no entries.")


@contextmanager
def naming_guesses(findings: list[Finding]) -> Iterator[None]:
    """Add to an error any guess at an encoding that came before it, which may be its cause."""
    try:
        yield
    except InputError as error:
        raise InputError(error.code, with_guesses(str(error), findings), error.line) from error


def with_guesses(message: str, findings: Iterable[Finding]) -> str:
    guesses = (finding.message for finding in findings if finding.code == "encoding_guessed")
    return " ".join([message, *(guess for guess in guesses if guess not in message)])


def _is_data(file: File, outcome: _Outcome, known: Known) -> bool:
    if language_of_file(_last_part(file), known.languages):
        return True
    if isinstance(outcome, InputError):
        start = file.data[:_SEARCHED_BYTES]
        is_table = file.name.lower().endswith(TABLE_SUFFIXES)
        return (
            (is_table and outcome.code != "missing_column")
            or file.name.lower().endswith((".parquet", ".xlsx"))
            or any(len(source) > 9 and source.encode() in start for source in known.sources)
        )
    if len(outcome) == 1 and outcome[0].unit == "record":  # A config may have a key 'output'.
        return outcome[0].source in known.sources
    labelled = any(record.source is not None or record.id for record in outcome)
    answered = sum(bool(record.texts[0].strip()) for record in outcome)
    # Beside other files, only the number of its lines shows that a plain text answers the test set.
    fits = any(answered <= size <= len(outcome) for size in known.sizes)
    in_languages = len({record.lang for record in outcome}) > 1
    return labelled or fits or in_languages or bool(language_of_file(file.name, known.languages))


def _copies_test_set(outcome: _Outcome, known: Known) -> bool:
    """Whether a file's texts are all sources, or all references."""
    texts = set() if isinstance(outcome, InputError) else {record.texts[0] for record in outcome}
    return bool(texts) and (texts <= set(known.sources) or texts <= set(known.references))


def _last_part(file: File) -> str:
    return PurePosixPath(file.name).name


def _filled_cells(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_padded(row: Row) -> bool:
    return len(row.cells) > 1 and all(cell.startswith(" ") for cell in row.cells[1:])
