"""Evaluation of multilingual text detoxification. docs/api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from detoxeval.core.errors import DetoxevalError

if TYPE_CHECKING:
    from detoxeval.api.results import Results, read_results
    from detoxeval.api.scorer import Scorer
    from detoxeval.models.kinds import ModelKind, ModelSpec
    from detoxeval.protocols.base import Measure, Metric, Observations, Protocol
    from detoxeval.standings.difference import Difference
    from detoxeval.workspace.layout import WORKFLOW

__all__ = [
    "WORKFLOW",
    "DetoxevalError",
    "Difference",
    "Measure",
    "Metric",
    "ModelKind",
    "ModelSpec",
    "Observations",
    "Protocol",
    "Results",
    "Scorer",
    "read_results",
]

# Imported when first used, so that the command line and each job start quickly.
_HOMES = {
    "Difference": "standings.difference",
    "Measure": "protocols.base",
    "Metric": "protocols.base",
    "ModelKind": "models.kinds",
    "ModelSpec": "models.kinds",
    "Observations": "protocols.base",
    "Protocol": "protocols.base",
    "Results": "api.results",
    "Scorer": "api.scorer",
    "WORKFLOW": "workspace.layout",
    "read_results": "api.results",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'detoxeval' has no attribute '{name}'")
    return getattr(import_module(f"detoxeval.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
