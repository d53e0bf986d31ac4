"""A system's outputs for a test set, as a submission like any team's."""

from collections.abc import Iterator

import polars as pl

from detoxeval.core.findings import Finding, count, some
from detoxeval.models.generation.base import STATES


def as_submission(rows: pl.DataFrame) -> bytes:
    """The answered rows as the task's TSV."""
    answered = rows.drop_nulls("output")
    table = answered.select(toxic_sentence="source", neutral_sentence="output", lang="lang")
    return table.write_csv(separator="\t").encode()


def failures(rows: pl.DataFrame) -> Iterator[Finding]:
    """A finding for each language and each way in which a system gave no output."""
    failed = rows.filter(pl.col("state") != "ok").group_by("lang", "state", maintain_order=True)
    for lang, state, numbers in failed.agg("row").iter_rows():
        message = f"{count(len(numbers), 'row')} {STATES[state]} (test rows {some(numbers)})."
        yield Finding("warning", "generation_failed", message, lang, numbers[0])
