"""The keys `models` and `metrics`: what a user changes about a protocol, and puts beside it."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from detoxeval.config.section import ConfigSection, Location, Locations, Text, by_name
from detoxeval.core.errors import suggest
from detoxeval.core.extensions import installed_names
from detoxeval.models.kinds import KINDS, LITE2_KIND
from detoxeval.protocols.registry import COMPARING_METRICS, METRICS, PROTOCOLS

_Label = Annotated[int, Field(ge=0, strict=True)] | Text


class ModelChoice(ConfigSection):
    """What a user changes about the model in one role. `ModelSpec` describes the keys."""

    name: Location | None = None
    revision: Text | None = None
    kind: Text | None = None
    tokenizer: Text | None = None
    encoder: Text | None = None
    layer: Annotated[int, Field(ge=1, strict=True)] | None = None
    neutral_label: _Label | None = None
    label: _Label | None = None
    multi_label: bool | None = None

    @model_validator(mode="after")
    def _one_label(self) -> Self:
        if self.label is not None and self.neutral_label is not None:
            raise ValueError("give a classifier either a 'label' or a 'neutral_label'")
        return self

    @property
    def changes(self) -> dict[str, Any]:
        """The keys that are given."""
        return self.model_dump(exclude_none=True)

    def check(self, key: str, usual: str, fitting: Sequence[str]) -> None:
        """Raise a ValueError for a kind that is not `fitting`, or a key that the kind lacks.

        `key` is its place in the config, and `usual` the kind that it has unless it names one.
        """
        kind = self.kind or usual
        if kind != usual and kind not in fitting:
            raise ValueError(f"'{key}.kind' cannot be {kind!r}. {suggest(kind, fitting)}")
        if kind in KINDS.built_in:  # Another package's kind may read any key.
            misplaced = set(self.changes) - {"name", "revision", "kind", *(KINDS[kind].keys or ())}
            if misplaced:
                raise ValueError(f"'{key}.{min(misplaced)}' plays no part in a {kind} model")


def kinds_like(usual: str) -> list[str]:
    """Our kinds that can take the place of `usual`. For another package's kind, any may."""
    choosable = {name: kind for name, kind in KINDS.built_in.items() if kind.keys is not None}
    if usual not in choosable:
        return list(choosable)
    gives = choosable[usual].gives
    return [name for name, kind in choosable.items() if kind.gives == gives] if gives else [usual]


def _flattened(given: object) -> object:
    """The `models` mapping, with a protocol's own section as keys `<protocol>.<role>`."""
    if not isinstance(given, dict):
        return given
    flat: dict[Any, Any] = {}
    for key, value in given.items():
        by_role = isinstance(value, dict) and not set(value) & set(ModelChoice.model_fields)
        # 'lite2' is both a protocol and a role. As a protocol, it holds only that role.
        if by_role and key in PROTOCOLS and (key != LITE2_KIND or set(value) == {key}):
            flat |= {f"{key}.{role}": choice for role, choice in value.items()}
        else:
            flat[key] = value
    return {key: value for key, value in flat.items() if value is not None}


Models = Annotated[dict[str, ModelChoice], BeforeValidator(_flattened)]
"""The choices: by role for every protocol that has it, or by `<protocol>.<role>` for one alone."""


def check_models(models: Mapping[str, ModelChoice], protocols: Sequence[str]) -> None:
    """Raise a ValueError for a role that nothing has, or a key that its kind of model lacks.

    One role has different kinds in different protocols, and `protocols` are those in use.
    """
    for key, choice in models.items():
        protocol, _, role = key.rpartition(".")
        if protocol and protocol not in PROTOCOLS:
            hint = suggest(protocol, PROTOCOLS.names())
            raise ValueError(f"unknown key 'models.{protocol}'. {hint}")
        readers = [protocol] if protocol else [p for p in protocols if f"{p}.{role}" not in models]
        in_use = (_default_kinds([name]).get(role) for name in readers)
        for usual in set(filter(None, in_use)) or [_usual_kind(key, role)]:
            # Other packages are looked for only if a kind is named.
            added = installed_names(KINDS.group) if choice.kind else []
            choice.check(f"models.{key}", usual, [*kinds_like(usual), *added])


def _usual_kind(key: str, role: str) -> str:
    """The kind of model in a role that none of the config's protocols has."""
    kinds = _default_kinds(PROTOCOLS.built_in, METRICS.built_in)
    if role not in kinds:  # Only then are other packages imported.
        kinds = _default_kinds(PROTOCOLS.names(), METRICS.names())
    if role not in kinds:
        raise ValueError(f"unknown key 'models.{key}'. {suggest(role, kinds)}")
    return kinds[role]


def _default_kinds(protocols: Iterable[str], side_metrics: Iterable[str] = ()) -> dict[str, str]:
    """The kind of the first model that these protocols and metrics read in each role."""
    metrics = [metric for name in protocols for metric in PROTOCOLS[name].metrics]
    metrics += [METRICS[name] for name in side_metrics]
    measures = (metric.measure for metric in reversed(metrics))
    return {measure.name: measure.model.kind for measure in measures if measure.model}


_FUNCTION = re.compile(r"(?!\d)\w+(\.\w+)*:\w+(\.\w+)*")


def _function(given: Any) -> Any:
    is_named = isinstance(given, str) and _FUNCTION.fullmatch(given) and ".py:" not in given
    if not (is_named or callable(given)):
        raise ValueError(
            f"a metric's 'function' cannot be {given!r}. Write module:callable, such as "
            "my_metrics:length for the function length in my_metrics.py"
        )
    return given


class MetricSettings(ConfigSection):
    """What a user says about one side metric."""

    against: Literal["references", "source"] | None = None
    function: Annotated[str | Callable[..., Any], BeforeValidator(_function)] | None = None
    higher_is_better: bool | None = None
    worst: Annotated[float, Field(allow_inf_nan=False)] | None = None
    depends: Locations | None = None


def as_mapping(given: object) -> object:
    """`metrics` as a mapping of name to settings, though it may be written as a name or a list."""
    if given is None:
        return {}
    listed = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(item, str | Mapping) for item in listed):
        return given
    return by_name(listed, "'metrics' lists '{}' twice")


def _settings_fit(metrics: dict[str, MetricSettings]) -> dict[str, MetricSettings]:
    for name, settings in metrics.items():
        if not settings.function and name not in METRICS:
            hint = suggest(name, METRICS.names())
            raise ValueError(f"'metrics' cannot be {name!r}, unless it has a 'function'. {hint}")
        allowed = {"against"} if name in COMPARING_METRICS else set()
        if settings.function:
            allowed = {"function", "higher_is_better", "worst", "depends"}
        if misplaced := {key for key, value in settings if value is not None} - allowed:
            raise ValueError(f"'metrics.{name}.{min(misplaced)}' plays no part in that metric")
        if settings.higher_is_better is False and not settings.worst:
            raise ValueError(
                f"lower is better in '{name}', so an empty output must not get 0. Give "
                f"'metrics.{name}.worst'"
            )
    return metrics


SideMetrics = Annotated[
    dict[str, MetricSettings], BeforeValidator(as_mapping), AfterValidator(_settings_fit)
]
