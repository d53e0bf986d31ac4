"""Escape users' text for terminals, LaTeX, Markdown and CSV, so that it stays text."""

import re
import unicodedata
from functools import lru_cache
from pathlib import PurePath

import polars as pl
from anyascii import anyascii

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")

_LETTERS = {"ß": "ss", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "æ": "ae", "œ": "oe", "ı": "i"}
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # Special just after a line's \\.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
    "`": r"\`{}",
    **{
        "¿": r"\textquestiondown{}",
        "¡": r"\textexclamdown{}",
        "±": r"$\pm$",
        "°": r"$\circ$",
        "↓": r"$\downarrow$",
        "▲": r"$\bigtriangleup$",
        "▼": r"$\bigtriangledown$",
    },
    **{letter: f"{{\\{name}}}" for letter, name in _LETTERS.items()},
}
# Only those that LaTeX's default font encoding has, since the preamble is not ours.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)
_TEXT_COLUMNS = (
    *("team", "name", "kind", "other", "better", "metric", "lang", "column", "unranked"),
    *("severity", "code", "message", "reason", "protocol", "signature"),
    *("method", "seed", "checkpoint", "chosen_on", "baseline", "verdict"),
    *("annotator", "item", "file", "question"),
)
_FORMULA = r"^([=+\-@\t\r])"


def visible(text: str) -> str:
    """A text with its escape codes, line breaks and direction overrides spelled out."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def romanised(text: str) -> str:
    """A text in letters that any LaTeX set-up and font can set. Others are transliterated."""
    letters = unicodedata.normalize("NFC", visible(text))
    return letters if letters.isascii() else "".join(map(_roman, letters))


@lru_cache(maxsize=4096)  # The same names and headings stand in every table.
def latex(text: str) -> str:
    """A text romanised and escaped for LaTeX."""
    return escaped(romanised(text))


def escaped(text: str) -> str:
    """A `visible` text escaped for LaTeX, in whatever script it is."""
    letters = "".join(_LATEX.get(letter) or _accented(letter) or letter for letter in text)
    return re.sub(r"([-',])(?=\1)", r"\1{}", letters).replace("–", "{--}")  # No ligatures.


def markdown(text: str) -> str:
    """A text escaped for Markdown."""
    return re.sub(r"[\\`*_\[\]<>|&~$!#@:]", r"\\\g<0>", visible(text))


def guarded(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    return re.sub(_FORMULA, r"'\1", text)


def csv(frame: pl.DataFrame) -> bytes:
    """A frame as CSV, with every text `guarded`."""
    return frame.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1")).write_csv().encode()


def read_csv(data: bytes) -> pl.DataFrame:
    """The inverse of `csv`. A team named 007 stays a text, and an empty column is of numbers."""
    header = pl.read_csv(data, n_rows=0).columns
    kinds = {name: pl.String for name in _TEXT_COLUMNS if name in header}
    frame = pl.read_csv(data, schema_overrides=kinds, infer_schema_length=None)
    empty = (
        column.cast(pl.Float64)
        for column in frame
        if column.name not in kinds and not column.count()
    )
    return frame.with_columns(*empty).with_columns(
        pl.col(pl.String).str.replace(f"^'{_FORMULA[1:]}", "$1")
    )


def _roman(letter: str) -> str:
    if letter.isascii() or letter == "–" or letter in _LATEX or _accented(letter):
        return letter
    silent = unicodedata.category(letter) in ("Mn", "Cf") or letter.isalpha()
    return anyascii(letter) or ("" if silent else f"U+{ord(letter):04X}")


def _accented(letter: str) -> str | None:
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if not (base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS):
        return None
    return f"\\{_ACCENTS[marks[0]]}{{{base}}}"


def last_part(name: str) -> str:
    """A model's or a file's name for anyone's eyes: without the folders, if they lead outside."""
    return f"…/{PurePath(name).name}" if name.startswith(("/", "~", "..")) else name
