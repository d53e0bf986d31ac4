"""The training loop: AdamW on a cosine schedule.

Each step follows from the seed, so a resumed run ends the same.
"""

import io
import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from detoxeval.config.training import Recipe
from detoxeval.core.errors import ModelError
from detoxeval.core.files import write_bytes
from detoxeval.models.base import Ids, batches
from detoxeval.training.learners import Learner

CHECKPOINT_SECONDS = 300
GRADIENT_NORM = 1.0

_SORTED_BATCHES = 16  # So many batches' rows are sorted by length together, to save padding.
_EVALUATION_TOKENS = 4_096

Labels = NDArray[np.int64]


def schedule(recipe: Recipe, labels: Labels, lengths: Sequence[int]) -> list[list[int]]:
    """The rows of every step. With `balance`, each label is drawn about equally often."""
    chance, size = np.random.default_rng(recipe.seed), recipe.batch_size
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    steps = []
    for _ in range(recipe.epochs):
        rows = np.arange(len(labels))
        if recipe.balance:
            share = len(labels) // len(classes)
            rows = np.concatenate(
                [np.resize(chance.permutation(members), share) for members in classes]
            )
        order, epoch = chance.permutation(rows).tolist(), []
        for start in range(0, len(order), size * _SORTED_BATCHES):
            near = sorted(order[start : start + size * _SORTED_BATCHES], key=lengths.__getitem__)
            epoch += [near[at : at + size] for at in range(0, len(near), size)]
        steps += [epoch[at] for at in chance.permutation(len(epoch))]
    return steps


def fit(
    learner: Learner, recipe: Recipe, sequences: list[Ids], labels: Labels, checkpoint: Path
) -> int:
    """Train `learner`, resuming from `checkpoint` if it exists. Returns the number of steps."""
    steps = schedule(recipe, labels, [len(ids) for ids in sequences])
    weights = {
        name: weight for name, weight in learner.network.named_parameters() if weight.requires_grad
    }
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=recipe.weight_decay)
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        for name, weight in weights.items():
            weight.data.copy_(saved["weights"][name])
        optimiser.load_state_dict(saved["optimiser"])
        done = saved["done"]
    learner.network.train()
    stored = time.monotonic()
    for step in tqdm(range(done, len(steps)), "Training", len(steps), initial=done, mininterval=5):
        torch.manual_seed(recipe.seed * len(steps) + step)
        optimiser.param_groups[0]["lr"] = (
            recipe.learning_rate * (1 + math.cos(math.pi * step / len(steps))) / 2
        )
        chances = learner.log_probabilities([sequences[row] for row in steps[step]])
        loss = -chances[range(len(chances)), labels[steps[step]].tolist()].mean()
        if not loss.isfinite():
            raise ModelError(f"The loss is {loss.item()} at step {step}. Lower `learning_rate`.")
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(weights.values(), GRADIENT_NORM)
        optimiser.step()
        optimiser.zero_grad()
        if time.monotonic() - stored >= CHECKPOINT_SECONDS:
            buffer = io.BytesIO()
            torch.save(
                {"weights": weights, "optimiser": optimiser.state_dict(), "done": step + 1}, buffer
            )
            write_bytes(checkpoint, buffer.getvalue(), durable=True)
            stored = time.monotonic()
    return len(steps)


@torch.no_grad()
def evaluate(learner: Learner, sequences: list[Ids], labels: Labels) -> dict[str, float]:
    """Measure the balanced accuracy and log loss.

    Both figures are means over the labels, so that always giving the commonest earns nothing.
    """
    learner.network.eval()
    by_row: dict[int, NDArray[np.float32]] = {}
    for rows in batches([len(ids) for ids in sequences], _EVALUATION_TOKENS):
        chances = learner.log_probabilities([sequences[row] for row in rows]).log_softmax(-1)
        by_row.update(zip(rows, chances.cpu().numpy(), strict=True))
    table = np.stack([by_row[row] for row in range(len(labels))])
    by_label = [(table[labels == label], label) for label in np.unique(labels)]
    return {
        "balanced_accuracy": float(
            np.mean([(rows.argmax(1) == at).mean() for rows, at in by_label])
        ),
        "balanced_log_loss": float(np.mean([-rows[:, at].mean() for rows, at in by_label])),
    }
