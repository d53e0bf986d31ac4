"""Protocols and metrics by name, and a protocol with a user's choices applied."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from detoxeval.core.errors import ConfigError, Finding
from detoxeval.core.extensions import Registry, declared_files, files_digest
from detoxeval.core.languages import UNKNOWN_LANGUAGE
from detoxeval.core.signatures import signature
from detoxeval.models.kinds import EXACT, ModelSpec
from detoxeval.protocols.base import JOINT, REASONS, Aspect, Measure, Metric, Protocol
from detoxeval.protocols.function import function_metric
from detoxeval.protocols.lite2 import LITE2
from detoxeval.protocols.measures import Neutrality
from detoxeval.protocols.published import (
    PAN2024,
    PAN2025,
    PAN2025_PAPER,
    PARADETOX2024,
    PRODUCT,
    RUSSE2022,
)
from detoxeval.protocols.side_metrics import (
    RULE_METRICS,
    bertscore,
    bleu,
    chrf,
    entailment,
    library_version,
    perplexity,
)

_PROTOCOLS = (PAN2025, PAN2025_PAPER, PAN2024, LITE2, RUSSE2022, PARADETOX2024)
PROTOCOLS = Registry("detoxeval.protocols", Protocol, {each.name: each for each in _PROTOCOLS})

COMPARING_METRICS: dict[str, Callable[..., Metric]] = {
    "bleu": bleu,
    "chrf": chrf,
    "bertscore": bertscore,
}
"""Those that can be held `against` the references or the source."""
_MAKERS = (*COMPARING_METRICS.values(), perplexity, entailment)
_METRICS = (*(make() for make in _MAKERS), *RULE_METRICS)
METRICS = Registry("detoxeval.metrics", Metric, {metric.name: metric for metric in _METRICS})
"""The metrics that the config's `metrics` can put beside any protocol's joint score."""

Choices = Mapping[str, Mapping[str, Any]]
"""By role, the fields of a `ModelSpec` that a user changes."""
SideSettings = Mapping[str, Mapping[str, Any]]
"""By name, the settings that a user gives each side metric."""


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
    def working_columns(self) -> list[str]:
        """The columns of segments that only partitions publish."""
        counts = (name for metric in self.metrics.values() for name in metric.counts)
        return ["truncated", REASONS, *counts]

    @property
    def side_roles(self) -> set[str]:
        """The roles of the models that the joint score does not depend on."""
        return set(self.models) - {metric.measure.name for metric in self.definition.metrics}

    def higher_is_better(self, score: str) -> bool:
        return score == JOINT or self.metrics[score].higher_is_better

    @property
    def joint(self) -> pl.Expr:
        """The joint score of rows that have `status` and each metric."""
        answered = pl.when(pl.col("status") == "ok").then(self.definition.joint)
        return answered.otherwise(0.0).cast(pl.Float64).alias(JOINT)

    @property
    def is_product(self) -> bool:
        """Whether J is STA × SIM × FL."""
        return self.definition.joint.meta.eq(PRODUCT)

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
        specs = {}
        for role, measure in self.measures.items():
            if measure.model:
                aspect = self._labelled_aspect(measure)
                default = replace(measure.model, aspect=aspect, config_key=f"models.{role}")
                specs[role] = spec = default.changed(self.choices.get(role, {}))
                if spec.kind == "classifier" and not isinstance(measure, Neutrality):
                    # Its formula may turn a small error into a jump anywhere.
                    specs[role] = replace(spec, precision=EXACT)
        return specs

    def _labelled_aspect(self, measure: Measure) -> Aspect | None:
        """What a measure's classifier is about, if a polite or a fluent label is read from it."""
        if measure.model and measure.model.kind == "classifier":
            for metric in self.metrics.values():
                if metric.measure is measure and metric.aspect in ("toxicity", "fluency"):
                    return metric.aspect
        return None

    @property
    def needs_references(self) -> bool:
        return any(metric.needs_references for metric in self.metrics.values())

    @property
    def replaced_roles(self) -> set[str]:
        """The roles in which the user chose another model."""
        defaults = ((role, measure.model) for role, measure in self.measures.items())
        return {role for role, model in defaults if model and _differs(model, self.models[role])}

    @property
    def modified(self) -> bool:
        """Whether a model that the joint score depends on was replaced."""
        return bool(self.replaced_roles - self.side_roles)

    @cached_property
    def label(self) -> str:
        """The name as every output shows it."""
        fast = any(spec.precision != EXACT for spec in self.models.values())
        remarks = [
            "modified" if self.modified else None,
            "fast" if fast else None,
            self.definition.caveat,
        ]
        return f"{self.name} ({'; '.join(filter(None, remarks))})" if any(remarks) else self.name

    def untrained(self, languages: Sequence[str]) -> list[Finding]:
        """A warning for each of `languages` that the protocol's models were not trained on."""
        known = self.definition.languages
        findings = []
        for lang in languages:
            if known is not None and lang.partition("-")[0] not in (*known, UNKNOWN_LANGUAGE):
                message = (
                    f"{self.name} was not trained on '{lang}', so its scores there may mean little."
                )
                findings.append(Finding("warning", "untrained_language", message, lang))
        return findings

    @cached_property
    def outside_code(self) -> dict[str, str | None]:
        """By metric, what stands for others' code and data behind it.

        None for ours, whose versions a test holds to their values, and for a user's function,
        whose digest is among its settings.
        """
        digests: dict[str, str | None] = dict.fromkeys(self.metrics)
        for name, metric in self.metrics.items():
            if metric.corpus and name in METRICS.built_in:
                digests[name] = library_version()
            elif code := self._package_digest(metric):
                data = files_digest(declared_files(Path(), metric.depends or ()))
                digests[name] = signature(code, data)
        return digests

    def is_undeclared(self, name: str) -> bool:
        """Whether a metric is a user's own code that may read anything, and so is never current."""
        metric = self.metrics[name]
        return metric.depends is None and bool(metric.is_function or self._package_digest(metric))

    def _package_digest(self, metric: Metric) -> str | None:
        """The digest of the source of the package that added a metric. None if no package did."""
        if metric not in self.side_metrics:
            return PROTOCOLS.code_digest(self.name)
        return None if metric.is_function else METRICS.code_digest(metric.name)


def get_protocol(
    name: str,
    choices: Choices | None = None,
    side_metrics: SideSettings | None = None,
    folder: Path = Path(),
) -> ConfiguredProtocol:
    """The protocol `name`. Choices for roles that it lacks play no part.

    `folder` is where a user's functions are looked for first.
    """
    beside = [_side_metric(*item, folder) for item in (side_metrics or {}).items()]
    return ConfiguredProtocol(PROTOCOLS[name], beside, choices or {})


def _side_metric(name: str, settings: Mapping[str, Any], folder: Path) -> Metric:
    if "function" in settings:
        return function_metric(name, folder, **settings)
    return COMPARING_METRICS[name](**settings) if settings else METRICS[name]


def _differs(default: ModelSpec, chosen: ModelSpec) -> bool:
    """Whether `chosen` is another model. To pin a revision is no change, unless one was pinned."""
    revision = chosen.revision if default.revision else None
    return replace(chosen, revision=revision, precision=default.precision) != default
