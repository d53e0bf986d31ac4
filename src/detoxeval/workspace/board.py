"""A board is one test set under one protocol. These are the facts about it that a plan fixes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel

from detoxeval.cache.upkeep import Stores
from detoxeval.config.schema import Config
from detoxeval.core.errors import Finding, count
from detoxeval.core.teams import Run
from detoxeval.ingest.testsets import SCORED_COLUMNS, scored_rows
from detoxeval.models.resolved import ResolvedModel
from detoxeval.protocols.registry import ConfiguredProtocol, get_protocol
from detoxeval.scoring.bound_protocol import BoundProtocol
from detoxeval.standings.leaderboard import ranked_columns
from detoxeval.standings.roster import Roster
from detoxeval.standings.standings import Origin, Standings, standings_of
from detoxeval.workspace import layout
from detoxeval.workspace.folder import Snapshots, stores_of


class Entry(BaseModel):
    """One team in one phase."""

    team: str
    digest: str | None = None
    """The hash of the upload's bytes."""
    snapshot: str = ""
    slices: dict[str, str] = {}
    """By language, the hash of the sources, references and outputs. Empty if it is refused."""
    findings: list[Finding] = []
    baseline: dict[str, object] | None = None
    """What made it, if the workflow did."""

    @property
    def refused(self) -> bool:
        return not self.slices


class PhaseInputs(BaseModel):
    """A test set and its submissions, as they were read."""

    name: str
    test_set: str
    digest: str
    snapshot: str
    languages: list[str]
    referenced: list[str]
    """The languages that have references."""
    reference_counts: dict[str, int | None]
    """By language, how many each row has, or None if that varies."""
    excluded: list[int]
    corrected: list[int]
    """The scored rows whose source has an earlier spelling."""
    subsets: dict[str, dict[str, list[str]]]
    """By column and value, the languages that a subset has."""
    runs: dict[str, Run]
    """By team, what its path says, if a pattern found it."""
    findings: list[Finding]
    entries: dict[str, Entry]
    """By slug."""

    @property
    def notes(self) -> list[str]:
        """What a caption says of changes to the test set since its release."""
        changes = (
            (self.excluded, "test row", "excluded"),
            (self.corrected, "source", "corrected"),
        )
        return [
            f"{count(len(rows), noun)} {'was' if len(rows) == 1 else 'were'} {verb}."
            for rows, noun, verb in changes
            if rows
        ]

    @property
    def scored(self) -> dict[str, Entry]:
        return {slug: entry for slug, entry in self.entries.items() if not entry.refused}

    def test_rows(self, snapshots: Snapshots) -> pl.DataFrame:
        """Those that are scored."""
        return scored_rows(snapshots.frame(self.snapshot))

    def answers(
        self, snapshots: Snapshots, slices: Mapping[str, Sequence[str]] | None = None
    ) -> Iterator[tuple[str, pl.DataFrame]]:
        """Each team's slug, and the test rows with its `output`. `slices` limits the languages."""
        test_rows = self.test_rows(snapshots).select(SCORED_COLUMNS)
        every = dict.fromkeys(self.scored, self.languages)
        for slug, languages in (every if slices is None else slices).items():
            rows = test_rows.hstack(snapshots.frame(self.entries[slug].snapshot))
            whole = len(languages) == len(self.languages)  # Then all teams share one copy.
            yield slug, rows if whole else rows.filter(pl.col("lang").is_in(languages))


class Board(BaseModel):
    root: Path
    prefix: str
    """Its folder under results/, with a closing slash. Empty if the campaign has one board."""
    config: Config
    phase: PhaseInputs
    protocol_name: str
    choices: dict[str, dict[str, object]]
    """The config's `model_choices`, as they came out on the machine that planned the run."""
    side_metrics: dict[str, dict[str, Any]]
    """The config's `side_metrics`, with the digests that functions had when the run was planned."""
    models: dict[str, ResolvedModel]
    """The protocol's, by role."""
    roster: Roster
    teams_sheet: str | None
    """The hash of the teams sheet."""
    remarks: list[Finding]
    """The findings that are no team's."""
    assessed: list[str] = []
    """The keys of the assessments that it publishes."""
    stamp: str = ""
    """The hash of all that decides its published files."""

    @cached_property
    def protocol(self) -> ConfiguredProtocol:
        return get_protocol(self.protocol_name, self.choices, self.side_metrics, self.root)

    @property
    def scoring(self) -> BoundProtocol:
        return BoundProtocol(self.protocol, self.models, self.cache)

    @property
    def signature(self) -> str:
        return self.scoring.signature(self.phase.referenced, self.phase.languages)

    @property
    def side_signatures(self) -> dict[str, str]:
        return self.scoring.side_signatures(self.phase.reference_counts)

    @property
    def origin(self) -> Origin:
        """That of its automatic scores."""
        label, notes = self.protocol.label, self.phase.notes
        return Origin(
            "Automatic metrics", label, self.signature, self.protocol, self.side_signatures, notes
        )

    def standings(self, origin: Origin, segments: pl.DataFrame, roster: Roster) -> Standings:
        """The standings of any segments, in the board's languages and under its statistics."""
        groups, settings = self.config.language_groups, self.config.statistics
        return standings_of(origin, segments, self.phase.languages, groups, roster, settings)

    @property
    def cache(self) -> Path:
        return self.root / Path(self.config.cache).expanduser()

    @property
    def stores(self) -> Stores:
        return stores_of(self.root, self.cache)

    @property
    def folder(self) -> Path:
        return self.root / layout.RESULTS / self.prefix

    def with_only(self, slugs: Iterable[str]) -> "Board":
        """The board as it would be if nobody else had entered."""
        entries = {slug: self.phase.entries[slug] for slug in slugs}
        return self.model_copy(update={"phase": self.phase.model_copy(update={"entries": entries})})

    @property
    def rankings(self) -> dict[str, list[str]]:
        """Each column of the leaderboard that is ranked, with the languages that it averages."""
        return ranked_columns(self.config.language_groups, self.phase.languages)


def board_prefix(config: Config, phase: str, protocol: str) -> str:
    return f"{phase}/{protocol}/" if config.is_plural else ""
