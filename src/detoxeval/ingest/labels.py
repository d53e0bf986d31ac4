"""Read the labels that people, and the scores that other tools, gave to teams' outputs."""

import math
import re
from collections import Counter

import polars as pl

from detoxeval.config.schema import Reading
from detoxeval.core.errors import InputError
from detoxeval.core.findings import Finding, count
from detoxeval.ingest.alignment import Aligner, loose
from detoxeval.ingest.audit import folded
from detoxeval.ingest.kinds import LABELS, scores_kind
from detoxeval.ingest.leftovers import NO_VALUE
from detoxeval.ingest.reader import Reader
from detoxeval.ingest.records import Record
from detoxeval.ingest.uploads import File

_KEYS = dict.fromkeys(("team", "lang", "source"), pl.String)
_LABELS = pl.Schema(
    _KEYS
    | {"output": pl.String}
    | dict.fromkeys(("sta", "sim", "fl", "source_fluency", "output_fluency"), pl.Float64)
)


def read_labels(files: list[File], reading: Reading, findings: list[Finding]) -> pl.DataFrame:
    """Human labels, each from 0 to 1, with the team, language, source and output they are of."""
    reader, rows = Reader(LABELS, reading, findings=findings), []
    for record in reader.read(files):
        output, team, *cells = record.texts
        named = zip(LABELS.extras[1:], cells, strict=True)
        values = [_number(record, *cell, bounded=True) for cell in named]
        rows.append((*_keys(record, team), output, *values))
    return pl.DataFrame(rows, _LABELS, orient="row")


def read_scores(
    files: list[File],
    reading: Reading,
    findings: list[Finding],
    scores: tuple[str, ...] = ("sta", "sim", "fl", "j"),
) -> pl.DataFrame:
    """Another tool's scores: those of `scores` that the file has, on any scale."""
    rows = []
    for record in Reader(scores_kind(scores), reading, findings=findings).read(files):
        team, *cells = record.texts
        named = zip(scores, cells, strict=True)
        rows.append((*_keys(record, team), *(_number(record, *cell) for cell in named)))
    frame = pl.DataFrame(rows, _KEYS | dict.fromkeys(scores, pl.Float64), orient="row")
    frame = frame.drop(column.name for column in frame if not column.count())
    if frame.width == len(_KEYS):
        raise InputError("missing_column", f"{files[0].name} has none of {', '.join(scores)}.")
    return frame


def on_test_rows(
    frame: pl.DataFrame, aligner: Aligner, name: str, findings: list[Finding]
) -> pl.DataFrame:
    """Replace `lang` and `source` by the test `row`. A repeated source takes its rows in turn."""
    places: dict[tuple[str, str], list[int]] = {}
    for row in aligner.rows:
        places.setdefault((row.lang, row.source), []).append(row.row)
    near = {(lang, loose(source)): rows for (lang, source), rows in places.items()}
    seen: Counter[tuple[str, int | None]] = Counter()
    row_numbers = []
    for team, lang, source in frame.select(*_KEYS).iter_rows():
        rows = places.get((lang, source)) or near.get((lang, loose(source)))
        row_numbers.append(rows[seen[team, rows[0]] % len(rows)] if rows else None)
        seen[team, rows[0] if rows else None] += 1
    placed = frame.with_columns(row=pl.Series(row_numbers, dtype=pl.Int64)).drop("lang", "source")
    if (unknown := placed["row"].null_count()) == placed.height:
        raise InputError("other_test_set", f"No source of {name} is in the test set.")
    if unknown:
        message = f"{name}: {count(unknown, 'row')} not in the test set, and left out."
        findings.append(Finding("warning", "unknown_rows", message))
    placed = placed.drop_nulls("row")
    if "output" in placed.columns:
        twice = placed.filter(folded(pl.col("output")).n_unique().over("team", "row") > 1)
        for team, row in twice.select("team", "row").head(1).iter_rows():
            message = f"{name} labels two different outputs of {team} for test row {row}. Keep one."
            raise InputError("conflicting_rows", message)
    return placed


def _keys(record: Record, team: str) -> tuple[str, str, str]:
    if not (team.strip() and record.lang and record.source):
        message = f"{record.place}: a row needs its team, its language and its source."
        raise InputError("malformed", message, record.line)
    return team.strip(), record.lang, record.source


def _number(record: Record, column: str, cell: str, *, bounded: bool = False) -> float | None:
    """A cell's number, or None if not asked about. No score has thousands: a comma is decimal."""
    if not cell.strip() or re.match(NO_VALUE, cell):
        return None
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        value = math.nan
    if not (0 <= value <= 1 if bounded else math.isfinite(value)):
        wanted = "from 0 to 1" if bounded else "a number"
        message = f"{record.place}: '{column}' must be {wanted}, and is {cell[:40]!r}."
        raise InputError("malformed", message, record.line)
    return value
