"""An example to learn from: a source, an output, and whichever labels are known."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from math import nan
from random import Random
from typing import TypeVar

import regex

_Item = TypeVar("_Item")

Span = tuple[int, int]
"""The start and the end of some characters."""

# A character of Chinese or Japanese, or else a word.
_WORD = regex.compile(r"[\u3040-\u9fff]|[^\s\p{P}\u3040-\u9fff]+")


@dataclass(frozen=True)
class Text:
    """A text with its labels. NaN and None stand for those that are not known."""

    text: str
    toxicity: float = nan
    toxic_spans: tuple[Span, ...] | None = None
    changed_spans: tuple[Span, ...] | None = None
    """The words whose meaning the other text of the pair lacks or contradicts."""


@dataclass(frozen=True)
class Example:
    lang: str
    source: Text
    output: Text
    sta: float = nan
    sim: float = nan
    fl: float = nan
    weight: float = 1.0


def left_alone(lang: str, text: Text) -> Example:
    """A text as its own output, which teaches its toxicity alone."""
    return Example(lang, text, text)


def edits(before: str, after: str) -> list[tuple[Span, Span]]:
    """Each stretch of words that differs, in both texts. A side that has no words is empty."""
    words = [list(_WORD.finditer(text)) for text in (before, after)]
    old, new = ([word[0].lower() for word in side] for side in words)

    def span(side: int, start: int, end: int) -> Span:
        return (words[side][start].start(), words[side][end - 1].end()) if end > start else (0, 0)

    changes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [
        (span(0, start, end), span(1, new_start, new_end))
        for change, start, end, new_start, new_end in changes
        if change != "equal"
    ]


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


def is_drawn(text: str, one_in: int) -> bool:
    """Whether a text is among those held out. No seed changes that."""
    return zlib.crc32(text.encode()) % one_in == 0


def some(items: Sequence[_Item], most: int, chance: Random) -> list[_Item]:
    return chance.sample(items, min(most, len(items)))
