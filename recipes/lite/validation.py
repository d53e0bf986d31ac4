"""Measure the heads on labels that they were not fitted to. These are the model card's figures."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.stats import rankdata

from detoxeval.models.lite.features import Features
from detoxeval.models.lite.heads import Array
from detoxeval.models.lite.scores import estimates
from detoxeval.protocols.published import METRIC_NAMES
from recipes.lite.data import lot
from recipes.lite.pair_heads import fit_pairs

Split = tuple[pl.Expr, pl.Expr]
"""The rows to fit, and those to predict."""

_SOURCE_FOLDS, _SYSTEM_FOLDS = 10, 5
_RESAMPLES = 500


def splits(labels: pl.DataFrame) -> dict[str, list[Split]]:
    """The folds of each way to hold labels out, by its name in the model card."""
    human = labels.filter(pl.col("origin") != "spoiled")
    teams = human.group_by("origin", "team").agg(
        pl.col("source").n_unique(), pl.col("lang").n_unique()
    )
    # Of the 2024 systems, these have a fifth of their labels in the public file.
    sparse = teams.filter(pl.col("lang") > 2, 2 * pl.col("source") < pl.col("source").max())["team"]
    source, team = lot("source", _SOURCE_FOLDS), pl.col("team")
    order = teams.sort("origin", "source", "team")["team"]
    system = team.replace_strict(order, np.arange(len(order)) % _SYSTEM_FOLDS)
    sources, systems, lang = range(_SOURCE_FOLDS), range(_SYSTEM_FOLDS), pl.col("lang")
    return {
        "unseen sources and systems": [
            (
                (source != source_fold) & (system != system_fold),
                (source == source_fold) & (system == system_fold),
            )
            for source_fold in sources
            for system_fold in systems
        ],
        "unseen sources": [(source != fold, source == fold) for fold in sources],
        "unseen systems": [(system != fold, system == fold) for fold in systems],
        "six sparse systems": [(~team.is_in(sparse.to_list()), team.is_in(sparse.to_list()))],
        "unseen language": [(lang != code, lang == code) for code in sorted(set(human["lang"]))],
    }


def predictions(
    pairs: Sequence[Features], labels: pl.DataFrame, folds: Iterable[Split], seed: int
) -> pl.DataFrame:
    """The human rows that a fold predicts, with `ours`. RUSSE's come also without references."""
    numbered, frames = labels.with_row_index("at"), []
    for taught, tested in folds:
        train, test = (
            numbered.filter(taught),
            numbered.filter(tested, pl.col("origin") != "spoiled"),
        )
        weights = fit_pairs([pairs[at] for at in train["at"]], train, seed)
        chosen = [pairs[at] for at in test["at"]]
        referenced = pl.col("reference").is_not_null().any().over("origin")
        if "reference.output" in weights:
            frames.append(test.with_columns(ours=estimates(chosen, weights)).filter(referenced))
        bare = estimates([replace(pair, reference=None) for pair in chosen], weights)
        hidden = test.with_columns(ours=bare)
        frames.append(hidden.with_columns(pl.col("origin") + ", no references"))
    return pl.concat(frames)


def agreement(predicted: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Spearman by language and its mean, each with a 95% bootstrap interval over sources."""
    rows = []
    ordered = predicted.sort("origin", "lang", "at")
    for (origin,), of_origin in ordered.group_by("origin", maintain_order=True):
        draws = {
            lang: np.stack(list(_resampled(part, seed)))
            for (lang,), part in of_origin.group_by("lang", maintain_order=True)
        }
        if len(draws) > 1:
            draws["mean"] = np.nanmean(list(draws.values()), 0)
        for lang, values in draws.items():
            cells = zip(values[0], *np.nanpercentile(values[1:], [2.5, 97.5], 0), strict=True)
            rows.append(
                (origin, lang, *("{:.3f} [{:.2f}, {:.2f}]".format(*cell) for cell in cells))
            )
    return pl.DataFrame(rows, ["labels", "lang", *METRIC_NAMES, "j"], orient="row")


def _resampled(rows: pl.DataFrame, seed: int) -> Iterator[NDArray[np.float64]]:
    """Spearman of each metric and of J: for the rows as they are, then for each resample."""
    sides: list[Array] = [rows.select(METRIC_NAMES).to_numpy(), rows["ours"].to_numpy()]
    both = np.hstack([np.column_stack([side, side.prod(1)]) for side in sides])
    sources = rows["source"].rank("dense").to_numpy() - 1
    chance, size = np.random.default_rng([seed, rows.height]), sources.max() + 1
    for draw in range(1 + _RESAMPLES):
        times = (
            np.bincount(chance.integers(size, size=size), minlength=size)[sources] if draw else 1
        )
        with np.errstate(invalid="ignore"):  # A draw may hold one value of a label alone.
            yield np.corrcoef(rankdata(both.repeat(times, 0), axis=0).T).diagonal(4)
