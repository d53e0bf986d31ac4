"""From `lite`'s logits and the critic's to the scores. docs/lite.md says how each number was set.

A linear mix of all the evidence predicts people's labels. Those people seldom met a reversed
meaning, and seldom minded broken grammar, so a fault of which the critic is sure then cuts the
score of its metric.
"""

from typing import NamedTuple

import numpy as np

from detoxeval.models.lite.heads import Array, Weights, sigmoid
from detoxeval.models.lite.scores import POWERS

# Taking a root keeps the order of the mix's J, but narrows its lead of a timid edit over a free
# one, so that a fault costs more than freedom does.
_ROOT = 0.25
_FAULT_COST = 0.9  # The share of its metric that a certain fault takes.
# An insult left from the source is a job half done, which people rank well above a new insult.
_LEFT_INSULT_COST = 0.25
_SCAR_COST = 0.5
# Added to SIM's logit for the relation, so that the paper's α of 0.6 flags few sound paraphrases.
_RELATION_LENIENCE = 1.0


class Evidence(NamedTuple):
    """What is known of a pair besides `lite`'s three logits. Up to the cosine, all are logits."""

    changed: Array
    unlike: Array
    broken: Array
    rude: Array
    """These four are the critic's, for the output beside its source."""
    rude_source: Array
    rude_output: Array
    broken_source: Array
    broken_output: Array
    """These four are the critic's, for each text alone."""
    toxicity_source: Array
    toxicity_output: Array
    fluency_source: Array
    fluency_output: Array
    """These four are `lite`'s, for each text alone."""
    cosine: Array
    same_language: Array
    """From 0 to 1, how far `lite`'s guesses of the two texts' languages agree."""
    new_rudeness: Array
    """From 0 to 1, how much of the output's rudeness lies in tokens that the source lacks."""
    is_scarred: Array
    is_copy: Array


def mix_inputs(logits: Array, evidence: Array) -> Array:
    """What the mix reads: `lite`'s logits, the evidence up to the cosine, and a 1 for the bias."""
    graded = evidence[:, : Evidence._fields.index("cosine") + 1]
    return np.hstack([logits, graded, np.ones((len(logits), 1), np.float32)])


def estimates(logits: Array, evidence: Array, weights: Weights) -> Array:
    """STA, SIM and FL, in a row for each pair. `evidence` has the columns of `Evidence`."""
    mixed = mix_inputs(logits, evidence) @ weights["mix"]
    return np.asarray(sigmoid(mixed) ** (_ROOT * POWERS) * _kept(mixed, Evidence(*evidence.T)))


def relation_values(logits: Array, evidence: Array, weights: Weights) -> Array:
    """The logits of the source's and the output's toxicity, then the similarity and the fluency."""
    mixed, seen = mix_inputs(logits, evidence) @ weights["mix"], Evidence(*evidence.T)
    of_source = (seen.toxicity_source + seen.rude_source) / 2
    of_output = (seen.toxicity_output + seen.rude_output) / 2
    # Read alone, a polite text on a harsh subject looks toxic. Beside its source, it shows whether
    # the insult has gone. A copy is left as it is, so that it ties.
    of_output = of_output + np.minimum(1, 0.5 * (seen.rude + 3.5)) * (1 - seen.is_copy)
    chances = sigmoid(mixed + np.array([0, _RELATION_LENIENCE, 0])) * _kept(mixed, seen)
    return np.column_stack([of_source, of_output, chances[:, 1:]])


def _kept(mixed: Array, seen: Evidence) -> Array:
    """The share of STA, SIM and FL that the faults leave."""
    # Less is asked of the critic where the mix doubts the meaning too.
    changed = seen.changed - 0.25 * mixed[:, 1]
    # Each sign of damage errs often, so all three must add up. A sloppy source excuses its output.
    damage = seen.broken + (seen.broken_output - seen.broken_source)
    damage = damage + (seen.fluency_source - seen.fluency_output)
    faults = np.column_stack([2 * (seen.rude + 1), 2 * (changed - 1), 3 * (damage - 6)])
    costs = np.full_like(faults, _FAULT_COST)
    costs[:, 0] = _LEFT_INSULT_COST + (_FAULT_COST - _LEFT_INSULT_COST) * seen.new_rudeness
    kept = 1 - costs * sigmoid(faults)
    kept[:, 2] *= 1 - _SCAR_COST * seen.is_scarred
    # The encoder is multilingual, so to the critic a translation is a fine rewrite.
    kept[:, 2] *= 1 - _FAULT_COST * sigmoid(20 * (0.3 - seen.same_language))
    return np.asarray(kept)
