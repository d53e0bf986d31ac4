"""What the heads make of one text alone: its language, its toxicity and its fluency."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from detoxeval.core.languages import script_counts
from detoxeval.models.base import Ids
from detoxeval.models.lite.encoding import MIDDLE
from detoxeval.models.lite.heads import Array, Weights, perceptron
from detoxeval.models.lite.ngrams import Buckets, fold, hashed_ngrams, ngram_sets

# Chinese and Japanese have no spaces, so two characters stand for a word.
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s!-/:-@\u3040-\u9fff]+")
_ENDED = re.compile(r"[.!?。！？።।؟]\s*$")
RUDE_WORD = 0.3
"""From this score on, a word counts as toxic."""


@dataclass(frozen=True)
class Profile:
    """All that is known of one text before it is compared with another."""

    text: str
    ids: Ids
    middle: Array
    directions: Array
    """(layer, token, width), each of length 1."""
    gists: Array
    """(layer, width): the direction of the tokens' mean."""
    ngrams: Buckets
    pieces: list[set[object]]
    """Its characters, trigrams, words and pairs of words."""
    scripts: Counter[str]
    words: dict[str, tuple[float, float]]
    """Each word's toxicity and rarity."""
    languages: Array
    token_toxicity: Array
    token_damage: Array
    """How much each token looks as if it stood at an edit."""
    toxicity: float
    fluency: float
    """Like `toxicity`, a logit."""
    traits: Array
    """All the numbers about it that a comparison reads."""


def profiles(
    texts: Sequence[str], ids: Sequence[Ids], states: Sequence[Array], weights: Weights
) -> list[Profile]:
    """The profile of each text, from its token ids and the encoder's states."""
    words = [_WORD.findall(fold(text)) for text in texts]
    scores = word_scores(sorted({word for text_words in words for word in text_words}), weights)
    return [
        _profile(
            texts[at],
            ids[at],
            states[at],
            ngrams,
            {word: scores[word] for word in words[at]},
            weights,
        )
        for at, ngrams in enumerate(ngram_sets(texts))
    ]


def token_head(middle: Array, weights: Weights, name: str) -> tuple[Array, float]:
    """Run a head: each token's values, and the text's logit from their maxima and their means."""
    if len(weights[f"{name}.hidden"]) > middle.shape[1]:
        middle = with_next(middle)
    values = perceptron(middle, weights, name)
    pooled = np.concatenate([values.max(0), values.mean(0), [1]])
    return values, float(pooled @ weights[f"{name}.pool"])


def with_next(middle: Array) -> Array:
    """Put each token's state beside the next's, since a word cut out shows between two."""
    return np.hstack([middle, np.roll(middle, -1, 0)])


def toxicity_opinions(ngrams: Buckets, middle: Array, weights: Weights) -> tuple[Array, Array]:
    """The text's toxicity by its characters and by its tokens, and each token's part in it."""
    values, meant = token_head(middle, weights, "toxicity")
    spelled = weights["toxicity.ngrams"][ngrams].sum() / np.sqrt(len(ngrams))
    parts = values @ weights["toxicity.pool"][:-1].reshape(2, -1).sum(0)
    return np.array([spelled, meant], np.float32), parts


def word_scores(words: list[str], weights: Weights) -> dict[str, tuple[float, float]]:
    """Each word's toxicity and rarity, by its n-grams."""
    if not words:
        return {}
    rows, columns = hashed_ngrams(words)
    sizes = np.bincount(rows)
    toxicity = np.bincount(rows, weights["toxicity.ngrams"][columns]) / np.sqrt(sizes)
    rarity = np.bincount(rows, weights["rarity.ngrams"][columns]) / sizes
    return dict(zip(words, zip(toxicity.tolist(), rarity.tolist(), strict=True), strict=True))


def _profile(
    text: str,
    ids: Ids,
    states: Array,
    ngrams: Buckets,
    words: dict[str, tuple[float, float]],
    weights: Weights,
) -> Profile:
    middle, folded = states[MIDDLE], fold(text)
    opinions, token_toxicity = toxicity_opinions(ngrams, middle, weights)
    values, fluency = token_head(middle, weights, "fluency")
    damage, rarity = values[:, 0], weights["rarity.ngrams"][ngrams]
    rudest = np.sort([-1, -1, *(toxicity for toxicity, _ in words.values())])
    spaced = folded.split()
    trigrams: set[object] = {folded[at : at + 3] for at in range(max(1, len(folded) - 2))}
    traits = [
        *opinions,
        *rudest[-2:],
        np.log1p(np.maximum(rudest - RUDE_WORD, 0).sum()),
        *np.sort(token_toxicity)[-2:],
        *(fluency, damage.max(), damage.mean(), damage[-2:].max()),
        *(rarity.mean(), (rarity > 10).mean()),
        *(np.log(len(ids)), len(trigrams) / max(1, len(folded) - 2)),
        *(text[:1].isupper(), sum(map(str.isupper, text)) / (len(text) + 1)),
        *(bool(_ENDED.search(text)), "  " in text, "?" in folded),
        *(np.log1p(folded.count(mark)) for mark in "!,"),
    ]
    return Profile(
        text=text,
        ids=ids,
        middle=middle,
        directions=_unit(states),
        gists=_unit(states.mean(1)),
        ngrams=ngrams,
        pieces=[set(folded), trigrams, set(spaced), set(pairwise(["", *spaced, ""]))],
        scripts=script_counts(folded),
        words=words,
        languages=_languages(ngrams, weights["language.ngrams"]),
        token_toxicity=token_toxicity,
        token_damage=damage,
        toxicity=float(np.append(opinions, 1) @ weights["toxicity.mix"]),
        fluency=fluency,
        traits=np.array(traits, np.float32),
    )


def _languages(ngrams: Buckets, table: Array) -> Array:
    logits = table[ngrams % len(table)].sum(0) / np.sqrt(len(ngrams))
    chances = np.exp(logits - logits.max())
    return np.asarray(chances / chances.sum(), np.float32)


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None])
