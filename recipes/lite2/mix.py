"""Fit the linear mix of `lite`'s logits and the critic's, and measure it on held-out labels."""

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

from detoxeval.models.lite.heads import Array
from detoxeval.models.lite2.scores import estimates, mix_inputs, relation_values
from detoxeval.protocols.published import METRIC_NAMES
from recipes.lite.data import lot

_PENALTY = 30  # On the squares of the standardised weights.
_FOLDS = 10


def fit_mix(rows: pl.DataFrame) -> dict[str, Array]:
    """A logistic regression for each label. `rows` has the labels, `lite` and `evidence`."""
    inputs = mix_inputs(rows["lite"].to_numpy(), rows["evidence"].to_numpy())[:, :-1]
    mean, scale = inputs.mean(0), inputs.std(0)
    # A label is a share of votes, so each row counts once for a yes and once for a no.
    twice = np.tile((inputs - mean) / scale, (2, 1)).astype(np.float64)
    answers, columns = np.repeat([1, 0], rows.height), []
    for label in rows.select(METRIC_NAMES).to_numpy().T:
        model = LogisticRegression(C=1 / _PENALTY, solver="newton-cholesky")
        model.fit(twice, answers, np.concatenate([label, 1 - label]))
        slopes = model.coef_[0] / scale
        columns.append([*slopes, model.intercept_[0] - slopes @ mean])
    return {"mix": np.array(columns, np.float32).T}


def predictions(rows: pl.DataFrame) -> pl.DataFrame:
    """`rows` with `ours` and `relations`, each from a mix that never saw the row's source."""
    numbered, frames = rows.with_columns(fold=lot("source", _FOLDS)), []
    for (fold,), tested in numbered.group_by("fold", maintain_order=True):
        weights = fit_mix(numbered.filter(pl.col("fold") != fold))
        given = (tested["lite"].to_numpy(), tested["evidence"].to_numpy(), weights)
        frames.append(
            tested.with_columns(ours=estimates(*given), relations=relation_values(*given))
        )
    return pl.concat(frames)


def detection(predicted: pl.DataFrame) -> pl.DataFrame:
    """Each relation's precision and recall on the 2024 labels, at the paper's α and β."""
    rows = predicted.filter(pl.col("origin").str.starts_with("clef2024"))
    of_source, of_output, similarity, fluency = rows["relations"].to_numpy().T
    # The same tests as `violated` in the metamorphic assessment, which lies in a higher layer.
    flags = {"acc": of_output >= of_source, "sim": similarity < 0.6, "fl": fluency < 0.6}
    sta, sim, fl = rows.select(METRIC_NAMES).to_numpy().T
    defects = {"acc": sta <= 0.5, "sim": sim < 0.5, "fl": fl < 0.5}
    for by_relation in (flags, defects):
        by_relation["joint"] = np.any(list(by_relation.values()), 0)
    lines = [
        (name, defects[name][flagged].mean(), flagged[defects[name]].mean())
        for name, flagged in flags.items()
    ]
    return pl.DataFrame(lines, ["relation", "precision", "recall"], orient="row")
