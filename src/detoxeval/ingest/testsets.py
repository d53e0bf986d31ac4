"""A test set: sources, their languages, and references for all of a language or none of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import polars as pl

from detoxeval.config.schema import (
    LEADERBOARD_COLUMNS,
    NO_REFERENCES,
    MarkedColumns,
    Phase,
    Reading,
)
from detoxeval.core.errors import Finding, InputError, count, some
from detoxeval.core.languages import (
    CODE_PATTERN,
    TASK_LANGUAGES,
    any_language_of_file,
    language_of_file,
    meant_language,
)
from detoxeval.ingest.alignment import Aligner
from detoxeval.ingest.audit import is_many
from detoxeval.ingest.contents import NO_VALUE, leftovers, prompt_leftovers
from detoxeval.ingest.headers import REFERENCES, SUBMISSION, TEST_SET
from detoxeval.ingest.reader import Reader, naming_guesses
from detoxeval.ingest.records import Known, Record
from detoxeval.ingest.row_marks import (
    SUBSET_PREFIX,
    RowMarks,
    marks_of,
    require_columns,
    review_marks,
)
from detoxeval.ingest.submissions import review
from detoxeval.ingest.uploads import File

SCHEMA = pl.Schema(
    {
        "row": pl.Int64(),
        "lang": pl.String(),
        "id": pl.String(),
        "source": pl.String(),
        "references": pl.List(pl.String),
        "number": pl.Int64(),  # In the file's own index, if it has one.
        "excluded": pl.Boolean(),
        "earlier": pl.List(pl.String),
    }
)
"""Test rows have these columns, and then one for each of the config's `subsets`."""
SCORED_COLUMNS = ("row", "lang", "source", "references")
"""Those that a score depends on."""


@dataclass(frozen=True)
class TestSet:
    __test__ = False  # Not for pytest to collect.

    whole: pl.DataFrame
    """Every row of the file, which is what a submission is aligned with."""
    findings: list[Finding]
    headings: set[str]

    @property
    def rows(self) -> pl.DataFrame:
        """Those that are scored. Each keeps its `row`."""
        return scored_rows(self.whole)


def scored_rows(whole: pl.DataFrame) -> pl.DataFrame:
    return whole.filter(~pl.col("excluded"))


def read_test_set(
    files: list[File], reading: Reading, references: Sequence[list[File]] = ()
) -> TestSet:
    """The test set in `files`. Each of `references` is an upload with a reference for each row."""
    reader = Reader(TEST_SET, reading, Known(languages=_languages(reading)))
    with naming_guesses(reader.findings):
        records = reader.read(files)
        require_columns(reading, reader.headings_met)
        return _test_set(records, reader, references)


def load_test_set(phase: Phase, reading: Reading, read: Callable[[str], list[File]]) -> TestSet:
    """A phase's test set. `read` gives the files at a location."""
    with blaming_test_set(phase.test_set):
        return read_test_set(read(phase.test_set), reading, list(map(read, phase.references)))


def sources_of(
    submission: list[File], reading: Reading, references: Sequence[list[File]] = ()
) -> TestSet:
    """The test set that a submission's own sources make."""
    known, name = Known(languages=_languages(reading)), submission[0].name
    records = Reader(SUBMISSION, reading, known).read(submission)
    if any(record.source is None for record in records):
        message = f"There are no sources: {name} has only outputs. Give them with --test-set."
        raise InputError("missing_column", message)
    reader = Reader(TEST_SET, reading.model_copy(update=dict(MarkedColumns())))
    if reading.exclude:
        message = f"`exclude` is not used: it is for a test set, and {name} is scored without one."
        reader.findings.append(Finding("warning", "unused_setting", message))
    if not references:
        message = f"No test set is given: {name} is scored without references."
        reader.findings.append(Finding("note", "no_test_set", message))
    repeats = len(records) - len({(record.lang, record.source) for record in records})
    if is_many(repeats, len(records)):
        message = f"{repeats:,} rows repeat a source. Are these several systems' outputs?"
        reader.findings.append(Finding("warning", "repeated_sources", message))
    records = [
        record._replace(
            texts=(),
            lang=record.lang
            or language_of_file(record.file, known.languages)
            or any_language_of_file(record.file),
        )
        for record in records
    ]
    return _test_set(records, reader, references)


def read_corpus(reader: Reader, files: list[File]) -> pl.DataFrame:
    """The `source` and `lang` of each text."""
    records = reader.read(files)
    for record in records:
        _check_language(record)
    rows = [(record.source, record.lang) for record in records]
    return pl.DataFrame(rows, {"source": pl.String, "lang": pl.String}, orient="row")


def are_references(outputs: pl.Series, rows: pl.DataFrame) -> bool:
    """Whether there are outputs, and each is one of its row's references. `rows` are scored."""
    pairs = zip(outputs, rows["references"].to_list(), strict=True)
    found = [output in references for output, references in pairs if output and output.strip()]
    return bool(found) and all(found)


def outputs_as_references(name: str) -> InputError:
    """The refusal of a file that is one of several submissions, and gives their references too."""
    return InputError(
        "ambiguous_columns",
        f"The outputs of {name} would be the references of every system, its own included. Leave "
        "it out of the submissions, give a test set without them, or switch references off with "
        f"`columns: {{reference: {NO_REFERENCES}}}` (`--column reference={NO_REFERENCES}`).",
    )


def without_outputs(test_set: TestSet, outputs: pl.Series, name: str) -> TestSet:
    """The test set less those references which are the `outputs` of the same file, `name`."""
    references = test_set.whole["references"].to_list()
    for row, output in zip(test_set.rows["row"], outputs, strict=True):
        if output in references[row]:
            references[row].remove(output)  # Once, since another writer may have had the same.
    whole = test_set.whole.with_columns(
        references=pl.Series(references, dtype=SCHEMA["references"])
    )
    for (lang,), part in scored_rows(whole).group_by("lang"):
        bare = part.filter(pl.col("references").list.len() == 0)
        check_references(lang, part.height, bare["row"].to_list(), "test rows")
    message = f"The outputs of {name} are scored, and so are not taken for references as well."
    finding = Finding("warning", "unused_columns", message)
    return replace(test_set, whole=whole, findings=[*test_set.findings, finding])


@contextmanager
def blaming_test_set(location: str) -> Iterator[None]:
    """Say of an error that it is the test set's, and no submission's."""
    try:
        yield
    except InputError as error:
        message = f"The test set {location} cannot be used. {error}"
        raise InputError(error.code, message, error.line) from error


def _check_language(record: Record) -> None:
    if record.lang is None:
        raise InputError(
            "no_language",
            f"{record.place}: no language is given. Fill in a column 'lang', name the file after "
            "its language, or give `language: CODE` in the config (`--language CODE`).",
            record.line,
        )
    if not re.fullmatch(CODE_PATTERN, record.lang) or record.lang in LEADERBOARD_COLUMNS:
        message = f"{record.place}: {record.lang[:40]!r} is not a language code such as 'en'."
        raise InputError("no_language", message, record.line)


def check_references(
    lang: str, rows: int, without: list[int], unit: str, line: int | None = None
) -> None:
    """Refuse a language in which only some rows have a reference. `without` counts in `unit`."""
    if 0 < len(without) < rows:
        raise InputError(
            "mixed_references",
            f"In '{lang}', {rows - len(without):,} rows have a reference and {len(without):,} have "
            f"none ({unit} {some(without)}). One mean must not mix two formulas: give every row of "
            "the language a reference, or none.",
            line,
        )


def leftovers_in_test_rows(rows: pl.DataFrame) -> Iterator[Finding]:
    for (lang,), part in rows.group_by("lang", maintain_order=True):
        yield from leftovers(part["source"], "sources", lang)
        yield from prompt_leftovers(part["source"], lang)
        for at in range(part.select(pl.col("references").list.len().max()).item()):
            column = part["references"].list.get(at, null_on_oob=True)
            what = "further references" if at else "references"
            yield from leftovers(column, what, lang, part["source"])


def _languages(reading: Reading) -> set[str]:
    return {*TASK_LANGUAGES, *reading.grouped_languages}


def _test_set(records: list[Record], reader: Reader, references: Sequence[list[File]]) -> TestSet:
    marks = [marks_of(record, reader.reading) for record in records]
    if all(mark.excluded for mark in marks):
        raise InputError("no_rows", f"Its column '{reader.reading.exclude}' excludes every row.")
    for record, mark in zip(records, marks, strict=True):
        if not (mark.excluded or (record.source or "").strip()):
            raise InputError("empty_source", f"{record.place}: the source is empty.", record.line)
        _check_language(record)
    if references:
        records = _with_references(records, marks, reader, references)
    records = _without_missing_values(records, reader.findings)
    by_language = defaultdict(list)
    for record, mark in zip(records, marks, strict=True):
        if not mark.excluded:
            by_language[str(record.lang)].append(record)
    for lang, members in by_language.items():
        if bare := [record for record in members if not _references(record)]:
            lines, unit = [record.line for record in bare], f"{bare[0].file}, {bare[0].unit}"
            check_references(lang, len(members), lines, unit, lines[0])
    if (given := reader.reading.language) and given not in by_language:
        message = f"`language` is '{given}', and the test set's rows say {some(list(by_language))}."
        reader.findings.append(Finding("warning", "unused_setting", message))
    for lang in by_language:
        if (meant := meant_language(lang)) and lang not in reader.reading.grouped_languages:
            message = f"'{lang}' is scored as an unknown language. Did you mean '{meant}'?"
            reader.findings.append(Finding("warning", "no_language", message, lang))
    whole = _rows(records, marks, reader.reading)
    findings = [*review_marks(whole, reader.reading), *leftovers_in_test_rows(scored_rows(whole))]
    return TestSet(whole, [*reader.findings, *findings], reader.headings_met)


def _with_references(
    records: list[Record], marks: list[RowMarks], reader: Reader, uploads: Sequence[list[File]]
) -> list[Record]:
    """The test set's records, with the references of `uploads` in place of any of its own."""
    if reader.reading.columns.reference == NO_REFERENCES:
        raise InputError(
            "ambiguous_columns",
            f"`reference: {NO_REFERENCES}` switches references off, and {uploads[0][0].name} is "
            "given for them. Drop one of the two.",
        )
    aligner, found = (
        Aligner(_rows(records, marks, reader.reading)),
        defaultdict[int, list[str]](list),
    )
    for files in uploads:
        beside = Reader(REFERENCES, reader.reading, aligner.known, reader.findings)
        aligned = aligner.align(beside.read(files))
        reader.headings_met |= beside.headings_met
        for finding in review(aligned, aligner, reader.reading.min_coverage):
            if finding.severity == "error":
                raise InputError(finding.code, f"{files[0].name}: {finding.message}", finding.line)
            if finding.code in ("unknown_rows", "trailing_lines", "reordered"):
                reader.findings.append(finding)
        if not any(map(_references, aligned.matched.values())):
            raise InputError("no_rows", f"{files[0].name} holds no references.")
        for row, record in aligned.matched.items():
            found[row] += _references(record)
    scored = (at for at, mark in enumerate(marks) if not mark.excluded)
    if replaced := sum(bool(set(_references(records[at])) - set(found[at])) for at in scored):
        message = (
            f"The test set's own references are not used in {count(replaced, 'row')}, since "
            f"{uploads[0][0].name} is given."
        )
        reader.findings.append(Finding("warning", "unused_columns", message))
    return [record._replace(texts=tuple(found[row])) for row, record in enumerate(records)]


def _without_missing_values(records: list[Record], findings: list[Finding]) -> list[Record]:
    """A word such as 'NA' that is the reference of several rows stands for none."""
    uses = Counter(text for record in records for text in set(record.texts))
    words = {text for text, rows in uses.items() if rows > 1 and re.match(NO_VALUE, text)}
    if not words:
        return records
    number = sum(uses[word] for word in words)
    message = f"{number:,} references are a word for a missing value, and count as none."
    findings.append(Finding("warning", "saving_leftovers", message))
    return [
        record._replace(texts=tuple(text for text in record.texts if text not in words))
        for record in records
    ]


def _rows(records: list[Record], marks: list[RowMarks], reading: Reading) -> pl.DataFrame:
    rows = [
        (
            *(row, record.lang, record.id, record.source or "", _references(record), record.number),
            *(mark.excluded, mark.earlier, *mark.subsets),
        )
        for row, (record, mark) in enumerate(zip(records, marks, strict=True))
    ]
    subsets = {SUBSET_PREFIX + name: pl.String() for name in reading.subsets}
    return pl.DataFrame(rows, {**SCHEMA, **subsets}, orient="row")


def _references(record: Record) -> list[str]:
    return [text for text in record.texts if text.strip()]
