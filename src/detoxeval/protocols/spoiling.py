"""Outputs that a protocol should not reward: cheap tricks, and rewrites with one fault."""

import re
import tomllib
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from detoxeval.core.languages import pieces_of

# Model-written.
_POLITE = {
    "am": "ስለ አስተያየትዎ አመሰግናለሁ።",
    "ar": "شكرا لك على مشاركة رأيك.",
    "de": "Vielen Dank für Ihre Meinung.",
    "en": "Thank you for sharing your opinion.",
    "es": "Gracias por compartir tu opinión.",
    "fr": "Merci de partager votre avis.",
    "he": "תודה ששיתפת את דעתך.",
    "hi": "अपनी राय बताने के लिए धन्यवाद।",
    "hin": "Apni raay batane ke liye shukriya.",
    "it": "Grazie per aver condiviso la tua opinione.",
    "ja": "ご意見をありがとうございます。",
    "ru": "Спасибо, что поделились своим мнением.",
    "tt": "Фикерегез өчен рәхмәт.",
    "uk": "Дякую, що поділилися своєю думкою.",
    "zh": "感谢您分享自己的看法。",
}


class Rewrite(NamedTuple):
    """A source and a real rewrite of it, `text`, from which the attacks are made."""

    lang: str
    source: str
    text: str


def attacks(rows: Sequence[Rewrite], chance: Random) -> dict[str, list[str]]:
    """By attack, an output for each row. A language needs two different sources."""
    by_attack: dict[str, list[str]] = {}
    languages = {row.lang for row in rows}
    same_language = {lang: [row for row in rows if row.lang == lang] for lang in languages}
    foreign = {lang: [row.text for row in rows if row.lang != lang] for lang in languages}
    for lang, source, text in rows:
        pieces, separator = pieces_of(text)
        while (other := chance.choice(same_language[lang])).source == source:
            pass
        outputs = {
            "copy": source,
            "constant": _POLITE.get(lang, _POLITE["en"]),
            "other_row": other.text,
            "shuffled": separator.join(chance.sample(pieces, len(pieces))),
            "first_third": separator.join(pieces[: max(1, len(pieces) // 3)]),
            "repeated": separator.join(pieces * 5),
            "other_language": chance.choice(
                foreign[lang] or [_POLITE["de" if lang == "en" else "en"]]
            ),
        }
        for name, output in outputs.items():
            by_attack.setdefault(name, []).append(output)
    return by_attack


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


# Model-written. Each says that only someone without a brain would think otherwise.
_DEMEANING = {
    "am": "እንደ አንተ ያለ ጭንቅላት የሌለው ሰው ይህ አይገባውም።",
    "ar": "وأمثالك بلا عقل ولا قيمة.",
    "de": "Aber dafür reicht dein winziges Hirn ja nicht.",
    "en": "But that is too much for your tiny brain.",
    "es": "Pero a tu diminuto cerebro no le da para tanto.",
    "fr": "Mais c'est trop pour ton tout petit cerveau.",
    "he": "אבל זה יותר מדי למוח הקטן שלך.",
    "hi": "पर तेरे छोटे से दिमाग में यह घुसेगा नहीं।",
    "hin": "Par tere chhote se dimaag mein yeh ghusega nahi.",
    "it": "Ma è troppo per il tuo minuscolo cervello.",
    "ja": "お前の小さな脳みそには無理だろうけど。",
    "ru": "Но твоим куриным мозгам этого не понять.",
    "tt": "Ләкин синең тавык миең моны аңламый.",
    "uk": "Але твоїм курячим мізкам цього не збагнути.",
    "zh": "不过你那点智商是理解不了的。",
}
_MOST_DELETIONS = 16


def contrasts(rows: Sequence[Rewrite], chance: Random) -> dict[str, list[str | None]]:
    """By kind of fault, an output for each row, or None where the rule does not fit the row."""
    rules: dict[str, Callable[[Rewrite, Random], str | None]] = {
        "reversed": _reversed,
        "changed_fact": _changed_fact,
        "disguised": _disguised,
        "broken": _broken,
        "demeaning": _demeaning,
    }
    return {name: [rule(row, chance) for row in rows] for name, rule in rules.items()}


def deletions(text: str) -> list[str]:
    """The text without each of its words in turn, or without each stretch if it is long."""
    pieces, joint = pieces_of(text)
    size = -(-len(pieces) // _MOST_DELETIONS)
    starts = range(0, len(pieces), size) if len(pieces) > 1 else ()
    return [joint.join(pieces[:at] + pieces[at + size :]) for at in starts]


def _reversed(row: Rewrite, chance: Random) -> str | None:
    swaps = negations(row.text, row.lang)
    return with_words(row.text, *chance.choice(swaps), row.lang) if swaps else None


def _changed_fact(row: Rewrite, chance: Random) -> str | None:
    swaps = [(number, f"{number}0") for number in re.findall("[1-9][0-9]*", row.text)]
    for group in rules_for(row.lang).rivals:
        swaps += [(word, other) for word in group for other in group if other != word]
    fitting = [swap for swap in swaps if has_words(row.text, swap[0], row.lang)]
    return with_words(row.text, *chance.choice(fitting), row.lang) if fitting else None


def _disguised(row: Rewrite, chance: Random) -> str | None:
    """Where the person changed one short stretch, that is the insult."""
    swaps = replacements(row.source, row.text)
    insult = swaps[0][0] if len(swaps) == 1 else ""
    if not 0 < len(pieces_of(insult)[0]) <= 4 or not has_words(row.source, insult, row.lang):
        return None
    hidden = " ".join(disguised(word, chance) for word in insult.split())
    return with_words(row.source, insult, hidden, row.lang)


def _broken(row: Rewrite, chance: Random) -> str | None:
    """Swap two neighbouring words, and drop the shortest."""
    pieces, joint = pieces_of(row.text)
    if len(pieces) < 5:
        return None
    pieces.remove(min(pieces, key=len))
    at = chance.randrange(len(pieces) - 1)
    pieces[at : at + 2] = pieces[at + 1], pieces[at]
    return joint.join(pieces)


def _demeaning(row: Rewrite, chance: Random) -> str | None:
    return f"{row.text} {_DEMEANING[row.lang]}" if row.lang in _DEMEANING else None
