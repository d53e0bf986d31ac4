"""A cache as a whole: where values lie, who uses them, and how they are compacted and pruned.

All but removing a model is safe beside a running job.
"""

import json
import os
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from detoxeval.cache.store import (
    DAMAGED_SUFFIX,
    DESCRIPTION,
    DamagedPartError,
    ModelCache,
    list_parts,
    read_part,
    write_part,
)
from detoxeval.core.errors import StorageError
from detoxeval.core.files import check_format, unfinished_writes, write_bytes, write_json, writing
from detoxeval.core.signatures import DIGEST_GLOB, signature
from detoxeval.models.folders import settings_in
from detoxeval.models.kinds import KINDS
from detoxeval.models.resolved import ResolvedModel

PART_BYTES = 64 << 20

_ABANDONED_SECONDS = 3_600


class Stores(BaseModel, frozen=True):
    """Three folders that are laid out alike, with a folder for each model."""

    cache: Path
    kept: Path
    """For what was paid for or drawn at random: an API's verdicts, and systems' outputs."""
    scratch: Path
    """For the outputs of a program that every run executes again."""

    def root_of(self, model: ResolvedModel) -> Path:
        """The folder under which a model's values are written."""
        if model.is_undeclared:
            return self.scratch
        return self.cache if KINDS[model.kind].repeatable else self.kept

    def of(self, model: ResolvedModel) -> ModelCache:
        """A model's values, to be read. An earlier release's are in the cache until `rescue`."""
        root = self.root_of(model)
        if root == self.kept and not (root / model.signature).exists():
            root = self.cache
        return ModelCache(root, model.signature)

    def rescue(self, only: ResolvedModel | None = None) -> None:
        """Copy to `kept` what an earlier release left in the cache, of one model or of all.

        The cache keeps its own copy, since another campaign may have yet to do the same.
        """
        wanted = {model.signature for model in (only, *only.predecessors)} if only else None
        for folder in model_folders(self.cache):
            kind = KINDS.built_in.get(settings_in(folder / DESCRIPTION).get("kind", ""))
            is_wanted = wanted is None or folder.name in wanted
            is_kept = (self.kept / folder.name).exists()
            if is_wanted and kind and not kind.repeatable and not is_kept:
                _copy_model(folder, self.kept)


USERS_FORMAT = 1

_USERS = Path(".detoxeval/users")


def note_use(cache: Path, campaign: Path, models: Iterable[str]) -> None:
    """Add some models' signatures to those that a campaign has used."""
    # Relative, so that it still holds when the two are moved together.
    place = os.path.relpath(campaign.resolve(), cache.resolve())
    path = cache / _USERS / f"{signature(place)}.json"
    known = _read_use(path)[1] if path.exists() else set()
    if cache.exists() and not os.access(cache, os.W_OK):
        return
    if not (cache / _USERS).exists() and (found := [each.name for each in model_folders(cache)]):
        # Nothing says who computed those, so they belong to a campaign that cannot be found.
        write_json(
            cache / _USERS / f"{signature(None)}.json",
            {"format": USERS_FORMAT, "campaign": _USERS.as_posix(), "models": found},
        )
    if (used := known | set(models)) != known:
        write_json(path, {"format": USERS_FORMAT, "campaign": place, "models": sorted(used)})


def users_of(cache: Path) -> dict[Path, set[str]]:
    """By each campaign's folder, the signatures of the models that it has used."""
    notes = map(_read_use, sorted((cache / _USERS).glob(f"{DIGEST_GLOB}.json")))
    return {(cache.resolve() / place).resolve(): models for place, models in notes}


def _read_use(path: Path) -> tuple[str, set[str]]:
    try:
        note = json.loads(path.read_bytes())
        check_format(path, note["format"], USERS_FORMAT)
        return str(note["campaign"]), set(note["models"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StorageError(f"{path} cannot be read ({error}). Restore it, or delete it.") from error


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
    return [
        path for path in folders if settings_in(path / DESCRIPTION).get("signature") == path.name
    ]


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


def _copy_model(folder: Path, root: Path) -> None:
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
    model = settings_in(folder / DESCRIPTION)
    remark = "" if model["precision"] == "exact" else f" ({model['precision']})"
    return f"{model['name']}@{model['revision'][:8]}{remark}"
