"""What a job asks a cluster for. docs/cluster.md gives the reasoning."""

import math
from collections.abc import Iterable
from pathlib import Path

_WEIGHTS = (".safetensors", ".bin", ".ckpt")

# Well below any current device, since a job that is out of time must queue again.
_OPERATIONS_A_SECOND = {"gpu": 2e12, "cpu": 4e10}
_PASSES = 3  # A fluency model reads each text up to three times.
_START_MINUTES = 10
_BASE_MB = 3_000


def weights_mb(folders: Iterable[Path]) -> float:
    files = (path for folder in folders for path in folder.rglob("*") if path.suffix in _WEIGHTS)
    return sum(path.stat().st_size for path in files) / 1e6


def memory_mb(weights: float, tokens: int, attempt: int) -> int:
    """Loading may hold the weights twice, and the inputs stay in memory as texts and as ids."""
    return math.ceil((_BASE_MB + 2 * weights + tokens / 5_000) * 1.5 ** (attempt - 1))


def runtime_minutes(weights: float, tokens: int, attempt: int, *, gpu: bool) -> int:
    """A token costs two operations for each weight, and a weight is four bytes."""
    operations = _PASSES * tokens * weights * 1e6 / 2
    computing = operations / _OPERATIONS_A_SECOND["gpu" if gpu else "cpu"] / 60
    return math.ceil((_START_MINUTES + weights / 2_000 + computing) * 2.0 ** (attempt - 1))
