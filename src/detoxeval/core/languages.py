"""Language codes, their English names, and the groups that the 2025 task averages over."""

import difflib
import re
from collections.abc import Collection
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
