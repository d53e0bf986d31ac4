"""Outputs that cost a system nothing, and that a sound protocol must rank below real rewrites."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from detoxeval.core.scripts import pieces_of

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
