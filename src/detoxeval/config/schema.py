"""Every key of config/config.yaml. config/README.md describes them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PositiveInt,
    model_validator,
)

from detoxeval.baselines.config import Baselines
from detoxeval.config.protocol import Models, SideMetrics, check_models
from detoxeval.config.section import (
    ConfigSection,
    FolderName,
    Language,
    Location,
    Locations,
    Name,
    Names,
    Text,
)
from detoxeval.core.errors import Finding, suggest
from detoxeval.core.extensions import UserCode
from detoxeval.core.languages import GROUPS_2025, meant_language
from detoxeval.core.process import find_gpus, has_apple_gpu, has_bfloat16
from detoxeval.core.teams import check_pattern, placeholders_in, slug
from detoxeval.human.config import Annotation, Labelled
from detoxeval.judge.config import Judging
from detoxeval.metamorphic.config import MetamorphicSettings
from detoxeval.models.kinds import BFLOAT16, EXACT, ON_A_CPU, ON_A_GPU
from detoxeval.protocols.function import find_code
from detoxeval.protocols.registry import METRICS, PROTOCOLS, ConfiguredProtocol, get_protocol
from detoxeval.training.config import Recipe

LEADERBOARD_COLUMNS = ("team", "kind", "protocol")
NO_REFERENCES = "none"
"""As the name of the column `reference`, it switches a test set's references off."""


def _is_a_protocol(name: str) -> str:
    if name not in PROTOCOLS:
        hint = suggest(name, PROTOCOLS.names())
        raise ValueError(f"'protocol' cannot be {name!r}. {hint}")
    return name


ProtocolName = Annotated[str, AfterValidator(_is_a_protocol)]
Submissions = Annotated[
    Locations,
    Field(min_length=1),
    AfterValidator(lambda locations: tuple(map(check_pattern, locations))),
]
"""Folders, or patterns of paths."""


class Columns(ConfigSection):
    """The names that files use for each column, where they are not among the usual ones."""

    toxic_sentence: Text | None = None
    neutral_sentence: Text | None = None
    reference: Text | None = None
    output: Text | None = None
    lang: Text | None = None
    id: Text | None = None

    # In a table of human labels.
    team: Text | None = None
    annotator: Text | None = None
    toxic_pairwise_score: Text | None = None
    content_score: Text | None = None
    fluency_score: Text | None = None


class Limits(ConfigSection):
    """The largest inputs that are read."""

    file_mb: PositiveInt = 200
    unpacked_mb: PositiveInt = 500
    files: PositiveInt = 1_000
    rows: PositiveInt = 1_000_000
    columns: PositiveInt = 1_000
    text_characters: PositiveInt = 100_000


class MarkedColumns(ConfigSection):
    """The organisers' own columns of a test set."""

    exclude: Annotated[Name, Field(min_length=1)] | None = None
    earlier_sources: Names = ()
    subsets: Names = ()

    @property
    def marked_columns(self) -> list[str]:
        return [*filter(None, [self.exclude]), *self.earlier_sources, *self.subsets]


class Reading(MarkedColumns):
    """All that decides how a file is read."""

    language: Language | None = None
    columns: Columns = Columns()
    min_coverage: Annotated[float, Field(ge=0, le=1)] = 0.9
    limits: Limits = Limits()
    language_groups: Annotated[dict[FolderName, tuple[Language, ...]], Field(min_length=1)] = (
        GROUPS_2025
    )

    @property
    def grouped_languages(self) -> set[str]:
        return {lang for codes in self.language_groups.values() for lang in codes}


RankRuns = Literal["all", "declared", "best", "mean"]


class Statistics(ConfigSection):
    """The settings of the bootstrap, the permutation tests and the consensus ranking."""

    seed: Annotated[int, Field(ge=0, strict=True)] = 0
    resamples: Annotated[int, Field(ge=100, le=100_000)] = 1_000
    trials: Annotated[int, Field(ge=100)] = 10_000
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.05
    correction: Literal["none", "holm"] = "none"
    consensus_seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 5.0
    baseline: Name | None = None


class Publishing(ConfigSection):
    """The keys that decide how scores are ranked and tested. None of them changes a score."""

    teams: Location | None = None
    rank_runs: RankRuns = "all"
    statistics: Statistics = Statistics()


class Cluster(ConfigSection):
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


class Phase(MarkedColumns, Labelled):
    """One test set with its submissions."""

    test_set: Location
    references: Locations = ()
    submissions: Submissions
    references_released: bool = False
    choose_on: FolderName | None = None
    language: Language | None = None
    columns: Columns | None = None

    @property
    def locations(self) -> list[str]:
        """Every file and folder that it names."""
        named = (self.test_set, *self.references, *self.submissions, *(self.human_labels or ()))
        return [*named, *self.outside_scores.values()]

    @property
    def has_checkpoints(self) -> bool:
        return any("checkpoint" in placeholders_in(location) for location in self.submissions)


class Config(Reading, Publishing, Judging, Labelled):
    """A campaign's whole config."""

    protocol: ProtocolName | None = None
    protocols: Annotated[list[ProtocolName], Field(min_length=1)] | None = None
    test_set: Location | None = None
    references: Locations = ()
    references_released: bool = False
    submissions: Submissions | None = None
    test_sets: Annotated[dict[FolderName, Phase], Field(min_length=1)] | None = None
    cache: Location = "cache"
    metrics: SideMetrics = Field(default={})
    models: Models = Field(default={})
    baselines: Baselines = Field(default={})
    metamorphic: MetamorphicSettings = MetamorphicSettings()
    strict: bool = False
    shards: PositiveInt = 1
    cluster: Cluster = Cluster()
    training: dict[FolderName, Recipe] = Field(default={})
    precision: Literal["exact", "fast", "fast-bfloat16", "fast-float32"] = "exact"
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"

    @model_validator(mode="after")
    def _one_form_of_each_axis(self) -> Self:
        if (self.protocol is None) == (self.protocols is None):
            raise ValueError("give either 'protocol' or 'protocols'")
        if self.test_sets is None and not (self.test_set and self.submissions):
            raise ValueError("give both 'test_set' and 'submissions', or give 'test_sets'")
        if self.test_sets is not None and (
            self.test_set or self.references or self.references_released or self.submissions
        ):
            raise ValueError(
                "with 'test_sets', give 'test_set', 'references', 'references_released' and "
                "'submissions' under each name"
            )
        if self.test_sets is not None and (
            self.human_labels or self.outside_scores or self.annotation != Annotation()
        ):
            raise ValueError(
                "with 'test_sets', give labels, 'annotation' and outside scores under each name"
            )
        return self

    @model_validator(mode="after")
    def _nothing_twice(self) -> Self:
        lists = {f"language_groups.{name}": codes for name, codes in self.language_groups.items()}
        subsets = {"subsets": self.subsets} | {
            f"test_sets.{name}.subsets": phase.subsets for name, phase in self.phases.items()
        }
        for key, items in {"protocols": tuple(self.protocol_names), **lists, **subsets}.items():
            if repeated := [item for item in items if items.count(item) > 1]:
                raise ValueError(f"'{key}' lists '{repeated[0]}' twice")
        for phase in self.phases.values():
            metrics = [*self.protocol_names, *self.metrics, *self.judges, *phase.outside_scores]
            if repeated := [name for name in metrics if metrics.count(name) > 1]:
                raise ValueError(
                    f"'{repeated[0]}' names two of the protocols, metrics, judges "
                    "and outside scores"
                )
        taken = {*LEADERBOARD_COLUMNS, *(code for codes in lists.values() for code in codes)}
        if clashes := taken & set(self.language_groups):
            raise ValueError(f"the group '{clashes.pop()}' has the name of another column")
        return self

    @model_validator(mode="after")
    def _no_mistaken_language(self) -> Self:
        given = [self.language, *(phase.language for phase in self.phases.values())]
        for code in filter(None, given):
            if (meant := meant_language(code)) and code not in self.grouped_languages:
                raise ValueError(
                    f"'language' cannot be '{code}', unless `language_groups` lists it. "
                    f"Did you mean '{meant}'?"
                )
        return self

    @model_validator(mode="after")
    def _checkpoints_can_be_chosen(self) -> Self:
        for name, phase in self.phases.items():
            if phase.choose_on is None:
                continue
            key, dev = f"'test_sets.{name}.choose_on'", self.phases.get(phase.choose_on)
            if dev is None:
                hint = suggest(phase.choose_on, self.phases)
                raise ValueError(f"{key} cannot be '{phase.choose_on}'. {hint}")
            if not (phase.has_checkpoints and dev.has_checkpoints):
                raise ValueError(f"{key} needs {{checkpoint}} in both test sets' 'submissions'")
            if dev.choose_on not in (None, phase.choose_on):
                raise ValueError(f"{key} names a test set that itself chooses on another")
        return self

    @model_validator(mode="after")
    def _models_fit_their_roles(self) -> Self:
        check_models(self.models, self.protocol_names)
        return self

    @property
    def protocol_names(self) -> list[str]:
        return [self.protocol] if self.protocol else list(self.protocols or ())

    @property
    def phases(self) -> dict[str, Phase]:
        """The phases by name. The singular form is one, named after its file."""
        if self.test_sets is not None:
            return self.test_sets
        assert self.test_set and self.submissions
        name = slug(Path(self.test_set).name.partition(".")[0].lower())
        keys = {
            "test_set",
            "references",
            "references_released",
            "submissions",
            *Labelled.model_fields,
        }
        return {name: Phase(**self.model_dump(include=keys))}

    def replaced_models(self, protocol: str) -> dict[str, dict[str, object]]:
        """By role, what `models` says of each model of a protocol and of the side metrics."""
        choices = {
            role: self.models.get(f"{protocol}.{role}") or self.models.get(role)
            for role in get_protocol(protocol, side_metrics=self.side_metrics()).models
        }
        return {role: choice.changes for role, choice in choices.items() if choice}

    def model_choices(self, protocol: str) -> dict[str, dict[str, object]]:
        """By role, all that the config changes about a protocol's model."""
        replaced = self.replaced_models(protocol)
        roles = get_protocol(protocol, {}, self.side_metrics()).models
        return {
            role: {**replaced.get(role, {}), "precision": self.arithmetic(default.kind)}
            for role, default in roles.items()
        }

    def side_metrics(self, root: Path | None = None) -> dict[str, dict[str, Any]]:
        """Each side metric's settings. Given the campaign's root, also each function's digest."""
        given = {
            name: {key: value for key, value in settings if value is not None}
            for name, settings in self.metrics.items()
        }
        for name, code in (self.user_code(root) if root else {}).items():
            given[name]["code"] = code.digest
        return given

    def user_code(self, root: Path) -> dict[str, UserCode]:
        """By metric, the code of each function that is named as 'module:callable'."""
        return {
            name: find_code(name, metric.function, root, metric.depends or ())
            for name, metric in self.metrics.items()
            if isinstance(metric.function, str)
        }

    def configured(self, protocol: str, root: Path | None = None) -> ConfiguredProtocol:
        """A protocol with this config's models and side metrics. To score, it needs `root`."""
        choices = self.model_choices(protocol)
        return get_protocol(protocol, choices, self.side_metrics(root), root or Path())

    def arithmetic(self, kind: str) -> str:
        """What `precision` stands for on this machine, for a kind of model."""
        if self.precision == "exact":
            return EXACT
        if not self.computes_on_a_cpu:
            return ON_A_GPU
        if kind != "classifier":
            return ON_A_CPU
        return BFLOAT16 if self.definite_precision == "fast-bfloat16" else EXACT

    @property
    def definite_precision(self) -> str:
        """`precision` as it gives this processor's values on any other."""
        if self.precision != "fast":
            return self.precision
        return "fast-bfloat16" if has_bfloat16() else "fast-float32"

    @property
    def computes_on_a_cpu(self) -> bool:
        """Whether `device` stands for a CPU on this machine."""
        if self.device == "auto":
            return not (has_apple_gpu() or find_gpus("auto"))
        return self.device == "cpu"

    def unused_settings(self) -> list[Finding]:
        """A warning for each setting that nothing reads."""
        roles = {name: self.configured(name).models for name in self.protocol_names}
        messages = []
        for key in self.models:
            protocol, _, role = key.rpartition(".")
            readers = [name for name in roles if protocol in ("", name)]
            if readers and not any(role in roles[name] for name in readers):
                lacking = "`metrics`" if role in METRICS.built_in else " or ".join(readers)
                messages.append(f"'models.{key}' is not used: {lacking} has no {role}.")
        if any(phase.outside_scores and not phase.human_labels for phase in self.phases.values()):
            messages.append("`outside_scores` is not used: there are no `human_labels` beside it.")
        if any(p.annotation != Annotation() and not p.human_labels for p in self.phases.values()):
            messages.append("`annotation` is not used: there are no `human_labels` beside it.")
        return [Finding("warning", "unused_setting", message) for message in messages]

    @property
    def is_plural(self) -> bool:
        """Whether the config uses `test_sets` or `protocols`, even with one entry."""
        return self.test_sets is not None or self.protocols is not None

    @property
    def is_study(self) -> bool:
        """Whether it compares the user's own methods: a pattern names them, and runs are averaged.

        An organiser may average runs too, but a sheet then says whose they are.
        """
        locations = (location for phase in self.phases.values() for location in phase.submissions)
        return self.rank_runs == "mean" and any(map(placeholders_in, locations))

    def reading(self, phase: Phase) -> Reading:
        """How a phase's files are read. Its own names for columns add to the campaign's."""
        columns = phase.columns.model_dump(exclude_none=True) if phase.columns else {}
        return Reading(
            language=phase.language or self.language,
            columns=self.columns.model_copy(update=columns),
            min_coverage=self.min_coverage,
            limits=self.limits,
            language_groups=self.language_groups,
            **{
                key: getattr(phase, key) or getattr(self, key) for key in MarkedColumns.model_fields
            },
        )
