"""Models that transformers runs as they are: a pooler, and classifiers of two texts."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from transformers import AutoModel, AutoModelForSequenceClassification

from detoxeval.core.errors import ModelError
from detoxeval.models.base import Ids, Input, Tokens
from detoxeval.models.loading import load_pretrained, load_tokenizer, require_fit
from detoxeval.models.runtime import Runtime, pad

_MAX_TOKENS = 512


class PlainModel:
    """A network and its tokenizer, ready on a device. A subclass tokenizes and computes."""

    def __init__(
        self,
        folders: Mapping[str, Path],
        device: str,
        architecture: Any,
        unused: tuple[str, ...] = (),
        **settings: object,
    ) -> None:
        """Weights with the `unused` prefixes may be absent. `settings` change the config."""
        self.runtime = Runtime(device)
        self.device, self.workers = self.runtime.device, self.runtime.workers
        self.tokenizer = load_tokenizer(folders.get("tokenizer", folders["weights"]))
        self.network = load_pretrained(architecture, folders["weights"], unused, **settings)
        require_fit(self.tokenizer, self.network.get_input_embeddings().num_embeddings)
        self.limit: int = min(_MAX_TOKENS, self.tokenizer.model_max_length)
        self.budget = self.runtime.place(self.network)

    def at_limit(self, tokens: Tokens) -> bool:
        return len(tokens[0]) >= self.limit

    def padded(self, sequences: Sequence[Ids]) -> dict[str, Tensor]:
        return pad(sequences, self.tokenizer.pad_token_id or 0, self.network.device)


class Pooler(PlainModel):
    """Text → embedding."""

    def __init__(self, folders: Mapping[str, Path], device: str, fast: bool) -> None:
        super().__init__(folders, device, AutoModel)
        if getattr(self.network, "pooler", None) is None:
            raise ModelError("it has no pooler. For a sentence embedder, give `kind: embedder`.")

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        texts = [text for (text,) in inputs]
        encoded = self.tokenizer(texts, truncation=True, max_length=self.limit)
        return [(np.array(ids, np.int32),) for ids in encoded["input_ids"]]

    def compute(self, batch: Sequence[Tokens]) -> NDArray[np.float32]:
        with self.runtime.inferring():
            pooled: Tensor = self.network(**self.padded([ids for (ids,) in batch])).pooler_output
        return pooled.cpu().numpy()


class PairClassifier(PlainModel):
    """Two texts → the probability of each label, or the sigmoid of the only logit."""

    def __init__(self, folders: Mapping[str, Path], device: str, fast: bool) -> None:
        super().__init__(folders, device, AutoModelForSequenceClassification)
        self.budget *= 2  # Each token comes with its type.

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        """The pair's ids and, for a model that reads them, the ids' types."""
        first, second = map(list, zip(*inputs, strict=True))
        encoded = self.tokenizer(first, second, truncation=True, max_length=self.limit)
        parts = [encoded[key] for key in ("input_ids", "token_type_ids") if key in encoded]
        return [tuple(np.array(ids, np.int32) for ids in both) for both in zip(*parts, strict=True)]

    def compute(self, batch: Sequence[Tokens]) -> NDArray[np.float32]:
        ids, *types = zip(*batch, strict=True)
        features = self.padded(ids)
        if types:
            features["token_type_ids"] = pad(types[0], 0, self.network.device)["input_ids"]
        with self.runtime.inferring():
            logits: Tensor = self.network(**features).logits
        return (logits.sigmoid() if logits.shape[1] == 1 else logits.softmax(-1)).cpu().numpy()


class Entailment(PairClassifier):
    """A premise and a hypothesis → the probability that the first entails the second.

    Models put that label first, second or last, so it is found by its name.
    """

    def __init__(self, folders: Mapping[str, Path], device: str, fast: bool) -> None:
        super().__init__(folders, device, fast)
        names = self.network.config.id2label
        self._labels = [int(at) for at, name in names.items() if name.lower().startswith("entail")]
        if len(self._labels) != 1:
            raise ModelError(
                f"its labels are {', '.join(names.values())}, and one must be 'entailment'. If it "
                "is an NLI model, name them under id2label in its config.json."
            )

    def compute(self, batch: Sequence[Tokens]) -> NDArray[np.float32]:
        return super().compute(batch)[:, self._labels]
