"""The organisers' own columns of a test set: rows to leave out, earlier spellings, and subsets."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import NamedTuple

import polars as pl

from detoxeval.config.schema import Reading
from detoxeval.core.errors import Finding, InputError, count, some
from detoxeval.ingest.contents import NO_VALUE
from detoxeval.ingest.grids import TextList
from detoxeval.ingest.headers import heading_key, listed
from detoxeval.ingest.records import Record

MOST_SUBSETS = 100
"""For one column. Each gets its own tests and some twenty files."""
SUBSET_PREFIX = "subset:"
"""Before a subset's column among the test rows, where it could have another column's name."""

_YES = {"yes", "y", "true", "1", "1.0", "x"}
_NO = {"no", "n", "false", "0", "0.0", ""}


class RowMarks(NamedTuple):
    """What those columns say of one row."""

    excluded: bool
    earlier: list[str]
    """The source as it was spelt before, the oldest first."""
    subsets: list[str | None]


def marks_of(record: Record, reading: Reading) -> RowMarks:
    cells = dict(zip(reading.marked_columns, record.marks, strict=False))
    flag = cells.get(reading.exclude or "", "").strip().lower()
    if flag not in _YES | _NO and not re.match(NO_VALUE, flag):
        message = (
            f"{record.place}: '{reading.exclude}' must be yes (true, 1), no (false, 0) or empty, "
            f"and is {flag[:40]!r}."
        )
        raise InputError("malformed", message, record.line)
    spellings = (cells.get(name, "") for name in reading.earlier_sources)
    earlier = [
        text
        for cell in spellings
        for text in (cell.texts if isinstance(cell, TextList) else [cell])
        if text.strip() and text != record.source and not re.match(NO_VALUE, text)
    ]
    values = (" ".join(cells.get(name, "").split()) for name in reading.subsets)
    return RowMarks(
        flag in _YES, earlier, [unicodedata.normalize("NFC", v) or None for v in values]
    )


def require_columns(reading: Reading, headings: Collection[str]) -> None:
    """Refuse a test set in which no file has a column that the config names."""
    keys = {"exclude": [reading.exclude], "earlier_sources": reading.earlier_sources}
    for key, names in (keys | {"subsets": reading.subsets}).items():
        for name in filter(None, names):
            if heading_key(name) not in map(heading_key, headings):
                found = f"It has {listed(sorted(headings))}" if headings else "It has no header"
                raise InputError(
                    "missing_column",
                    f"It has no column '{name}', which `{key}` names. {found}. If only one phase "
                    "has that column, give the key under that phase.",
                )


def subset_languages(rows: pl.DataFrame, column: str) -> dict[str, list[str]]:
    """Each value of a subset's column among the scored `rows`, with the languages that have it."""
    values = rows.select("lang", value=SUBSET_PREFIX + column).drop_nulls()
    if not 0 < (number := values["value"].n_unique()) <= MOST_SUBSETS:
        raise InputError(
            "too_large" if number else "no_rows",
            f"Its column '{column}' has {count(number, 'different value')}, and `subsets` makes a "
            f"leaderboard of each, from 1 up to {MOST_SUBSETS}. Name a column of a few categories.",
        )
    by_value = values.group_by("value", maintain_order=True).agg(pl.col("lang").unique().sort())
    return dict(by_value.rows())


def review_marks(whole: pl.DataFrame, reading: Reading) -> Iterator[Finding]:
    """Notes on what the columns did. `whole` has every row, the excluded ones too."""
    scored = whole.filter(~pl.col("excluded"))
    if left_out := whole.filter("excluded")["row"].to_list():
        message = f"{count(len(left_out), 'test row')} excluded, and not scored ({some(left_out)})."
        yield Finding("note", "excluded_rows", message, row=left_out[0])
    if corrected := corrected_rows(scored):
        message = f"{count(len(corrected), 'source')} corrected (test rows {some(corrected)})."
        yield Finding("note", "corrected_sources", message, row=corrected[0])
    for column in reading.subsets:
        values = subset_languages(scored, column)
        if blank := scored.filter(pl.col(SUBSET_PREFIX + column).is_null())["row"].to_list():
            message = (
                f"{count(len(blank), 'row')} without a value in '{column}', and so in none of its "
                f"subsets (test rows {some(blank)})."
            )
            yield Finding("warning", "odd_subsets", message, row=blank[0])
        folded = [value.casefold() for value in values]
        if alike := [repr(value) for value in values if folded.count(value.casefold()) > 1]:
            message = f"In '{column}', {some(alike)} differ only in case, and are separate subsets."
            yield Finding("warning", "odd_subsets", message)


def corrected_rows(rows: pl.DataFrame) -> list[int]:
    return rows.filter(pl.col("earlier").list.len() > 0)["row"].to_list()


def with_row_columns(segments: pl.DataFrame, test_rows: pl.DataFrame) -> pl.DataFrame:
    """`segments` with their rows' `id`, if the test set has any, and their subsets' columns."""
    columns = {"id": "id"} if test_rows["id"].count() else {}
    for column in (column for column in test_rows.columns if column.startswith(SUBSET_PREFIX)):
        name = column.removeprefix(SUBSET_PREFIX)
        if name not in ("lang", *columns):
            columns[f"subset_{name}" if name in (*segments.columns, "protocol") else name] = column
    added = test_rows.select("row", *(pl.col(old).alias(new) for new, old in columns.items()))
    return segments.join(added, on="row", how="left", maintain_order="left")
