"""Read a phase's test set and submissions into entries of the plan."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from detoxeval.analysis.leaderboard import order_languages
from detoxeval.baselines import outputs
from detoxeval.baselines.systems import Rule, System
from detoxeval.cache.store import ModelCache
from detoxeval.config.schema import Config, Phase, Reading
from detoxeval.core.errors import ConfigError, InputError
from detoxeval.core.findings import Finding, some
from detoxeval.core.signatures import signature
from detoxeval.core.teams import REFERENCES, slug
from detoxeval.ingest.alignment import Aligner
from detoxeval.ingest.headers import unmatched_names
from detoxeval.ingest.hub import Pin, read_location
from detoxeval.ingest.labels import on_test_rows, read_labels, read_scores
from detoxeval.ingest.submissions import read_submission, refusal
from detoxeval.ingest.testsets import blaming_test_set, read_test_set
from detoxeval.ingest.uploads import File, find_uploads, printable, read_upload, upload_digest
from detoxeval.models.base import Input
from detoxeval.models.resolved import ResolvedModel
from detoxeval.pipeline.plan import Entry, PhasePlan
from detoxeval.pipeline.snapshots import Note, Snapshots
from detoxeval.scoring.inference import uncached


class Intake:
    def __init__(
        self, name: str, phase: Phase, config: Config, snapshots: Snapshots, pin: Pin
    ) -> None:
        self._name, self._phase, self._snapshots = name, phase, snapshots
        self._pin = pin
        self.unwritten: list[tuple[str, ResolvedModel, list[Input]]] = []
        self._headings: set[str] = set()
        self._groups = config.language_groups
        self._reading = config.reading(phase)
        with blaming_test_set(phase.test_set):
            files = read_location(phase.test_set, self._reading.limits, pin)
            references = [read_location(name, config.limits, pin) for name in phase.references]
            self._digest = upload_digest([*files, *(file for each in references for file in each)])
            self._key, self._note = snapshots.take(
                (self._digest, self._reading.model_dump()),
                lambda: self._parse_test_set(files, references),
            )

    def plan(self, baselines: Mapping[str, System], cache: Path) -> PhasePlan:
        """A baseline that has not written every row is left out, and listed in `unwritten`."""
        found = find_uploads(Path(self._phase.submissions).expanduser())
        uploads = found.by_team
        languages = order_languages(list(self._note["slices"]), self._groups)
        referenced = [lang for lang in languages if lang in self._note["referenced"]]
        entries = [self._entry(team, paths) for team, paths in uploads.items()]
        for name, system in baselines.items():
            if (team := f"baseline_{name}") in uploads:
                raise ConfigError(
                    f"{team} is both a file in {self._phase.submissions} and one of `baselines`. "
                    "Rename or remove one of them."
                )
            if system.languages and (entry := self._baseline(team, system, cache)):
                entries.append(entry)
        if referenced:
            entries.append(self._references(languages, referenced))
        findings = [*self._note["findings"], *self._remarks(languages), *found.findings]
        unmatched = unmatched_names(self._reading.columns, self._note["headings"], self._headings)
        findings += [Finding("warning", "unused_setting", text) for text in unmatched.values()]
        labels, teams = self._phase.human_labels, [entry.team for entry in entries]
        labelled = self._beside(labels, read_labels, teams, findings) if labels else (None, None)
        outside = {
            name: self._beside(path, read_scores, teams, findings)[0]
            for name, path in self._phase.outside_scores.items()
        }
        return PhasePlan(
            labels=labelled[0],
            labels_digest=labelled[1],
            outside_scores=outside,
            name=self._name,
            test_set=self._phase.test_set,
            digest=self._digest,
            snapshot=self._key,
            languages=languages,
            referenced=referenced,
            findings=findings,
            # A refused upload may bear the name of the references.
            entries={slug(entry.team) + "~" * entry.refused: entry for entry in entries},
        )

    @cached_property
    def rows(self) -> pl.DataFrame:
        return self._snapshots.frame(self._key)

    @cached_property
    def _aligner(self) -> Aligner:
        return Aligner(self.rows)

    def _parse_test_set(
        self, files: list[File], references: list[list[File]]
    ) -> tuple[pl.DataFrame, Note]:
        test_set = read_test_set(files, self._reading, references)
        rows = test_set.rows
        return rows, {
            "findings": [asdict(finding) for finding in test_set.findings],
            "headings": sorted(test_set.headings),
            "referenced": sorted(set(rows.filter(pl.col("references").list.len() > 0)["lang"])),
            "slices": {
                lang: signature(own.select("row", "source", "references").rows())
                for (lang,), own in rows.group_by("lang", maintain_order=True)
            },
        }

    def _beside(
        self,
        location: str,
        read: Callable[[list[File], Reading, list[Finding]], pl.DataFrame],
        teams: list[str],
        findings: list[Any],
    ) -> tuple[str, str]:
        """The snapshot and the hash of a table about teams' outputs."""
        files = read_location(location, self._reading.limits, self._pin)

        def parse() -> tuple[pl.DataFrame, Note]:
            own: list[Finding] = []
            frame = on_test_rows(read(files, self._reading, own), self._aligner, location, own)
            named = frame["team"].unique(maintain_order=True).to_list()
            return frame, {"findings": [asdict(finding) for finding in own], "teams": named}

        digest = upload_digest(files)
        key, note = self._snapshots.take((self._key, read.__name__, location, digest), parse)
        findings += note["findings"]
        if unknown := [team for team in note["teams"] if team not in teams]:
            message = (
                f"{location}: no submission is named {some(unknown)}, so no metric meets them."
            )
            findings.append(Finding("warning", "unknown_teams", message))
        return key, digest

    def _entry(self, team: str, paths: list[Path]) -> Entry:
        try:
            _check_name(team, paths)
            files = read_upload(paths[0], self._reading.limits)
        except InputError as error:
            return Entry(team=team, findings=[refusal(error)])

        def parse() -> tuple[pl.DataFrame, Note]:
            submission = read_submission(files, self._aligner, self._reading)
            frame, note = self._snapshot(submission.outputs, submission.findings)
            return frame, note | {"headings": sorted(submission.headings)}

        digest = upload_digest(files)
        key, note = self._snapshots.take((self._key, digest), parse)
        self._headings.update(note["headings"])
        return Entry(team=team, digest=digest, snapshot=key, **note)

    def _baseline(self, team: str, system: System, root: Path) -> Entry | None:
        rows = self.rows.filter(pl.col("lang").is_in(system.languages))
        if isinstance(system, Rule):
            made, about = None, dict[str, object](rule=system.identity)
            digest = signature(system.identity, system.languages)
        else:
            cache, inputs = (
                ModelCache(root, system.model.signature),
                outputs.inputs_of(system, rows),
            )
            if uncached(cache, inputs):
                self.unwritten.append((team, system.model, inputs))
                return None
            made, about = (
                outputs.generated(system, rows, cache, self._reading.limits),
                system.model.description(),
            )
            digest = signature(made.select("row", "output", "state").rows())

        def parse() -> tuple[pl.DataFrame, Note]:
            own = outputs.applied(system, rows) if isinstance(system, Rule) else made
            assert own is not None
            file = File(f"{team}.tsv", outputs.as_submission(own))
            submission = read_submission([file], self._aligner, self._reading)
            return self._snapshot(
                submission.outputs, [*outputs.failures(own), *submission.findings]
            )

        key, note = self._snapshots.take((self._key, team, digest), parse)
        return Entry(team=team, digest=digest, snapshot=key, baseline=about, **note)

    def _references(self, languages: list[str], referenced: list[str]) -> Entry:
        def parse() -> tuple[pl.DataFrame, Note]:
            return self._snapshot(self.rows["references"].list.first().alias("output"), [])

        key, note = self._snapshots.take((self._key, REFERENCES), parse)
        findings = [
            Finding("note", "missing_language", f"{lang} has no references, and counts as 0.", lang)
            for lang in languages
            if lang not in referenced
        ]
        return Entry(team=REFERENCES, snapshot=key, slices=note["slices"], findings=findings)

    def _snapshot(
        self, answers: pl.Series | None, findings: list[Finding]
    ) -> tuple[pl.DataFrame, Note]:
        note: Note = {"findings": [asdict(finding) for finding in findings], "slices": {}}
        if answers is None:
            return pl.DataFrame(schema={"output": pl.String}), note
        for lang, test_slice in self._note["slices"].items():
            own = answers.filter(self.rows["lang"] == lang)
            note["slices"][lang] = signature(test_slice, own.to_list())
        return answers.to_frame(), note

    def _remarks(self, languages: list[str]) -> list[Finding]:
        grouped = {lang for codes in self._groups.values() for lang in codes}
        return [
            Finding(
                "warning",
                "ungrouped_language",
                f"{lang} is in none of `language_groups`, so it is part of no average.",
                lang,
            )
            for lang in languages
            if lang not in grouped
        ]


def _check_name(team: str, paths: list[Path]) -> None:
    if team == REFERENCES:
        raise InputError("reserved_name", f"'{team}' is the references' own line. Rename the file.")
    if len(paths) > 1:
        names = " and ".join(printable(path.name) for path in paths)
        raise InputError("two_files", f"{names} are all this team's. Keep the one that counts.")
