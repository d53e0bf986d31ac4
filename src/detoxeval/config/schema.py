"""Every key of config/config.yaml. config/README.md describes them."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    PositiveInt,
    model_validator,
)

from detoxeval.config.baselines import Baselines
from detoxeval.config.judging import Judging, Labelled
from detoxeval.config.metamorphic import Metamorphic
from detoxeval.config.publishing import Publishing
from detoxeval.config.section import FolderName, Language, Location, Locations, Name, Section, Text
from detoxeval.config.training import Recipe
from detoxeval.core.devices import find_gpus
from detoxeval.core.languages import GROUPS_2025
from detoxeval.core.teams import slug

ProtocolName = Literal["pan2025", "pan2025-paper", "pan2024", "lite"]

ROLES = ("toxicity", "similarity", "fluency", "lite")

LEADERBOARD_COLUMNS = ("team", "kind", "protocol")


class ModelChoice(Section):
    """What a user changes about one of a protocol's models."""

    name: Location | None = None
    revision: Text | None = None


class ToxicityChoice(ModelChoice):
    kind: Literal["classifier"] | None = None
    tokenizer: Text | None = None
    neutral_label: Annotated[int, Field(ge=0, strict=True)] | None = None


class EmbedderChoice(ModelChoice):
    kind: Literal["embedder"] | None = None


class LiteChoice(ModelChoice):
    kind: Literal["lite"] | None = None


class FluencyChoice(ModelChoice):
    kind: Literal["xcomet-lite", "comet"] | None = None
    encoder: Text | None = None


class Roles(Section):
    toxicity: ToxicityChoice | None = None
    similarity: EmbedderChoice | None = None
    fluency: FluencyChoice | None = None


class Models(Roles):
    """A role serves every protocol that has it, unless that protocol's own section names it."""

    lite: LiteChoice | None = None
    pan2025: Roles = Roles()
    pan2025_paper: Roles = Field(default=Roles(), alias="pan2025-paper")
    pan2024: Roles = Roles()

    def chosen(self, protocol: str) -> dict[str, dict[str, object]]:
        given = self.model_dump(exclude_none=True)
        own = {} if protocol == "lite" else given[protocol]
        return {role: given[role] for role in ROLES if role in given} | own


class Columns(Section):
    """The names that files use for each column, where they are not among the usual ones."""

    toxic_sentence: Text | None = None
    neutral_sentence: Text | None = None
    reference: Text | None = None
    output: Text | None = None
    lang: Text | None = None
    id: Text | None = None


class Limits(Section):
    file_mb: PositiveInt = 200
    unpacked_mb: PositiveInt = 500
    files: PositiveInt = 1_000
    rows: PositiveInt = 1_000_000
    columns: PositiveInt = 1_000
    text_characters: PositiveInt = 100_000


class Reading(Section):
    """All that decides how a file is read."""

    language: Language | None = None
    columns: Columns = Columns()
    min_coverage: Annotated[float, Field(ge=0, le=1)] = 0.9
    limits: Limits = Limits()
    language_groups: Annotated[dict[FolderName, tuple[Language, ...]], Field(min_length=1)] = (
        GROUPS_2025
    )


class Cluster(Section):
    """What a site wants said about a heavy job."""

    partition: Name | None = None
    account: Name | None = None
    gpu: Literal[0, 1] = 1
    gres: Text | None = None

    @model_validator(mode="after")
    def _one_request(self) -> Self:
        if self.gres and not self.gpu:
            raise ValueError("under 'cluster', 'gres' asks for a GPU and 'gpu: 0' for none")
        return self


class Phase(Labelled):
    test_set: Location
    references: Locations = ()
    submissions: Location
    language: Language | None = None
    columns: Columns | None = None


class Config(Reading, Publishing, Judging, Labelled):
    protocol: ProtocolName | None = None
    protocols: Annotated[list[ProtocolName], Field(min_length=1)] | None = None
    test_set: Location | None = None
    references: Locations = ()
    submissions: Location | None = None
    test_sets: Annotated[dict[FolderName, Phase], Field(min_length=1)] | None = None
    cache: Location = "cache"
    models: Models = Models()
    baselines: Baselines = Field(default={})
    metamorphic: Metamorphic = Metamorphic()
    strict: bool = False
    shards: PositiveInt = 1
    cluster: Cluster = Cluster()
    training: dict[FolderName, Recipe] = Field(default={})
    precision: Literal["exact", "fast"] = "exact"
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"

    @model_validator(mode="after")
    def _one_form_of_each_axis(self) -> Self:
        if (self.protocol is None) == (self.protocols is None):
            raise ValueError("give either 'protocol' or 'protocols'")
        if self.test_sets is None and not (self.test_set and self.submissions):
            raise ValueError("give both 'test_set' and 'submissions', or give 'test_sets'")
        if self.test_sets is not None and (self.test_set or self.references or self.submissions):
            raise ValueError(
                "with 'test_sets', give 'test_set', 'references' and 'submissions' under each name"
            )
        if self.test_sets is not None and (self.human_labels or self.outside_scores):
            raise ValueError("with 'test_sets', give labels and outside scores under each name")
        return self

    @model_validator(mode="after")
    def _nothing_twice(self) -> Self:
        lists = {f"language_groups.{name}": codes for name, codes in self.language_groups.items()}
        for key, items in {"protocols": tuple(self.protocol_names), **lists}.items():
            if repeated := [item for item in items if items.count(item) > 1]:
                raise ValueError(f"'{key}' lists '{repeated[0]}' twice")
        for phase in self.phases.values():
            metrics = [*self.protocol_names, *self.judges, *phase.outside_scores]
            if repeated := [name for name in metrics if metrics.count(name) > 1]:
                raise ValueError(
                    f"'{repeated[0]}' names two of the protocols, judges and outside scores"
                )
        taken = {*LEADERBOARD_COLUMNS, *(code for codes in lists.values() for code in codes)}
        if clashes := taken & set(self.language_groups):
            raise ValueError(f"the group '{clashes.pop()}' has the name of another column")
        return self

    @property
    def protocol_names(self) -> list[ProtocolName]:
        return [self.protocol] if self.protocol else list(self.protocols or ())

    @property
    def phases(self) -> dict[str, Phase]:
        """The singular form is one phase, named after its file."""
        if self.test_sets is not None:
            return self.test_sets
        assert self.test_set and self.submissions
        name = slug(Path(self.test_set).name.partition(".")[0].lower())
        keys = {"test_set", "references", "submissions", *Labelled.model_fields}
        return {name: Phase(**self.model_dump(include=keys))}

    def model_choices(self, protocol: str) -> dict[str, dict[str, object]]:
        """By role, all that the config changes about a protocol's model."""
        chosen, precision = self.models.chosen(protocol), "exact"
        if self.precision == "fast":
            on_cpu = self.device == "cpu" or (self.device == "auto" and not find_gpus("auto"))
            precision = "int8" if on_cpu else "half"
        return {role: {**chosen.get(role, {}), "precision": precision} for role in ROLES}

    @property
    def is_plural(self) -> bool:
        return self.test_sets is not None or self.protocols is not None

    def reading(self, phase: Phase) -> Reading:
        """How a phase's files are read. Its own names for columns add to the campaign's."""
        columns = phase.columns.model_dump(exclude_none=True) if phase.columns else {}
        return Reading(
            language=phase.language or self.language,
            columns=self.columns.model_copy(update=columns),
            min_coverage=self.min_coverage,
            limits=self.limits,
            language_groups=self.language_groups,
        )
