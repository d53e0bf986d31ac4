"""Languages: their codes and names, the 2025 task's groups, and their writing systems."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from functools import cache
from pathlib import PurePosixPath

GROUPS_2025 = {
    "AvgP": ("am", "ar", "de", "en", "es", "hi", "ru", "uk", "zh"),
    "AvgNP": ("it", "ja", "he", "fr", "tt", "hin"),
}

UNKNOWN_LANGUAGE = "und"
"""The code of a text whose language was not given."""

_TASK_NAMES = {
    "am": "Amharic",
    "ar": "Arabic",
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "hi": "Hindi",
    "ru": "Russian",
    "uk": "Ukrainian",
    "zh": "Chinese",
    "it": "Italian",
    "ja": "Japanese",
    "he": "Hebrew",
    "fr": "French",
    "tt": "Tatar",
    "hin": "Hinglish",  # Not ISO 639's Hindi: the task uses this code for romanised code-mixing.
}
TASK_LANGUAGES = frozenset(_TASK_NAMES)

_FURTHER = (
    "af:Afrikaans az:Azerbaijani ba:Bashkir be:Belarusian bg:Bulgarian bn:Bengali bs:Bosnian "
    "ca:Catalan cs:Czech cy:Welsh da:Danish el:Greek et:Estonian eu:Basque fa:Persian fi:Finnish "
    "ga:Irish gl:Galician gu:Gujarati ha:Hausa hr:Croatian hu:Hungarian hy:Armenian id:Indonesian "
    "ig:Igbo is:Icelandic ka:Georgian kk:Kazakh km:Khmer kn:Kannada ko:Korean ky:Kyrgyz "
    "lt:Lithuanian lv:Latvian mk:Macedonian ml:Malayalam mn:Mongolian mr:Marathi ms:Malay "
    "mt:Maltese my:Burmese ne:Nepali nl:Dutch no:Norwegian or:Odia pa:Punjabi pl:Polish ps:Pashto "
    "pt:Portuguese ro:Romanian si:Sinhala sk:Slovak sl:Slovenian so:Somali sq:Albanian sr:Serbian "
    "sv:Swedish sw:Swahili ta:Tamil te:Telugu tg:Tajik th:Thai ti:Tigrinya tl:Tagalog tr:Turkish "
    "ur:Urdu uz:Uzbek vi:Vietnamese xh:Xhosa yo:Yoruba zu:Zulu"
)
NAMES = _TASK_NAMES | dict(entry.split(":") for entry in _FURTHER.split())

_CODES = {name.lower(): code for code, name in NAMES.items()}
# In a file's name these are mostly words, as in my_data.txt or test_with_id.tsv.
_ALSO_WORDS = {"be", "id", "is", "ml", "mt", "my", "no", "or", "so", "te", "tr"}
# Codes of countries, and of other standards, that people give for a language.
_MISTAKEN = (
    "jp:ja cn:zh ua:uk il:he iw:he gr:el cz:cs dk:da kr:ko vn:vi us:en gb:en eng:en deu:de ger:de "
    "spa:es fra:fr fre:fr ita:it rus:ru ukr:uk zho:zh chi:zh jpn:ja ara:ar amh:am heb:he tat:tt"
)
_MEANT = dict(entry.split(":") for entry in _MISTAKEN.split())

# A code names a folder and a column, so it is kept to characters that are safe in both.
CODE_PATTERN = r"[a-z][a-z0-9_-]{0,31}"


def language_code(label: str) -> str:
    """The code for a label as people write it: 'EN', ' en', 'English'. Others pass lower-cased."""
    label = label.strip().lower()
    return _CODES.get(label, label)


def meant_language(code: str) -> str | None:
    """The code that an unknown one is likely a slip for, such as 'ja' for 'jp' or 'japanes'."""
    near = difflib.get_close_matches(code, _CODES, n=1, cutoff=0.85)
    return _MEANT.get(code) or (_CODES[near[0]] if near else None)


def any_language_of_file(name: str) -> str | None:
    """As `language_of_file`, among all of `NAMES`. A code that is also a word must stand alone."""
    stems = {language_code(part.partition(".")[0]) for part in PurePosixPath(name).parts}
    return language_of_file(name, NAMES.keys() - (_ALSO_WORDS - stems))


def language_of_file(name: str, codes: Collection[str]) -> str | None:
    """The one language that a path such as 'out/dev_ru.tsv' or 'German/part.tsv' names."""
    for part in reversed(PurePosixPath(name).parts):
        words = [part.partition(".")[0], *re.split(r"[\W_]+", part)]
        named = {language_code(word) for word in words} & set(codes)
        if named:
            return named.pop() if len(named) == 1 else None
    return None


# Japanese mixes all three, and one sentence may use any share of each.
_JAPANESE = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "KATAKANA-HIRAGANA": "CJK", "IDEOGRAPHIC": "CJK"}
_UNSPACED = r"\u3001-\u9fff\uff00-\uffef"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")

INVISIBLE = (
    "^[\\s\x00-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e0fff]*$"
)
"""A text of only spaces, control codes and Unicode's ignorable characters, for `re` and polars."""
_INVISIBLE = re.compile(INVISIBLE)


def is_invisible(text: str) -> bool:
    """Whether a reader would see nothing of a text."""
    return bool(_INVISIBLE.match(text))


def script_counts(text: str) -> Counter[str]:
    """How many letters of each script: 'LATIN', 'CYRILLIC', 'CJK', 'ETHIOPIC' and so on."""
    counts = Counter(map(script_of, text))
    del counts[""]
    return counts


def words_of(text: str) -> list[str]:
    """A text's words, for counting and matching. Each Chinese or Japanese character is one."""
    return _WORD.findall(text)


def is_unspaced(text: str) -> bool:
    """Whether a text is mostly Chinese or Japanese, which put no spaces between words."""
    counts = script_counts(text)
    return 2 * counts["CJK"] > counts.total()


def pieces_of(text: str) -> tuple[list[str], str]:
    """Parts that can be dropped or moved, and what joins them: words, or else characters."""
    if is_unspaced(text):
        return list("".join(text.split())), ""
    return text.split(), " "


@cache
def script_of(character: str) -> str:
    """A letter's script. Empty for any other character."""
    if not character.isalpha():
        return ""
    plain = unicodedata.normalize("NFKC", character)[0]
    first_word = unicodedata.name(plain, "").partition(" ")[0]
    return _JAPANESE.get(first_word, first_word)
