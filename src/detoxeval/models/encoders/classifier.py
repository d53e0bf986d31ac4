"""A text classifier: text → the probability of each label."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from torch import Tensor, nn

from detoxeval.models.base import Ids, Input, Tokens
from detoxeval.models.encoders.packed import (
    ROBERTA_TYPES,
    WEIGHT_FILES,
    Checkpoint,
    Encoder,
    read_settings,
    read_weights,
)
from detoxeval.models.linear import convert_to_bfloat16
from detoxeval.models.loading import (
    MAX_TOKENS,
    load_official_tokenizer,
    load_pretrained,
    require_fit,
    token_ids,
)
from detoxeval.models.runtime import Runtime, halve, pad, tuned_or_plain


class PackedClassifier(nn.Module):
    """The tuned classifier, which gives the logits of each sequence."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        config = read_settings(folder / "config.json")
        self.problem_type = config.get("problem_type")
        weights = Checkpoint(read_weights(folder))
        if config.get("model_type") in ROBERTA_TYPES:
            prefix, pool, decide = "roberta.", "classifier.dense", "classifier.out_proj"
        else:
            prefix, pool, decide = "bert.", "bert.pooler.dense", "classifier"
        self.encoder = Encoder(config, weights, prefix)
        self.head = nn.Sequential(weights.linear(pool), nn.Tanh(), weights.linear(decide))
        self.vocabulary = len(self.encoder.words)
        weights.finish(f"{prefix}embeddings.position_ids", f"{prefix}pooler.")
        self._file, self._names = folder / WEIGHT_FILES[0], weights.names

    def costly_layers(self) -> Iterator[tuple[nn.Linear, Tensor]]:
        """The linear layers before the last transformer layer, with their weights."""
        for layer in _linear_layers(self.encoder.layers[:-1]):
            if not self._file.is_file():
                yield layer, layer.weight
                continue
            # Mapped anew, since what is read of the lasting mapping would stay in memory.
            with safe_open(self._file, "pt") as file:
                yield layer, file.get_tensor(f"{self._names[layer]}.weight")

    def forward(self, sequences: Sequence[Ids]) -> Tensor:
        logits: Tensor = self.head(self.encoder(sequences, first_only=True))
        return logits


class PlainClassifier(nn.Module):
    """The network as transformers runs it, where `PackedClassifier` cannot."""

    def __init__(self, folder: Path, pad_id: int) -> None:
        from transformers import AutoModelForSequenceClassification

        super().__init__()
        self.network = load_pretrained(AutoModelForSequenceClassification, folder)
        self.problem_type = self.network.config.problem_type
        self.vocabulary = self.network.get_input_embeddings().num_embeddings
        self._pad_id = pad_id

    @property
    def encoder(self) -> nn.Module:
        encoder: nn.Module = self.network.base_model
        return encoder

    def costly_layers(self) -> Iterator[tuple[nn.Linear, Tensor]]:
        return ((layer, layer.weight) for layer in _linear_layers(self.encoder))

    def forward(self, sequences: Sequence[Ids]) -> Tensor:
        logits: Tensor = self.network(**pad(sequences, self._pad_id, self.network.device)).logits
        return logits


def _linear_layers(module: nn.Module) -> list[nn.Linear]:
    return [each for each in module.modules() if isinstance(each, nn.Linear)]


class Classifier:
    """The `Model` that classifies texts."""

    def __init__(
        self, folders: Mapping[str, Path], device: str, fast: bool, *, multi_label: bool = False
    ) -> None:
        runtime = Runtime(device)
        weights = folders["weights"]
        self._tokenizer = load_official_tokenizer(folders.get("tokenizer", weights))
        self._limit: int = min(MAX_TOKENS, self._tokenizer.model_max_length)
        self.network = tuned_or_plain(
            lambda: PackedClassifier(weights),
            lambda: PlainClassifier(weights, self._tokenizer.pad_token_id),
        )
        declared = self.network.problem_type == "multi_label_classification"
        self._multi_label = multi_label or declared
        require_fit(self._tokenizer, self.network.vocabulary)
        self._runtime, self.device, self.workers = runtime, runtime.device, runtime.workers
        self.budget = runtime.place(self.network)
        self.tokenizes_ahead = self.device != "cpu"
        if fast and self.device == "cpu":
            convert_to_bfloat16(self.network.costly_layers())
            runtime.must_not_pad = isinstance(self.network, PlainClassifier)
        elif fast:
            halve([self.network.encoder])

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        texts = [text for (text,) in inputs]
        return [(ids,) for ids in token_ids(self._tokenizer, texts, self._limit)]

    def at_limit(self, tokens: Tokens) -> bool:
        return len(tokens[0]) >= self._limit

    def compute(self, batch: Sequence[Tokens]) -> NDArray[np.float32]:
        logits = self._runtime.rows(self.network, [ids for (ids,) in batch])
        # A softmax over one label is always 1, and over independent labels means nothing.
        is_alone = self._multi_label or logits.shape[1] == 1
        values = logits.sigmoid() if is_alone else logits.softmax(-1)
        return values.cpu().numpy()
