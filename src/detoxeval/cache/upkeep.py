"""Measure, compact and prune a cache. All but removing a model is safe beside a running job."""

import json
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from detoxeval.cache.parts import DamagedPartError, list_parts, read_part, write_part
from detoxeval.cache.store import DAMAGED_SUFFIX, DESCRIPTION, ModelCache
from detoxeval.core.files import TEMPORARY_SUFFIX, writing

PART_BYTES = 64 << 20

_SIGNATURE = re.compile(r"[0-9a-f]{32}")
_ABANDONED_SECONDS = 3_600


@dataclass(frozen=True)
class Holding:
    """What the cache holds for one model. `size` is in bytes."""

    signature: str
    name: str
    inputs: int
    parts: int
    damaged: int
    size: int


def model_folders(root: Path) -> list[Path]:
    """The models' folders. Nothing else under `root` is ours, so nothing else is ever touched."""
    return sorted(path for path in root.glob("*/") if _SIGNATURE.fullmatch(path.name))


def survey(folder: Path) -> Holding:
    """Count what one model's folder holds."""
    cache = ModelCache(folder.parent, folder.name)
    inputs = len(cache.keys())
    damaged = len(cache.damaged) + len(list(folder.glob(f"*{DAMAGED_SUFFIX}")))
    size = sum(map(_size, folder.iterdir()))
    return Holding(folder.name, _name(folder), inputs, len(list_parts(folder)), damaged, size)


def compact(folder: Path) -> None:
    """Merge small parts. Each row keeps its origin, so every key keeps its value."""
    for paths in _bundles(folder):
        merged = {}
        for path in paths:
            try:
                merged[path] = read_part(path)
            except (FileNotFoundError, DamagedPartError):
                continue  # Another compaction took it, or it is left for `prune`.
        if len(merged) > 1:
            rows = pl.concat(merged.values()).unique(["origin", "key"]).sort("origin", "key")
            union = write_part(folder, rows)
            with writing(folder):
                for path in merged.keys() - {union}:
                    path.unlink(missing_ok=True)


def prune(folder: Path) -> None:
    """Remove damaged parts, and what killed jobs left half written."""
    cache = ModelCache(folder.parent, folder.name)
    cache.keys()
    cache.set_aside_damaged()
    with writing(folder):
        for path in folder.glob(f"*{DAMAGED_SUFFIX}"):
            path.unlink(missing_ok=True)
        for path in folder.glob(f".*{TEMPORARY_SUFFIX}"):
            if path.exists() and time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink(missing_ok=True)


def remove(folder: Path) -> None:
    """Delete one model's folder, with all its values."""
    with writing(folder):
        shutil.rmtree(folder)


def _bundles(folder: Path) -> Iterator[list[Path]]:
    """Small parts, as many at a time as make one large one."""
    bundle: list[Path] = []
    for path in (path for path in list_parts(folder) if _size(path) < PART_BYTES):
        bundle.append(path)
        if sum(map(_size, bundle)) >= PART_BYTES:
            yield bundle
            bundle = []
    yield bundle


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:  # A job renamed it, or a compaction took it.
        return 0


def _name(folder: Path) -> str:
    try:
        model = json.loads((folder / DESCRIPTION).read_bytes())
        remark = "" if model["precision"] == "exact" else f" ({model['precision']})"
        return f"{model['name']}@{model['revision'][:8]}{remark}"
    except (OSError, ValueError, KeyError, TypeError):
        return "(not described)"
