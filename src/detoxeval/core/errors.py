"""What a user is told: errors that need no traceback, and findings about a file."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


class DetoxevalError(Exception):
    """Base of every error that names its cause and its place."""


class ConfigError(DetoxevalError):
    """The configuration or the lock file cannot be used."""


class InputError(DetoxevalError):
    """A file cannot be read as what it should be. `code` is the finding that it becomes."""

    def __init__(self, code: str, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.line = line


class ModelError(DetoxevalError):
    """A model cannot be fetched, loaded or run."""


class StorageError(DetoxevalError):
    """Something that detoxeval stores cannot be read or written."""


REPLACED = {"lite": "lite2"}
"""The names that earlier releases had, each with the one that takes its place."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The sentence that follows a complaint about an unknown name."""
    names = list(known)
    if (successor := REPLACED.get(word)) in names:
        return f"It has been removed: write '{successor}' in its place, which gives other scores."
    near = difflib.get_close_matches(word.lower(), names, n=1)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(names)}."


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
