"""A submission in the one form that the task's own scorer accepts."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import polars as pl

from detoxeval.core.errors import Finding, count
from detoxeval.ingest.submissions import Submission, as_submission

# The scorer reads with pandas' defaults, which take just these texts for no value, quoted or not.
_NO_VALUES = {
    *("", "NA", "N/A", "n/a", "#NA", "#N/A", "#N/A N/A", "<NA>", "NULL", "null", "None"),
    *("NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
}
_SCORED_ZERO = ("missing_language", "missing_rows", "empty_outputs")
"""The warnings on what we would score as 0, and the task's scorer refuses."""
_COMMENT = b"Packed by detoxeval"


def official_findings(rows: pl.DataFrame, submission: Submission) -> list[Finding]:
    """A submission's findings, with an error for all that the scorer would refuse in it."""
    errors = [] if submission.outputs is None else list(_refusals(rows, submission))
    kept = (each for each in submission.findings if not (errors and each.code in _SCORED_ZERO))
    return [*kept, *errors]


def official_zip(rows: pl.DataFrame, outputs: pl.Series) -> bytes:
    """The test rows with their outputs, as a zip of one TSV. The same rows give the same bytes."""
    member = zipfile.ZipInfo("submission.tsv")
    member.external_attr = 0o644 << 16  # By default, only its owner could read it once unpacked.
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = _COMMENT
        table = as_submission(rows.with_columns(output=outputs))
        archive.writestr(member, table, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def is_packed(path: Path) -> bool:
    """Whether `official_zip` made a file. A zip ends with its comment."""
    return path.read_bytes().endswith(_COMMENT)


def _refusals(rows: pl.DataFrame, submission: Submission) -> Iterator[Finding]:
    for (lang,), in_language in rows.group_by("lang", maintain_order=True):
        if missing := [row for row in in_language["row"] if row not in submission.records]:
            message = (
                f"{count(len(missing), 'row')} missing (test rows {_ranges(missing)}, counted from "
                "0). The task's scorer needs an output for every row."
            )
            yield Finding("error", "missing_rows", message, lang, missing[0])
        for row in in_language["row"]:
            record = submission.records.get(row)
            if record and (output := record.texts[0]) in _NO_VALUES:
                message = (
                    f"{record.place} (test row {row}): the task's scorer refuses "
                    f"{f'the output {output!r}' if output else 'an empty output'}."
                )
                yield Finding("error", "empty_outputs", message, lang, row, record.line)


def _ranges(numbers: Sequence[int]) -> str:
    """Rising numbers as '2, 5-8'."""
    spans = []
    for _, members in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in members)
        spans.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ", ".join(spans)
