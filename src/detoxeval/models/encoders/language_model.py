"""A causal language model as a judge of how likely a text is."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from transformers import AutoModelForCausalLM

from detoxeval.core.errors import ModelError
from detoxeval.models.base import Ids, Input, Tokens
from detoxeval.models.encoders.plain import PlainModel

# Each token has a logit for every word of the vocabulary, which may be 600 kB.
_MOST_TOKENS = {"cpu": 512}
_MOST_TOKENS_ON_A_GPU = 4_096


class LanguageModel(PlainModel):
    """Text → the mean negative log-likelihood of its tokens, after the token that starts a text."""

    def __init__(self, folders: Mapping[str, Path], device: str, fast: bool) -> None:
        super().__init__(folders, device, AutoModelForCausalLM)
        self.budget = min(self.budget, _MOST_TOKENS.get(self.device, _MOST_TOKENS_ON_A_GPU))
        # transformers also loads BERT in this role, which then sees the word that it is to guess.
        first, second = self._logits([np.array([2, last], np.int32) for last in (3, 4)])[:, 0]
        if not torch.allclose(first, second, atol=1e-3):
            raise ModelError("it reads ahead, as a masked model does, and so has no perplexity.")
        starts = (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id)
        self._start = [token for token in starts if token is not None][:1]
        if not self._start:
            raise ModelError("its tokenizer has no token that begins or ends a text.")

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        encoded = self.tokenizer(
            [text for (text,) in inputs],
            add_special_tokens=False,
            split_special_tokens=True,
            truncation=True,
            max_length=self.limit - 1,
        )
        return [(np.array([*self._start, *ids], np.int32),) for ids in encoded["input_ids"]]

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
