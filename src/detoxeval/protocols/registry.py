"""Protocols and metrics by name, and a protocol with a user's choices applied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from detoxeval.core.errors import ConfigError
from detoxeval.core.findings import Finding
from detoxeval.core.languages import UNKNOWN_LANGUAGE
from detoxeval.core.registry import Registry
from detoxeval.core.specs import ModelSpec
from detoxeval.protocols.base import JOINT, Aspect, Measure, Metric, Protocol
from detoxeval.protocols.lite import LITE
from detoxeval.protocols.lite2 import LITE2
from detoxeval.protocols.pan2024 import PAN2024
from detoxeval.protocols.pan2025 import PAN2025
from detoxeval.protocols.pan2025_paper import PAN2025_PAPER

PROTOCOLS = Registry(
    "detoxeval.protocols",
    Protocol,
    {protocol.name: protocol for protocol in (PAN2025, PAN2025_PAPER, PAN2024, LITE, LITE2)},
)
METRICS = Registry("detoxeval.metrics", Metric, {})
"""The metrics that the config's `metrics` can put beside any protocol's joint score."""

Choices = Mapping[str, Mapping[str, Any]]
"""By role, the fields of a `ModelSpec` that a user changes."""


@dataclass(frozen=True, eq=False)
class ConfiguredProtocol:
    """A protocol as one campaign or one call uses it."""

    definition: Protocol
    side_metrics: Sequence[Metric]
    """Metrics that are shown beside the joint score, and are no part of it."""
    choices: Choices

    def __post_init__(self) -> None:
        metrics = [*self.definition.metrics, *self.side_metrics]
        for things in (metrics, list({metric.measure for metric in metrics})):
            names = [thing.name.lower() for thing in things]
            if twice := [name for name in names if names.count(name) > 1]:
                raise ConfigError(f"Under {self.name}, two metrics or measures are '{twice[0]}'.")

    @property
    def name(self) -> str:
        return self.definition.name

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """Every metric by name: the protocol's own, and then the side metrics."""
        return {metric.name: metric for metric in (*self.definition.metrics, *self.side_metrics)}

    @property
    def scores(self) -> list[str]:
        """The columns of scores, in the order of every table."""
        joined = (metric.name for metric in self.definition.metrics)
        return [*joined, JOINT, *(metric.name for metric in self.side_metrics)]

    @property
    def joint(self) -> pl.Expr:
        """The joint score of rows that have `status` and each metric."""
        answered = pl.when(pl.col("status") == "ok").then(self.definition.joint)
        return answered.otherwise(0.0).cast(pl.Float64).alias(JOINT)

    @property
    def aspects(self) -> dict[Aspect, Metric]:
        """For each question that judges and people answer, the first metric that is about it."""
        return {
            metric.aspect: metric for metric in reversed(self.definition.metrics) if metric.aspect
        }

    @cached_property
    def measures(self) -> dict[str, Measure]:
        return {metric.measure.name: metric.measure for metric in self.metrics.values()}

    @cached_property
    def models(self) -> dict[str, ModelSpec]:
        """Each model, with the user's choices, by role: the name of the measure that reads it."""
        return {
            role: apply_choice(measure.model, self.choices.get(role, {}))
            for role, measure in self.measures.items()
            if measure.model
        }

    @property
    def needs_references(self) -> bool:
        return any(metric.needs_references for metric in self.metrics.values())

    @property
    def modified(self) -> bool:
        """Whether a model that the joint score depends on was replaced."""
        measures = (metric.measure for metric in self.definition.metrics)
        return any(
            measure.model and _differs(measure.model, self.models[measure.name])
            for measure in measures
        )

    @cached_property
    def label(self) -> str:
        """The name as every output shows it."""
        fast = any(spec.precision != "exact" for spec in self.models.values())
        remarks = ("modified" * self.modified, "fast" * fast, self.definition.caveat)
        return f"{self.name} ({'; '.join(filter(None, remarks))})" if any(remarks) else self.name

    def untrained(self, languages: Sequence[str]) -> list[Finding]:
        """A warning for each of `languages` that the protocol's models were not trained on."""
        known = self.definition.languages
        message = f"{self.name} was not trained on '{{}}', so its scores there may mean little."
        return [
            Finding("warning", "untrained_language", message.format(lang), lang)
            for lang in languages
            if known is not None
            and lang.partition("-")[0] not in known
            and lang != UNKNOWN_LANGUAGE
        ]

    def outside_code(self, metric: str) -> str | None:
        """The digest of the package that defines a metric, so that an edit there is never missed.

        None for ours, whose versions a test holds to their values.
        """
        is_side = self.metrics[metric] in self.side_metrics
        return METRICS.code_digest(metric) if is_side else PROTOCOLS.code_digest(self.name)


def get_protocol(
    name: str, choices: Choices | None = None, side_metrics: Sequence[str] = ()
) -> ConfiguredProtocol:
    """The protocol `name`. Choices for roles that it lacks play no part."""
    return ConfiguredProtocol(
        PROTOCOLS[name], [METRICS[metric] for metric in side_metrics], choices or {}
    )


def apply_choice(default: ModelSpec, choice: Mapping[str, Any]) -> ModelSpec:
    """`default` with a user's changes, and without what only suited the default."""
    if choice.get("kind", default.kind) != default.kind:
        default = ModelSpec(choice["kind"], default.name)
    elif choice.get("name", default.name) != default.name:
        # Another model brings its own tokenizer. An XCOMET-lite checkpoint has none to bring.
        default = ModelSpec(default.kind, choice["name"], encoder=default.encoder)
    return replace(default, **choice)


def _differs(default: ModelSpec, chosen: ModelSpec) -> bool:
    """Whether `chosen` is another model. To pin a revision is no change, unless one was pinned."""
    revision = default.revision and chosen.revision
    return replace(chosen, revision=revision, precision=default.precision) != default
