"""The files that a command names: a test set, its references, and submissions to it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import polars as pl

from detoxeval.config.schema import Reading
from detoxeval.core.errors import ConfigError, Finding, InputError
from detoxeval.ingest.alignment import Aligner, Alignment
from detoxeval.ingest.headers import SOURCE, SUBMISSION, TEST_SET, heading_key, unmatched_names
from detoxeval.ingest.hub import SCHEME, Pin, read_location
from detoxeval.ingest.reader import Reader
from detoxeval.ingest.submissions import Submission, accepted, read_submission, refusal, review
from detoxeval.ingest.testsets import (
    TestSet,
    are_references,
    blaming_test_set,
    outputs_as_references,
    own_records,
    read_test_set,
    sources_of,
    without_outputs,
)
from detoxeval.ingest.trees import Upload, upload_at
from detoxeval.ingest.uploads import File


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
    log_paths: Sequence[str] | None = None
    """Unless None, submissions are logs, as in `Reader`, and a test set needs no language."""
    _files: dict[str, list[File]] = field(default_factory=dict)

    def files(self, location: str | Upload) -> list[File]:
        limits = self.reading.limits
        if isinstance(location, str) and location.startswith(SCHEME):
            key, read = location, partial(read_location, location, limits, self.pin)
        else:
            upload = upload_at(Path(), location) if isinstance(location, str) else location
            key, read = repr(upload.paths), partial(upload.read, limits, pipes=True)
        if key not in self._files:
            self._files[key] = read()
        return self._files[key]

    def read(
        self,
        test_set: str | None,
        references: Sequence[str] = (),
        submissions: Sequence[Path | Upload] = (),
    ) -> tuple[pl.DataFrame, list[Submission]]:
        """The test rows, and each submission, which may be refused.

        Without a test set the sources are the first submission's, unless `references` is one table
        that has them too, as the official evaluator's has.
        """
        uploads = [
            each if isinstance(each, Upload) else Upload(each.name, {None: each})
            for each in submissions
        ]
        is_one_file = test_set is None and len(references) == 1
        if is_one_file and self._is_test_set(references[0], uploads[0]):
            test_set = references[0]
        beside = [self.files(name) for name in references if name != test_set]
        if test_set is None:
            found, aligner, answers = self._with_own_sources(uploads[0], beside)
        else:
            with blaming_test_set(test_set):
                found = read_test_set(
                    self.files(test_set),
                    self.reading,
                    beside,
                    needs_language=self.log_paths is None,
                )
            aligner, answers = Aligner(found.whole), []
        answers += [self._submission(upload, aligner) for upload in uploads[len(answers) :]]
        for upload, answer in zip(uploads, answers, strict=True):
            if answer.outputs is None or not are_references(answer.outputs, found.rows):
                continue
            if self._is_among(upload, [*filter(None, [test_set]), *references]):
                if len(uploads) > 1:
                    raise outputs_as_references(str(upload))
                found = without_outputs(found, answer.outputs, str(upload))
                answer.findings[:] = [f for f in answer.findings if f.code != "copied_reference"]
        self.findings += found.findings
        # A refusal has its own word on a column that is missing.
        if all(answer.outputs is not None for answer in answers):
            headings = {heading for answer in answers for heading in answer.headings}
            self.check_columns(found.headings, headings if answers else None)
        return found.rows, answers

    def check_columns(self, test_set: set[str], submissions: set[str] | None) -> None:
        """Object to names that no file has. `submissions` is None if the command reads none."""
        unmatched = unmatched_names(self.reading.columns, test_set, submissions or ())
        for key, message in unmatched.items():
            if key in self.typed_columns:
                raise ConfigError(message)
            if key != "output" or submissions is not None:
                self.findings.append(Finding("warning", "unused_setting", message))

    def _with_own_sources(
        self, upload: Upload, references: Sequence[list[File]]
    ) -> tuple[TestSet, Aligner, list[Submission]]:
        """A file as its own test set. Each row answers itself, also where ids or sources recur."""
        files, reader = (
            self.files(upload),
            Reader(SUBMISSION, self.reading, log_paths=self.log_paths),
        )
        records = own_records(reader, files, keeps_places=bool(references))
        found = sources_of(records, files[0].name, self.reading, references)
        aligner, own = Aligner(found.whole), Alignment(dict(enumerate(records)))
        return found, aligner, [accepted(own, aligner, reader, review(own, aligner, 0))]

    def _is_among(self, submission: Upload, locations: Sequence[str]) -> bool:
        """Whether one of a submission's files, or a copy of it, is at one of `locations`."""
        contents = {file.data for location in locations for file in self.files(location)}
        return any(file.data in contents for file in self.files(submission))

    def _is_test_set(self, location: str, submission: Upload) -> bool:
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
        answers = Reader(SUBMISSION, self.reading).read(self.files(submission))
        sources = {record.source for record in answers}
        shared = sum(record.source in sources for record in records)
        return 2 * shared > min(len(records), len(sources))

    def _submission(self, upload: Upload, aligner: Aligner) -> Submission:
        try:
            files = self.files(upload)
        except InputError as error:
            return Submission(None, [refusal(error)])
        return read_submission(files, aligner, self.reading, self.log_paths)
