"""The config's `training` as orders for jobs, and the delivery of what those jobs make.

A job's folder is named by the hash of all that decides it, so a change starts a new one.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

from detoxeval.config.schema import Config, Reading
from detoxeval.core.errors import ConfigError, Finding
from detoxeval.core.files import is_taken, not_ours, write_bytes, writing
from detoxeval.core.parquet import write_parquet
from detoxeval.ingest.uploads import upload_digest
from detoxeval.judge.models import was_trained_in_a_think_block
from detoxeval.judge.questions import QUESTIONS, TRAINING_RECORD
from detoxeval.models.kinds import ModelSpec
from detoxeval.scoring.inference import estimate_tokens
from detoxeval.training.config import Recipe
from detoxeval.training.job import EXAMPLES, FORMAT, TrainingOrder, read_examples
from detoxeval.workspace import layout
from detoxeval.workspace.folder import Workspace
from detoxeval.workspace.records import Warn, read_record, retire

_READING_KEYS = {"columns", "language", "limits", "language_groups"}


class TrainingPlan:
    """An order for each model that the config wants trained."""

    def __init__(self, workspace: Workspace, config: Config) -> None:
        self.workspace, self._config = workspace, config
        self.orders = {name: self._order(recipe) for name, recipe in config.training.items()}

    def stale(self) -> dict[str, str]:
        """By name, the stamp of each model that `trained` lacks. A user's own folder is refused."""
        stamps = {}
        for name, order in self.orders.items():
            folder = self.workspace.root / layout.TRAINED / name
            record = read_record(folder / TRAINING_RECORD)
            if is_taken(folder) and not record:
                raise not_ours([folder])
            if record.get("stamp") != order.stamp or (
                order.recipe.kind == "judge" and was_trained_in_a_think_block(record, order.base)
            ):
                stamps[name] = order.stamp
        return stamps

    def prepare(self, stamp: str, output: Path, gpus: list[str], warn: Warn) -> None:
        """Write a job's order and its examples, and download the model that it starts from."""
        order = next(order for order in self.orders.values() if order.stamp == stamp)
        files = self.workspace.files(order.recipe.data, self._config.limits)
        if upload_digest(files) != order.data:
            raise ConfigError(f"{order.recipe.data} changed after this run began. Run again.")
        findings: list[Finding] = []
        examples, labels = read_examples(order.recipe, files, findings, order.reading)
        for finding in findings:
            warn(finding.message)
        tokens = estimate_tokens(map(tuple, examples["texts"])) * order.recipe.epochs
        folders = order.base.fetch(self.workspace.root / layout.VERIFIED)
        found = {"folders": folders, "labels": labels, "tokens": tokens, "gpus": gpus}
        write_parquet(output.with_name(EXAMPLES), examples, {"format": FORMAT})
        write_bytes(output, order.model_copy(update=found).model_dump_json().encode())

    def deliver(self, stamp: str, made: Path, warn: Warn) -> Iterator[str]:
        """Put the model in `made` under each name that wants it, and say how good it is."""
        root = self.workspace.root
        for name in (name for name, wanted in self.stale().items() if wanted == stamp):
            staged, target = made.with_name("staged"), layout.TRAINED / name
            with writing(root / target):
                shutil.copytree(made, staged, dirs_exist_ok=True)
                if (root / target).exists():
                    retired = retire(root, [root / target], root) / target
                    warn(f"What was in {target} was moved to {retired}.")
                (root / layout.TRAINED).mkdir(exist_ok=True)
                shutil.move(staged, root / target)
            record = read_record(root / target / TRAINING_RECORD)
            before, after = (record[when]["balanced_accuracy"] for when in ("before", "after"))
            rows = f"{record['rows']['held_out']:,} held-out rows"
            yield f"{target}: balanced accuracy from {before:.3f} to {after:.3f} on {rows}"

    def _order(self, recipe: Recipe) -> TrainingOrder:
        workspace = self.workspace
        template = workspace.path(recipe.template) if recipe.template else None
        return TrainingOrder(
            recipe=recipe,
            base=workspace.resolver.resolve(ModelSpec(recipe.kind, recipe.base, recipe.revision)),
            reading=Reading(**self._config.model_dump(include=_READING_KEYS)),
            data=upload_digest(workspace.files(recipe.data, self._config.limits)),
            template=QUESTIONS[recipe.question].template(template) if recipe.question else None,
            device=self._config.device,
        )
