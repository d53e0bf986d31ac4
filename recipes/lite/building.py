"""The steps from the public data to the heads."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from detoxeval.models.base import Ids, batches, plan_batches
from detoxeval.models.lite.encoding import LAYERS, MIDDLE, TokenEncoder
from detoxeval.models.lite.features import Features
from detoxeval.models.lite.heads import Array, Weights
from detoxeval.models.lite.model import PairReader
from detoxeval.models.resolved import ModelFiles, ResolvedModel
from detoxeval.models.runtime import Runtime
from detoxeval.protocols.lite import MODEL
from recipes.lite import data, text_heads

_Value = TypeVar("_Value")


def fetch_encoder() -> Mapping[str, Path]:
    """The folders of the pretrained encoder, which is downloaded if need be."""
    source = ModelFiles(name=MODEL.name, revision=str(MODEL.revision))
    return ResolvedModel(kind=MODEL.kind, sources={"weights": source}).fetch()


class Builder:
    """Holds the data and the encoder, fits the text heads, and prepares the pairs' features."""

    def __init__(self, folder: Path, seed: int) -> None:
        human = data.human_pairs(folder)
        self.labels, self._seed = pl.concat([human, data.spoiled_pairs(human, seed)]), seed
        # The pair heads must meet the text heads as users do: on texts that those never saw.
        paired = pl.concat([human["source"], human["output"], human["reference"].drop_nulls()])
        self._texts = data.toxicity_texts(folder, seed).filter(
            ~pl.col("text").is_in(paired.implode())
        )
        self._encoder = TokenEncoder(fetch_encoder()["weights"], Runtime("auto"))

    def text_heads(self) -> dict[str, Array]:
        texts, seed = self._texts, self._seed
        weights = {
            "encoder": self._encoder.fingerprint,
            **text_heads.fit_languages(
                data.at_most(texts.filter(part="corpus"), 2_000, seed), seed
            ),
            **text_heads.fit_toxicity(texts, self._encode, seed),
            **text_heads.fit_fluency(data.damaged_texts(texts, seed), self._encode, seed),
        }
        return {name: array.astype(np.float32) for name, array in weights.items()}

    def toxicity_auc(self, weights: Weights) -> pl.DataFrame:
        """The toxicity head's AUC on held-out texts, by language.

        'mix' set the two opinions' weights and guided the design. 'test' did neither.
        """
        held_out = self._texts.filter(pl.col("part").is_in(["test", "mix"]))
        opinions = text_heads.opinions(held_out["text"].to_list(), self._encode, weights)
        scored = held_out.with_columns(ours=opinions @ weights["toxicity.mix"][:-1])
        rows = []
        for name, part in (("test", scored.filter(part="test")), ("test and mix", scored)):
            languages = part.sort("lang").group_by("lang", maintain_order=True)
            areas = {
                lang: roc_auc_score(group["toxic"], group["ours"]) for (lang,), group in languages
            }
            rows.append({"part": name, **areas, "mean": np.mean(list(areas.values()))})
        return pl.DataFrame(rows)

    def features(self, weights: Weights) -> list[Features]:
        """The features of each row of `labels`."""
        reader = PairReader(self._encoder, weights)
        tokens = reader.tokenize(self.labels.select("output", "source", "reference").rows())

        def read(batch: list[int]) -> dict[int, Features]:
            pairs = reader.read([tokens[at] for at in batch])
            return {at: pair for at, (_, _, pair) in zip(batch, pairs, strict=True)}

        return self._in_order(read, plan_batches(reader, tokens))

    def _encode(self, texts: Sequence[str]) -> tuple[list[Ids], list[Array]]:
        """The texts' ids and middle states, in 16 bits, which keeps the corpus to 2 GB."""
        encoder = self._encoder
        ids = encoder.tokenize(list(texts))

        def encode(batch: list[int]) -> dict[int, Array]:
            states = encoder.states([ids[at] for at in batch], [LAYERS[MIDDLE]])
            return {
                at: layers[0].astype(np.float16) for at, layers in zip(batch, states, strict=True)
            }

        lengths = [len(sequence) for sequence in ids]
        return ids, self._in_order(encode, batches(lengths, encoder.budget))

    def _in_order(
        self, work: Callable[[list[int]], dict[int, _Value]], planned: Iterable[list[int]]
    ) -> list[_Value]:
        with ThreadPoolExecutor(self._encoder.runtime.workers) as pool:
            by_position = {
                at: value for part in pool.map(work, planned) for at, value in part.items()
            }
        return [by_position[at] for at in range(len(by_position))]
