"""Models that transformers runs as they are: a pooler, pair classifiers, BERTScore, perplexity."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
)

from detoxeval.core.errors import ModelError
from detoxeval.models.base import Ids, Input, Tokens, batches
from detoxeval.models.loading import (
    MAX_TOKENS,
    load_pretrained,
    load_tokenizer,
    require_fit,
    token_ids,
)
from detoxeval.models.runtime import Runtime, pad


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
        self.limit: int = min(MAX_TOKENS, self.tokenizer.model_max_length)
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
        return [(ids,) for ids in token_ids(self.tokenizer, texts, self.limit)]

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


# Their tokenizers spell a word otherwise at the start of a text, unless a space precedes it.
_NEED_A_SPACE = ("roberta", "gpt2")


class BertScore(PlainModel):
    """An output and the text that it is compared with → F1, from the states after `layer`.

    As in Zhang et al. (2020), each token is matched with the most similar of the other text.
    """

    def __init__(self, folders: Mapping[str, Path], device: str, fast: bool, *, layer: int) -> None:
        config = AutoConfig.from_pretrained(folders["weights"], local_files_only=True)
        if layer > config.num_hidden_layers:
            raise ModelError(
                f"it has {config.num_hidden_layers} layers, and layer {layer} is to be read. "
                "Give its `layer` beside its name."
            )
        super().__init__(folders, device, AutoModel, ("pooler.",), num_hidden_layers=layer)
        self._prefix = " " if config.model_type in _NEED_A_SPACE else ""
        marks = (self.tokenizer.cls_token_id, self.tokenizer.sep_token_id)
        self._marks = [token for token in marks if token is not None]

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        texts = [self._prefix + str(text).strip() for pair in inputs for text in pair]
        ids = token_ids(self.tokenizer, texts, self.limit)
        return list(zip(ids[::2], ids[1::2], strict=True))

    def common(self, tokens: Tokens) -> bytes:
        """The reference, which all systems' outputs for a row are compared with."""
        return tokens[1].tobytes()

    def compute(self, batch: Sequence[Tokens]) -> NDArray[np.float32]:
        states = self._states(list({ids.tobytes(): ids for pair in batch for ids in pair}.values()))
        scores = []
        for output, reference in batch:
            cosines = states[output.tobytes()] @ states[reference.tobytes()].T
            precision = self._mean_over_words(cosines.max(1), output)
            recall = self._mean_over_words(cosines.max(0), reference)
            is_defined = precision > 0 and recall > 0
            scores.append([2 * precision * recall / (precision + recall) if is_defined else 0])
        return np.array(scores, np.float32)

    def _states(self, sequences: list[Ids]) -> dict[bytes, NDArray[np.float32]]:
        """Each sequence's token vectors, of length 1."""
        states = {}
        for places in batches([len(ids) for ids in sequences], self.budget):
            chosen = [sequences[at] for at in places]
            with self.runtime.inferring():
                last: Tensor = self.network(**self.padded(chosen)).last_hidden_state
            for ids, vectors in zip(chosen, functional.normalize(last, dim=-1).cpu(), strict=True):
                states[ids.tobytes()] = vectors[: len(ids)].numpy()
        return states

    def _mean_over_words(self, best: NDArray[np.float32], ids: Ids) -> float:
        """CLS and SEP may be matched, and are not themselves counted."""
        counted = best[~np.isin(ids, self._marks)]
        return float(counted.mean()) if len(counted) else 0.0


# Each token has a logit for every word of the vocabulary, which may be 600 kB.
_MOST_TOKENS_ON_A_CPU, _MOST_TOKENS_ON_A_GPU = 512, 4_096


class LanguageModel(PlainModel):
    """Text → the mean negative log-likelihood of its tokens, after the token that starts a text."""

    def __init__(self, folders: Mapping[str, Path], device: str, fast: bool) -> None:
        super().__init__(folders, device, AutoModelForCausalLM)
        most = _MOST_TOKENS_ON_A_CPU if self.device == "cpu" else _MOST_TOKENS_ON_A_GPU
        self.budget = min(self.budget, most)
        # transformers also loads BERT in this role, which then sees the word that it is to guess.
        first, second = self._logits([np.array([2, last], np.int32) for last in (3, 4)])[:, 0]
        if not torch.allclose(first, second, atol=1e-3):
            raise ModelError("it reads ahead, as a masked model does, and so has no perplexity.")
        starts = (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id)
        self._start = [token for token in starts if token is not None][:1]
        if not self._start:
            raise ModelError("its tokenizer has no token that begins or ends a text.")

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        texts = [text for (text,) in inputs]
        as_plain_text = {"add_special_tokens": False, "split_special_tokens": True}
        sequences = token_ids(self.tokenizer, texts, self.limit - 1, **as_plain_text)
        return [(np.array([*self._start, *ids], np.int32),) for ids in sequences]

    def compute(self, batch: Sequence[Tokens]) -> NDArray[np.float32]:
        sequences = [ids for (ids,) in batch]
        pairs = zip(self._logits(sequences), sequences, strict=True)
        return np.array([[self._loss(logits, ids)] for logits, ids in pairs], np.float32)

    def _logits(self, sequences: Sequence[Ids]) -> Tensor:
        with self.runtime.inferring():
            logits: Tensor = self.network(**self.padded(sequences), use_cache=False).logits
        return logits

    def _loss(self, logits: Tensor, ids: Ids) -> float:
        if len(ids) == 1:  # The tokenizer kept nothing of the text, which must not pass for fluent.
            return float(np.finfo(np.float32).max)
        following = torch.from_numpy(ids[1:].astype(np.int64)).to(logits.device)
        return float(functional.cross_entropy(logits[: len(following)], following))
