"""A caller's lists and data frames as test rows and outputs."""

import math
import re
from collections.abc import Iterable, Mapping, Set
from typing import Any

import polars as pl

from detoxeval.core.errors import InputError, suggest
from detoxeval.core.languages import UNKNOWN_LANGUAGE, language_code
from detoxeval.ingest.alignment import TestRow
from detoxeval.ingest.testsets import as_frame, check_references

Texts = Iterable[str | None]
References = Iterable[str | Iterable[str] | None]


_SURROGATE = re.compile(r"[\ud800-\udfff]")


def rows_of(
    sources: Texts, references: References | None, languages: str | Iterable[str] | None
) -> pl.DataFrame:
    """A caller's sources, references and languages as checked test rows."""
    texts = texts_of(sources, "sources").to_list()
    if blank := [at for at, text in enumerate(texts) if not (text or "").strip()]:
        raise InputError("empty_source", f"sources[{blank[0]}] is empty.")
    if languages is None or isinstance(languages, str):
        languages = [languages or UNKNOWN_LANGUAGE] * len(texts)
    codes = texts_of(languages, "languages", len(texts))
    if blank := [at for at, code in enumerate(codes) if not (code or "").strip()]:
        raise InputError("no_language", f"languages[{blank[0]}] is empty.")
    if references is None:
        references = [None] * len(texts)
    given = _listed(references, "references", len(texts))
    lines = enumerate(zip(codes, texts, given, strict=True))
    rows = as_frame(
        [
            TestRow(at, language_code(code), None, text, _references(written, at))
            for at, (code, text, written) in lines
        ]
    )
    check_references(rows, "positions")
    return rows


def texts_of(given: Texts, name: str, size: int | None = None) -> pl.Series:
    """A caller's texts as a checked series, in which None and pandas' NaN are null."""
    texts = [None if _is_absent(text) else text for text in _listed(given, name, size)]
    for at, text in enumerate(texts):
        if not isinstance(text, str | None):
            raise InputError("malformed", f"{name}[{at}] is {type(text).__name__}, and not a text.")
        if text and _SURROGATE.search(text):
            raise InputError("encoding", f"{name}[{at}] holds half of a character (a surrogate).")
    return pl.Series(name, texts, pl.String)


def candidate_lists(given: Iterable[Any], size: int) -> list[pl.Series]:
    """A caller's list of candidates for each of `size` sources, as checked series."""
    lists = _listed(given, "candidates", size)
    return [texts_of(texts, f"candidates[{at}]") for at, texts in enumerate(lists)]


def _listed(given: Iterable[Any], name: str, size: int | None) -> list[Any]:
    """`given` as a list. What is no list of texts, or has not `size` items, is refused."""
    # Each of these can be iterated over, and gives something else than its texts in their order.
    wrong = isinstance(given, str | bytes | Mapping | Set) or hasattr(type(given), "columns")
    if wrong or not _is_iterable(given):
        raise InputError(
            "malformed", f"{name} must be a list of texts, not {type(given).__name__}."
        )
    items = list(given)
    if size is not None and len(items) != size:
        raise InputError("malformed", f"There are {size:,} sources and {len(items):,} {name}.")
    return items


def _references(given: Any, at: int) -> list[str]:
    several = _is_iterable(given) and not isinstance(given, str)
    texts = texts_of(given if several else [given], f"references[{at}]")
    return [text for text in texts.drop_nulls() if text.strip()]


def columns_of(frame: Any, *names: str | None) -> list[Any]:
    """The named columns of a polars or pandas frame. A name that is None gives None."""
    known = column_names(frame)
    for name in names:
        if name is not None and name not in known:
            hint = suggest(str(name), map(str, known))
            raise InputError("missing_column", f"The frame has no '{name}'. {hint}")
    return [None if name is None else frame[name] for name in names]


def column_names(frame: Any) -> list[Any]:
    """The names of a polars or pandas frame's columns. Anything else is refused."""
    if isinstance(frame, pl.LazyFrame):
        raise InputError("malformed", "The frame is a LazyFrame. Pass `frame.collect()`.")
    if not (hasattr(frame, "columns") and hasattr(frame, "__getitem__")):
        raise InputError(
            "malformed",
            f"The frame must be a polars or pandas DataFrame, not {type(frame).__name__}. "
            "For lists, call `score`.",
        )
    return list(frame.columns)


def _is_iterable(value: object) -> bool:
    """Whether a value can be iterated over. An array of no dimensions only claims that it can."""
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0


def _is_absent(value: object) -> bool:
    return (isinstance(value, float) and math.isnan(value)) or type(value).__name__ == "NAType"
