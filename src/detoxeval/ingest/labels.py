"""Read the labels that people, and the scores that other tools, gave to teams' outputs."""

import math
import re
from collections import Counter

import polars as pl

from detoxeval.config.schema import Reading
from detoxeval.core.errors import Finding, InputError, count
from detoxeval.core.signatures import signature
from detoxeval.human.config import Scale, Scales
from detoxeval.ingest.alignment import Aligner, TestRow
from detoxeval.ingest.contents import NO_VALUE
from detoxeval.ingest.headers import LABELS, QUESTIONS, Headings, heading_key, listed, scores_kind
from detoxeval.ingest.reader import Reader
from detoxeval.ingest.records import Record
from detoxeval.ingest.uploads import File
from detoxeval.protocols.rules import folded

_KEYS = dict.fromkeys(("team", "lang", "source"), pl.String)
_VALUES = ("sta", "sim", "fl", "source_fluency", "output_fluency")
JUDGEMENTS = pl.Schema(
    _KEYS
    | {"row": pl.Int64}  # The test row, where a round's key says which it was.
    | dict.fromkeys(("output", "annotator", "item"), pl.String)
    | dict.fromkeys(_VALUES, pl.Float64)
    | {"file": pl.String, "line": pl.Int64}  # Null for an item that was only dealt.
    | dict.fromkeys(("checks", "right"), pl.Int64)  # Of a control, which has no team.
    | {"unanswered": pl.Boolean}
    | {"vote": pl.String}  # Lines with the same one are copies, and together count once.
)
"""A line for what one person said of one team's output. Each label is from 0 to 1."""


def read_labels(
    files: list[File], reading: Reading, findings: list[Finding], scales: Scales | None = None
) -> pl.DataFrame:
    """A table of human labels as `JUDGEMENTS`."""
    reader, lines, scales = Reader(LABELS, reading, findings=findings), [], scales or Scales()
    answers: dict[str, list[float]] = {}
    by_column = (scales.toxicity, scales.content, *[scales.fluency] * 3)
    records = reader.read(files)
    _check_questions(files[0].name, reader)
    for record in records:
        output, team, *given, annotator = record.texts
        cells = list(map(_as_number, given, by_column))
        named = zip(LABELS.extras[1:], cells, by_column, strict=False)
        values = [_label(record, *cell, is_single=bool(annotator.strip())) for cell in named]
        lines.append(
            dict(zip((*_KEYS, *_VALUES), (*_keys(record, team), *values), strict=True))
            | {"output": output, "annotator": annotator.strip() or None}
            | {"item": signature(record.lang, record.source, output.strip())[:12]}
            | {"file": record.file, "line": record.line, "vote": record.place}
        )
        numbers = (_number(record, "", cell) for cell in cells)
        answers.setdefault(record.file, []).extend(each for each in numbers if each is not None)
    _refuse_another_scale(answers, scales)
    return pl.DataFrame(lines, JUDGEMENTS)


def _check_questions(name: str, reader: Reader) -> None:
    """Refuse a table that asks nothing, and say which questions any other lacks."""
    headings = Headings(LABELS, reader.reading.columns)
    keys = set(map(heading_key, reader.headings_met))
    asked = [
        role for role in LABELS.extras[1:-1] if {heading_key(role), headings.key_of(role)} & keys
    ]
    if not asked:
        raise headings.missing(name, sorted(reader.headings_met), *QUESTIONS)
    if absent := [role for role in QUESTIONS if role not in asked]:
        message = (
            f"{name} has no column {listed(absent)}, so its rows have no J. "
            f"{headings.how_to_name(*absent)}"
        )
        reader.findings.append(Finding("warning", "unused_columns", message))


def _as_number(cell: str, scale: Scale) -> str:
    """True or yes as the higher end of the scale, and false or no as the lower."""
    ends = {"true": max(scale), "yes": max(scale), "false": min(scale), "no": min(scale)}
    return str(ends.get(cell.strip().lower(), cell))


def _refuse_another_scale(answers: dict[str, list[float]], scales: Scales) -> None:
    """Refuse a file from 0 to 1 where another scale is declared, on which it would be near 0."""
    low = [file for file, values in answers.items() if len(values) > 5 and max(values) <= 1]
    if low and all(max(scale) > 1 for _, scale in scales):
        question = "Is it on the scale that `annotation` declares?"
        raise InputError("malformed", f"No answer in {low[0]} is above 1. {question}")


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
    """Replace `source` by the test `row`, and leave out the lines of excluded rows."""
    rows = _rows_of(frame, aligner)
    placed = frame.with_columns(row=pl.Series([row and row.row for row in rows], dtype=pl.Int64))
    is_control = frame["team"].is_null()
    unknown = placed.filter(~is_control & placed["row"].is_null())
    if unknown.height == (~is_control).sum():
        raise InputError("other_test_set", f"No source of {name} is in the test set.")
    if unknown.height:
        message = f"{name}: {count(unknown.height, 'row')} not in the test set, and left out."
        findings.append(Finding("warning", "unknown_rows", message))
    is_scored = pl.Series([row is not None and not row.excluded for row in rows])
    placed = placed.filter(is_control | is_scored).drop("source")
    if "output" not in placed.columns:
        return placed.drop("lang")
    refuse_two_outputs(placed, name)
    return placed


def refuse_two_outputs(judgements: pl.DataFrame, name: str) -> None:
    outputs = folded(pl.col("output")).n_unique().over("team", "row")
    twice = judgements.drop_nulls("team").filter(outputs > 1)
    if twice.height:
        team, row = twice.select("team", "row").row(0)
        message = f"{name} labels two different outputs of {team} for test row {row}. Keep one."
        raise InputError("conflicting_rows", message)


def _rows_of(frame: pl.DataFrame, aligner: Aligner) -> list[TestRow | None]:
    """Each line's test row. One person's lines for a repeated source take its rows in turn."""
    nothing = pl.repeat(None, frame.height, eager=True)
    stated, annotators = (frame.get_column(name, default=nothing) for name in ("row", "annotator"))
    lines = []
    for (team, lang, source), annotator in zip(
        frame.select(*_KEYS).rows(), annotators, strict=True
    ):
        alike = [row for row in aligner.rows_with(source) if row.lang == lang]
        rows = [row for row in alike if source in row.spellings] or alike
        lines.append(((team, annotator, rows[0].row if rows else None), rows))
    # Where one person did not label every copy, the team's lines take them in turn.
    totals = Counter(turn for turn, _ in lines)
    lines = [
        (turn if totals[turn] >= len(rows) else (turn[0], None, turn[2]), rows)
        for turn, rows in lines
    ]
    totals, seen = Counter(turn for turn, _ in lines), Counter[object]()
    found = []
    for (turn, rows), number in zip(lines, stated, strict=True):
        if totals[turn] < len(rows):  # Then no label is for a copy that is excluded.
            rows = sorted(rows, key=lambda row: row.excluded)
        in_turn = rows[seen[turn] % len(rows)] if rows else None
        found.append(next((row for row in rows if row.row == number), in_turn))
        seen[turn] += 1
    return found


def _keys(record: Record, team: str) -> tuple[str, str, str]:
    if not (team.strip() and record.lang and record.source):
        raise record.fault("malformed", "a row needs its team, its language and its source.")
    return team.strip(), record.lang, record.source


def _label(
    record: Record, column: str, cell: str, scale: Scale, *, is_single: bool
) -> float | None:
    """A cell on its scale as a value from 0 to 1. `is_single` says that it is no mean."""
    (worst, best), (low, high) = scale, sorted(scale)
    has_steps = is_single and high - low > 1 and all(isinstance(end, int) for end in scale)
    span = f"from {low:g} to {high:g}"
    wanted = f"a whole number {span}" if has_steps else span
    value = _number(record, column, cell, wanted)
    if value is None:
        return None
    if not low <= value <= high or (has_steps and not value.is_integer()):
        problem = f"'{column}' must be {wanted}, and is {cell[:40]!r}."
        if scale == (0, 1):
            problem += " Declare another scale as `annotation: {scale: [1, 5]}`."
        raise record.fault("malformed", problem)
    return abs(value - worst) / abs(best - worst)


def _number(record: Record, column: str, cell: str, wanted: str = "a number") -> float | None:
    """A cell's number, or None if not asked about. No score has thousands: a comma is decimal."""
    if not cell.strip() or re.match(NO_VALUE, cell):
        return None
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise record.fault("malformed", f"'{column}' must be {wanted}, and is {cell[:40]!r}.")
    return value
