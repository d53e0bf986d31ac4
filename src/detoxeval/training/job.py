"""The training job, as a process of its own: `python -m detoxeval.training.job ORDER MODEL`."""

import os
import sys
from importlib.metadata import version
from pathlib import Path

import polars as pl

from detoxeval.core.errors import DetoxevalError
from detoxeval.core.files import write_json, writing
from detoxeval.core.parquet import read_parquet
from detoxeval.core.process import claimed, collect_garbage_less
from detoxeval.judge.questions import TRAINING_RECORD
from detoxeval.training.examples import EXAMPLES, FORMAT, TrainingOrder


def train(order: TrainingOrder, folder: Path, target: Path) -> None:
    """`folder` has the examples, and gets the checkpoints."""
    import torch

    from detoxeval.models.runtime import Runtime
    from detoxeval.training import learners

    recipe, base = order.recipe, order.folders["weights"]
    device = Runtime(order.device).device
    torch.manual_seed(recipe.seed)
    learner: learners.Learner = (
        learners.ClassifierLearner(base, order.labels, device)
        if order.template is None
        else learners.JudgeLearner(recipe, base, order.labels, order.template, device)
    )
    examples = read_parquet(folder / EXAMPLES)
    training, held_out = (
        (learner.encode([tuple(texts) for texts in split["texts"]]), split["label"].to_numpy())
        for split in (examples.filter(~pl.col("held_out")), examples.filter("held_out"))
    )
    before = learners.evaluate(learner, *held_out)
    steps = learners.fit(learner, recipe, *training, folder / "checkpoint.pt")
    record = {
        "format": FORMAT,
        "stamp": order.stamp,
        "recipe": recipe.model_dump(),
        "base": order.base.description(),
        "data": order.data,
        "labels": order.labels,
        "rows": {"training": len(training[1]), "held_out": len(held_out[1])},
        "steps": steps,
        "before": before,
        "after": learners.evaluate(learner, *held_out),
        "device": device,
        "versions": {name: version(name) for name in ("torch", "transformers")},
    }
    with writing(target):
        learner.save(target)
    write_json(target / TRAINING_RECORD, record)


def main() -> None:
    collect_garbage_less()
    os.environ["HF_HUB_OFFLINE"] = "1"
    path, target = map(Path, sys.argv[1:])
    order = TrainingOrder.model_validate_json(path.read_bytes())
    try:
        with claimed(order.gpus, path.parents[1] / "gpus"):
            train(order, path.parent, target)
    except DetoxevalError as error:
        sys.exit(f"\nCannot train from '{order.base.name}': {error}")


if __name__ == "__main__":
    main()
