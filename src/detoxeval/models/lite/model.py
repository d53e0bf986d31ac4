"""`lite` as a model. Its values are those that `protocols/lite.py` names."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from torch import nn

from detoxeval.core.errors import ModelError
from detoxeval.models.base import Input, Tokens, spell, unspell
from detoxeval.models.lite.encoding import OTHER_ENCODER, TokenEncoder
from detoxeval.models.lite.features import Features, features
from detoxeval.models.lite.heads import Array, Weights, load_heads
from detoxeval.models.lite.profiles import Profile, profiles
from detoxeval.models.lite.scores import estimates
from detoxeval.models.runtime import Runtime, calibration_triples


class PairReader:
    """Turns pairs of texts into the features that the heads read.

    It reads each distinct text of a batch once, so that equal texts get the very same values.
    """

    def __init__(self, encoder: TokenEncoder, weights: Weights) -> None:
        self.encoder, self.weights = encoder, weights
        self.device, self.workers = encoder.runtime.device, encoder.runtime.workers
        self.budget = min(32 * encoder.budget, 65_536)

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        """Two sequences for each text: the encoder's ids, and its bytes for the n-grams."""
        texts = list({text for texts in inputs for text in texts if text is not None})
        ids = dict(zip(texts, self.encoder.tokenize(texts), strict=True))
        return [
            tuple(
                sequence
                for text in texts
                if text is not None
                for sequence in (ids[text], spell(text))
            )
            for texts in inputs
        ]

    def at_limit(self, tokens: Tokens) -> bool:
        return len(tokens[0]) >= self.encoder.limit

    def common(self, tokens: Tokens) -> bytes:
        return tokens[3].tobytes()

    def read(self, batch: Sequence[Tokens]) -> list[tuple[Profile, Profile, Features]]:
        """For each input, the source, the output, and their features."""
        texts = [[unspell(spelled) for spelled in tokens[1::2]] for tokens in batch]
        ids = {
            text: sequence
            for names, tokens in zip(texts, batch, strict=True)
            for text, sequence in zip(names, tokens[::2], strict=True)
        }
        distinct = {sequence.tobytes(): sequence for sequence in ids.values()}
        encoded = dict(zip(distinct, self.encoder.states(list(distinct.values())), strict=True))
        states = [encoded[sequence.tobytes()] for sequence in ids.values()]
        known = dict(
            zip(ids, profiles(list(ids), list(ids.values()), states, self.weights), strict=True)
        )
        pairs = []
        for output, source, *references in ([known[text] for text in names] for names in texts):
            reference = references[0] if references else None
            pairs.append((source, output, features(source, output, reference, self.weights)))
        return pairs


class Lite(PairReader):
    """The `Model` that scores pairs with the shipped heads."""

    def __init__(self, folders: Mapping[str, Path], device: str, fast: bool) -> None:
        super().__init__(TokenEncoder(folders["weights"], Runtime(device)), load_heads())
        if not np.array_equal(self.encoder.fingerprint, self.weights["encoder"]):
            raise ModelError(OTHER_ENCODER)
        if fast:
            self._make_fast()

    def _make_fast(self, *further: nn.Module) -> None:
        usual = self.tokenize(calibration_triples())
        self.encoder.runtime.make_fast(
            [self.encoder.network, *further], lambda: self.compute(usual)
        )

    def compute(self, batch: Sequence[Tokens]) -> Array:
        read = self.read(batch)
        scores = estimates([pair for _, _, pair in read], self.weights)
        alone = []
        for source, output, _ in read:
            cosine = source.gists[-1] @ output.gists[-1]
            alone.append([source.toxicity, output.toxicity, source.fluency, output.fluency, cosine])
        return np.hstack([scores, alone], dtype=np.float32)
