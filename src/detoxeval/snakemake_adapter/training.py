"""A run of `detoxeval train` as its Snakefile sees it.

It is a workflow of its own, because a campaign that names a trained model cannot be planned before
that model exists.
"""

import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from snakemake.logging import logger

from detoxeval.campaign import housekeeping
from detoxeval.campaign.training import TrainingPlan
from detoxeval.config.files import validate_config
from detoxeval.config.schema import Config
from detoxeval.core.errors import ConfigError
from detoxeval.core.files import write_bytes
from detoxeval.snakemake_adapter import resources
from detoxeval.snakemake_adapter.internals import Snakemake
from detoxeval.snakemake_adapter.process import (
    end_on_sigterm,
    ending_the_run,
    failing_the_job,
    without_stack,
)
from detoxeval.snakemake_adapter.resources import Site
from detoxeval.training.job import TrainingOrder
from detoxeval.workspace import layout
from detoxeval.workspace.folder import Workspace

_SETTINGS, _RUN = layout.TRAINING / "config.json", layout.TRAINING / "run"
_COPIES_UNDER_ADAMW = 4  # When it trains all weights, it adds their gradients and two moments.


class Training:
    """The paths, inputs and bodies of the rules in training.smk."""

    model = f"{layout.TRAINING}/{{stamp}}/model"

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        snakemake = Snakemake(workflow)
        if snakemake.is_main_process:
            with ending_the_run():
                if not config.get("training"):
                    raise ConfigError(
                        f"{layout.CONFIG} has no `training`. docs/training.md shows how."
                    )
                self._config = validate_config(config)
                self._plan = TrainingPlan(Workspace(Path()), self._config)
            # New paths in each run, since an earlier run's order may be for another machine.
            self._run = uuid.uuid4().hex[:8]
        else:
            self._config = Config.model_validate_json(_SETTINGS.read_bytes())
            self._run = _RUN.read_text()
        self.order = f"{layout.TRAINING}/{{stamp}}/order.{self._run}.json"
        self.delivered = f"{layout.TRAINING}/delivered.{self._run}.{{stamp}}"
        self.site = Site(snakemake, self._config)
        if not snakemake.is_verbose:
            logger.addFilter(without_stack)

    def start(self) -> None:
        end_on_sigterm()
        with failing_the_job():
            workspace, lock = self._plan.workspace, layout.TRAINING / "running"
            self._claim = housekeeping.claim_campaign(workspace.root, logger.warning, lock)
            workspace.resolver.save()
            write_bytes(_RUN, self._run.encode())
            write_bytes(_SETTINGS, self._config.model_dump_json().encode())

    def pending(self, _: Any) -> list[str]:
        with ending_the_run():
            stamps = set(self._plan.stale().values())
        if not stamps:
            logger.info(f"All in {layout.TRAINED} is up to date.")
        return [self.delivered.format(stamp=stamp) for stamp in sorted(stamps)]

    def prepare(self, stamp: str, output: str) -> None:
        with failing_the_job():
            self._plan.prepare(stamp, Path(output), self.site.gpus, logger.warning)

    def memory_mb(self, _: Any, input: Any, attempt: int) -> int:
        order, weights = _order_and_weights_mb(input)
        copies = _COPIES_UNDER_ADAMW if order.recipe.kind == "classifier" else 1
        return resources.memory_mb(copies * weights, order.tokens, attempt)

    def runtime(self, _: Any, input: Any, attempt: int) -> int:
        order, weights = _order_and_weights_mb(input)
        return resources.runtime_minutes(weights, 2 * order.tokens, attempt, gpu=self.site.has_gpu)

    def deliver(self, stamp: str, output: str) -> None:
        with failing_the_job():
            model = Path(self.model.format(stamp=stamp))
            for line in self._plan.deliver(stamp, model, logger.warning):
                print(line)
            write_bytes(Path(output), b"")

    def finish(self) -> None:
        """Remove the checkpoints, which are large and of no use once their model is delivered."""
        for order in self._plan.orders.values():
            housekeeping.clear_scratch(layout.TRAINING / order.stamp)
            Path(self.delivered.format(stamp=order.stamp)).unlink(missing_ok=True)


def _order_and_weights_mb(input: Any) -> tuple[TrainingOrder, float]:
    order = TrainingOrder.model_validate_json(Path(input[0]).read_bytes())
    return order, resources.weights_mb([order.folders["weights"]])
