"""The files that a command names: a test set, its references, and submissions to it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from detoxeval.config.schema import Reading
from detoxeval.core.errors import ConfigError, Finding, InputError
from detoxeval.ingest.alignment import Aligner
from detoxeval.ingest.headers import SOURCE, SUBMISSION, TEST_SET, heading_key, unmatched_names
from detoxeval.ingest.hub import SCHEME, Pin, read_location
from detoxeval.ingest.reader import Reader
from detoxeval.ingest.submissions import Submission, read_submission, refusal
from detoxeval.ingest.testsets import (
    TestSet,
    are_references,
    blaming_test_set,
    outputs_as_references,
    read_test_set,
    sources_of,
    without_outputs,
)
from detoxeval.ingest.trees import Upload, upload_at
from detoxeval.ingest.uploads import File, team_name

Named = Path | Upload
"""A submission as it was typed, or as a pattern found it."""


@dataclass(frozen=True)
class System:
    """A submission that was accepted."""

    name: str
    outputs: pl.Series
    findings: list[Finding]


@dataclass
class NamedFiles:
    """Reads each file once, since it may be a pipe.

    `typed_columns` are the keys of `columns` that were typed for these very files. That no file has
    such a column is an error. A config's names serve many files, and there it is a warning.
    """

    reading: Reading
    typed_columns: Collection[str] = ()
    pin: Pin | None = None
    findings: list[Finding] = field(default_factory=list)
    """Those that are no submission's."""
    _files: dict[str, list[File]] = field(default_factory=dict)

    def files(self, location: str | Named) -> list[File]:
        limits = self.reading.limits
        if isinstance(location, str) and location.startswith(SCHEME):
            if location not in self._files:
                self._files[location] = read_location(location, limits, self.pin)
            return self._files[location]
        upload = upload_at(Path(), location) if isinstance(location, str) else _as_upload(location)
        key = repr(upload.paths)
        if key not in self._files:
            self._files[key] = upload.read(limits, pipes=True)
        return self._files[key]

    def read(
        self,
        test_set: str | None,
        references: Sequence[str] = (),
        submissions: Sequence[Named] = (),
    ) -> tuple[pl.DataFrame, list[Submission]]:
        """The test rows, and each submission, which may be refused.

        Without a test set the sources are the first submission's, unless `references` is one table
        that has them too, as the official evaluator's has.
        """
        found = self._test_set(test_set, references, submissions)
        aligner = Aligner(found.whole)
        answers = [self._submission(path, aligner) for path in submissions]
        for path, answer in zip(submissions, answers, strict=True):
            if answer.outputs is None or not are_references(answer.outputs, found.rows):
                continue
            if self._is_among(path, [*filter(None, [test_set]), *references]):
                if len(submissions) > 1:
                    raise outputs_as_references(str(path))
                found = without_outputs(found, answer.outputs, str(path))
                answer.findings[:] = [f for f in answer.findings if f.code != "copied_reference"]
        self.findings += found.findings
        headings = {heading for answer in answers for heading in answer.headings}
        judged = submissions and all(answer.outputs is not None for answer in answers)
        if judged or not submissions:  # A refusal has its own word on a column that is missing.
            self.check_columns(found.headings, headings if submissions else None)
        return found.rows, answers

    def accepted(
        self, test_set: str | None, references: Sequence[str], submissions: Sequence[Named]
    ) -> tuple[pl.DataFrame, list[System]]:
        """As `read`, where a refusal is an error."""
        rows, answers = self.read(test_set, references, submissions)
        systems = []
        for path, answer in zip(submissions, answers, strict=True):
            if answer.outputs is None:
                errors = [finding for finding in answer.findings if finding.severity == "error"]
                reasons = " ".join(finding.message for finding in errors)
                raise InputError(errors[0].code, f"{path} is refused. {reasons}", errors[0].line)
            systems.append(System(_as_upload(path).team, answer.outputs, answer.findings))
        return rows, systems

    def check_columns(self, test_set: set[str], submissions: set[str] | None) -> None:
        """Object to names that no file has. `submissions` is None if the command reads none."""
        unmatched = unmatched_names(self.reading.columns, test_set, submissions or ())
        for key, message in unmatched.items():
            if key in self.typed_columns:
                raise ConfigError(message)
            if key != "output" or submissions is not None:
                self.findings.append(Finding("warning", "unused_setting", message))

    def _test_set(
        self, location: str | None, references: Sequence[str], submissions: Sequence[Named]
    ) -> TestSet:
        if (
            location is None
            and len(references) == 1
            and self._is_test_set(references[0], submissions[0])
        ):
            location, references = references[0], ()
        beside = [self.files(name) for name in references if name != location]
        if location is None:
            return sources_of(self.files(submissions[0]), self.reading, beside)
        with blaming_test_set(location):
            return read_test_set(self.files(location), self.reading, beside)

    def _is_among(self, submission: Named, locations: Sequence[str]) -> bool:
        """Whether one of a submission's files, or a copy of it, is at one of `locations`."""
        contents = {file.data for location in locations for file in self.files(location)}
        return any(file.data in contents for file in self.files(submission))

    def _is_test_set(self, location: str, submission: Named) -> bool:
        """Whether a file named as references has the sources, by its header or its texts."""
        reader = Reader(TEST_SET, self.reading)
        with blaming_test_set(location):
            records = reader.read(self.files(location))
        names = [
            *TEST_SET.usual_names[SOURCE].split(),
            self.reading.columns.toxic_sentence or SOURCE,
        ]
        named = {*map(heading_key, names)} & {*map(heading_key, reader.headings_met)}
        if named or any(record.texts for record in records):
            return True
        sources = {
            row.source for row in Reader(SUBMISSION, self.reading).read(self.files(submission))
        }
        return 2 * sum(record.source in sources for record in records) > min(
            len(records), len(sources)
        )

    def _submission(self, path: Named, aligner: Aligner) -> Submission:
        try:
            files = self.files(path)
        except InputError as error:
            return Submission(None, [refusal(error)])
        return read_submission(files, aligner, self.reading)


def _as_upload(named: Named) -> Upload:
    return (
        named if isinstance(named, Upload) else Upload(team_name(named.absolute()), {None: named})
    )
