"""Marks of how a column was saved, which would be scored as if they were its texts."""

from collections.abc import Iterator

import polars as pl

from detoxeval.core.findings import Finding
from detoxeval.ingest.records import LINE_NUMBER

NO_VALUE = r"^\s*(?i:na|n/a|#n/a|<na>|nan|null|none|\\N)\s*$"
"""What programs write for a missing value."""

_PATTERNS = {
    "a word for a missing value": NO_VALUE,
    "the brackets of a list or an object": r"""(?s)^\s*[\[({]+\s*u?['"].*[\])}]\s*$""",
    "the b'…' of Python's bytes": r"""(?s)^\s*b['"].*['"]\s*$""",
    "a line's number": rf"{LINE_NUMBER}|^[HD]-[0-9]+\s",
    "quotation marks around the whole text": r"""(?s)^\s*(".*"|'.*'),?\s*$""",
    "escapes that were not decoded": r"\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\n\s*$|_x000D_",
    "a tokenizer's marks": r"@@ |▁|Ġ| ##\w",
    "a separator at the end": r"[\t;|]$|,,$",
    "UTF-8 that was read as another encoding": r"(?:[ÐÑØÙ×][^\x00-\x7f]){3}",
}


def leftovers(texts: pl.Series, what: str, lang: str) -> Iterator[Finding]:
    """A warning for each mark that most of one language's `texts` have. `what` names them."""
    column = pl.col(texts.name)
    filled = column.str.contains(r"\S").sum()
    marks = {mark: column.str.contains(pattern).sum() for mark, pattern in _PATTERNS.items()}
    total, *counts = texts.to_frame().select(filled, **marks).row(0)
    for mark, marked in zip(_PATTERNS, counts, strict=True):
        # No example is quoted, since it may be a reference.
        if marked > max(1, total / 2):
            message = (
                f"{marked:,} of the {total:,} {what} hold {mark}, which is scored as part of "
                "the text. If it comes from how the file was saved, save the bare texts."
            )
            yield Finding("warning", "saving_leftovers", message, lang)
