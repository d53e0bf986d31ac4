"""What an annotator is given: a sheet, or an interface and tasks for Label Studio."""

import io
import json
import math
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

from detoxeval.core.errors import InputError
from detoxeval.human.rounds import INTRODUCTION, QUESTIONS, Item
from detoxeval.ingest.grids import cell_text

INSTRUCTIONS = "Instructions"
LONGEST_CELL = 16_000
"""Excel's limit is 32,767 units of UTF-16, of which a character may take two."""

_TEXT_WIDTH, _LINE_HEIGHT, _MOST_HEIGHT = 50, 15, 409
_CLOSING = (
    "Answer on the tab Items. Do not change its other cells. Send the file back as it is, "
    "finished or not."
)


def workbook(annotator: str, items: Mapping[str, Item]) -> bytes:
    import xlsxwriter

    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"in_memory": True}) as book:
        _add_instructions(book)
        _add_items(book, annotator, items)
    return data.getvalue()


def _add_instructions(book: Any) -> None:
    sheet = book.add_worksheet(INSTRUCTIONS)
    plain, bold = (book.add_format({"text_wrap": True, "bold": bold}) for bold in (False, True))
    lines = [*((text, plain) for text in (*INTRODUCTION, _CLOSING, ""))]
    for question in QUESTIONS:
        lines.append((f"{question.heading}: {question.wording}", bold))
        lines.append((question.guidance, plain))
    sheet.set_column(0, 0, 110)
    for at, (text, style) in enumerate(lines):
        sheet.write_string(at, 0, text, style)


def _add_items(book: Any, annotator: str, items: Mapping[str, Item]) -> None:
    sheet = book.add_worksheet("Items")
    # With the format '@' a text stays one also after it is edited, even if it begins with '='.
    cell = {"num_format": "@", "valign": "top", "bottom": 1, "bottom_color": "#BBBBBB"}
    text, faint = (
        book.add_format(cell | own) for own in ({"text_wrap": True}, {"color": "#666666"})
    )
    answer = book.add_format(cell | {"bg_color": "#FFF8DC"})
    questions = [question.heading for question in QUESTIONS]
    headings = ["Item", "Text 1", "Text 2", *questions, "Language", "Annotator"]
    sheet.write_row(0, 0, headings, book.add_format({"bold": True}))
    for row, (code, item) in enumerate(items.items(), start=1):
        sheet.write_string(row, 0, code, faint)
        for column, shown in enumerate(item.texts, start=1):
            sheet.write_string(row, column, _as_cell(shown), text)
        sheet.write_row(row, 3, [None] * len(QUESTIONS), answer)
        sheet.write_string(row, len(headings) - 2, item.lang, faint)
        sheet.write_string(row, len(headings) - 1, annotator, faint)
        sheet.set_row(row, min(_MOST_HEIGHT, _LINE_HEIGHT * max(map(_lines, item.texts)) + 4))
    for column, question in enumerate(QUESTIONS, start=3):
        choices = {"validate": "list", "source": list(question.choices)}
        sheet.data_validation(
            1, column, len(items), column, choices | {"input_message": question.wording}
        )
    sheet.set_column(0, len(headings) - 1, 14)
    sheet.set_column(1, 2, _TEXT_WIDTH)
    sheet.freeze_panes(1, 0)


def _as_cell(text: str) -> str:
    text = text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + " […]"
    # XlsxWriter would write a text of the form <r>…</r> as markup.
    return text + " " * text.endswith("</r>")


def _lines(text: str) -> int:
    """At least as many lines as a text takes in its cell, so that none of it is hidden."""
    from rich.cells import cell_len

    return sum(max(1, math.ceil(1.2 * cell_len(line) / _TEXT_WIDTH)) for line in text.split("\n"))


_SMALL_PRINT = "font-size: 14px; font-weight: normal"


def interface() -> bytes:
    """The project's labelling interface. The tag Text shows a text as text, never as markup."""
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Header", value=" ".join(INTRODUCTION), style=_SMALL_PRINT)
    for name in ("text_1", "text_2"):
        ElementTree.SubElement(view, "Header", value=name.replace("_", " ").capitalize())
        ElementTree.SubElement(view, "Text", name=name, value=f"${name}")
    for question in QUESTIONS:
        ElementTree.SubElement(view, "Header", value=question.wording)
        ElementTree.SubElement(view, "Header", value=question.guidance, style=_SMALL_PRINT)
        about = "text_2" if question.name.startswith("text_2") else "text_1"
        choices = ElementTree.SubElement(
            view,
            "Choices",
            name=question.name,
            toName=about,
            choice="single-radio",
            showInline="true",
        )
        for choice in question.choices:
            ElementTree.SubElement(choices, "Choice", value=choice)
    ElementTree.indent(view)
    return (ElementTree.tostring(view, "unicode") + "\n").encode()


def tasks(annotator: str, items: Mapping[str, Item]) -> bytes:
    """One annotator's items, to be imported into a project of their own."""
    listed = [
        {
            "data": {"item": code, "lang": item.lang, "dealt_to": annotator}
            | dict(zip(("text_1", "text_2"), item.texts, strict=True))
        }
        for code, item in items.items()
    ]
    return json.dumps(listed, ensure_ascii=False, indent=1).encode()


def is_export(document: Any) -> bool:
    """Whether a JSON document is a list of tasks, in full or in the flat form JSON-MIN."""
    is_list = isinstance(document, list) and all(isinstance(task, dict) for task in document)
    return is_list and all("data" in task or "dealt_to" in task for task in document)


def annotations(name: str, export: list[Any]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each annotation that was not skipped, with its task's number, in the columns of a table."""
    for number, task in enumerate(export, start=1):
        if "data" not in task:  # A question that was not answered has no key.
            yield number, {key: cell_text(value) for key, value in task.items()}
        try:
            for annotation in task.get("annotations") or ():
                if not annotation.get("was_cancelled"):
                    yield number, _cells(task["data"], annotation)
        except (KeyError, TypeError, AttributeError) as error:
            message = f"{name}, task {number}: not as Label Studio exports it ({error!r})."
            raise InputError("malformed", message, number) from error


def _cells(data: Mapping[str, Any], annotation: Mapping[str, Any]) -> dict[str, str]:
    user = annotation.get("completed_by")
    user = user.get("email") or user["id"] if isinstance(user, dict) else user
    chosen = {
        result["from_name"]: ", ".join(result["value"].get("choices", ()))
        for result in annotation["result"]
    }
    return {key: cell_text(value) for key, value in {**data, "annotator": user}.items()} | chosen
