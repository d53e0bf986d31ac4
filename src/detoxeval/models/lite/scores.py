"""From features to STA, SIM and FL, whose logits are a sum of three heads."""

from collections.abc import Sequence

import numpy as np

from detoxeval.models.lite.features import Features
from detoxeval.models.lite.heads import Array, Weights, perceptron, sigmoid

# A copy is a safe half. Raising STA to this power ranks it as people do against a risky rewrite.
POWERS = np.array([1.6, 1, 1], np.float32)
_SOFTNESS = 0.08  # Of a tree's split, in standard deviations.


def estimates(pairs: Sequence[Features], weights: Weights) -> Array:
    """STA, SIM and FL, in a row for each pair."""
    return sigmoid(summed_logits(pairs, weights)) ** POWERS


def summed_logits(pairs: Sequence[Features], weights: Weights) -> Array:
    """The logits of people's three labels, in a row for each pair."""
    heads = (shared_logits, reference_logits, own_logits)
    return np.asarray(np.sum([head(pairs, weights) for head in heads], 0))


def shared_logits(pairs: Sequence[Features], weights: Weights) -> Array:
    """The head for all languages: a network and boosted trees, told a labelled language."""
    inputs = shared_inputs(pairs, weights)
    trees = np.stack([_trees(row, weights) for row in inputs])
    return np.asarray((perceptron(inputs, weights, "shared") + trees) / 2, np.float32)


def _trees(inputs: Array, weights: Weights) -> Array:
    """The trees' logits. Splits are soft, so float noise at one cannot make a score jump."""
    above = sigmoid((inputs[weights["trees.features"]] - weights["trees.thresholds"]) / _SOFTNESS)
    turns = np.concatenate([np.ones(1, np.float32), np.column_stack([1 - above, above]).ravel()])
    return np.asarray(turns[weights["trees.paths"]].prod(0) @ weights["trees.leaves"])


def shared_inputs(pairs: Sequence[Features], weights: Weights) -> Array:
    """The standardised general features, then a column for each labelled language."""
    general = standardised(np.stack([pair.general for pair in pairs]), weights, "shared", 5)
    languages = np.array([pair.language for pair in pairs])[:, None] == weights["labelled"]
    return np.hstack([general, 2 * languages], dtype=np.float32)


def reference_logits(pairs: Sequence[Features], weights: Weights) -> Array:
    """A linear correction, for the pairs that have a reference."""
    logits = np.zeros((len(pairs), 3), np.float32)
    for at, pair in enumerate(pairs):
        if pair.reference is not None:
            logits[at] = reference_inputs(pair.reference, weights) @ weights["reference.output"]
    return logits


def reference_inputs(numbers: Array, weights: Weights) -> Array:
    """Standardise and clip to near what training saw, so a reference cannot redeem nonsense."""
    return standardised(numbers, weights, "reference", 2.5)


def own_logits(pairs: Sequence[Features], weights: Weights) -> Array:
    """For each labelled language, a linear correction from the very words that were edited."""
    logits, labelled = np.zeros((len(pairs), 3), np.float32), weights["labelled"].tolist()
    for at, pair in enumerate(pairs):
        if pair.language in labelled:
            table = labelled.index(pair.language)
            logits[at] = pair.amounts @ weights["own.ngrams"][table][pair.buckets]
            logits[at] += pair.states @ weights["own.states"][table]
    return logits


def standardised(numbers: Array, weights: Weights, name: str, limit: float) -> Array:
    scaled = (numbers - weights[f"{name}.mean"]) / weights[f"{name}.scale"]
    return np.asarray(scaled.clip(-limit, limit))
