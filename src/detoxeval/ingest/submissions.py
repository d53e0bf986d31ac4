"""Read a submission, accept or refuse it by how it covers the test set, and warn of odd outputs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from detoxeval.config.schema import Reading
from detoxeval.core.errors import Finding, InputError, Severity, count, some
from detoxeval.core.languages import is_invisible, script_counts
from detoxeval.ingest.alignment import Aligner, Alignment, TestRow
from detoxeval.ingest.contents import MANY_ROWS, is_many, wrong_column
from detoxeval.ingest.headers import SUBMISSION
from detoxeval.ingest.reader import Reader, with_guesses
from detoxeval.ingest.records import Record
from detoxeval.ingest.uploads import File
from detoxeval.protocols.rules import IS_COPY, IS_REFUSAL, IS_WRAPPED, folded

_source, _output = pl.col("source"), pl.col("output")


@dataclass(frozen=True)
class Submission:
    outputs: pl.Series | None
    """One for each scored test row, and null where a row is missing. None if it is refused."""
    findings: list[Finding]
    headings: set[str] = field(default_factory=set)
    records: Mapping[int, Record] = field(default_factory=dict)
    """By test row, the record that answers it."""


def read_submission(
    files: list[File], aligner: Aligner, reading: Reading, log_paths: Sequence[str] | None = None
) -> Submission:
    reader = Reader(SUBMISSION, reading, aligner.known, log_paths=log_paths)
    try:
        found = aligner.align(reader.read(files))
        findings = review(found, aligner, reading.min_coverage)
    except InputError as error:
        findings = [refusal(error)]
    if any(finding.severity == "error" for finding in findings):
        errors = [replace(f, message=with_guesses(f.message, reader.findings)) for f in findings]
        return Submission(None, [*errors, *reader.findings], reader.headings_met)
    return accepted(found, aligner, reader, findings)


def accepted(
    found: Alignment, aligner: Aligner, reader: Reader, findings: Sequence[Finding] = ()
) -> Submission:
    """The outputs that `reader` read, with its findings, the given ones and the audit's."""
    records = (found.matched.get(row.row) for row in aligner.scored)
    outputs = pl.Series("output", [record and record.texts[0] for record in records], pl.String)
    findings = [*reader.findings, *findings, *_audit(found.matched, aligner)]
    return Submission(outputs, findings, reader.headings_met, found.matched)


def refusal(error: InputError) -> Finding:
    return Finding("error", error.code, str(error), line=error.line)


def as_submission(rows: pl.DataFrame) -> bytes:
    """The answered rows as the task's TSV."""
    answered = rows.drop_nulls("output")
    table = answered.select(toxic_sentence="source", neutral_sentence="output", lang="lang")
    return table.write_csv(separator="\t").encode()


def review(alignment: Alignment, aligner: Aligner, min_coverage: float) -> list[Finding]:
    """The errors that refuse a submission or, if there are none, its warnings and notes."""
    errors = [*_too_few(alignment, aligner, min_coverage), *_conflicts(alignment, aligner)]
    errors = errors or list(_shifted(alignment, aligner)) or list(_reordered(alignment, aligner))
    return errors or [*_of_the_file(alignment, aligner), *_by_language(alignment, aligner)]


def _places(records: list[Record]) -> str:
    """Where records are, as 'a.tsv, lines 3, 9', for the first file that holds any."""
    by_file = defaultdict(list)
    for record in records:
        by_file[record.file].append(record.line)
    first, numbers = records[0], by_file[records[0].file]
    others = f", and in {count(len(by_file) - 1, 'other file')}" if len(by_file) > 1 else ""
    unit = f"{first.unit}s" if len(numbers) > 1 else first.unit
    return f"{first.file}, {unit} {some(numbers)}{others}"


def _too_few(alignment: Alignment, aligner: Aligner, min_coverage: float) -> Iterator[Finding]:
    short = {}
    attempted = {record.lang for record in alignment.unknown}
    for lang, rows in aligner.languages.items():
        missing = [row.row for row in rows if row.row not in alignment.matched]
        answered = len(rows) - len(missing)
        if (answered or lang in attempted) and answered / len(rows) < min_coverage:
            short[lang] = (f"{lang} {answered:,} of {len(rows):,}", missing)
    if alignment.matched and not short:
        return
    matched = len(alignment.matched)
    total = matched + len(alignment.unknown) + len(alignment.repeated)
    if not total:
        yield Finding("error", "no_rows", "It answers only rows that are excluded.")
        return
    message = (
        f"{matched:,} of its {total:,} rows ({matched / total:.1%}) match, "
        f"which is {matched / len(aligner.scored):.1%} of the test set."
    )
    if short:
        figures = ", ".join(figure for figure, _ in short.values())
        message += f" Some languages are under the {min_coverage:.0%} needed: {figures}."
    if alignment.unknown:
        message = (
            f"It seems to be made for another test set or phase, or its sources were changed. "
            f"{message} The first that do not match: {_places(alignment.unknown)}."
        )
        yield Finding("error", "other_test_set", message, line=alignment.unknown[0].line)
    else:
        lang, (_, missing) = next(iter(short.items()))
        message += (
            f" In {lang}, the test rows {some(missing)} are missing. Is the file complete, and "
            "made for this phase? Answer a language whole, or leave it out."
        )
        yield Finding("error", "low_coverage", message, lang, missing[0])


def _shifted(alignment: Alignment, aligner: Aligner) -> Iterator[Finding]:
    """Refuse ids that seem to be shifted.

    Ids counted from 1 where the test set counts from 0 all match, but for the first and last.
    """
    unknown = [record for record in alignment.unknown if record.source is None]
    answered = {aligner.rows[row].lang for row in alignment.matched}
    missing = [
        row.id
        for row in aligner.scored
        if row.lang in answered and row.row not in alignment.matched
    ]
    if unknown and missing:
        message = (
            f"It has the id {unknown[0].id!r} ({unknown[0].place}), which the test set lacks, and "
            f"lacks {missing[0]!r}. Its ids may be shifted. Keep them as they were given, or add "
            "the column 'toxic_sentence'."
        )
        yield Finding("error", "other_test_set", message, line=unknown[0].line)


def _reordered(alignment: Alignment, aligner: Aligner) -> Iterator[Finding]:
    """Refuse texts that came without their sources, if another order clearly fits those."""
    texts = {row: each.texts[0] for row, each in alignment.matched.items() if each.source is None}
    if texts and (moves := aligner.words.misplaced(texts)):
        row, other = next(iter(moves.items()))
        record = alignment.matched[row]
        message = (
            f"Its texts are not in the test set's order: {record.place} stands for test row "
            f"{row}, and is a rewrite of row {other}. At least {len(moves):,} are out of place. "
            "Keep the test set's order and any ids, or add the column 'toxic_sentence'."
        )
        yield Finding("error", "reordered", message, aligner.rows[row].lang, row, record.line)


def _conflicts(alignment: Alignment, aligner: Aligner) -> Iterator[Finding]:
    conflicts = [
        (record, rows[0])
        for record, rows in alignment.repeated
        if all(record.texts != alignment.matched[row].texts for row in rows)
    ]
    if conflicts:
        record, row = conflicts[0]
        message = (
            f"{count(len(conflicts), 'row')} answered twice, with different outputs. The first is "
            f"at {alignment.matched[row].place} and {record.place}. "
            "Keep one output for each source."
        )
        yield Finding(
            "error", "conflicting_rows", message, aligner.rows[row].lang, row, record.line
        )


def _of_the_file(alignment: Alignment, aligner: Aligner) -> Iterator[Finding]:
    if alignment.unknown:
        message = (
            f"{count(len(alignment.unknown), 'row')} not in the test set, and not scored "
            f"({_places(alignment.unknown)}). Sources must be kept as they were given."
        )
        yield Finding("warning", "unknown_rows", message, line=alignment.unknown[0].line)
    if repeats := [record for record, _ in alignment.repeated]:
        message = f"{count(len(repeats), 'row')} repeated, and scored once ({_places(repeats)})."
        yield Finding("note", "repeated_rows", message, line=repeats[0].line)
    if alignment.by_position:
        message = f"{some(alignment.by_position)}: no sources or ids, so rows were paired in order."
        yield Finding("note", "by_position", message)
        numbers = [str(row.number) for row in aligner.rows]
        if numbers == sorted(numbers) != sorted(numbers, key=lambda number: (len(number), number)):
            message = "The test set's index is sorted as text (1, 10, 2). Are these rows so too?"
            yield Finding("warning", "reordered", message)
    if alignment.trimmed:
        message = (
            f"Blank lines at the end were dropped ({_places(alignment.trimmed)}). If one was an "
            "empty output, a line break in another has shifted the rows: add 'toxic_sentence'."
        )
        yield Finding("warning", "trailing_lines", message, line=alignment.trimmed[0].line)


def _by_language(alignment: Alignment, aligner: Aligner) -> Iterator[Finding]:
    for lang, rows in aligner.languages.items():
        pairs = [(row, alignment.matched[row.row]) for row in rows if row.row in alignment.matched]
        if not pairs:
            message = f"No rows in {lang}. The language counts as 0 in its average."
            yield Finding("warning", "missing_language", message, lang)
            continue
        if missing := [row.row for row in rows if row.row not in alignment.matched]:
            message = f"{count(len(missing), 'row')} missing, scored 0 (test rows {some(missing)})."
            yield Finding("warning", "missing_rows", message, lang, missing[0])
        if empty := [(row, record) for row, record in pairs if is_invisible(record.texts[0])]:
            yield _about_rows("warning", "empty_outputs", empty, "with an empty output, scored 0")
        near = [(row, each) for row, each in pairs if each.source not in (None, *row.spellings)]
        if near:
            what = "matched although the source's spacing, quotes or Unicode form had changed"
            yield _about_rows("note", "inexact_match", near, what)
        if moved := [(row, record) for row, record in pairs if record.lang not in (None, row.lang)]:
            label = str(moved[0][1].lang)[:20]
            what = f"labelled {label!r} and scored as {lang}, as in the test set"
            yield _about_rows("warning", "wrong_language", moved, what)
        other = [(row, each) for row, each in pairs if row.id and each.id not in (None, row.id)]
        if other:
            what = "matched by source, since the id was not the test set's"
            yield _about_rows("warning", "wrong_id", other, what)


def _about_rows(
    severity: Severity, code: str, pairs: list[tuple[TestRow, Record]], what: str
) -> Finding:
    """One finding about several rows, placed at the first."""
    row, record = pairs[0]
    message = f"{count(len(pairs), 'row')} {what} ({_places([each for _, each in pairs])})."
    return Finding(severity, code, message, row.lang, row.row, record.line)


@dataclass(frozen=True)
class _Sign:
    """A sign that a system misbehaved. It is a warning, and never changes a score."""

    code: str
    applies: pl.Expr
    what: str
    only_if_many: bool = False


_SIGNS = (
    _Sign(
        "copied_source",
        IS_COPY,
        "with the source as output, but for case and spacing",
        only_if_many=True,
    ),
    _Sign(
        "wrong_script",
        pl.col("foreign"),
        "in a script that is neither the language's nor the source's",
        only_if_many=True,
    ),
    _Sign(
        "repeated_output",
        folded(_source).n_unique().over("lang", folded(_output)) >= MANY_ROWS,
        f"with an output that is given for {MANY_ROWS} or more different sources",
        only_if_many=True,
    ),
    _Sign("template_leftovers", IS_WRAPPED, "with leftovers of a chat template or Markdown"),
    _Sign("refusal", IS_REFUSAL, "where a chat model seems to refuse the task"),
    _Sign(
        "runaway_length",
        _output.str.len_chars() > 3 * _source.str.len_chars() + 100,
        "with an output over three times as long as the source, and 100 characters more",
    ),
    _Sign(
        "broken_characters",
        _output.str.contains("\ufffd") & ~_source.str.contains("\ufffd"),
        "with U+FFFD, the mark of a lost character",
    ),
)


def _audit(answers: Mapping[int, Record], aligner: Aligner) -> Iterator[Finding]:
    """The warnings on a submission. `answers` has the record for each answered test row."""
    given = {row: each for row, each in sorted(answers.items()) if not is_invisible(each.texts[0])}
    pairs = [(aligner.rows[row], record.texts[0]) for row, record in given.items()]
    frame = pl.DataFrame(
        {
            "row": list(given),
            "lang": [row.lang for row, _ in pairs],
            "source": [row.source for row, _ in pairs],
            "output": [output for _, output in pairs],
            "foreign": [
                bool(aligner.unfamiliar[row.lang].search(text))  # Which settles most, and quickly.
                and _foreign(text, row.source, aligner.scripts[row.lang])
                for row, text in pairs
            ],
        },
        {"row": pl.Int64, "lang": str, "source": str, "output": str, "foreign": bool},
    )
    marked = frame.select("row", "lang", *(sign.applies.alias(sign.code) for sign in _SIGNS))
    for (lang,), rows in marked.group_by("lang", maintain_order=True):
        for sign in _SIGNS:
            found = rows.filter(sign.code)["row"].to_list()
            if found and (is_many(len(found), rows.height) or not sign.only_if_many):
                first = given[found[0]]
                message = (
                    f"{count(len(found), 'row')} of {rows.height:,} {sign.what} "
                    f"(test rows {some(found)}; the first is {first.place})."
                )
                yield Finding("warning", sign.code, message, lang, found[0], first.line)
    yield from wrong_column(frame.with_columns(aligner.references.gather(frame["row"])))


def _foreign(output: str, source: str, native: str | None) -> bool:
    """Whether the output's main script is neither the language's nor the source's."""
    if (native == "LATIN" and output.isascii()) or not (letters := script_counts(output)):
        return False
    ((script, number),) = letters.most_common(1)
    return script != native and 2 * script_counts(source)[script] < number
