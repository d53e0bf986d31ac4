"""Code that is not ours: other packages' entry points, and a user's 'module:callable'."""

import importlib
import importlib.util
import pkgutil
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

from detoxeval.core.errors import ConfigError, suggest
from detoxeval.core.files import files_under
from detoxeval.core.signatures import file_digest, signature, source_digest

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


_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}

# Imports are the whole process's, and a user's function need not be safe in threads.
_ONE_AT_A_TIME = threading.RLock()


class UserCode:
    """The code behind one function, which is looked for in `folder` and then in the environment.

    `depends` are the further files and folders that the user says it reads. Nothing is run before
    `loaded`.
    """

    def __init__(self, function: str, folder: Path, depends: Sequence[str] = ()) -> None:
        self._function, self._folder, self._depends = function, folder.absolute(), depends
        self._name = _top_name(function)
        self._home = _home_of(self._name, self._folder)
        self._imported: dict[str, ModuleType] = {}
        """Its modules from an earlier call, which may hold a loaded model."""

    @property
    def files(self) -> dict[str, Path]:
        """By name, the Python files of its module or package, and those under `depends`."""
        code = _python_files(self._home, self._name)
        named = {path.relative_to(self._home).as_posix(): path for path in code}
        return named | declared_files(self._folder, self._depends)

    @property
    def digest(self) -> str:
        return files_digest(self.files)

    @contextmanager
    def loaded(self) -> Iterator[Any]:
        """The function, imported anew for this object. Until the block ends it can import more."""
        with _ONE_AT_A_TIME:
            if self._home.name in _LIBRARY_FOLDERS or self._home == Path(pkgutil.__file__).parent:
                yield pkgutil.resolve_name(self._function)
                return
            # Two campaigns may each have a metrics.py, so neither stays in `sys.modules`.
            names = {self._name, *map(_top_name, self._imported)}
            displaced = _take_modules(
                name for name in sys.modules.copy() if _top_name(name) in names
            )
            others = set(sys.modules)
            sys.modules |= self._imported
            sys.path.insert(0, str(self._home))
            importlib.invalidate_caches()
            # Bytecode would hide an edit that keeps a file's size and falls in the same second.
            had_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
            try:
                yield pkgutil.resolve_name(self._function)
            finally:
                sys.dont_write_bytecode = had_no_bytecode
                new = (name for name in sys.modules.copy() if _top_name(name) not in others)
                self._imported = _take_modules(filter(self._is_own, new))
                sys.path.remove(str(self._home))
                sys.modules |= displaced

    def _is_own(self, name: str) -> bool:
        """Whether an imported module lies beside the function's or below, and is no library."""
        top = sys.modules.get(_top_name(name))
        places = getattr(top, "__path__", None) or [getattr(top, "__file__", None) or ""]
        below = (Path(place) for place in places if Path(place).is_relative_to(self._home))
        return any(_LIBRARY_FOLDERS.isdisjoint(path.parts) for path in below)


def declared_files(folder: Path, depends: Iterable[str | PathLike[str]]) -> dict[str, Path]:
    """By name, each file that some paths stand for. A relative one starts at `folder`."""
    files: dict[str, Path] = {}
    for name in map(str, depends):
        path = folder / Path(name).expanduser()
        if path.is_dir():
            files |= {f"{name}/{inner}": file for inner, file in files_under(path).items()}
        else:
            files[name] = path
    return files


def files_digest(files: dict[str, Path]) -> str:
    """The digest of some files' names and contents."""
    try:
        return signature(sorted((name, file_digest(path)) for name, path in files.items()))
    except OSError as error:
        raise ConfigError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _home_of(name: str, folder: Path) -> Path:
    """The folder that a top-level module is imported from."""
    if (folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file():
        return folder
    spec = None if name == "__main__" else importlib.util.find_spec(name)
    if not (spec and spec.has_location) and _python_files(folder, name):
        return folder  # As in Python, a bare folder comes last.
    file = spec.origin if spec and spec.has_location else None
    place = next(iter((spec and spec.submodule_search_locations) or ()), file)
    if not place:
        raise ConfigError(
            f"There is no {name}.py in {folder}, and no module '{name}' is installed."
        )
    return Path(place).parent


def _take_modules(names: Iterable[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(names)}


def _top_name(dotted: str) -> str:
    return dotted.partition(":")[0].partition(".")[0]


def _python_files(home: Path, name: str) -> list[Path]:
    module, package = home / f"{name}.py", home / name
    if module.is_file() and not (package / "__init__.py").is_file():
        return [module]
    return sorted(package.rglob("*.py"))
