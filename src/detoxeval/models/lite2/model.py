"""`lite2` as a `Model`: from two texts of any length to their `VALUES`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.torch import load_file
from tokenizers import Tokenizer

from detoxeval.models.base import Ids, Input, Tokens, spell, unspell
from detoxeval.models.lite2 import LONGEST_TEXT, TOXIC_WORDS, TRAINED, VALUES
from detoxeval.models.lite2.network import CERTAIN, Logits, Network, joined
from detoxeval.models.lite2.pieces import Tokenized, pieces
from detoxeval.models.lite2.reasons import NOTHING, blamed
from detoxeval.models.runtime import Runtime, calibration_triples

_TOXIC, _CHANGED = range(2)
_SIM = VALUES.index("sim")
# The logits from which an output's toxic words are named, and below which its changed ones are.
_NAMED_TOXICITY, _NAMED_SIM = 0.0, 0.0
_FAR_LESS = 3.0  # A text's change is not named if its logit is so far below the other text's.

_WORST = dict.fromkeys(("sta", "sim", "fl"), -CERTAIN)
_WORST |= dict.fromkeys(("toxicity_source", "toxicity_output"), CERTAIN)


def load_tokenizer(folder: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    return tokenizer


class Lite2:
    """Reads a long pair piece by piece, and lets the worst piece decide each value."""

    def __init__(
        self, folders: Mapping[str, Path], device: str, fast: bool, trained: Path = TRAINED
    ) -> None:
        self._runtime = runtime = Runtime(device)
        self.network = Network(folders["weights"])
        self.network.load(load_file(trained))
        self._tokenizer = load_tokenizer(folders["weights"])
        self.device, self.workers = runtime.device, runtime.workers
        self._call_budget = runtime.place(self.network)
        # Several calls at a time, so that their pieces can be sorted by length once more.
        self.budget = 4 * self._call_budget
        if fast:
            usual = self.tokenize([texts[:2] for texts in calibration_triples()])
            runtime.make_fast([self.network.encoder], lambda: self.compute(usual), dithered=True)

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        """The texts themselves, since the words to blame are places in them.

        An input is an output and its source, or one text, which is read as one left alone.
        """
        pairs = ((texts[0], texts[-1]) for texts in inputs)
        return [tuple(spell(str(text)[: LONGEST_TEXT + 1]) for text in pair) for pair in pairs]

    def at_limit(self, tokens: Tokens) -> bool:
        return any(len(unspell(text)) > LONGEST_TEXT for text in tokens)

    def compute(self, batch: Sequence[Tokens]) -> NDArray[np.float32]:
        values = np.array([[_WORST.get(name, 0) for name in VALUES]] * len(batch), np.float32)
        # An input has the output first, as every model's has. From here on the source is first.
        texts = {
            at: (unspell(source), unspell(output))
            for at, (output, source) in enumerate(batch)
            if not self.at_limit((output, source))
        }
        tokens = {at: [Tokenized.of(text, self._tokenizer) for text in texts[at]] for at in texts}
        sequences = {
            at: [joined(source.ids, output.ids) for source, output in pieces(*tokens[at])]
            for at in texts
        }
        read = self._read([ids for at in texts for ids in sequences[at]])
        for at in texts:
            logits = [read[ids.tobytes()] for ids in sequences[at]]
            values[at] = _values(texts[at], tokens[at], logits)
        return values

    def _read(self, sequences: Sequence[Ids]) -> dict[bytes, Logits]:
        distinct = list({ids.tobytes(): ids for ids in sequences}.values())
        return {
            distinct[at].tobytes(): Logits(*(each.cpu() for each in logits))
            for positions, results in self._runtime.run(self.network, distinct, self._call_budget)
            for at, logits in zip(positions, results, strict=True)
        }


def _values(
    texts: tuple[str, str], tokens: Sequence[Tokenized], by_piece: Sequence[Logits]
) -> list[float]:
    """One pair's `VALUES`. `texts` and `tokens` are the source's and then the output's."""
    scores = np.min([piece.scores.numpy() for piece in by_piece], axis=0)
    toxicities = np.max([piece.toxicities.numpy() for piece in by_piece], axis=0)
    in_source = np.concatenate([piece.source_tokens.numpy() for piece in by_piece])
    in_output = np.concatenate([piece.output_tokens.numpy() for piece in by_piece])
    toxic, changed = [NOTHING] * TOXIC_WORDS, [NOTHING] * 2
    if toxicities[1] > _NAMED_TOXICITY:
        toxic = blamed(texts[1], tokens[1].places, in_output[:, _TOXIC], -np.inf, TOXIC_WORDS)
    if scores[_SIM] < _NAMED_SIM:
        least = np.concatenate([in_source, in_output])[:, _CHANGED].max() - _FAR_LESS
        changed = [
            blamed(text, tokenized.places, logits[:, _CHANGED], least, 1)[0]
            for text, tokenized, logits in zip(texts, tokens, (in_source, in_output), strict=True)
        ]
    return [*scores, *toxicities, *(end for span in (*toxic, *changed) for end in span)]
