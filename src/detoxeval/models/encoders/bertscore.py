"""BERTScore (Zhang et al., 2020): each token is matched with the most similar of the other text."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from transformers import AutoConfig, AutoModel

from detoxeval.core.errors import ModelError
from detoxeval.models.base import Ids, Input, Tokens, batches
from detoxeval.models.encoders.plain import PlainModel

# Their tokenizers spell a word otherwise at the start of a text, unless a space precedes it.
_NEED_A_SPACE = ("roberta", "gpt2")


class BertScore(PlainModel):
    """An output and the text that it is compared with → F1, from the states after `layer`."""

    def __init__(self, folders: Mapping[str, Path], device: str, fast: bool, *, layer: int) -> None:
        config = AutoConfig.from_pretrained(folders["weights"], local_files_only=True)
        if layer > config.num_hidden_layers:
            raise ModelError(
                f"it has {config.num_hidden_layers} layers, and layer {layer} is to be read. "
                "Give its `layer` beside its name."
            )
        super().__init__(folders, device, AutoModel, ("pooler.",), num_hidden_layers=layer)
        self._prefix = " " * (config.model_type in _NEED_A_SPACE)
        marks = (self.tokenizer.cls_token_id, self.tokenizer.sep_token_id)
        self._marks = [token for token in marks if token is not None]

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        texts = [self._prefix + str(text).strip() for pair in inputs for text in pair]
        encoded = self.tokenizer(texts, truncation=True, max_length=self.limit)
        ids = [np.array(sequence, np.int32) for sequence in encoded["input_ids"]]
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
