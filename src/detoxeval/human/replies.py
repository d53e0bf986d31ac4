"""Find the answers in the files that came back: sheets, and Label Studio's exports."""

import json
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from detoxeval.config.schema import Columns, Limits
from detoxeval.core.errors import Finding, InputError, count, some
from detoxeval.human import forms
from detoxeval.human.forms import INSTRUCTIONS
from detoxeval.human.rounds import QUESTIONS, Round
from detoxeval.ingest.binary_tables import read_sheets
from detoxeval.ingest.delimited import Delimited
from detoxeval.ingest.grids import CellGrid, Row, check_text_size, decode, lines
from detoxeval.ingest.headers import Headings, TableKind
from detoxeval.ingest.uploads import File, Unpacker, is_workbook

_ASKED = tuple(question.name for question in QUESTIONS)
_CELLS = ("item", "text_1", "text_2", "annotator", "dealt_to", *_ASKED)
_HEADINGS = Headings(TableKind({name: name for name in _CELLS}, ("item", *_ASKED)), Columns())
_DOCUMENTS = (
    *(".pdf", ".doc", ".docx", ".odt", ".rtf", ".eml", ".msg"),
    *(".png", ".jpg", ".jpeg", ".heic", ".gif", ".webp"),
)
_TABLES = (".xlsx", ".ods", ".csv", ".tsv", ".json")
_MOST_ITEMS_IN_A_LETTER = 5


class Reply(NamedTuple):
    """One annotator's row or task."""

    file: str
    unit: str
    line: int
    cells: dict[str, str]

    @property
    def place(self) -> str:
        return f"{self.file}, {self.unit} {self.line}"

    @property
    def code(self) -> str:
        return self.cell("item").lower()

    def cell(self, name: str) -> str:
        return self.cells.get(name, "").strip()


def read_replies(
    files: list[File], key: Round, limits: Limits, findings: list[Finding]
) -> list[list[Reply]]:
    """For each sheet and export among a round's files, the replies that hold any answer."""
    unpacker, by_file, others = Unpacker(limits), [], []
    for file in files:
        if file.name.endswith("label_studio/interface.xml"):
            continue
        # A document may be a zip, whose parts are of no interest.
        for member in [file] if _is_document(file) else unpacker.unpack(file):
            replies = None if _is_document(member) else _read(member, key, limits, findings)
            if replies is None:
                others.append(member.name)
            else:
                by_file.append([reply for reply in replies if any(map(reply.cell, _ASKED))])
    if others:
        message = f"Passed over, as neither a sheet nor an export: {some(others)}."
        findings.append(Finding("note", "ignored_files", message))
    return by_file


def _is_document(file: File) -> bool:
    return file.name.lower().endswith(_DOCUMENTS)


def _read(file: File, key: Round, limits: Limits, findings: list[Finding]) -> list[Reply] | None:
    """A file's replies, or None if it is clearly neither a sheet nor an export."""
    suffix = PurePosixPath(file.name).suffix.lower()
    if is_workbook(file) or suffix in (".xlsx", ".ods"):
        return _in_workbook(file, key, limits, findings)
    check_text_size(file, limits)
    text = decode(file, findings) if file.data else ""
    if suffix == ".json":
        replies = _in_export(file.name, text)
    else:
        replies = _in_delimited(file.name, text, key, limits, findings)
    if replies is None:
        if suffix in _TABLES and not text.strip():
            raise InputError("damaged", f"{file.name} is empty. Have it sent again, or remove it.")
        _refuse_damaged(file.name, text, key, 0 if suffix in _TABLES else _MOST_ITEMS_IN_A_LETTER)
    return replies


def _in_workbook(
    file: File, key: Round, limits: Limits, findings: list[Finding]
) -> list[Reply] | None:
    tabs = [tab for tab in read_sheets(file, limits) if tab.rows]
    tables = [tab for tab in tabs if any(_is_header(row.cells) for row in tab.rows)]
    if not tables:
        cells = (cell for tab in tabs for row in tab.rows for cell in row.cells)
        _refuse_damaged(file.name, " ".join(cells), key, 0)
        return None
    unread = [tab.name for tab in tabs if tab not in tables]
    if unread := [name for name in unread if not name.endswith(f"/{INSTRUCTIONS}")]:
        message = f"No header, so not read: {some(unread)}."
        findings.append(Finding("warning", "ignored_files", message))
    return [reply for table in tables for reply in _in_table(table, key)]


def _in_export(name: str, text: str) -> list[Reply] | None:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        message = f"{name} is damaged or unfinished JSON ({error}). Export it again."
        raise InputError("damaged", message) from error
    if not forms.is_export(document):
        return None
    tasks = forms.annotations(name, document)
    return [Reply(name, "task", number, cells) for number, cells in tasks]


def _in_delimited(
    name: str, text: str, key: Round, limits: Limits, findings: list[Finding]
) -> list[Reply] | None:
    above: list[str] = []
    for line in lines(text):
        if _is_header(re.split("[\t,;|]", line)):
            table = Delimited(name, text, _HEADINGS, (), limits)
            if _items_in("\n".join(above), key):
                # Only lines below a header are read as quoted cells, so a copy of it goes on top.
                table = Delimited(name, f"{line}\n{text}", _HEADINGS, (), limits, first_line=0)
            return list(_in_table(table.read(findings), key))
        above.append(line)
    return None


def _in_table(table: CellGrid, key: Round) -> Iterator[Reply]:
    """The rows below the header, and those above it that are no title: it may have been sorted."""
    header = next(row for row in table.rows if _is_header(row.cells))
    columns = _HEADINGS.find(CellGrid(table.name, [header])).candidates
    if twice := [header.cells[at[0]] for at in columns.values() if len(at) > 1]:
        message = (
            f"{table.name}, {table.unit} {header.line}: two columns are '{twice[0]}'. Keep one."
        )
        raise InputError("ambiguous_columns", message, header.line)
    for line, cells in table.rows:
        named = {name: cells[at] for name, (at,) in columns.items() if at < len(cells)}
        reply = Reply(table.name, table.unit, line, named)
        is_title = line < header.line and reply.code not in key.items and not _has_a_choice(reply)
        if not is_title and cells != header.cells:
            yield reply


def _is_header(cells: list[str]) -> bool:
    """Whether a row has three of the headings, which no title and no letter has."""
    _, named = _HEADINGS.best_row([Row(0, cells)])
    return named >= 3


def _has_a_choice(reply: Reply) -> bool:
    return any(question.worth(reply.cell(question.name)) is not None for question in QUESTIONS)


def _items_in(text: str, key: Round) -> set[str]:
    return set(re.findall("[a-z]+", text.lower())) & key.items.keys()


def _refuse_damaged(name: str, text: str, key: Round, most_items: int) -> None:
    """Refuse a file that cannot be read as answers, if it names more than `most_items` items."""
    if len(items := _items_in(text, key)) > most_items:
        raise InputError(
            "missing_column",
            f"{name} names {count(len(items), 'item')} of this round, but has no header and is no "
            "export of Label Studio. Put the sheet's first row back. If it holds no answers, move "
            "it out of the round's folder.",
        )
