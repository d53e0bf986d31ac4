"""The networks that can be trained, and the loop that trains and resumes them.

Each step follows from the seed, so a resumed run ends the same.
"""

import io
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm
from transformers import AutoModelForSequenceClassification

from detoxeval.core.errors import ModelError
from detoxeval.core.files import write_bytes
from detoxeval.judge.local import Options
from detoxeval.judge.questions import TRAINED_TEMPLATE
from detoxeval.models.base import Ids, Input, batches
from detoxeval.models.loading import (
    MAX_TOKENS,
    load_language_model,
    load_tokenizer,
    require_weights,
    token_ids,
)
from detoxeval.models.runtime import pad
from detoxeval.training.config import Recipe


class JudgeLearner:
    """Trains a judge for one question, as one LoRA on all linear layers."""

    def __init__(
        self, recipe: Recipe, base: Path, names: list[str], template: str, device: str
    ) -> None:
        from peft import LoraConfig, get_peft_model

        self._template = template
        self._options = Options(load_tokenizer(base), template, names, recipe.chat)
        four_bit = recipe.four_bit and device.startswith("cuda")
        lora = LoraConfig(
            task_type="CAUSAL_LM",
            target_modules="all-linear",
            r=recipe.rank,
            lora_alpha=recipe.alpha,
            lora_dropout=recipe.dropout,
        )
        self.network: Any = get_peft_model(
            load_language_model(base, device, four_bit=four_bit), lora
        )

    def encode(self, inputs: Sequence[Input]) -> list[Ids]:
        return self._options.encode(inputs)

    def log_probabilities(self, sequences: Sequence[Ids]) -> Tensor:
        # The prefix is read once for the batch, and the gradient flows back through that reading.
        memory = self._options.read_prefix(self.network)
        return self._options.log_probabilities(self.network, sequences, memory)

    def save(self, folder: Path) -> None:
        self.network.save_pretrained(folder, save_embedding_layers=False)
        (folder / "README.md").unlink(missing_ok=True)  # peft's empty model card.
        (folder / TRAINED_TEMPLATE).write_text(self._template + "\n", "utf-8")


class ClassifierLearner:
    """Trains a classifier: all the weights of an encoder, under a new head."""

    def __init__(self, base: Path, names: list[str], device: str) -> None:
        self._tokenizer = load_tokenizer(base)
        network, report = AutoModelForSequenceClassification.from_pretrained(
            base,
            id2label=dict(enumerate(names)),
            label2id={name: at for at, name in enumerate(names)},
            problem_type="single_label_classification",
            dtype=torch.float32,
            local_files_only=True,
            output_loading_info=True,
        )
        inner = f"{network.base_model_prefix}."
        missing = (key for key in report["missing_keys"] if key.startswith(inner))
        require_weights(base, (key for key in missing if ".pooler." not in key))
        self.network: Any = network.to(device)

    def encode(self, inputs: Sequence[Input]) -> list[Ids]:
        limit = min(MAX_TOKENS, self._tokenizer.model_max_length)
        return token_ids(self._tokenizer, (text for (text,) in inputs), limit)

    def log_probabilities(self, sequences: Sequence[Ids]) -> Tensor:
        features = pad(sequences, self._tokenizer.pad_token_id, self.network.device)
        logits: Tensor = self.network(**features).logits
        return logits.log_softmax(-1)

    def save(self, folder: Path) -> None:
        self.network.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)


Learner = JudgeLearner | ClassifierLearner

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
