"""Fit the three heads of `scores.py`, each to what those before it leave unexplained."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import polars as pl
import torch
from scipy.linalg import solve
from scipy.sparse import csr_matrix
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import dropout

from detoxeval.models.lite import scores
from detoxeval.models.lite.features import EDIT_BUCKETS, Features
from detoxeval.models.lite.heads import Array, sigmoid
from detoxeval.protocols.published import METRIC_NAMES
from recipes.lite.descent import descend, exported
from recipes.lite.trees import fit_trees

_MEMBERS, _UNITS = 6, 64
_UNTOLD = 0.08
"""The share of pairs shown without their language, which teaches the head for the others."""
_SPOILED_WEIGHT = 0.3
_FEWEST_PAIRS = 300  # For a language to count as labelled.
# The variances of the linear heads' weights, as a multiple of that of a label's noise.
_NGRAM_PRIORS = np.array([0.45, 0.12, 0.12])  # By metric. STA's labels are means of several votes.
_STATE_PRIORS = np.array([0.08, 0.08, 0.025])  # By part of `Features.states`.
_REFERENCE_PRIOR = 0.01


def fit_pairs(pairs: Sequence[Features], labels: pl.DataFrame, seed: int) -> dict[str, Array]:
    """Fit the three heads, and return their weights.

    `labels` has `origin`, and the three labels, which are null where they are not known.
    """
    wanted = labels.select(METRIC_NAMES).to_numpy().astype(np.float32)
    human = (labels["origin"] != "spoiled").to_numpy()
    real = list(compress(pairs, human))
    counts = np.bincount([pair.language for pair in real])
    weights = _scales("shared", np.stack([pair.general for pair in real]))
    weights["labelled"] = np.flatnonzero(counts >= _FEWEST_PAIRS)
    inputs, worth = scores.shared_inputs(pairs, weights), np.where(human, 1, _SPOILED_WEIGHT)
    general = len(weights["shared.mean"])
    weights |= _fit_network(inputs, general, wanted, worth, seed)
    inputs[np.random.default_rng(seed).random(len(inputs)) < _UNTOLD, general:] = 0
    weights |= fit_trees(inputs, wanted, worth, seed)
    logits = scores.shared_logits(real, weights)
    weights |= _fit_reference(real, wanted[human], logits)
    logits += scores.reference_logits(real, weights)
    return weights | _fit_own(real, wanted[human], logits, weights["labelled"])


def _scales(name: str, numbers: Array) -> dict[str, Array]:
    return {f"{name}.mean": numbers.mean(0), f"{name}.scale": numbers.std(0) + 1e-3}


def _fit_network(
    given: Array, general: int, wanted: Array, worth: Array, seed: int
) -> dict[str, Array]:
    """Fit several networks side by side, each with its own loss. Their mean is one wider one.

    The first `general` inputs are features, and the rest name the language.
    """
    inputs, targets = torch.from_numpy(given), torch.from_numpy(np.nan_to_num(wanted))
    known = torch.from_numpy(~np.isnan(wanted) * worth[:, None]).float()
    torch.manual_seed(seed)
    hidden = nn.Linear(inputs.shape[1], _MEMBERS * _UNITS)
    output = nn.Linear(_MEMBERS * _UNITS, len(METRIC_NAMES))

    def loss(batch: list[int]) -> Tensor:
        at = torch.tensor(batch)
        shown = inputs[at]
        shown[:, :general] = dropout(shown[:, :general], 0.1)
        shown[torch.rand(len(at)) < _UNTOLD, general:] = 0
        units = dropout(hidden(shown).relu(), 0.2).unflatten(1, (_MEMBERS, _UNITS))
        by_member = output.weight.unflatten(1, (_MEMBERS, _UNITS))
        logits = torch.einsum("bmu,kmu->mbk", units, by_member) + output.bias
        return cross_entropy(logits, targets[at].expand_as(logits), known[at])

    network = nn.ModuleList([hidden, output])
    descend(network, loss, examples=len(inputs), epochs=12, batch_size=256, rate=1e-2)
    output.weight.data /= _MEMBERS
    return exported("shared", hidden, output)


def _residuals(wanted: Array, logits: Array) -> Array:
    """A damped Newton step of logistic regression, with one curvature for all rows."""
    chances = sigmoid(logits)
    return np.asarray(0.8 * (wanted - chances) / (chances * (1 - chances)).clip(0.02).mean(0))


def _fit_reference(pairs: Sequence[Features], wanted: Array, logits: Array) -> dict[str, Array]:
    places = {at: pair.reference for at, pair in enumerate(pairs) if pair.reference is not None}
    if not places:
        return {}
    numbers = np.stack(list(places.values()))
    weights = _scales("reference", numbers)
    inputs = scores.reference_inputs(numbers, weights)
    gram = inputs.T @ inputs + np.eye(inputs.shape[1]) / _REFERENCE_PRIOR
    left = _residuals(wanted[list(places)], logits[list(places)])
    return weights | {"reference.output": solve(gram, inputs.T @ left).astype(np.float32)}


def _fit_own(
    pairs: Sequence[Features], wanted: Array, logits: Array, labelled: Array
) -> dict[str, Array]:
    """Fit each language's head by ridge regression, in dual form: pairs are fewer than features."""
    tables, state_tables = [], []
    for language in labelled:
        places = [at for at, pair in enumerate(pairs) if pair.language == language]
        chosen = [pairs[at] for at in places]
        amounts = [pair.amounts for pair in chosen]
        buckets = [pair.buckets for pair in chosen]
        starts = np.cumsum([0, *map(len, buckets)])
        ngrams = csr_matrix(
            (np.concatenate(amounts), np.concatenate(buckets), starts), (len(chosen), EDIT_BUCKETS)
        )
        states = np.stack([pair.states for pair in chosen])
        sizes = np.square(states).reshape(len(chosen), 3, -1).sum(2).mean(0)
        priors = np.repeat(_STATE_PRIORS / sizes, states.shape[1] // 3)
        spelled = (ngrams @ ngrams.T).toarray()
        rest = (states * priors) @ states.T + np.eye(len(chosen), dtype=np.float32)
        left = zip(_NGRAM_PRIORS, _residuals(wanted[places], logits[places]).T, strict=True)
        duals = np.column_stack(
            [
                solve((prior * spelled + rest).astype(np.float32), residuals, assume_a="pos")
                for prior, residuals in left
            ]
        )
        tables.append(_NGRAM_PRIORS * (ngrams.T @ duals))
        state_tables.append((states * priors).T @ duals)
    return {"own.ngrams": np.stack(tables), "own.states": np.stack(state_tables)}
