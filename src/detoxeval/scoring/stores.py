"""Where each model's values lie: in the cache, unless they cannot be computed again."""

from pathlib import Path

from pydantic import BaseModel

from detoxeval.cache.store import ModelCache
from detoxeval.cache.upkeep import copy_model, description_of, model_folders
from detoxeval.models.kinds import KINDS
from detoxeval.models.resolved import ResolvedModel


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
        for folder in model_folders(self.cache):
            kind = KINDS.built_in.get(description_of(folder).get("kind", ""))
            is_wanted = only is None or folder.name == only.signature
            if (
                is_wanted
                and kind
                and not kind.repeatable
                and not (self.kept / folder.name).exists()
            ):
                copy_model(folder, self.kept)
