"""Read a campaign's test sets and submissions into boards, and list what each could publish."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from detoxeval.assessments.base import Assessment, Drawing, StoredTable, TableParser
from detoxeval.baselines.registry import get_system
from detoxeval.baselines.systems import Generated, System, failures
from detoxeval.campaign.assessments import offered_assessments, require_own_names
from detoxeval.campaign.teams_sheet import load_roster
from detoxeval.config.schema import Config
from detoxeval.core.errors import ConfigError, Finding, InputError, some
from detoxeval.core.languages import INVISIBLE
from detoxeval.core.signatures import signature
from detoxeval.core.teams import REFERENCES, slug
from detoxeval.human.answers import is_round
from detoxeval.ingest.alignment import Aligner
from detoxeval.ingest.headers import LABELS, unmatched_names
from detoxeval.ingest.labels import on_test_rows
from detoxeval.ingest.reader import Reader
from detoxeval.ingest.submissions import as_submission, read_submission, refusal
from detoxeval.ingest.testsets import (
    are_references,
    blaming_test_set,
    corrected_rows,
    outputs_as_references,
    read_test_set,
    scored_rows,
    subset_languages,
)
from detoxeval.ingest.trees import Upload, check_name, find_submissions, paths_at
from detoxeval.ingest.uploads import File, upload_digest
from detoxeval.scoring.bound_protocol import (
    reference_counts,
    referenced_languages,
    require_references,
    require_tokenizers,
)
from detoxeval.scoring.inference import Demand
from detoxeval.standings.leaderboard import order_languages
from detoxeval.workspace.board import Board, Entry, PhaseInputs, board_prefix
from detoxeval.workspace.folder import Note, Workspace


class Campaign:
    """A campaign as its files stand now: a board for each test set under each protocol."""

    def __init__(self, workspace: Workspace, config: Config) -> None:
        self.workspace, self.config = workspace, config
        # A phase that chooses its checkpoints on another comes after that one.
        names = sorted(
            config.phases, key=lambda name: config.phases[name].choose_on not in (None, name)
        )
        self.readers = {name: PhaseReader(workspace, config, name) for name in names}
        phases = [reader.read() for reader in self.readers.values()]
        protocols = [config.configured(name) for name in config.protocol_names]
        for phase in phases:
            for protocol in protocols:
                require_references(protocol, phase.test_set, phase.referenced, phase.languages)
                require_tokenizers(protocol, phase.languages)
        teams = sorted({entry.team for phase in phases for entry in phase.entries.values()})
        runs = {team: run for phase in phases for team, run in phase.runs.items()}
        sheet = load_roster(config, workspace.root, teams, runs)
        sheet.require_phase_of_late(
            {phase.name: [entry.team for entry in phase.scored.values()] for phase in phases}
        )
        side_metrics = config.side_metrics(workspace.root)
        self.boards = [
            Board(
                root=workspace.root,
                prefix=board_prefix(config, phase.name, protocol.name),
                config=config,
                phase=phase,
                protocol_name=protocol.name,
                choices=config.model_choices(protocol.name),
                side_metrics=side_metrics,
                models=workspace.resolver.resolve_all(protocol.models),
                roster=sheet.roster_in(phase.name).model_copy(update={"is_study": config.is_study}),
                teams_sheet=sheet.digest,
                remarks=[*phase.findings, *sheet.findings, *config.unused_settings()],
            )
            for phase in phases
            for protocol in protocols
        ]
        for board in self.boards:
            board.remarks += board.scoring.language_warnings(board.phase.languages)
        self.offered: list[Assessment[Any]] = []
        """Every assessment that the config allows, whether or not a run makes it."""
        for at, board in enumerate(self.boards):
            offered = offered_assessments(config, config.phases[board.phase.name])
            for assessment in offered:
                assessment.prefix = board.prefix
                assessment.file_names = list(assessment.files(board, self.boards[:at]))
                if isinstance(assessment, Drawing):
                    assessment.file_names.append(assessment.record_name)
            require_own_names(offered)
            self.offered += offered


class PhaseReader:
    """Takes the snapshots of one phase's files."""

    def __init__(self, workspace: Workspace, config: Config, name: str) -> None:
        self._workspace, self._snapshots, self._config = workspace, workspace.snapshots, config
        self._name, self._phase = name, config.phases[name]
        self._reading = config.reading(self._phase)
        self._teams: list[str] = []
        self._headings: set[str] = set()
        self.unwritten: list[Demand] = []
        """What the baselines have yet to write."""
        self.undeclared: list[Demand] = []
        """What is asked of the programs that every run executes again."""
        self.warnings: list[str] = []
        with blaming_test_set(self._phase.test_set):
            files = workspace.files(self._phase.test_set, config.limits)
            references = [workspace.files(path, config.limits) for path in self._phase.references]
            self._digest = upload_digest([*files, *(file for each in references for file in each)])
            self._key, self._note = self._snapshots.take(
                (self._digest, self._reading.model_dump()),
                lambda: self._parse_test_set(files, references),
            )

    def read(self) -> PhaseInputs:
        """The test set with an entry for each upload, each baseline and the references."""
        found = find_submissions(self._workspace.root, self._phase.submissions, self._others())
        languages = order_languages(list(self._note["slices"]), self._config.language_groups)
        referenced = [lang for lang in languages if lang in self._note["referenced"]]
        entries = [self._upload(team, uploads) for team, uploads in found.by_team.items()]
        entries += self._baselines(list(found.by_team))
        if referenced:
            entries.append(self._references(languages, referenced))
        self._teams = [entry.team for entry in entries]
        findings = [*self._note["findings"], *self._ungrouped(languages), *found.findings]
        findings += [Finding("warning", "unused_setting", text) for text in self._unused_names()]
        return PhaseInputs(
            name=self._name,
            test_set=self._phase.test_set,
            digest=self._digest,
            snapshot=self._key,
            languages=languages,
            referenced=referenced,
            reference_counts={lang: self._note["reference_counts"][lang] for lang in languages},
            excluded=self._note["excluded"],
            corrected=self._note["corrected"],
            subsets={name: dict(values) for name, values in self._note["subsets"].items()},
            runs=found.runs,
            findings=findings,
            entries={_key_of(entry): entry for entry in entries},
        )

    def read_table(self, location: str, read: TableParser, settings: object) -> StoredTable:
        """The snapshot of a table about teams' outputs, such as people's labels.

        `settings` stand for `read` in its key, as plain values.
        """
        files = self._workspace.files(location, self._reading.limits)

        def parse() -> tuple[pl.DataFrame, Note]:
            found: list[Finding] = []
            frame = on_test_rows(read(files, self._reading, found), self._aligner, location, found)
            named = frame["team"].drop_nulls().unique(maintain_order=True).to_list()
            return frame, {"findings": [asdict(finding) for finding in found], "teams": named}

        digest = upload_digest(files)
        key, note = self._snapshots.take((self._key, settings, location, digest), parse)
        findings = [Finding(**fields) for fields in note["findings"]]
        if unknown := [team for team in note["teams"] if team not in self._teams]:
            message = (
                f"{location}: no submission is named {some(unknown)}, so no leaderboard has them."
            )
            findings.append(Finding("warning", "unknown_teams", message))
        return StoredTable(key, digest, findings)

    @cached_property
    def _rows(self) -> pl.DataFrame:
        return scored_rows(self._snapshots.frame(self._key))

    @cached_property
    def _aligner(self) -> Aligner:
        return Aligner(self._snapshots.frame(self._key))

    def _others(self) -> list[str]:
        """The locations of the campaign's files that are not this phase's submissions."""
        named = (location for phase in self._config.phases.values() for location in phase.locations)
        own = self._phase.submissions
        return [*(name for name in named if name not in own), *filter(None, [self._config.teams])]

    def _unused_names(self) -> list[str]:
        """A sentence for each name under `columns` that no file of the phase has."""
        columns, test_set = self._reading.columns, self._note["headings"]
        if unmatched_names(columns, test_set, self._headings):
            for location in self._phase.human_labels or ():
                if not is_round(files := self._workspace.files(location, self._reading.limits)):
                    reader = Reader(LABELS, self._reading)
                    reader.read(files)
                    self._headings |= reader.headings_met
        return list(unmatched_names(columns, test_set, self._headings).values())

    def _refuse_own_references(self, upload: Upload, snapshot: str) -> None:
        """Stop if the config names one file for both the references and a system's outputs.

        A team's copy of the test set is only warned of, since no upload may stop a campaign.
        """
        locations = (self._phase.test_set, *self._phase.references)
        named = [p.resolve() for name in locations for p in paths_at(self._workspace.root, name)]
        is_named = any(
            path.is_relative_to(other) or other.is_relative_to(path)
            for path in map(Path.resolve, upload.paths.values())
            for other in named
        )
        if is_named and are_references(self._snapshots.frame(snapshot)["output"], self._rows):
            raise outputs_as_references(str(upload))

    def _parse_test_set(
        self, files: list[File], references: list[list[File]]
    ) -> tuple[pl.DataFrame, Note]:
        test_set = read_test_set(files, self._reading, references)
        rows = test_set.rows
        return test_set.whole, {
            "excluded": test_set.whole.filter("excluded")["row"].to_list(),
            "corrected": corrected_rows(rows),
            "subsets": {
                name: list(subset_languages(rows, name).items()) for name in self._reading.subsets
            },
            "findings": [asdict(finding) for finding in test_set.findings],
            "headings": sorted(test_set.headings),
            "referenced": referenced_languages(rows, sorted(set(rows["lang"]))),
            "reference_counts": reference_counts(rows),
            "slices": {
                lang: signature(part.select("row", "source", "references").rows())
                for (lang,), part in rows.group_by("lang", maintain_order=True)
            },
        }

    def _upload(self, team: str, uploads: list[Upload]) -> Entry:
        try:
            check_name(team, uploads)
            files = uploads[0].read(self._reading.limits)
        except InputError as error:
            return Entry(team=team, findings=[refusal(error)])

        def parse() -> tuple[pl.DataFrame, Note]:
            submission = read_submission(files, self._aligner, self._reading)
            frame, note = self._snapshot(submission.outputs, submission.findings)
            return frame, note | {"headings": sorted(submission.headings)}

        digest = upload_digest(files)
        key, note = self._snapshots.take((self._key, digest), parse)
        self._headings.update(note["headings"])
        if note["slices"]:
            self._refuse_own_references(uploads[0], key)
        return Entry(team=team, digest=digest, snapshot=key, **note)

    def _baselines(self, uploaded: list[str]) -> Iterator[Entry]:
        for name, settings in self._config.baselines.items():
            if (team := f"baseline_{name}") in uploaded:
                raise ConfigError(
                    f"{team} is both a file in `submissions` and one of `baselines`. "
                    "Rename or remove one of them."
                )
            system = get_system(name, settings, self._rows, self._workspace, self._reading.limits)
            if system.languages:
                yield self._baseline(team, system)
            else:
                self.warnings.append(
                    f"The baseline {name} has no language of {self._phase.test_set}, and is left "
                    "out there."
                )

    def _baseline(self, team: str, system: System) -> Entry:
        rows = self._rows.filter(pl.col("lang").is_in(system.languages))
        outputs = system.outputs(rows, self._workspace.stores(self._config), self._reading.limits)
        if isinstance(system, Generated):
            demand = Demand(system.model, set(system.inputs(rows)), team)
            if outputs is None:
                self.unwritten.append(demand)
            if system.model.is_undeclared:
                self.undeclared.append(demand)
        if outputs is None:
            assert system.model
            # It stands in until then, so that the baseline's files are known as targets.
            slices = dict.fromkeys(self._note["slices"], "")
            return Entry(team=team, slices=slices, baseline=system.model.description())

        def parse() -> tuple[pl.DataFrame, Note]:
            written = outputs.rows()
            file = File(f"{team}.tsv", as_submission(written))
            submission = read_submission([file], self._aligner, self._reading)
            return self._snapshot(submission.outputs, [*failures(written), *submission.findings])

        key, note = self._snapshots.take((self._key, team, outputs.digest), parse)
        return Entry(team=team, digest=outputs.digest, snapshot=key, baseline=outputs.maker, **note)

    def _references(self, languages: list[str], referenced: list[str]) -> Entry:
        def parse() -> tuple[pl.DataFrame, Note]:
            return self._snapshot(self._rows["references"].list.first().alias("output"), [])

        key, note = self._snapshots.take((self._key, REFERENCES), parse)
        findings = [
            Finding(
                "note",
                "missing_language",
                f"{lang} has no references, so their line has no score there.",
                lang,
            )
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
        # An invisible output is hashed as the empty one that it is scored as. Format 1 gave it a
        # model's score, so the partitions that were stored with such a score become stale.
        invisible = answers.str.contains(INVISIBLE) & answers.str.contains(r"\S")
        hashed = answers.set(invisible.fill_null(False), "")
        for lang, test_slice in self._note["slices"].items():
            texts = hashed.filter(self._rows["lang"] == lang).to_list()
            note["slices"][lang] = signature(test_slice, texts)
        return answers.to_frame(), note

    def _ungrouped(self, languages: list[str]) -> list[Finding]:
        return [
            Finding(
                "warning",
                "ungrouped_language",
                f"{lang} is in none of `language_groups`, so it is part of no average.",
                lang,
            )
            for lang in languages
            if lang not in self._config.grouped_languages
        ]


def _key_of(entry: Entry) -> str:
    """Its slug. A refused upload gets a mark, since it may bear the name of the references."""
    return f"{slug(entry.team)}~" if entry.refused else slug(entry.team)
