"""Findings: the errors, warnings and notes that a user is given about a file."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]


FROM_REFERENCES = ("copied_reference", "truncated")
"""The codes of the findings on a submission that say something of the references."""


@dataclass(frozen=True)
class Finding:
    """One error, warning or note.

    `row` is the first test row concerned (from 0), and `line` the first line of the file.
    """

    severity: Severity
    code: str
    message: str
    lang: str | None = None
    row: int | None = None
    line: int | None = None


def count(number: int, noun: str) -> str:
    """A number with its noun, such as '1 row' or '1,200 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(items: list[str] | list[int], most: int = 3) -> str:
    """The first few of a list, for a message."""
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"
