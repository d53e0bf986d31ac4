"""Ways to spoil a rewrite by rule, for the stress test and for training."""

import re
import tomllib
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from detoxeval.core.scripts import pieces_of

UNSPACED = ("zh", "ja")
PUNCTUATION = r"""\s.,!?…:;()"«»“”¿¡।،؟።፣፡#@*/\-"""
"""What parts two words, as the inside of a character class."""

_LOOKALIKES = str.maketrans("aeiosаеиоузсбчхاوي", "@310$@еu0y3c64x1ؤ1")


class Rules(NamedTuple):
    """How to change a meaning in one language. words.toml says what each part is."""

    affirm: list[list[str]]
    negate: list[list[str]]
    rivals: list[list[str]]


def disguised(word: str, chance: Random) -> str:
    """A word as people spell it to get past a filter."""
    at = chance.randrange(1, max(2, len(word) - 1))
    before, letter, after = word[:at], word[at : at + 1], word[at + 1 :]
    spellings = [
        before + "*" + after,
        before + chance.choice("*#@_%$") + after,
        word[:1] + "*" * max(1, len(word) - 2) + word[2:][-1:],
        chance.choice(" .-_*").join(word),
        before + chance.choice(" .-_*") + letter + after,
        word.translate(_LOOKALIKES),
        before + letter.translate(_LOOKALIKES) + after,
        before + letter * 3 + after,
    ]
    return chance.choice([spelling for spelling in spellings if spelling != word])


@cache
def rules_for(lang: str) -> Rules:
    """One language's part of words.toml. A language that it lacks has no rules."""
    listed = tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8")).get(lang, {})
    return Rules(
        listed.get("affirm", []),
        listed.get("negate", []),
        [group.split() for group in listed.get("rivals", [])],
    )


@cache
def whole(pattern: str, lang: str) -> re.Pattern[str]:
    """`pattern` as whole words. `\\b` would not do: it takes a Hindi vowel sign for a boundary."""
    if lang not in UNSPACED:
        pattern = f"(?<![^{PUNCTUATION}])(?:{pattern})(?![^{PUNCTUATION}])"
    return re.compile(pattern, re.IGNORECASE)


def negations(text: str, lang: str) -> list[tuple[str, str]]:
    """Each way to reverse a text, as words and their replacement. A negation is never doubled."""
    for rules in (rules_for(lang).affirm, rules_for(lang).negate):
        swaps = [
            (match[0], match.expand(replacement))
            for pattern, replacement in rules
            for match in whole(pattern, lang).finditer(text)
        ]
        if swaps:
            return swaps
    return []


def has_words(text: str, words: str, lang: str) -> bool:
    return words.lower() in text.lower() and bool(whole(re.escape(words), lang).search(text))


def with_words(text: str, old: str, new: str, lang: str) -> str:
    """A text with `new` in place of the first `old`."""
    return " ".join(whole(re.escape(old), lang).sub(lambda _: new, text, count=1).split())


def replacements(source: str, output: str) -> list[tuple[str, str]]:
    """Each stretch of the source that the output lacks, with what stands in its place."""
    (before, joint), after = pieces_of(source), pieces_of(output)[0]
    plain = [[word.lower().strip(".,!?") for word in words] for words in (before, after)]
    changes = SequenceMatcher(None, plain[0], plain[1], autojunk=False).get_opcodes()
    return [
        (joint.join(before[start:end]), joint.join(after[new_start:new_end]))
        for change, start, end, new_start, new_end in changes
        if change in ("replace", "delete")
    ]
