"""A campaign's folder, with snapshots of its files as they were when a run was planned."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from detoxeval.cache.upkeep import Stores
from detoxeval.config.files import read_config, validate_config
from detoxeval.config.schema import Config, Limits
from detoxeval.core.errors import StorageError
from detoxeval.core.files import write_bytes
from detoxeval.core.parquet import note_of, to_parquet
from detoxeval.core.signatures import digest, signature, source_digest
from detoxeval.ingest.hub import read_location
from detoxeval.ingest.uploads import File
from detoxeval.models.folders import FolderDigests
from detoxeval.models.hub import RevisionLock
from detoxeval.models.resolved import Resolver
from detoxeval.workspace import layout

FORMAT = 1

Note = dict[str, Any]
"""What a snapshot's footer says about it."""


def code_digest() -> str:
    """The hash of this package's source, so that an upgrade reads and publishes all again."""
    return source_digest(layout.PACKAGE)


class Snapshots:
    """A campaign's snapshots. New ones stay in memory until `save`, so planning writes nothing."""

    def __init__(self, root: Path) -> None:
        self._folder = root / layout.SNAPSHOTS
        self._unsaved: dict[str, bytes] = {}
        self._used: set[str] = set()

    def take(
        self, inputs: object, parse: Callable[[], tuple[pl.DataFrame, Note]]
    ) -> tuple[str, Note]:
        """The key and the note of the snapshot of `inputs`. `parse` is called if there is none."""
        key = signature(FORMAT, code_digest(), inputs)
        self._used.add(key)
        if (data := self._bytes(key)) is None:
            frame, note = parse()
            data = self._unsaved[key] = to_parquet(frame, {"format": FORMAT, **note})
        return key, note_of(data)

    def frame(self, key: str) -> pl.DataFrame:
        if (data := self._bytes(key)) is None:
            raise StorageError(f"A file in {self._folder} was lost during this run. Run again.")
        return pl.read_parquet(data)

    def save(self) -> None:
        """Write the new snapshots, and remove those that were not asked for."""
        for path in self._folder.glob("*"):
            if path.name.partition(".")[0] not in self._used - set(self._unsaved):
                path.unlink()
        for key, data in self._unsaved.items():
            write_bytes(self._folder / f"{key}.{digest(data)}.parquet", data)
        self._unsaved.clear()

    def _bytes(self, key: str) -> bytes | None:
        """A snapshot, or None. A file whose bytes do not match its name is as good as none."""
        if key in self._unsaved:
            return self._unsaved[key]
        for path in self._folder.glob(f"{key}.*.parquet"):
            if digest(data := path.read_bytes()) == path.name.split(".")[1]:
                return data
        return None


class Workspace:
    """Finds a campaign's files and models. It writes nothing until its parts are told to save."""

    def __init__(self, directory: Path) -> None:
        self.root = root = directory.absolute()
        if (root / layout.SCRATCH).is_symlink():
            raise StorageError(
                f"{root / layout.SCRATCH} is a link. A run deletes what it finds in that folder, "
                "so it must be the campaign's own. Remove the link."
            )
        lock, digests = RevisionLock(root / layout.LOCK), FolderDigests(root / layout.DIGESTS)
        self.resolver = Resolver(root, lock, digests)
        self.snapshots = Snapshots(root)

    def path(self, name: str) -> Path:
        """Where a path of the config leads."""
        return self.resolver.path(name)

    def stores(self, config: Config) -> Stores:
        return stores_of(self.root, self.path(config.cache))

    def files(self, location: str, limits: Limits) -> list[File]:
        """The files at a path of the config, or at a hub address in its locked revision."""
        return read_location(location, limits, self.resolver.lock.commit, self.root)


def stores_of(root: Path, cache: Path) -> Stores:
    """Where the campaign at `root` has its models' values."""
    return Stores(cache=cache, kept=root / layout.KEPT, scratch=root / layout.COMMAND_OUTPUTS)


def read_campaign(directory: Path) -> Config:
    """The config of the campaign in `directory`."""
    path = layout.config_path(directory)
    return validate_config(read_config(path), str(path))
