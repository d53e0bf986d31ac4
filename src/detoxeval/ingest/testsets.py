"""A test set: sources, their languages and references, and the organisers' own columns.

A language has references for all of its rows or for none. The organisers' columns mark rows to
leave out, earlier spellings of a source, and subsets.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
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
    UNKNOWN_LANGUAGE,
    any_language_of_file,
    language_of_file,
    meant_language,
)
from detoxeval.ingest.alignment import Aligner, TestRow
from detoxeval.ingest.contents import NO_VALUE, is_many, leftovers, prompt_leftovers
from detoxeval.ingest.headers import REFERENCES, TEST_SET, heading_key, listed
from detoxeval.ingest.reader import Reader, naming_guesses
from detoxeval.ingest.records import Known, Record, flattened
from detoxeval.ingest.submissions import review
from detoxeval.ingest.uploads import File

SCHEMA = pl.Schema(
    {
        "row": pl.Int64(),
        "lang": pl.String(),
        "id": pl.String(),
        "source": pl.String(),
        "references": pl.List(pl.String),
        "number": pl.Int64(),
        "excluded": pl.Boolean(),
        "earlier": pl.List(pl.String),
    }
)
"""Test rows have the columns of `TestRow`, and then one for each of the config's `subsets`."""
SCORED_COLUMNS = ("row", "lang", "source", "references")
"""Those that a score depends on."""
MOST_SUBSETS = 100
"""For one column. Each gets its own tests and some twenty files."""
SUBSET_PREFIX = "subset:"
"""Before a subset's column among the test rows, where it could have another column's name."""

_YES = {"yes", "y", "true", "1", "1.0", "x"}
_NO = {"no", "n", "false", "0", "0.0", ""}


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
    files: list[File],
    reading: Reading,
    references: Sequence[list[File]] = (),
    *,
    needs_language: bool = True,
) -> TestSet:
    """The test set in `files`. Each of `references` is an upload with a reference for each row."""
    reader = Reader(TEST_SET, reading, Known(languages=_languages(reading)))
    with naming_guesses(reader.findings):
        records = reader.read(files)
        _require_columns(reading, reader.headings_met)
        if not needs_language:
            records = [each._replace(lang=each.lang or UNKNOWN_LANGUAGE) for each in records]
        return _test_set(records, reader, references)


def load_test_set(phase: Phase, reading: Reading, read: Callable[[str], list[File]]) -> TestSet:
    """A phase's test set. `read` gives the files at a location."""
    with blaming_test_set(phase.test_set):
        return read_test_set(read(phase.test_set), reading, list(map(read, phase.references)))


def own_records(reader: Reader, files: list[File], *, keeps_places: bool) -> list[Record]:
    """The records of a submission that holds its sources, less the few that have none.

    `keeps_places` drops none, for a file that other files answer line by line.
    """
    reader.known = Known(languages=_languages(reader.reading))
    records, name = reader.read(files), files[0].name
    if any(record.source is None for record in records):
        message = f"There are no sources: {name} has only outputs. Give them with --test-set."
        raise InputError("missing_column", message)
    kept = [record for record in records if (record.source or "").strip()]
    blank = [record for record in records if not (record.source or "").strip()]
    # Many outputs without a source are a misread file, and are refused as a test set's would be.
    answered = sum(bool(record.texts[0].strip()) for record in blank)
    if keeps_places or not (blank and kept) or is_many(answered, len(records)):
        return records
    message = f"Skipped {count(len(blank), 'row')} without a source. The first is {blank[0].place}."
    reader.findings.append(Finding("warning" if answered else "note", "empty_source", message))
    return kept


def sources_of(
    records: list[Record], name: str, reading: Reading, references: Sequence[list[File]] = ()
) -> TestSet:
    """The test set that a submission's own sources make. They need no language."""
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
    named = {
        file: language_of_file(file, _languages(reading)) or any_language_of_file(file)
        for file in {record.file for record in records}
    }
    sources = [
        record._replace(texts=(), lang=record.lang or named[record.file] or UNKNOWN_LANGUAGE)
        for record in records
    ]
    return _test_set(sources, reader, references)


def read_corpus(reader: Reader, files: list[File]) -> pl.DataFrame:
    """The `source` and `lang` of each text."""
    rows = [(record.source, _language_of(record)) for record in reader.read(files)]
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
    check_references(scored_rows(whole), "test rows")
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


def _language_of(record: Record) -> str:
    if record.lang is None:
        raise record.fault(
            "no_language",
            "no language is given. Fill in a column 'lang', name the file after its language, or "
            "give `language: CODE` in the config (`--language CODE`).",
        )
    if not re.fullmatch(CODE_PATTERN, record.lang) or record.lang in LEADERBOARD_COLUMNS:
        problem = f"{record.lang[:40]!r} is not a language code such as 'en'."
        raise record.fault("no_language", problem)
    return record.lang


def check_references(rows: pl.DataFrame, unit: str, records: Sequence[Record] = ()) -> None:
    """Refuse a language in which only some of `rows` have a reference.

    The others are named by their lines if there are `records`, or else by their numbers in `unit`.
    """
    for (lang,), part in rows.group_by("lang", maintain_order=True):
        without, line = part.filter(pl.col("references").list.len() == 0)["row"].to_list(), None
        if not 0 < len(without) < part.height:
            continue
        if records:
            first = records[without[0]]
            unit, line = f"{first.file}, {first.unit}", first.line
            without = [records[row].line for row in without]
        raise InputError(
            "mixed_references",
            f"In '{lang}', {part.height - len(without):,} rows have a reference and "
            f"{len(without):,} have none ({unit} {some(without)}). One mean must not mix two "
            "formulas: give every row of the language a reference, or none.",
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


def as_frame(rows: Sequence[TestRow]) -> pl.DataFrame:
    columns = {name: [getattr(row, name) for row in rows] for name in SCHEMA}
    return pl.DataFrame(columns, SCHEMA)


def _test_set(records: list[Record], reader: Reader, references: Sequence[list[File]]) -> TestSet:
    reading, findings = reader.reading, reader.findings
    rows = [_test_row(at, record, reading) for at, record in enumerate(records)]
    if all(row.excluded for row in rows):
        raise InputError("no_rows", f"Its column '{reading.exclude}' excludes every row.")
    if references:
        rows = _with_references(rows, reader, references)
    whole = as_frame(_without_missing_values(rows, findings))
    whole = whole.with_columns(
        _subset_column(name, records, reading) for name in dict.fromkeys(reading.subsets)
    )
    scored = scored_rows(whole)
    check_references(scored, "test rows", records)
    languages = scored["lang"].unique(maintain_order=True).to_list()
    if reading.language and reading.language not in languages:
        message = (
            f"`language` is '{reading.language}', and the test set's rows say {some(languages)}."
        )
        findings.append(Finding("warning", "unused_setting", message))
    for lang in languages:
        if (meant := meant_language(lang)) and lang not in reading.grouped_languages:
            message = f"'{lang}' is scored as an unknown language. Did you mean '{meant}'?"
            findings.append(Finding("warning", "no_language", message, lang))
    findings = [*findings, *_review_marks(whole, reading), *leftovers_in_test_rows(scored)]
    return TestSet(whole, findings, reader.headings_met)


def _test_row(row: int, record: Record, reading: Reading) -> TestRow:
    """A record as a checked row, with what the organisers' own columns say of it."""
    marks, source = (
        dict(zip(reading.marked_columns, record.marks, strict=True)),
        record.source or "",
    )
    flag = marks.get(reading.exclude or "", "").strip().lower()
    if flag not in _YES | _NO and not re.match(NO_VALUE, flag):
        wanted = "yes (true, 1), no (false, 0) or empty"
        raise record.fault(
            "malformed", f"'{reading.exclude}' must be {wanted}, and is {flag[:40]!r}."
        )
    if not (flag in _YES or source.strip()):
        raise record.fault("empty_source", "the source is empty.")
    spellings = flattened(marks[name] for name in reading.earlier_sources)
    earlier = [s for s in spellings if s.strip() and s != source and not re.match(NO_VALUE, s)]
    lang, references = _language_of(record), _references(record)
    return TestRow(row, lang, record.id, source, references, record.number, flag in _YES, earlier)


def _subset_column(name: str, records: list[Record], reading: Reading) -> pl.Series:
    at = reading.marked_columns.index(name)
    values = (unicodedata.normalize("NFC", " ".join(each.marks[at].split())) for each in records)
    return pl.Series(SUBSET_PREFIX + name, [value or None for value in values], pl.String)


def _with_references(
    rows: list[TestRow], reader: Reader, uploads: Sequence[list[File]]
) -> list[TestRow]:
    """The rows with the references of `uploads` in place of any of their own."""
    if reader.reading.columns.reference == NO_REFERENCES:
        raise InputError(
            "ambiguous_columns",
            f"`reference: {NO_REFERENCES}` switches references off, and {uploads[0][0].name} is "
            "given for them. Drop one of the two.",
        )
    aligner, found = Aligner(as_frame(rows)), defaultdict[int, list[str]](list)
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
    if replaced := [row for row in aligner.scored if set(row.references) - set(found[row.row])]:
        message = (
            f"The test set's own references are not used in {count(len(replaced), 'row')}, since "
            f"{uploads[0][0].name} is given."
        )
        reader.findings.append(Finding("warning", "unused_columns", message))
    return [row._replace(references=found[row.row]) for row in rows]


def _without_missing_values(rows: list[TestRow], findings: list[Finding]) -> list[TestRow]:
    """A word such as 'NA' that is the reference of several rows stands for none."""
    uses = Counter(text for row in rows for text in set(row.references))
    words = {text for text, number in uses.items() if number > 1 and re.match(NO_VALUE, text)}
    if not words:
        return rows
    number = sum(uses[word] for word in words)
    message = f"{number:,} references are a word for a missing value, and count as none."
    findings.append(Finding("warning", "saving_leftovers", message))
    return [row._replace(references=[t for t in row.references if t not in words]) for row in rows]


def _references(record: Record) -> list[str]:
    return [text for text in record.texts if text.strip()]


def _require_columns(reading: Reading, headings: Collection[str]) -> None:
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


def _review_marks(whole: pl.DataFrame, reading: Reading) -> Iterator[Finding]:
    """Notes on what the columns did. `whole` has every row, the excluded ones too."""
    scored = scored_rows(whole)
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
    for column in test_rows.columns:
        name = column.removeprefix(SUBSET_PREFIX)
        if column.startswith(SUBSET_PREFIX) and name not in ("lang", *columns):
            columns[f"subset_{name}" if name in (*segments.columns, "protocol") else name] = column
    added = test_rows.select("row", *(pl.col(old).alias(new) for new, old in columns.items()))
    return segments.join(added, on="row", how="left", maintain_order="left")
