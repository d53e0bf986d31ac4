"""The key `models`: what a user changes about a protocol's models."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from detoxeval.config.section import Location, Section, Text
from detoxeval.core.errors import suggest
from detoxeval.core.registry import installed_names
from detoxeval.core.specs import LITE_KINDS, MODEL_KINDS_GROUP
from detoxeval.protocols.base import Metric
from detoxeval.protocols.registry import METRICS, PROTOCOLS

# For each of our kinds: those that give the same values, and its keys besides name and revision.
_KINDS = {
    "classifier": (["classifier"], {"tokenizer", "neutral_label"}),
    "embedder": (["embedder"], set()),
    "lite": (["lite"], set()),
    "lite2": (["lite2"], set()),
    "xcomet-lite": (["xcomet-lite", "comet"], {"encoder"}),
    "comet": (["xcomet-lite", "comet"], {"encoder"}),
}


class ModelChoice(Section):
    """What a user changes about the model in one role."""

    name: Location | None = None
    revision: Text | None = None
    kind: Text | None = None
    tokenizer: Text | None = None
    encoder: Text | None = None
    neutral_label: Annotated[int, Field(ge=0, strict=True)] | None = None


def _flattened(given: object) -> object:
    """The `models` mapping, with a protocol's own section as keys `<protocol>.<role>`."""
    if not isinstance(given, dict):
        return given
    flat: dict[Any, Any] = {}
    for key, value in given.items():
        by_role = isinstance(value, dict) and not set(value) & set(ModelChoice.model_fields)
        if by_role and key in PROTOCOLS and (key not in LITE_KINDS or set(value) == {key}):
            flat |= {f"{key}.{role}": choice for role, choice in value.items()}
        else:
            flat[key] = value
    return {key: value for key, value in flat.items() if value is not None}


Models = Annotated[dict[str, ModelChoice], BeforeValidator(_flattened)]
"""The choices: by role for every protocol that has it, or by `<protocol>.<role>` for one alone."""


def check_models(models: Mapping[str, ModelChoice]) -> None:
    """Raise a ValueError for a role that nothing has, or a key that its kind of model lacks."""
    for key, choice in models.items():
        protocol, _, role = key.rpartition(".")
        if protocol and protocol not in PROTOCOLS:
            hint = suggest(protocol, PROTOCOLS.names())
            raise ValueError(f"unknown key 'models.{protocol}'. {hint}".rstrip("."))
        built_in = PROTOCOLS.built_in.values()
        kinds = _default_kinds(metric for protocol in built_in for metric in protocol.metrics)
        if role not in kinds:  # Only then are other packages imported.
            protocols = (PROTOCOLS[name] for name in PROTOCOLS.names())
            kinds = _default_kinds(metric for protocol in protocols for metric in protocol.metrics)
            kinds |= _default_kinds(METRICS[name] for name in METRICS.names())
        if role not in kinds:
            raise ValueError(f"unknown key 'models.{key}'. {suggest(role, kinds)}".rstrip("."))
        kind = choice.kind or kinds[role]
        if kind != kinds[role]:
            fitting, _ = _KINDS.get(kinds[role], (list(_KINDS), set()))
            if kind not in (fitting := [*fitting, *installed_names(MODEL_KINDS_GROUP)]):
                hint = suggest(kind, fitting).rstrip(".")
                raise ValueError(f"'models.{key}.kind' cannot be {kind!r}. {hint}")
        given = set(choice.model_dump(exclude_none=True)) - {"name", "revision", "kind"}
        if kind in _KINDS and (misplaced := given - _KINDS[kind][1]):
            raise ValueError(f"'models.{key}.{min(misplaced)}' plays no part in a {kind} model")


def _default_kinds(metrics: Iterable[Metric]) -> dict[str, str]:
    """The kind of the model that these metrics read in each role."""
    measures = (metric.measure for metric in metrics)
    return {measure.name: measure.model.kind for measure in measures if measure.model}
