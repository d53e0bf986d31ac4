"""What `lite2` sees in the pairs that people labelled, as it would if it had never met them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl

from detoxeval.models.base import Input, plan_batches
from detoxeval.models.lite.features import Features
from detoxeval.models.lite.scores import summed_logits
from detoxeval.models.lite2.model import Examined, Lite2
from recipes.lite.data import spoiled_pairs
from recipes.lite.pair_heads import fit_pairs
from recipes.lite.validation import Split, splits

BARE = ", no references"


def held_out_evidence(model: Lite2, human: pl.DataFrame, seed: int) -> pl.DataFrame:
    """The rows of `held_out_logits` with `evidence`, for unseen sources and systems."""
    labels = pl.concat([human, spoiled_pairs(human, seed)])
    examined = examine_all(model, labels.select("output", "source", "reference").rows())
    folds = splits(labels)["unseen sources and systems"]
    rows = held_out_logits([pair.features for pair in examined], labels, folds, seed)
    return rows.with_columns(evidence=np.stack([examined[at].evidence for at in rows["at"]]))


def examine_all(model: Lite2, inputs: Sequence[Input]) -> list[Examined]:
    """`model.examine` of each (output, source, reference), in order."""
    tokens = model.tokenize(inputs)
    planned = plan_batches(model, tokens)
    with ThreadPoolExecutor(model.workers) as pool:
        done = pool.map(lambda batch: model.examine([tokens[at] for at in batch]), planned)
        by_position = {
            at: pair
            for batch, pairs in zip(planned, done, strict=True)
            for at, pair in zip(batch, pairs, strict=True)
        }
    return [by_position[at] for at in range(len(tokens))]


def held_out_logits(
    pairs: Sequence[Features], labels: pl.DataFrame, folds: Sequence[Split], seed: int
) -> pl.DataFrame:
    """The human rows with `at`, their position, and `lite`: logits from heads that never saw them.

    The shipped heads were fitted to these very labels, so a mix that was fitted to their logits
    would trust them far too much. A row that has a reference comes once with it and once without.
    """
    numbered, frames = labels.with_row_index("at"), []
    for taught, tested in folds:
        train = numbered.filter(taught)
        test = numbered.filter(tested, pl.col("origin") != "spoiled")
        heads = fit_pairs([pairs[at] for at in train["at"]], train, seed)
        chosen = [pairs[at] for at in test["at"]]
        referenced = test.with_columns(lite=summed_logits(chosen, heads))
        bare = summed_logits([replace(pair, reference=None) for pair in chosen], heads)
        frames += [
            referenced.filter(pl.col("reference").is_not_null().any().over("origin")),
            test.with_columns(pl.col("origin") + BARE, lite=np.asarray(bare)),
        ]
    return pl.concat(frames)
