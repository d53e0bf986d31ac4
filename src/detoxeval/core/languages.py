"""Language codes, their English names, and the groups that the 2025 task averages over."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

GROUPS_2025 = {
    "AvgP": ("am", "ar", "de", "en", "es", "hi", "ru", "uk", "zh"),
    "AvgNP": ("it", "ja", "he", "fr", "tt", "hin"),
}

UNKNOWN_LANGUAGE = "und"
"""The code of a text whose language was not given."""

NAMES = {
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

_CODES = {name.lower(): code for code, name in NAMES.items()}

# A code names a folder and a column, so it is kept to characters that are safe in both.
CODE_PATTERN = r"[a-z][a-z0-9_-]{0,31}"


def language_code(label: str) -> str:
    """The code for a label as people write it: 'EN', ' en', 'English'. Others pass lower-cased."""
    label = label.strip().lower()
    return _CODES.get(label, label)


def language_of_file(name: str, codes: Collection[str]) -> str | None:
    """The one language that a path such as 'out/dev_ru.tsv' or 'German/part.tsv' names."""
    for part in reversed(PurePosixPath(name).parts):
        words = [part.partition(".")[0], *re.split(r"[\W_]+", part)]
        named = {language_code(word) for word in words} & set(codes)
        if named:
            return named.pop() if len(named) == 1 else None
    return None
