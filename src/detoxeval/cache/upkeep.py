"""Measure, compact and prune a cache. All but removing a model is safe beside a running job."""

import json
import shutil
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from detoxeval.cache.store import (
    DAMAGED_SUFFIX,
    DESCRIPTION,
    DamagedPartError,
    ModelCache,
    list_parts,
    read_part,
    write_part,
)
from detoxeval.core.files import unfinished_writes, write_bytes, writing
from detoxeval.core.signatures import DIGEST_GLOB

PART_BYTES = 64 << 20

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
    """The folders that describe themselves as a model's. Nothing else under `root` is ours."""
    folders = sorted(root.glob(f"{DIGEST_GLOB}/"))
    return [path for path in folders if description_of(path).get("signature") == path.name]


def description_of(folder: Path) -> dict[str, Any]:
    """What a folder says of the model whose values it holds. Empty if it is no such folder."""
    try:
        return dict(json.loads((folder / DESCRIPTION).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def survey(folder: Path) -> Holding:
    """Count what one model's folder holds."""
    cache = ModelCache(folder.parent, folder.name)
    inputs = len(cache.keys())
    damaged = len(cache.damaged) + len(_set_aside(folder))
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
        for path in _set_aside(folder):
            path.unlink(missing_ok=True)
        for path in unfinished_writes(folder):
            if path.exists() and time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink(missing_ok=True)


def remove(folder: Path) -> None:
    """Delete one model's values, and its folder unless someone has put other files there."""
    ours = [*list_parts(folder), *_set_aside(folder), *unfinished_writes(folder)]
    with writing(folder):
        for path in (*ours, folder / DESCRIPTION):
            path.unlink(missing_ok=True)
        if not (folder.is_symlink() or any(folder.iterdir())):
            folder.rmdir()


def copy_model(folder: Path, root: Path) -> None:
    """Copy one model's values to under `root`, where they appear whole or not at all."""
    staging = root / f".{uuid.uuid4().hex}"
    with writing(root / folder.name):
        try:
            for path in (*list_parts(folder), folder / DESCRIPTION):
                write_bytes(staging / path.name, path.read_bytes(), durable=True)
            staging.rename(root / folder.name)
        finally:
            if staging.exists():
                shutil.rmtree(staging)


def _set_aside(folder: Path) -> list[Path]:
    """The parts that were found damaged."""
    return list(folder.glob(f"{DIGEST_GLOB}{DAMAGED_SUFFIX}"))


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
    model = description_of(folder)
    remark = "" if model["precision"] == "exact" else f" ({model['precision']})"
    return f"{model['name']}@{model['revision'][:8]}{remark}"
