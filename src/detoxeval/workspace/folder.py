"""A campaign's folder as an object, so that nothing depends on the working directory."""

from pathlib import Path

from detoxeval.config.files import read_config
from detoxeval.config.schema import Config, Limits
from detoxeval.config.validation import validate_config
from detoxeval.core.errors import StorageError
from detoxeval.ingest.hub import read_location
from detoxeval.ingest.uploads import File
from detoxeval.models.folders import FolderDigests
from detoxeval.models.lock import RevisionLock
from detoxeval.models.resolved import Resolver
from detoxeval.scoring.stores import Stores
from detoxeval.workspace import layout
from detoxeval.workspace.snapshots import Snapshots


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
