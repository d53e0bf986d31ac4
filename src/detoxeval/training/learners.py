"""The networks that can be trained. Each gives the log-probability of every label."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from detoxeval.config.training import Recipe
from detoxeval.models.base import Ids, Input
from detoxeval.models.classifier import MAX_TOKENS
from detoxeval.models.judge.options import Options
from detoxeval.models.loading import load_language_model, load_tokenizer, require_weights
from detoxeval.models.runtime import pad
from detoxeval.protocols.judge.questions import TRAINED_TEMPLATE


class Learner(Protocol):
    """What the training loop needs of a network."""

    network: Any

    def encode(self, inputs: Sequence[Input]) -> list[Ids]: ...

    def log_probabilities(self, sequences: Sequence[Ids]) -> Tensor: ...

    def save(self, folder: Path) -> None: ...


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
        encoded = self._tokenizer([text for (text,) in inputs], truncation=True, max_length=limit)
        return [np.array(ids, np.int32) for ids in encoded["input_ids"]]

    def log_probabilities(self, sequences: Sequence[Ids]) -> Tensor:
        features = pad(sequences, self._tokenizer.pad_token_id, self.network.device)
        logits: Tensor = self.network(**features).logits
        return logits.log_softmax(-1)

    def save(self, folder: Path) -> None:
        self.network.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)
