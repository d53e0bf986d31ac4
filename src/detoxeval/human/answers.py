"""Read what annotators sent back, as sheets or Label Studio's exports, and undo the blinding."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import polars as pl

from detoxeval.config.schema import Columns, Limits
from detoxeval.core.errors import Finding, InputError, count, some
from detoxeval.human.rounds import INSTRUCTIONS, INTERFACE, KEY, QUESTIONS, Item, Round, read_key
from detoxeval.ingest.binary_tables import read_sheets
from detoxeval.ingest.delimited import Delimited
from detoxeval.ingest.grids import CellGrid, Row, cell_text, check_text_size, decode, lines
from detoxeval.ingest.headers import Headings, TableKind, heading_key
from detoxeval.ingest.labels import JUDGEMENTS
from detoxeval.ingest.uploads import File, Unpacker, is_workbook

_MOST_NAMED = 5
_ASKED = tuple(question.name for question in QUESTIONS)
_CELLS = ("item", "text_1", "text_2", "annotator", "dealt_to", *_ASKED)
_HEADINGS = Headings(TableKind({name: name for name in _CELLS}, ("item", *_ASKED)), Columns())
_DOCUMENTS = (
    *(".pdf", ".doc", ".docx", ".odt", ".rtf", ".eml", ".msg"),
    *(".png", ".jpg", ".jpeg", ".heic", ".gif", ".webp"),
)
_TABLES = (".xlsx", ".ods", ".csv", ".tsv", ".json")
_MOST_ITEMS_IN_A_LETTER = 5


class FormReply(NamedTuple):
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


def is_round(files: list[File]) -> bool:
    return any(map(_is_key, files))


def _is_key(file: File) -> bool:
    path = PurePosixPath(file.name)
    return path.name == KEY and path.parent.name not in ("answers", "label_studio")


def read_round(files: list[File], limits: Limits, findings: list[Finding]) -> pl.DataFrame:
    """The `JUDGEMENTS` of a round's folder: what was answered, and what was only dealt."""
    keys = list(filter(_is_key, files))
    if len(keys) > 1:
        names = some([key.name for key in keys])
        raise InputError("malformed", f"It holds several rounds ({names}). List each one's folder.")
    key, judgements = read_key(keys[0]), list[dict[str, Any]]()
    returned = [file for file in files if file is not keys[0]]
    by_file = _read_replies(returned, key, limits, findings)
    _check(key, [reply for replies in by_file for reply in replies])
    named = [pair for replies in by_file for pair in _named(key, replies, findings)]
    for annotator, reply in named:
        item = key.items[reply.code]
        said = {"annotator": annotator, "item": reply.code, "vote": f"{annotator} {reply.code}"}
        place = {"file": reply.file, "line": reply.line}
        judgements += _for_each_writer(item, said | place | _labels(item, reply))
    for annotator, codes in key.dealt.items():
        for code in codes:
            judgements += _for_each_writer(key.items[code], {"annotator": annotator, "item": code})
    failed = {"output": "", "sta": 0.0, "sim": 0.0, "fl": 0.0, "unanswered": True}
    judgements += [silent.model_dump() | failed for silent in key.unanswered]
    return pl.DataFrame(judgements, JUDGEMENTS)


def _named(
    key: Round, replies: list[FormReply], findings: list[Finding]
) -> Iterator[tuple[str, FormReply]]:
    """One file's replies, each with its annotator's name.

    Label Studio knows its users by number. Where each one did the tasks of one annotator, that
    annotator's name serves. Otherwise a project was shared, and only the numbers tell people apart.
    """
    signed: dict[tuple[str, str], list[FormReply]] = {}
    for reply in replies:
        signed.setdefault((reply.cell("dealt_to"), reply.cell("annotator")), []).append(reply)
    is_shared = any(len(set(side)) < len(signed) for side in zip(*signed, strict=True))
    for (dealt_to, user), own in signed.items():
        if dealt_to and is_shared:
            name = f"user {user}"
        else:
            name = _as_dealt(key, dealt_to or user, own, findings)
        yield from ((name, reply) for reply in own)


def _as_dealt(key: Round, name: str, replies: list[FormReply], findings: list[Finding]) -> str:
    """The annotator of the key who gave the `replies` that are signed with `name`."""
    first, codes = replies[0], {reply.code for reply in replies}
    if not name:
        message = f"{first.place}: 'Annotator' is empty. Fill in whose answers these are."
        raise InputError("malformed", message, first.line)
    holders = [annotator for annotator, dealt in key.dealt.items() if codes <= set(dealt)]
    alike = [annotator for annotator in key.dealt if heading_key(annotator) == heading_key(name)]
    meant = [name] if name in key.dealt else alike or holders
    if len(meant) != 1:
        message = (
            f"{first.place}: 'Annotator' is {name[:40]!r}, who is not in {KEY}. Write the name "
            f"that the sheet was dealt to: {some(meant or list(key.dealt))}."
        )
        raise InputError("malformed", message, first.line)
    (annotator,) = meant
    if strays := [reply for reply in replies if reply.code not in key.dealt[annotator]]:
        message = (
            f"{strays[0].place}: the item {strays[0].code} was not dealt to {annotator}. Under "
            "'Annotator', write the name that the sheet was dealt to."
        )
        raise InputError("malformed", message, strays[0].line)
    if not alike:
        message = (
            f"{first.file}: the answers signed {name[:40]!r} count as {annotator}'s, since "
            "nobody else was dealt those items."
        )
        findings.append(Finding("note", "renamed_annotator", message))
    return annotator


def _check(key: Round, replies: list[FormReply]) -> None:
    """Refuse the replies that fit no item, and the answers that are none of the choices."""
    pairs = {tuple(map(_letters, item.texts)) for item in key.items.values()}
    problems = []
    for reply in replies:
        item = key.items.get(reply.code)
        shown = tuple(_letters(reply.cell(name)) for name in ("text_1", "text_2"))
        if item is None:
            cause = f"the item {reply.cell('item')[:20]!r} is not in {KEY}. Is it another round's?"
            problems.append((reply, cause))
        elif all(shown) and shown in pairs and shown != tuple(map(_letters, item.texts)):
            problems.append((reply, "the texts are another item's. Was only one part sorted?"))
        for question in QUESTIONS:
            if (answer := reply.cell(question.name)) and question.worth(answer) is None:
                choices = ", ".join(question.choices)
                cause = f"'{question.heading}' is {answer[:40]!r}, and must be one of {choices}."
                problems.append((reply, cause))
    if problems:
        said = [f"{reply.place}: {cause}" for reply, cause in problems[:_MOST_NAMED]]
        if rest := len(problems) - len(said):
            said.append(f"There are {count(rest, 'more such fault')}.")
        raise InputError("malformed", " ".join(said), problems[0][0].line)


def _letters(text: str) -> str:
    """What a spreadsheet is sure to keep of a text."""
    return re.sub(r"\W+", "", text)[:1_000]


def _labels(item: Item, reply: FormReply) -> dict[str, float | None]:
    """A reply as labels of the output, and for a control how many of its answers are right."""
    toxicity, content, first, second = (
        question.worth(reply.cell(question.name)) for question in QUESTIONS
    )
    source, output = (first, second) if item.source_first else (second, first)
    labels = {
        "sta": toxicity if item.source_first or toxicity is None else 1 - toxicity,
        "sim": content,
        "fl": None if source is None or output is None else float(output >= source),
        "source_fluency": source,
        "output_fluency": output,
    }
    checks = [
        labels[name] in right for name, right in item.expected.items() if labels[name] is not None
    ]
    return labels | {"checks": len(checks), "right": sum(checks)}


def _for_each_writer(item: Item, fields: dict[str, Any]) -> list[dict[str, Any]]:
    fields = fields | {"lang": item.lang, "source": item.source, "output": item.output}
    return [fields | {"team": team, "row": row} for team, row in item.written_by] or [fields]


def _read_replies(
    files: list[File], key: Round, limits: Limits, findings: list[Finding]
) -> list[list[FormReply]]:
    """For each sheet and export among a round's files, the replies that hold any answer."""
    unpacker, by_file, others = Unpacker(limits), [], []
    for file in files:
        if file.name.endswith(INTERFACE):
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


def _read(
    file: File, key: Round, limits: Limits, findings: list[Finding]
) -> list[FormReply] | None:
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
) -> list[FormReply] | None:
    tabs = [tab for tab in read_sheets(file, limits) if tab.rows]
    tables = [tab for tab in tabs if any(_is_header(row.cells) for row in tab.rows)]
    if not tables:
        cells = (cell for tab in tabs for row in tab.rows for cell in row.cells)
        _refuse_damaged(file.name, " ".join(cells), key, 0)
        return None
    others = (tab.name for tab in tabs if tab not in tables)
    if unread := [name for name in others if not name.endswith(f"/{INSTRUCTIONS}")]:
        message = f"No header, so not read: {some(unread)}."
        findings.append(Finding("warning", "ignored_files", message))
    return [reply for table in tables for reply in _in_table(table, key)]


def _in_export(name: str, text: str) -> list[FormReply] | None:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        message = f"{name} is damaged or unfinished JSON ({error}). Export it again."
        raise InputError("damaged", message) from error
    is_list = isinstance(document, list) and all(isinstance(task, dict) for task in document)
    if is_list and all("data" in task or "dealt_to" in task for task in document):
        return list(_in_tasks(name, document))
    return None


def _in_tasks(name: str, tasks: list[dict[str, Any]]) -> Iterator[FormReply]:
    """Each annotation that was not skipped. Tasks are in full, or in the flat form JSON-MIN."""
    for number, task in enumerate(tasks, start=1):
        if "data" not in task:  # A question that was not answered has no key.
            yield FormReply(name, "task", number, _as_texts(task))
        try:
            for annotation in task.get("annotations") or ():
                if not annotation.get("was_cancelled"):
                    yield FormReply(name, "task", number, _cells(task["data"], annotation))
        except (KeyError, TypeError, AttributeError) as error:
            message = f"{name}, task {number}: not as Label Studio exports it ({error!r})."
            raise InputError("malformed", message, number) from error


def _cells(data: Mapping[str, Any], annotation: Mapping[str, Any]) -> dict[str, str]:
    user = annotation.get("completed_by")
    if isinstance(user, dict):
        user = user.get("email") or user["id"]
    chosen = {
        result["from_name"]: ", ".join(result["value"].get("choices", ()))
        for result in annotation["result"]
    }
    return _as_texts({**data, "annotator": user}) | chosen


def _as_texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {key: cell_text(value) for key, value in values.items()}


def _in_delimited(
    name: str, text: str, key: Round, limits: Limits, findings: list[Finding]
) -> list[FormReply] | None:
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


def _in_table(table: CellGrid, key: Round) -> Iterator[FormReply]:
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
        reply = FormReply(table.name, table.unit, line, named)
        is_title = line < header.line and reply.code not in key.items and not _has_a_choice(reply)
        if not is_title and cells != header.cells:
            yield reply


def _is_header(cells: list[str]) -> bool:
    """Whether a row has three of the headings, which no title and no letter has."""
    _, named = _HEADINGS.best_row([Row(0, cells)])
    return named >= 3


def _has_a_choice(reply: FormReply) -> bool:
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
