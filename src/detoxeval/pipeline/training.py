"""A run of `detoxeval train` as its Snakefile sees it.

It is a workflow of its own, because a campaign that names a trained model cannot be planned before
that model exists. A job's paths hold the hash of all that decides it, so a change starts a new one.
"""

import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from snakemake.logging import logger

from detoxeval.config.schema import Config
from detoxeval.config.training import Recipe
from detoxeval.config.validation import validate_config
from detoxeval.core.errors import ConfigError
from detoxeval.core.files import write_bytes, writing
from detoxeval.core.findings import Finding
from detoxeval.core.parquet import write_parquet
from detoxeval.core.specs import ModelSpec
from detoxeval.ingest.hub import read_location
from detoxeval.ingest.uploads import upload_digest
from detoxeval.models.folders import FolderDigests
from detoxeval.models.lock import RevisionLock
from detoxeval.models.resolved import Resolver
from detoxeval.pipeline import estimates, housekeeping, layout
from detoxeval.pipeline.chatter import without_stack
from detoxeval.pipeline.failures import exiting, plainly
from detoxeval.pipeline.heavy import Site
from detoxeval.pipeline.record import read_record
from detoxeval.pipeline.termination import end_on_sigterm
from detoxeval.protocols.judge.questions import QUESTIONS, TRAINING_RECORD
from detoxeval.scoring.shards import estimate_tokens
from detoxeval.training.examples import read_examples
from detoxeval.training.orders import EXAMPLES, FORMAT, Order

_SETTINGS, _RUN = layout.TRAINING / "config.json", layout.TRAINING / "run"
_GRADIENTS = 3  # Copies of the weights that AdamW adds when it trains them all.


class Training:
    model = f"{layout.TRAINING}/{{stamp}}/model"

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self._claim: IO[bytes] | None = None
        self._orders: dict[str, Order] = {}
        self._lock = RevisionLock(layout.LOCK)
        self._resolver = Resolver(Path(), self._lock, FolderDigests())
        # New paths in each run, since an earlier run's order may be for another machine.
        self._run = uuid.uuid4().hex[:8] if workflow.is_main_process else _RUN.read_text()
        self.order = f"{layout.TRAINING}/{{stamp}}/order.{self._run}.json"
        self.delivered = f"{layout.TRAINING}/delivered.{self._run}.{{stamp}}"
        if not workflow.output_settings.verbose:
            logger.addFilter(without_stack)
        with exiting():
            self._config = self._read(workflow, config)
            if workflow.is_main_process:
                self._orders = {
                    name: self._order(own) for name, own in self._config.training.items()
                }
        self.site = Site(workflow, self._config)

    def start(self) -> None:
        end_on_sigterm()
        with plainly():
            self._claim = housekeeping.claim_campaign(logger.warning, layout.TRAINING / "running")
            self._resolver.save()
            write_bytes(_RUN, self._run.encode())
            write_bytes(_SETTINGS, self._config.model_dump_json().encode())

    def pending(self, _: Any) -> list[str]:
        stamps = {self._orders[name].stamp for name in self._stale()}
        if not stamps:
            logger.info(f"All in {layout.TRAINED} is up to date.")
        return [self.delivered.format(stamp=stamp) for stamp in sorted(stamps)]

    def prepare(self, stamp: str, output: str) -> None:
        with plainly():
            order = next(order for order in self._orders.values() if order.stamp == stamp)
            files = read_location(order.recipe.data, self._config.limits, self._lock.commit)
            if upload_digest(files) != order.data:
                raise ConfigError(f"{order.recipe.data} changed after this run began. Run again.")
            findings: list[Finding] = []
            examples, labels = read_examples(order.recipe, files, findings)
            for finding in findings:
                logger.warning(finding.message)
            tokens = estimate_tokens(map(tuple, examples["texts"])) * order.recipe.epochs
            found = {"folders": order.base.fetch(), "labels": labels, "tokens": tokens}
            write_parquet(Path(output).with_name(EXAMPLES), examples, {"format": FORMAT})
            filled = order.model_copy(update=found | {"gpus": self.site.gpus})
            write_bytes(Path(output), filled.model_dump_json().encode())

    def memory_mb(self, _: Any, input: Any, attempt: int) -> int:
        order, weights = _sized(input)
        copies = 1 + _GRADIENTS * (order.recipe.kind == "classifier")
        return estimates.memory_mb(copies * weights, order.tokens, attempt)

    def runtime(self, _: Any, input: Any, attempt: int) -> int:
        order, weights = _sized(input)
        return estimates.runtime_minutes(weights, 2 * order.tokens, attempt, gpu=self.site.has_gpu)

    def deliver(self, stamp: str, output: str) -> None:
        made = Path(self.model.format(stamp=stamp))
        with plainly(), writing(layout.TRAINED):
            for name in (name for name in self._stale() if self._orders[name].stamp == stamp):
                staged, target = made.with_name("staged"), layout.TRAINED / name
                shutil.copytree(made, staged, dirs_exist_ok=True)
                if target.exists():
                    housekeeping.put_aside(target, logger.warning)
                target.parent.mkdir(exist_ok=True)
                shutil.move(staged, target)
                record = read_record(target, TRAINING_RECORD)
                before, after = (record[when]["balanced_accuracy"] for when in ("before", "after"))
                rows = f"{record['rows']['held_out']:,} held-out rows"
                print(f"{target}: balanced accuracy from {before:.3f} to {after:.3f} on {rows}")
            write_bytes(Path(output), b"")

    def finish(self) -> None:
        """Checkpoints are large, and of no use once their model is delivered."""
        for order in self._orders.values():
            shutil.rmtree(layout.TRAINING / order.stamp, ignore_errors=True)
            Path(self.delivered.format(stamp=order.stamp)).unlink(missing_ok=True)

    def _read(self, workflow: Any, config: Mapping[str, Any]) -> Config:
        if not workflow.is_main_process:
            return Config.model_validate_json(_SETTINGS.read_bytes())
        if not config.get("training"):
            raise ConfigError(f"{layout.CONFIG} has no `training`. docs/training.md shows how.")
        return validate_config(config)

    def _stale(self) -> list[str]:
        return [
            name
            for name, order in self._orders.items()
            if read_record(layout.TRAINED / name, TRAINING_RECORD).get("stamp") != order.stamp
        ]

    def _order(self, recipe: Recipe) -> Order:
        path = Path(recipe.template).expanduser() if recipe.template else None
        files = read_location(recipe.data, self._config.limits, self._lock.commit)
        return Order(
            recipe=recipe,
            base=self._resolver.resolve(ModelSpec(recipe.kind, recipe.base, recipe.revision)),
            data=upload_digest(files),
            template=QUESTIONS[recipe.question].template(path) if recipe.question else None,
            device=self._config.device,
        )


def _sized(input: Any) -> tuple[Order, float]:
    order = Order.model_validate_json(Path(input[0]).read_bytes())
    return order, estimates.weights_mb([order.folders["weights"]])
