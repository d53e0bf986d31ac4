"""Things that are found by name: ours, and those that other packages add by an entry point."""

import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Generic, TypeVar

from detoxeval.core.errors import ConfigError, suggest
from detoxeval.core.signatures import source_digest

Item = TypeVar("Item")


class Registry(Generic[Item]):
    """Items of one type by name: the built-in ones, and those in a group of entry points.

    Another package is looked for, and imported, only when a name is not one of ours.
    """

    def __init__(self, group: str, item_type: type[Item], built_in: Mapping[str, Item]) -> None:
        self.group, self._item_type, self.built_in = group, item_type, built_in

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or name in installed_names(self.group)

    def __getitem__(self, name: str) -> Item:
        if name in self.built_in:
            return self.built_in[name]
        entry = self._entry_point(name)
        try:
            item = entry.load()
        except Exception as error:  # Another package's import can raise anything.
            cause = f"{type(error).__name__}: {error}"
            raise ConfigError(f"'{name}' cannot be loaded from {entry.value} ({cause})") from error
        if not isinstance(item, self._item_type) or getattr(item, "name", name) != name:
            wanted = f"detoxeval.{self._item_type.__name__}"
            raise ConfigError(f"{entry.value} must be a {wanted} that is named '{name}'.")
        return item

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.built_in, *installed_names(self.group)]))

    def code_digest(self, name: str) -> str | None:
        """The digest of the source of the package that added `name`, or None for one of ours."""
        if name in self.built_in:
            return None
        self[name]  # Imports it.
        package = sys.modules[self._entry_point(name).module.partition(".")[0]]
        places = getattr(package, "__path__", None) or [str(package.__file__)]
        return source_digest(*map(Path, places))

    def _entry_point(self, name: str) -> EntryPoint:
        entries = {entry.value: entry for entry in _installed(self.group) if entry.name == name}
        if not entries:
            raise ConfigError(f"'{name}' is not among {self.group}. {suggest(name, self.names())}")
        if len(entries) > 1:
            raise ConfigError(f"{' and '.join(entries)} are both '{name}'. Uninstall one.")
        return entries.popitem()[1]


def installed_names(group: str) -> list[str]:
    """The names that other packages have added to a group of entry points."""
    return sorted({entry.name for entry in _installed(group)})


@cache
def _installed(group: str) -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group=group))
