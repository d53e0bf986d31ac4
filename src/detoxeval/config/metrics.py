"""The key `metrics`: what stands beside the joint score."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from detoxeval.config.section import Locations, Section
from detoxeval.core.errors import suggest
from detoxeval.protocols.registry import COMPARING_METRICS, METRICS

_FUNCTION = re.compile(r"(?!\d)\w+(\.\w+)*:\w+(\.\w+)*")


def _function(given: Any) -> Any:
    is_named = isinstance(given, str) and _FUNCTION.fullmatch(given) and ".py:" not in given
    if not (is_named or callable(given)):
        raise ValueError(
            f"a metric's 'function' cannot be {given!r}. Write module:callable, such as "
            "my_metrics:length for the function length in my_metrics.py"
        )
    return given


class MetricSettings(Section):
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
    items: Any = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(item, str | Mapping) for item in items):
        return given
    pairs = [
        pair for item in items for pair in ({item: None} if isinstance(item, str) else item).items()
    ]
    names = [name for name, _ in pairs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"'metrics' lists '{repeated[0]}' twice")
    return {name: {} if settings is None else settings for name, settings in pairs}


def _settings_fit(metrics: dict[str, MetricSettings]) -> dict[str, MetricSettings]:
    for name, settings in metrics.items():
        if not settings.function and name not in METRICS:
            hint = suggest(name, METRICS.names())
            raise ValueError(
                f"'metrics' cannot be {name!r}, unless it has a 'function'. {hint}"[:-1]
            )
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
