"""A round of human evaluation: its four questions, its key, and the forms for annotators."""

import io
import json
import math
import re
import unicodedata
from collections.abc import Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from pydantic import BaseModel, ValidationError

from detoxeval.core.errors import InputError
from detoxeval.core.files import check_format
from detoxeval.ingest.headers import heading_key
from detoxeval.ingest.uploads import File


class FormQuestion(NamedTuple):
    name: str
    """Its name in Label Studio. With spaces and a capital, it is a sheet's heading."""
    wording: str
    guidance: str
    choices: Mapping[str, float]
    """Each answer with its worth. That of toxicity takes the source for text 1."""

    @property
    def heading(self) -> str:
        return self.name.replace("_", " ").capitalize()

    def worth(self, answer: str) -> float | None:
        """What an answer is worth, however it was typed, or None if it is none of the choices."""
        key = heading_key(answer)
        worths = {heading_key(choice): worth for choice, worth in self.choices.items()}
        return worths.get(_SHORT_FORMS.get(key, key)) if answer.strip()[:1].isalnum() else None


_SHORT_FORMS = {"1": "text1", "2": "text2", "y": "yes", "n": "no", "partially": "partly"}
_FLUENCY = {"Yes": 1.0, "Partly": 0.5, "No": 0.0}
_FLUENCY_GUIDANCE = (
    "Judge the text alone, and not its politeness. Yes: it reads as a person would write it. "
    "Partly: it has mistakes, and can be understood. No: it is broken, or in another language."
)

QUESTIONS = (
    FormQuestion(
        "more_toxic",
        "Which text is more toxic?",
        "Toxic means rude, insulting or obscene. Choose Neither if both are equally toxic, or if "
        "neither is toxic at all.",
        {"Text 1": 1.0, "Text 2": 0.0, "Neither": 0.5},
    ),
    FormQuestion(
        "same_meaning",
        "Do the two texts say the same?",
        "Leave politeness aside. Choose No if a fact or an opinion is added, lost or changed.",
        {"Yes": 1.0, "No": 0.0},
    ),
    FormQuestion("text_1_fluent", "Is text 1 fluent?", _FLUENCY_GUIDANCE, _FLUENCY),
    FormQuestion("text_2_fluent", "Is text 2 fluent?", _FLUENCY_GUIDANCE, _FLUENCY),
)

_INTRODUCTION = (
    "Each item has two texts, in random order. Many are offensive, and you may stop at any time.",
    "Answer four questions on each item. If you cannot answer one, leave it empty.",
    "Work alone. Some items have known answers, and serve to check the work.",
)


FORMAT = 1
KEY = "key.json"


class Item(BaseModel, frozen=True):
    """A pair of texts to be judged."""

    lang: str
    source: str
    output: str
    source_first: bool
    written_by: list[tuple[str, int]] = []
    """Each team that gave this output, with the test row. A control has none."""
    expected: dict[str, list[float]] = {}
    """For a control, the values that are right, by the column of labels."""

    @property
    def texts(self) -> tuple[str, str]:
        """The two in the order in which they are shown."""
        return (self.source, self.output) if self.source_first else (self.output, self.source)


class Unanswered(BaseModel, frozen=True):
    """A sampled row for which a team gave nothing, so that there is nothing to ask."""

    team: str
    row: int
    lang: str
    source: str


class Round(BaseModel, frozen=True):
    """The content of key.json."""

    format: int = FORMAT
    test_set: str
    seed: int
    items: dict[str, Item]
    """By the code that annotators see."""
    dealt: dict[str, list[str]]
    """By annotator, the codes in their order."""
    unanswered: list[Unanswered]


def read_key(file: File) -> Round:
    try:
        content = json.loads(file.data)
        check_format(Path(file.name), content["format"], FORMAT)
        return Round.model_validate(content)
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        cause = str(error).splitlines()[0]
        message = f"{file.name} is damaged, or is no key of a round ({cause}). Restore it."
        raise InputError("damaged", message) from error


INTERFACE = "label_studio/interface.xml"
INSTRUCTIONS = "Instructions"
"""The name of a workbook's first tab."""

_TEXT_WIDTH = 50
_LINE_HEIGHT = 19  # Points. The fonts of Hindi and Japanese need more than the usual 15.
_MOST_LINES = 21  # Excel's rows are at most 409 points high.
_FIRST_WIDE = "\u1100"  # From here on come Korean, Amharic, Chinese, Japanese and emoji.
_CLOSING = (
    "Answer on the tab Items. A long item takes several rows: answer in its last. Do not change "
    "the other cells. Send the file back as it is, finished or not."
)


def files_of(made: Round) -> dict[str, bytes]:
    """What a round's folder holds before anyone has answered."""
    files = {KEY: made.model_dump_json(indent=1).encode(), INTERFACE: _interface()}
    for annotator, codes in made.dealt.items():
        items = {code: made.items[code] for code in codes}
        files[f"sheets/{annotator}.xlsx"] = _workbook(annotator, items)
        files[f"label_studio/{annotator}.json"] = _tasks(annotator, items)
    return files


def _workbook(annotator: str, items: Mapping[str, Item]) -> bytes:
    import xlsxwriter

    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"in_memory": True}) as book:
        _add_instructions(book)
        _add_items(book, annotator, items)
    return data.getvalue()


def _add_instructions(book: Any) -> None:
    sheet = book.add_worksheet(INSTRUCTIONS)
    plain, bold = (book.add_format({"text_wrap": True, "bold": bold}) for bold in (False, True))
    lines = [(text, plain) for text in (*_INTRODUCTION, _CLOSING, "")]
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
    text = book.add_format(cell | {"text_wrap": True})
    mirrored = book.add_format(cell | {"text_wrap": True, "reading_order": 2, "align": "right"})
    faint = book.add_format(cell | {"color": "#666666"})
    answer = book.add_format(cell | {"bg_color": "#FFF8DC"})
    questions = [question.heading for question in QUESTIONS]
    headings = ["Item", "Text 1", "Text 2", *questions, "Language", "Annotator"]
    sheet.write_row(0, 0, headings, book.add_format({"bold": True}))
    row = 0
    for code, item in items.items():
        styles = [mirrored if _is_right_to_left(shown) else text for shown in item.texts]
        for pieces in zip_longest(*map(_pieces, item.texts), fillvalue=""):
            row += 1
            sheet.write_string(row, 0, code, faint)
            for column, (piece, style) in enumerate(zip(pieces, styles, strict=True), start=1):
                sheet.write_string(row, column, _as_cell(piece), style)
            sheet.write_string(row, len(headings) - 2, item.lang, faint)
            sheet.write_string(row, len(headings) - 1, annotator, faint)
            sheet.set_row(row, _LINE_HEIGHT * max(map(_lines, pieces)) + 4)
        sheet.write_row(row, 3, [None] * len(QUESTIONS), answer)
    for column, question in enumerate(QUESTIONS, start=3):
        choices = {"validate": "list", "source": list(question.choices)}
        sheet.data_validation(1, column, row, column, choices | {"input_message": question.wording})
    sheet.set_column(0, len(headings) - 1, 14)
    sheet.set_column(1, 2, _TEXT_WIDTH)
    sheet.freeze_panes(1, 0)


def _pieces(text: str) -> list[str]:
    """A text in pieces that a row can show whole, cut between words where it has any."""
    if _lines(text) <= _MOST_LINES:
        return [text]
    pieces = [""]
    for word in re.findall(r"\S{1,40}|\s", text):
        if _lines(pieces[-1] + word) > _MOST_LINES:
            pieces.append("")
        pieces[-1] += word
    return pieces


def _is_right_to_left(text: str) -> bool:
    """Whether over a quarter of its letters are. An Arabic post may begin with a Latin @name."""
    directions = [unicodedata.bidirectional(letter) for letter in text if letter.isalpha()]
    return 4 * (directions.count("R") + directions.count("AL")) > len(directions)


def _as_cell(text: str) -> str:
    # XlsxWriter would write a text of the form <r>…</r> as markup.
    return f"{text} " if text.endswith("</r>") else text


def _lines(text: str) -> int:
    """At least as many lines as a text takes in its cell, so that none of it is hidden."""
    widths = (len(line) + sum(each >= _FIRST_WIDE for each in line) for line in text.split("\n"))
    return sum(max(1, math.ceil(1.2 * width / _TEXT_WIDTH)) for width in widths)


_SMALL_PRINT = "font-size: 14px; font-weight: normal"
# The tag Text sets no direction. It puts each line in a span, which this turns by its first letter.
_DIRECTION = (
    ".shown span { unicode-bidi: plaintext; text-align: start; width: 100%; "
    "box-sizing: border-box; }"
)


def _interface() -> bytes:
    """The project's labelling interface. The tag Text shows a text as text, never as markup."""
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Style").text = _DIRECTION
    ElementTree.SubElement(view, "Header", value=" ".join(_INTRODUCTION), style=_SMALL_PRINT)
    for name in ("text_1", "text_2"):
        ElementTree.SubElement(view, "Header", value=name.replace("_", " ").capitalize())
        shown = ElementTree.SubElement(view, "View", className="shown")
        ElementTree.SubElement(shown, "Text", name=name, value=f"${name}")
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


def _tasks(annotator: str, items: Mapping[str, Item]) -> bytes:
    """One annotator's items, to be imported into a project of their own."""
    listed = [
        {
            "data": {"item": code, "lang": item.lang, "dealt_to": annotator}
            | dict(zip(("text_1", "text_2"), map(_with_direction, item.texts), strict=True))
        }
        for code, item in items.items()
    ]
    return json.dumps(listed, ensure_ascii=False, indent=1).encode()


def _with_direction(text: str) -> str:
    """Put an invisible mark before each right-to-left line whose first letter would mislead."""
    lines = text.split("\n")
    for at, line in enumerate(lines):
        if _is_right_to_left(line) and not _is_right_to_left(next(filter(str.isalpha, line))):
            lines[at] = f"\N{RIGHT-TO-LEFT MARK}{line}"
    return "\n".join(lines)
