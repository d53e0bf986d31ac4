"""Which campaigns have used a cache, and which of its models, so that none loses its values."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from detoxeval.cache.upkeep import model_folders
from detoxeval.core.errors import StorageError
from detoxeval.core.files import check_format, write_json
from detoxeval.core.signatures import DIGEST_GLOB, signature

FORMAT = 1

_USERS = Path(".detoxeval/users")


def note_use(cache: Path, campaign: Path, models: Iterable[str]) -> None:
    """Add some models' signatures to those that a campaign has used."""
    # Relative, so that it still holds when the two are moved together.
    place = os.path.relpath(campaign.resolve(), cache.resolve())
    path = cache / _USERS / f"{signature(place)}.json"
    known = _read(path)[1] if path.exists() else set()
    if cache.exists() and not os.access(cache, os.W_OK):
        return
    if not (cache / _USERS).exists() and (found := [each.name for each in model_folders(cache)]):
        # Nothing says who computed those, so they belong to a campaign that cannot be found.
        write_json(
            cache / _USERS / f"{signature(None)}.json",
            {"format": FORMAT, "campaign": _USERS.as_posix(), "models": found},
        )
    if (used := known | set(models)) != known:
        write_json(path, {"format": FORMAT, "campaign": place, "models": sorted(used)})


def users_of(cache: Path) -> dict[Path, set[str]]:
    """By each campaign's folder, the signatures of the models that it has used."""
    notes = map(_read, sorted((cache / _USERS).glob(f"{DIGEST_GLOB}.json")))
    return {(cache.resolve() / place).resolve(): models for place, models in notes}


def _read(path: Path) -> tuple[str, set[str]]:
    try:
        note = json.loads(path.read_bytes())
        check_format(path, note["format"], FORMAT)
        return str(note["campaign"]), set(note["models"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StorageError(f"{path} cannot be read ({error}). Restore it, or delete it.") from error
