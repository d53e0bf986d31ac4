"""The plan of one run. Jobs read it and the snapshots that it names, never the campaign's files."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from detoxeval.analysis.provenance import relations_signature, score_signature
from detoxeval.config.judging import Judge
from detoxeval.config.schema import Config
from detoxeval.core.findings import Finding, count
from detoxeval.core.scripts import INVISIBLE
from detoxeval.core.signatures import signature
from detoxeval.models.resolved import ResolvedModel
from detoxeval.pipeline import layout
from detoxeval.pipeline.publication import Publication
from detoxeval.protocols.base import METRICS, Protocol
from detoxeval.protocols.judge import questions
from detoxeval.protocols.registry import get_protocol
from detoxeval.scoring.probes import Probe, language_warnings
from detoxeval.scoring.shards import estimate_tokens

PARTITION_FORMAT = 1


class Entry(BaseModel):
    """One team in one phase."""

    team: str
    digest: str | None = None
    """Of the upload's bytes."""
    snapshot: str | None = None
    slices: dict[str, str] = {}
    """By language, the hash of the sources, references and outputs. Empty if refused."""
    findings: list[Finding] = []
    baseline: dict[str, object] | None = None
    """What made it, if the workflow did."""

    @property
    def refused(self) -> bool:
        return not self.slices


class PhasePlan(BaseModel):
    name: str
    test_set: str
    digest: str
    snapshot: str
    languages: list[str]
    referenced: list[str]
    """The languages that have references."""
    findings: list[Finding]
    entries: dict[str, Entry]
    """By slug."""
    labels: str | None = None
    labels_digest: str | None = None
    outside_scores: dict[str, str] = {}
    """Like `labels`, the keys of snapshots."""

    @property
    def scored(self) -> dict[str, Entry]:
        return {name: entry for name, entry in self.entries.items() if not entry.refused}


class JudgePlan(BaseModel):
    settings: Judge
    rows: list[int]
    sample: str
    models: dict[str, ResolvedModel]
    """By question."""

    @property
    def signature(self) -> str:
        policy = self.settings.model_dump(include={"both_orders", "soft", "text_characters"})
        models = [self.models[question].signature for question in ("content", "toxicity")]
        return f"judge:{signature(questions.VERSION, models, policy)[:8]}|{self.sample}"


class MetamorphicPlan(BaseModel):
    alpha: float
    beta: float
    probes: dict[str, Probe]
    """By role."""
    others: dict[str, Probe]
    """Those that they are compared with, by `<name>.<role>`."""
    gathered: list[str] = []
    """The prefixes of the earlier test sets under the same protocol."""

    @property
    def all_probes(self) -> dict[str, Probe]:
        return self.probes | self.others

    @property
    def signature(self) -> str:
        return relations_signature(self.probes, self.alpha, self.beta)

    @property
    def identity(self) -> object:
        return self.signature, {
            name: [own.name, own.signature] for name, own in self.all_probes.items()
        }


class Partition(NamedTuple):
    team: str
    lang: str
    metric: str


class Board(BaseModel):
    """One test set under one protocol, with its folder of results."""

    prefix: str
    phase: PhasePlan
    protocol_name: str
    choices: dict[str, dict[str, object]]
    models: dict[str, ResolvedModel]
    """By role."""
    publication: Publication
    compared_with: str | None
    """The prefix of this test set under the first protocol, unless that is this board."""
    judges: dict[str, JudgePlan] = {}
    meta_eval: bool = False
    metamorphic: MetamorphicPlan | None = None
    earlier: list[str] = []
    """The files that the last run published here."""
    stamp: str = ""
    """The hash of all that decides the published files."""
    stale: list[Partition] = []
    current: bool = False

    @cached_property
    def protocol(self) -> Protocol:
        return get_protocol(self.protocol_name, self.choices)

    @property
    def folder(self) -> Path:
        return layout.RESULTS / self.prefix

    @property
    def all_models(self) -> dict[str, ResolvedModel]:
        """By role, with the judges' as `<judge>.<question>` and others as `metamorphic.<role>`."""
        judges = {
            f"{name}.{question}": model
            for name, judge in self.judges.items()
            for question, model in judge.models.items()
        }
        probes = {
            f"metamorphic.{role}": own.model for role, own in self._probes.items() if own.model
        }
        return self.models | judges | probes

    @property
    def predecessors(self) -> list[str]:
        """The prefixes of the boards whose published files this one reads."""
        gathered = self.metamorphic.gathered if self.metamorphic else []
        return [*filter(None, [self.compared_with]), *gathered]

    @property
    def remarks(self) -> list[Finding]:
        """The findings that are no team's."""
        foreign = language_warnings(list(self._probes.values()), self.phase.languages)
        return [*self.phase.findings, *self.publication.findings, *foreign]

    @property
    def signature(self) -> str:
        phase = self.phase
        return score_signature(self.protocol, self.models, phase.referenced, phase.languages)

    def partitions(self) -> Iterator[Partition]:
        for team in self.phase.scored:
            for lang in self.phase.languages:
                yield from (Partition(team, lang, metric) for metric in METRICS)

    def path(self, partition: Partition) -> Path:
        return Path(layout.PARTITION.format(prefix=self.prefix, **partition._asdict()))

    def partition_stamp(self, partition: Partition) -> str:
        """The hash of all that decides a partition. It is current if its footer has the same."""
        entry = self.phase.entries[partition.team]
        return signature(self._recipes[partition.metric], entry.team, entry.slices[partition.lang])

    def stale_slices(self, measure: str) -> dict[str, list[str]]:
        """By team, the languages that have a stale partition under `measure`."""
        slices: dict[str, dict[str, None]] = {}
        for team, lang, metric in self.stale:
            if self.protocol.metrics[metric].measure.name == measure:
                slices.setdefault(team, {})[lang] = None
        return {team: list(languages) for team, languages in slices.items()}

    @property
    def _probes(self) -> dict[str, Probe]:
        return self.metamorphic.all_probes if self.metamorphic else {}

    @cached_property
    def _recipes(self) -> dict[str, str]:
        recipes = {}
        for name, metric in self.protocol.metrics.items():
            role = metric.measure.role
            model = role and (self.models[role].signature, self.protocol.models[role].neutral_label)
            protocol = (self.protocol.label, self.protocol.version)
            recipes[name] = signature(PARTITION_FORMAT, INVISIBLE, protocol, name, model)
        return recipes


class Workload(BaseModel):
    """What the stale partitions of all boards ask of one model."""

    model: ResolvedModel
    inputs: int
    question: str | None = None
    """For a judge's model or a baseline's, what it is asked."""
    shards: list[int]
    """For each inference job, about how many tokens it gets. Empty if the cache has every input."""

    def describe(self, pending: int) -> str:
        if self.question is None:
            needed = count(self.inputs, "distinct input")
            return f"{self.model.name}: {needed} needed, {pending:,} not in the cache."
        tokens = sum(self.shards) + pending * estimate_tokens(
            [(self.model.options.get("template"),)]
        )
        return (
            f"{self.question} ({self.model.name}): {pending:,} of {count(self.inputs, 'call')} "
            f"pending, about {tokens:,} prompt tokens."
        )


class Plan(BaseModel):
    run: str
    config: Config
    cache: Path
    boards: dict[str, Board]
    """By prefix."""
    workloads: dict[str, Workload]
    """By model signature."""
    retiring: list[str]
    """The prefixes of results that the config no longer asks for."""
    generating: bool = False
    """Baselines must write first. The workloads are then theirs, and a second plan follows."""

    @property
    def idle(self) -> bool:
        return not (self.retiring or self.generating) and all(
            board.current for board in self.boards.values()
        )

    def receipts(self, model: str) -> list[str]:
        """The files that say that the cache now has all that is asked of `model`."""
        shards = range(len(self.workloads[model].shards) if model in self.workloads else 0)
        path = layout.ASKED if shards and self.workloads[model].model.is_remote else layout.INFERRED
        return [path.format(run=self.run, model=model, shard=at) for at in shards]
