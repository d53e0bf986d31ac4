"""Tell the data among an upload's files from what was sent along, such as a description."""

from collections.abc import Callable
from pathlib import PurePosixPath

from detoxeval.core.errors import InputError
from detoxeval.core.findings import Finding, Severity, some
from detoxeval.core.languages import language_of_file
from detoxeval.ingest.layouts import Known
from detoxeval.ingest.records import Record
from detoxeval.ingest.uploads import TABLE_SUFFIXES, File, is_paperwork, is_unfinished

_SEARCHED_BYTES = 20_000


def read_data_files(
    files: list[File],
    read: Callable[[File], list[Record]],
    known: Known | None,
    findings: list[Finding],
) -> list[Record]:
    """The records of those files that are data. Without `known`, every table is.

    Files without a table's suffix, such as `en.hyp`, are tried only if no table is data, or if
    those that are only repeat the test set, as a `source.txt` beside the outputs does.
    """
    offered = [f for f in files if not (is_paperwork(_last_part(f)) or is_unfinished(f.name))]
    tables = [file for file in offered if file.name.lower().endswith(TABLE_SUFFIXES)]
    outcomes: dict[File, list[Record] | InputError] = {}
    copies: list[File] = []
    for group in (tables, [file for file in offered if file not in tables]):
        outcomes |= {file: _attempt(read, file) for file in group}
        data = [file for file in group if not known or _is_data(file, outcomes[file], known)]
        copies += [file for file in data if known and _copies_test_set(outcomes[file], known)]
        if set(data) - set(copies):
            break
        data = []
    # Where nothing is data, it is the files' own faults that the sender needs to hear.
    data = data or copies or list(outcomes)
    if ignored := [file.name for file in files if file not in data]:
        severity: Severity = "warning" if set(outcomes) - set(data) else "note"
        findings.append(Finding(severity, "ignored_files", f"Not read as data: {some(ignored)}."))
    records = []
    for file in data:
        if isinstance(outcome := outcomes[file], InputError):
            raise outcome
        records += outcome
    return records


def _attempt(read: Callable[[File], list[Record]], file: File) -> list[Record] | InputError:
    try:
        return read(file)
    except InputError as error:
        if error.code == "too_large":
            raise
        return error


def _is_data(file: File, outcome: list[Record] | InputError, known: Known) -> bool:
    if language_of_file(_last_part(file), known.languages):
        return True
    if isinstance(outcome, InputError):
        start = file.data[:_SEARCHED_BYTES]
        is_table = file.name.lower().endswith(TABLE_SUFFIXES)
        return (
            (is_table and outcome.code != "missing_column")
            or file.name.lower().endswith((".parquet", ".xlsx"))
            or any(len(source) > 9 and source.encode() in start for source in known.sources)
        )
    if len(outcome) == 1 and outcome[0].unit == "record":  # A config may have a key 'output'.
        return outcome[0].source in known.sources
    labelled = any(record.source is not None or record.id for record in outcome)
    answered = sum(bool(record.texts[0].strip()) for record in outcome)
    # Beside other files, only the number of its lines shows that a plain text answers the test set.
    fits = any(answered <= size <= len(outcome) for size in known.sizes)
    in_languages = len({record.lang for record in outcome}) > 1
    return labelled or fits or in_languages or bool(language_of_file(file.name, known.languages))


def _copies_test_set(outcome: list[Record] | InputError, known: Known) -> bool:
    """Whether a file's texts are all sources, or all references."""
    texts = set() if isinstance(outcome, InputError) else {record.texts[0] for record in outcome}
    return bool(texts) and (texts <= set(known.sources) or texts <= set(known.references))


def _last_part(file: File) -> str:
    return PurePosixPath(file.name).name
