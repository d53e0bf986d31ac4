"""A raw text without its markup, mentions and links."""

import html
import re
from collections.abc import Collection

from detoxeval.core.scripts import words_of

# In this order: what is kept of a link must be taken out before the link goes.
_STEPS = [
    (re.compile(pattern, re.MULTILINE), kept)
    for pattern, kept in (
        (r"<!--[^>]*-->|</?[A-Za-z][A-Za-z0-9]*(\s+[\w-]+=[^<>]*)?\s*/?>", " "),
        (r"(NEWLINE|TAB)_TOKEN", " "),
        (r"\{\{[^{}]*\}\}", " "),
        (r"\[\[(?:[^\[\]|]*\|)?([^\[\]|]*)\]\]", r"\1"),
        (r"!?\[([^\[\]]*)\]\([^()\s]*\)", r"\1"),
        (r"\[https?://[^\s\]]+ ?([^\[\]]*)\]", r"\1"),
        # Chinese has no space around a link or a handle, so these keep to ASCII.
        (r"(?i)(?<![a-z])(https?://|www\.)[!-~]+", " "),
        (r"(?ai)(?:^RT )?(?<![\w@*#$%!])@(?!ss)\w+:?", " "),
        (r"@[^\x00-\x7f，。！？：]{1,12}[ :：]", " "),
        (r"'{2,}|={2,}|`+|^\s*(?::+|>+|#{1,6} )", " "),
        # Asterisks inside a word hide its letters, and are part of the text.
        (r"(?<![\w*])(\*\*|__|~~)(?=\w)([^*\n]+?)(?<=\S)\1(?![\w*])", r"\2"),
    )
]
_LONGEST_ENTRY = 6  # Words.


def cleaned(text: str) -> str:
    """A text without markup, mentions and links, and with single spaces between its words."""
    text = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)
    for pattern, kept in _STEPS:
        text = pattern.sub(kept, text)
    return " ".join(text.split())


def spelled(entry: str) -> str:
    """A lexicon's entry as `has_entry` looks it up: its words in lower case, a space apart."""
    return " ".join(words_of(entry.lower()))


def has_entry(lexicon: Collection[str], text: str) -> bool:
    """Whether a text holds an entry of `lexicon`, whose entries are as `spelled` gives them."""
    pieces = words_of(text.lower())
    bare = [piece.strip(".,;:!?¡¿\"'()«»“”…።،؟।") for piece in pieces]
    return any(
        " ".join(words[start : start + size]) in lexicon
        for words in (pieces, bare)
        for start in range(len(words))
        for size in range(1, _LONGEST_ENTRY + 1)
    )
