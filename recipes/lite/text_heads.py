"""Fit the heads that read one text: language, toxicity and fluency. No label of a pair is used."""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

import numpy as np
import polars as pl
import torch
from scipy.sparse import csr_matrix, diags
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from detoxeval.models.base import Ids
from detoxeval.models.lite.heads import Array, Weights
from detoxeval.models.lite.ngrams import BUCKETS, hashed_ngrams, ngram_sets
from detoxeval.models.lite.profiles import toxicity_opinions, with_next
from recipes.lite.descent import descend, exported

Encode = Callable[[Sequence[str]], tuple[list[Ids], list[Array]]]
"""Texts to their ids and their middle states."""

_LANGUAGE_BUCKETS = 1 << 15
_LANGUAGE_SHARPNESS = 4  # From a margin to about a logit.
_VALUES = 32


class _TokenHead(nn.Module):
    """The trainable form of `profiles.token_head`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(width, 128), nn.Linear(128, _VALUES)
        self.pool = nn.Linear(2 * _VALUES, 1)

    def forward(self, texts: Sequence[Array]) -> tuple[Tensor, Tensor]:
        values = self.output(self.hidden(torch.from_numpy(np.concatenate(texts)).float()).relu())
        owners = torch.repeat_interleave(torch.tensor([len(states) for states in texts]))
        pooled = [
            values.new_zeros(len(texts), _VALUES).scatter_reduce(
                0, owners[:, None].expand_as(values), values, how, include_self=False
            )
            for how in ("amax", "mean")
        ]
        return values, self.pool(torch.cat(pooled, 1))[:, 0]

    def weights(self, name: str) -> dict[str, Array]:
        pool = torch.cat([self.pool.weight[0], self.pool.bias]).detach().numpy()
        return exported(name, self.hidden, self.output) | {f"{name}.pool": pool}


def fit_languages(texts: pl.DataFrame, seed: int) -> dict[str, Array]:
    """Fit a linear classifier of languages over hashed n-grams."""
    rows, columns = hashed_ngrams(texts["text"].to_list())
    amounts = 1 / np.sqrt(np.bincount(rows))[rows]
    matrix = csr_matrix(
        (amounts, (rows, columns % _LANGUAGE_BUCKETS)), (texts.height, _LANGUAGE_BUCKETS)
    )
    model = LinearSVC(C=0.5, tol=1e-2, fit_intercept=False, random_state=seed)
    return {"language.ngrams": _LANGUAGE_SHARPNESS * model.fit(matrix, texts["lang"]).coef_.T}


def fit_toxicity(texts: pl.DataFrame, encode: Encode, seed: int) -> dict[str, Array]:
    """Fit two opinions of toxicity on the same texts, and their mix on texts that neither saw."""
    taught, mixed = texts.filter(~pl.col("part").is_in(["test", "mix"])), texts.filter(part="mix")
    weights = _fit_ngrams(taught["text"].to_list(), taught["toxic"].to_numpy(), seed)
    _, states = encode(taught["text"].to_list())
    labels = torch.tensor(taught["toxic"].to_list(), dtype=torch.float32)
    torch.manual_seed(seed)
    head = _TokenHead(states[0].shape[1])

    def loss(batch: list[int]) -> Tensor:
        return cross_entropy(head([states[at] for at in batch])[1], labels[batch])

    descend(head, loss, examples=len(states), epochs=3, batch_size=64, rate=4e-3)
    weights |= head.weights("toxicity")
    mix = LogisticRegression().fit(
        opinions(mixed["text"].to_list(), encode, weights), mixed["toxic"]
    )
    return weights | {"toxicity.mix": np.append(mix.coef_[0], mix.intercept_)}


def opinions(texts: Sequence[str], encode: Encode, weights: Weights) -> Array:
    """Each text's toxicity by its characters and by its tokens: texts × 2."""
    read = zip(ngram_sets(texts), encode(texts)[1], strict=True)
    return np.stack([toxicity_opinions(ngrams, middle, weights)[0] for ngrams, middle in read])


def _fit_ngrams(texts: Sequence[str], toxic: Array, seed: int) -> dict[str, Array]:
    """An SVM over n-grams scaled by their naive Bayes odds (Wang and Manning, 2012)."""
    rows, columns = hashed_ngrams(texts)
    matrix = csr_matrix((np.ones(len(rows)), (rows, columns)), (len(texts), BUCKETS))
    rude, polite = (
        np.bincount(columns[toxic[rows] == label], minlength=BUCKETS) + 1 for label in (1, 0)
    )
    odds = np.abs(np.log(rude / rude.sum() / (polite / polite.sum()))) + 0.25
    model = LinearSVC(C=0.5, tol=1e-2, random_state=seed).fit(
        normalize(matrix) @ diags(odds), toxic
    )
    return {
        "toxicity.ngrams": (model.coef_[0] * odds).astype(np.float32),
        # Rounded, since exact counts of rare n-grams would say more of the texts than is needed.
        "rarity.ngrams": np.log(len(texts) / (rude + polite - 1)).round().astype(np.float32),
    }


def fit_fluency(pairs: Sequence[tuple[str, str]], encode: Encode, seed: int) -> dict[str, Array]:
    """Fit a head to tell a sound text from its damaged copy, and to point at the damage."""
    texts = sorted({text for pair in pairs for text in pair})
    encoded = encode(texts)
    ids, states = (
        dict(zip(texts, encoded[0], strict=True)),
        dict(zip(texts, encoded[1], strict=True)),
    )
    marks = [torch.from_numpy(_edited(ids[sound], ids[damaged])) for sound, damaged in pairs]
    torch.manual_seed(seed)
    head = _TokenHead(2 * states[texts[0]].shape[1])

    def loss(batch: list[int]) -> Tensor:
        (_, sound), (values, damaged) = (
            head([with_next(states[pairs[at][side]]) for at in batch]) for side in (0, 1)
        )
        logits = torch.cat([sound, -damaged, sound - damaged, sound - damaged])
        tokens = cross_entropy(values[:, 0], torch.cat([marks[at] for at in batch]))
        return cross_entropy(logits, torch.ones_like(logits)) + tokens

    descend(head, loss, examples=len(pairs), epochs=4, batch_size=64, rate=4e-3)
    return head.weights("fluency")


def _edited(sound: Ids, damaged: Ids) -> Array:
    marks = np.zeros(len(damaged), np.float32)
    matcher = SequenceMatcher(None, sound.tolist(), damaged.tolist(), autojunk=False)
    for change, _, _, start, end in matcher.get_opcodes():
        if change != "equal":
            marks[max(0, start - 1) : max(start, end)] = 1
    return marks
