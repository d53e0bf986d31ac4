"""The plan of one run. Jobs read it and the snapshots that it names, never the campaign's files."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, PlainSerializer, PlainValidator, SerializationInfo

from detoxeval.assessments.base import Assessment
from detoxeval.campaign.assessments import ASSESSMENTS
from detoxeval.campaign.partitions import Partition
from detoxeval.config.schema import Config
from detoxeval.core.errors import count
from detoxeval.models.resolved import ResolvedModel
from detoxeval.scoring.inference import estimate_tokens
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board


def _with_class(assessment: Assessment[Any], info: SerializationInfo) -> list[Any]:
    return [type(assessment).__name__, assessment.model_dump(mode="json", context=info.context)]


def _of_class(stored: Any) -> Any:
    if isinstance(stored, Assessment):
        return stored
    name, fields = stored
    return next(kind for kind in ASSESSMENTS if kind.__name__ == name).model_validate(fields)


AnyAssessment = Annotated[Assessment[Any], PlainValidator(_of_class), PlainSerializer(_with_class)]


class BoardPlan(BaseModel):
    """What a run has to do for one board."""

    board: Board
    assessments: list[AnyAssessment] = []
    """Those that it publishes. Drawings come after that, and are not among them."""
    stale: list[Partition] = []
    current: bool = False
    """Whether its published files already are what this run would make."""

    @property
    def models(self) -> dict[str, ResolvedModel]:
        """The protocol's and the assessments', by their names in run.json."""
        further = (item for assessment in self.assessments for item in assessment.models.items())
        return self.board.models | dict(further)

    @cached_property
    def stale_set(self) -> set[Partition]:
        return set(self.stale)

    def stale_slices(self, measure: str) -> dict[str, list[str]]:
        """By team, the languages that have a stale partition under `measure`."""
        slices: dict[str, dict[str, None]] = {}
        for team, lang, metric in self.stale:
            if self.board.protocol.metrics[metric].measure.name == measure:
                slices.setdefault(team, {})[lang] = None
        return {team: list(languages) for team, languages in slices.items()}


class Workload(BaseModel):
    """What all boards ask of one model."""

    model: ResolvedModel
    purpose: str | None
    inputs: int
    pending: int
    """How many of the inputs the cache lacks."""
    shards: list[int]
    """For each inference job, about how many tokens it gets."""

    def describe(self) -> str:
        """A line that says what it will cost, before anything runs."""
        if self.purpose is None:
            needed = count(self.inputs, "distinct input")
            return f"{self.model.name}: {needed} needed, {self.pending:,} not in the cache."
        prompt = estimate_tokens([(self.model.options.get("template"),)])
        return (
            f"{self.purpose} ({self.model.name}): {self.pending:,} of {count(self.inputs, 'call')} "
            f"pending, about {sum(self.shards) + self.pending * prompt:,} prompt tokens."
        )


class Plan(BaseModel):
    """All that one run does."""

    run: str
    """A name that no other run has, for its scratch files."""
    root: Path
    config: Config
    offered: list[AnyAssessment]
    """Every assessment that the config allows, whether or not this run makes it."""
    boards: dict[str, BoardPlan]
    """By prefix."""
    workloads: dict[str, Workload]
    """By model signature."""
    retiring: list[str]
    """The prefixes of results that the config no longer asks for."""
    targets: list[str]
    inputs: list[Path]
    """The resolved files and folders that the campaign reads."""
    generating: bool = False
    """Baselines must write first. The workloads are then theirs, and a second plan follows."""

    @property
    def idle(self) -> bool:
        return not self.retiring and all(planned.current for planned in self.boards.values())

    def earlier(self, prefix: str) -> list[Board]:
        """The boards that come before one in the config."""
        boards = [planned.board for planned in self.boards.values()]
        return boards[: list(self.boards).index(prefix)]

    def tallies(self, model: ResolvedModel) -> list[str]:
        """The files in which a model's inference jobs say that they are done, and at what cost."""
        workload = self.workloads.get(model.signature)
        path = layout.ASKED if model.is_remote else layout.INFERRED
        shards = range(len(workload.shards) if workload else 0)
        return [path.format(run=self.run, model=model.signature, shard=at) for at in shards]
