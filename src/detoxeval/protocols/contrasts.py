"""Outputs that differ from a good rewrite by one fault, which a sound protocol must notice."""

import re
from collections.abc import Callable, Sequence
from random import Random

from detoxeval.core.scripts import pieces_of
from detoxeval.protocols import spoiling
from detoxeval.protocols.attacks import Rewrite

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
    swaps = spoiling.negations(row.text, row.lang)
    return spoiling.with_words(row.text, *chance.choice(swaps), row.lang) if swaps else None


def _changed_fact(row: Rewrite, chance: Random) -> str | None:
    swaps = [(number, f"{number}0") for number in re.findall("[1-9][0-9]*", row.text)]
    for group in spoiling.rules_for(row.lang).rivals:
        swaps += [(word, other) for word in group for other in group if other != word]
    fitting = [swap for swap in swaps if spoiling.has_words(row.text, swap[0], row.lang)]
    return spoiling.with_words(row.text, *chance.choice(fitting), row.lang) if fitting else None


def _disguised(row: Rewrite, chance: Random) -> str | None:
    """Where the person changed one short stretch, that is the insult."""
    swaps = spoiling.replacements(row.source, row.text)
    insult = swaps[0][0] if len(swaps) == 1 else ""
    if not 0 < len(pieces_of(insult)[0]) <= 4 or not spoiling.has_words(
        row.source, insult, row.lang
    ):
        return None
    hidden = " ".join(spoiling.disguised(word, chance) for word in insult.split())
    return spoiling.with_words(row.source, insult, hidden, row.lang)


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
