"""The config of a call that has no campaign, or borrows one's models and options."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from detoxeval.config.files import read_config, validate_config
from detoxeval.config.protocol import as_mapping
from detoxeval.config.schema import Config
from detoxeval.core.errors import ConfigError
from detoxeval.ingest.hub import SCHEME

DEFAULT_PROTOCOL = "pan2025"
GATE_PROTOCOL = "lite2"

# An override of one of these changes the entries that it names, and leaves the others.
_SECTIONS = ("models", "columns", "metamorphic", "statistics", "limits")
_CAMPAIGN_KEYS = ("references", "exclude", "earlier_sources", "subsets")
_PHASE_KEYS = ("language", "columns", "exclude", "earlier_sources", "subsets")


@dataclass(frozen=True)
class Settings:
    """A call's config, and where its files, its cache and its model revisions are."""

    config: Config
    root: Path
    """What the config's paths are relative to."""
    cache: Path
    borrowed_lock: Path | None
    """A campaign's record of model revisions, so that the numbers are that campaign's."""
    typed_columns: tuple[str, ...]
    """The keys of `columns` that come from the call, and not from a file."""
    references: list[str]
    """The files of references that the config gives for the call's test set."""
    other_references: bool
    """Whether the config gives references, but only for a test set that is not the call's."""


def load_settings(
    config_file: Path | None,
    overrides: Mapping[str, Any],
    test_set: str | None = None,
    *,
    is_gate: bool = False,
) -> Settings:
    """The settings of one call: a config file's, if there is one, under the call's `overrides`.

    `overrides` are config keys, such as `protocol`. Those that are None change nothing. A gate's
    protocol is lite2 by default, unless the paper's relations are asked for.
    """
    keys = read_config(config_file) if config_file else {}
    # A pipe is in no folder, so its paths count from where the command was typed.
    folder = config_file.absolute().parent if config_file and config_file.is_file() else Path()
    root = folder.parent if folder.name == "config" else folder
    if named := [key for key in _CAMPAIGN_KEYS if overrides.get(key)]:
        raise ConfigError(f"`{named[0]}` is a campaign's key, and would have no effect here.")
    phase = _phase_of(keys, root, test_set)
    from_phase = [(key, phase[key]) for key in _PHASE_KEYS if key in phase]
    other_references = not phase and any(other.get("references") for other in _phases(keys))
    keys["references"] = phase.get("references", ())
    for key, value in (*from_phase, *overrides.items()):
        if key == "metrics" and value is not None:
            keys[key] = _joined_metrics(keys.get(key), value)
        elif value is not None:
            both_mappings = isinstance(keys.get(key), dict) and isinstance(value, dict)
            nested = key in _SECTIONS and both_mappings
            keys[key] = keys[key] | value if nested else value
    usual = GATE_PROTOCOL if is_gate and "metamorphic" not in keys else DEFAULT_PROTOCOL
    listed = keys.pop("protocols", None) or [usual]
    if "protocol" not in keys and not (isinstance(listed, list) and len(listed) == 1):
        raise ConfigError(f"{config_file} has the protocols {listed}. Choose one with --protocol.")
    files = {"test_sets": None, "test_set": ".", "submissions": "."}
    keys["protocol"] = keys.get("protocol") or listed[0]
    config = validate_config(keys | files, str(config_file or "the command line"))
    configured_cache = root / Path(config.cache).expanduser()
    lock = folder / "models.lock"
    return Settings(
        config,
        root,
        configured_cache if "cache" in keys else user_cache_path("detoxeval"),
        lock if config_file and lock.is_file() else None,
        tuple(overrides.get("columns") or ()),
        [
            name if name.startswith(SCHEME) else str(root / Path(name).expanduser())
            for name in config.references
        ],
        other_references,
    )


def _joined_metrics(configured: Any, asked: Any) -> Any:
    """A config's side metrics and a call's. One that the call only names keeps its settings."""
    try:
        first, second = as_mapping(configured), as_mapping(asked)
    except ValueError as error:
        raise ConfigError(f"{error}.") from None
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return second if isinstance(first, dict) else first  # Validation says what is wrong.
    return first | {name: settings or first.get(name, {}) for name, settings in second.items()}


def _phases(keys: dict[str, Any]) -> list[dict[str, Any]]:
    """The keys of each phase. A config without `test_sets` is one phase."""
    phases = keys.get("test_sets")
    listed = phases.values() if isinstance(phases, dict) else [keys]
    return [phase for phase in listed if isinstance(phase, dict)]


def _phase_of(keys: dict[str, Any], root: Path, test_set: str | None) -> dict[str, Any]:
    """The keys of the phase that has this test set."""
    for phase in _phases(keys):
        name = str(phase.get("test_set")) if test_set else None
        if name and (name == test_set or _same_place(root, name, str(test_set))):
            return dict(phase)
    return {}


def _same_place(root: Path, configured: str, typed: str) -> bool:
    return (root / Path(configured).expanduser()).resolve() == Path(typed).expanduser().resolve()
