"""What the heads see of a pair. Training and scoring both come through here."""

import math
from dataclasses import dataclass

import numpy as np

from detoxeval.models.lite.encoding import MIDDLE
from detoxeval.models.lite.heads import Array, Weights, sigmoid
from detoxeval.models.lite.ngrams import Buckets
from detoxeval.models.lite.profiles import RUDE_WORD, Profile

EDIT_BUCKETS = 1 << 16


@dataclass(frozen=True)
class Features:
    """The inputs of the heads for one source and its output."""

    language: int
    """The source's, as the heads guess it, so that a score depends on the texts alone."""
    general: Array
    """Numbers that mean the same in every language."""
    reference: Array | None
    states: Array
    """The middle layer's sums over what was removed, what was added, and the output."""
    buckets: Buckets
    amounts: Array
    """The n-grams of the same three and of the source, as a sparse vector."""


def features(
    source: Profile, output: Profile, reference: Profile | None, weights: Weights
) -> Features:
    """Compare an output with its source, and with its reference if there is one."""
    recall, precision, partners = _match(source, output)
    removed = np.setdiff1d(source.ngrams, output.ngrams, assume_unique=True)
    added = np.setdiff1d(output.ngrams, source.ngrams, assume_unique=True)
    lost, new = 1 - recall[MIDDLE], 1 - precision[MIDDLE]
    general = [
        *(source.traits, output.traits, source.traits - output.traits),
        *(_matching(recall), _matching(precision), (source.gists * output.gists).sum(1)),
        *(_overlaps(source, output), _form(source, output), _words(source, output)),
        _tokens(source, output, lost, new, partners),
        _ngrams(source, output, removed, added, weights),
    ]
    sums = [
        lost @ source.middle / np.sqrt(len(lost)),
        new @ output.middle / np.sqrt(len(new)),
        output.middle.mean(0),
    ]
    parts = [(removed, 1.0), (added, 1.0), (output.ngrams, 0.5), (source.ngrams, 0.7)]
    # A bit above the bucket's own gives the sign, so that collisions cancel out.
    signs = [
        np.where(ngrams & EDIT_BUCKETS, weight, -weight) / np.sqrt(len(ngrams) + 20)
        for ngrams, weight in parts
    ]
    return Features(
        language=int(source.languages.argmax()),
        general=np.concatenate(general, dtype=np.float32),
        reference=_against(source, output, reference) if reference else None,
        states=np.concatenate(sums, dtype=np.float32),
        buckets=np.concatenate(
            [(ngrams + at) % EDIT_BUCKETS for at, (ngrams, _) in enumerate(parts)]
        ),
        amounts=np.concatenate(signs, dtype=np.float32),
    )


def same_language(first: Profile, second: Profile) -> float:
    """The overlap of the two texts' chances of each language, from 0 to 1."""
    return float(np.sqrt(first.languages * second.languages).sum())


def _match(first: Profile, second: Profile) -> tuple[Array, Array, Buckets]:
    """By layer, each token's cosine with its nearest in the other text, as in BERTScore."""
    cosines = first.directions @ second.directions.transpose(0, 2, 1)
    return cosines.max(2), cosines.max(1), cosines[MIDDLE].argmax(0)


def _matching(nearest: Array) -> Array:
    unmatched = np.log1p(np.abs(1 - nearest).sum(1))
    poor = sigmoid(20 * (0.5 - nearest)).mean(1)
    ends = nearest[:, [1, -2]].ravel()
    return np.concatenate([nearest.mean(1), nearest.min(1), unmatched, poor, ends])


def _overlaps(first: Profile, second: Profile) -> list[float]:
    return [
        len(before & after) / max(1, len(pieces))
        for before, after in zip(first.pieces, second.pieces, strict=True)
        for pieces in (before, after)
    ]


def _form(source: Profile, output: Profile) -> list[float]:
    totals = [max(1, text.scripts.total()) for text in (source, output)]
    same_script = sum(
        min(source.scripts[script] / totals[0], number / totals[1])
        for script, number in sorted(output.scripts.items())
    )
    growth = max(-2.5, min(2.5, math.log((len(output.text) + 1) / (len(source.text) + 1))))
    # Of the pairs of words that the output has, those that the source has too, per shared word.
    words, pairs = (len(source.pieces[at] & output.pieces[at]) for at in (2, 3))
    order = (pairs + 1) / (words + 2)
    copied = (source.text == output.text, source.pieces == output.pieces)
    return [same_script, same_language(source, output), growth, abs(growth), order, *copied]


def _words(source: Profile, output: Profile) -> list[float]:
    removed = [scores for word, scores in source.words.items() if word not in output.words]
    added = [scores for word, scores in output.words.items() if word not in source.words]
    kept = [scores for word, scores in source.words.items() if word in output.words]
    harmless = sum(rarity for toxicity, rarity in removed if toxicity < RUDE_WORD) / 5
    rude = sum(toxicity >= RUDE_WORD for toxicity, _ in removed)
    return [
        *map(math.log1p, (len(removed), len(added), harmless, rude)),
        *(
            max((toxicity for toxicity, _ in scores), default=-1)
            for scores in (removed, added, kept)
        ),
    ]


def _tokens(
    source: Profile, output: Profile, lost: Array, new: Array, partners: Buckets
) -> list[float]:
    toxic = sigmoid(source.token_toxicity / 2 - 1) + 1e-3
    harmless = 1.002 - toxic
    # The vocabulary is in order of frequency.
    rare, rare_after = np.log(source.ids + 10), np.log(output.ids + 10)
    return [
        *(lost @ shares / shares.sum() for shares in (toxic, harmless, rare)),
        new @ rare_after / rare_after.sum(),
        *(math.log1p(lost @ shares) for shares in (harmless, harmless * rare / 8)),
        (lost * harmless).max(),
        _at_peak(lost, source.token_toxicity),
        _at_peak(new, output.token_toxicity),
        math.log1p(new @ sigmoid(output.token_damage)),
        (output.token_damage - source.token_damage[partners]).max(),
    ]


def _at_peak(values: Array, heights: Array) -> float:
    """The value where `heights` peak, smoothed so that float noise cannot make a score jump."""
    shares = np.exp(heights - heights.max())
    return float(values @ shares / shares.sum())


def _ngrams(
    source: Profile, output: Profile, removed: Buckets, added: Buckets, weights: Weights
) -> list[float]:
    toxicity, rarity = weights["toxicity.ngrams"], weights["rarity.ngrams"]
    rude = [np.maximum(toxicity[ngrams], 0).sum() for ngrams in (source.ngrams, removed)]
    rare = [rarity[ngrams].sum() for ngrams in (source.ngrams, output.ngrams, removed)]
    kept = max(0.0, rude[0] - rude[1])
    return [
        *(kept / (rude[0] + 0.1), math.log1p(kept)),
        *(toxicity[ngrams].sum() / math.sqrt(len(ngrams) + 5) for ngrams in (removed, added)),
        *((rare[0] - rare[2]) / (total + 1) for total in rare[:2]),
        *(math.log1p(len(ngrams)) for ngrams in (removed, added)),
    ]


def _against(source: Profile, output: Profile, reference: Profile) -> Array:
    """How near the output is to the reference, and how far the reference itself had to go."""
    numbers: list[float] = []
    for first, second in ((reference, output), (source, reference), (source, output)):
        recall, precision, _ = _match(first, second)
        numbers += [recall[MIDDLE].mean(), precision[MIDDLE].mean(), *_overlaps(first, second)[2:6]]
        numbers.append(first.gists[-1] @ second.gists[-1])
    numbers += [output.toxicity - reference.toxicity, output.fluency - reference.fluency]
    return np.array([*numbers, reference.pieces[2] == output.pieces[2]], np.float32)
