"""How well a metric agrees with people, in the sample and in bootstrap resamples of its sources.

Scores are matrices of sources × systems, with NaN where a system has no label. `weights` says how
often each source is drawn, a row for each resample, and each statistic gives a value for each row.
The pairwise accuracies are those of mt-metrics-eval, which WMT ranks metrics by.
"""

from collections.abc import Sequence

import numpy as np

from detoxeval.stats.resampling import Matrix

CORRELATIONS = ("spearman", "pearson", "kendall")
STATISTICS = {
    "segment": (*CORRELATIONS, "pairwise_accuracy"),
    "system": (*CORRELATIONS, "pairwise_accuracy", "soft_pairwise_accuracy"),
}

# Each resample of soft pairwise accuracy is a permutation test of every pair, so it gets fewer.
SOFT_RESAMPLES = 200
_SOFT_TRIALS = 1_000
_CELLS_AT_ONCE = 1 << 21
_DECIMALS = 12  # Equal means must tie, whatever order they were summed in.


def source_weights(name: str, sources: int, resamples: int, seed: int) -> Matrix:
    """How often each resample draws each source. The first row is the sample itself."""
    chance = np.random.default_rng([seed, 2, *name.encode()])
    drawn = chance.multinomial(sources, np.full(sources, 1 / sources), resamples)
    return np.vstack([np.ones(sources), drawn])


def by_segment(human: Matrix, metric: Matrix, weights: Matrix) -> dict[str, Matrix]:
    """The statistics of agreement on single outputs.

    Correlations are over all segments. Pairwise accuracy compares systems on one source.
    """
    source, system = np.nonzero(~np.isnan(human))
    x, y = human[source, system], metric[source, system]
    pearson, spearman = [], []
    for chunk in np.array_split(weights, 1 + len(weights) * len(x) // _CELLS_AT_ONCE):
        times = chunk[:, source]
        pearson.append(_pearson(x, y, times))
        spearman.append(_pearson(_ranks(x, times), _ranks(y, times), times))
    return {
        "spearman": np.concatenate(spearman),
        "pearson": np.concatenate(pearson),
        "kendall": _kendall(x, y, source, weights),
        "pairwise_accuracy": _accuracy_with_ties(_gaps(human), _gaps(metric), weights),
    }


def by_system(
    human: Sequence[Matrix], metric: Matrix, weights: Matrix, seed: int
) -> dict[str, Matrix]:
    """The statistics of agreement on the systems' means.

    A system's human score is the product of the means of `human`, as its human J is.
    """
    x = np.prod([_means(scores, weights) for scores in human], axis=0).round(_DECIMALS)
    y = _means(metric, weights).round(_DECIMALS)
    first, second, even = np.sign(_gaps(x)), np.sign(_gaps(y)), np.ones_like(x)
    # The sum of a system's signs against all others is its mid-rank, scaled and shifted.
    ranks = [np.sign(means[:, :, None] - means[:, None]).sum(2) for means in (x, y)]
    untied = np.abs(first).sum(1) * np.abs(second).sum(1)
    soft = _soft_accuracy(np.prod(human, axis=0), metric, weights[: SOFT_RESAMPLES + 1], seed)
    return {
        "spearman": _pearson(ranks[0], ranks[1], even),
        "pearson": _pearson(x, y, even),
        "kendall": _ratio((first * second).sum(1), np.sqrt(untied)),
        "pairwise_accuracy": np.where(np.isnan(first), np.nan, first == second).mean(1),
        "soft_pairwise_accuracy": soft,
    }


def _ratio(above: Matrix, below: Matrix) -> Matrix:
    return np.asarray(
        np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 1e-12)
    )


def _means(scores: Matrix, weights: Matrix) -> Matrix:
    return _ratio(weights @ np.nan_to_num(scores), weights @ ~np.isnan(scores))


def _gaps(scores: Matrix) -> Matrix:
    first, second = np.triu_indices(scores.shape[1], 1)
    return scores[:, first] - scores[:, second]


def _pearson(x: Matrix, y: Matrix, weights: Matrix) -> Matrix:
    total = weights.sum(1, keepdims=True)
    x, y = (side - (side * weights).sum(1, keepdims=True) / total for side in (x, y))
    spread = (weights * x * x).sum(1) * (weights * y * y).sum(1)
    return _ratio((weights * x * y).sum(1), np.sqrt(spread))


def _ranks(values: Matrix, weights: Matrix) -> Matrix:
    """Mid-ranks, less a half, when each value occurs as often as its weight says."""
    order = np.argsort(values)
    _, starts = np.unique(values[order], return_index=True)
    counts = np.add.reduceat(weights[:, order], starts, axis=1)
    _, group = np.unique(values, return_inverse=True)
    return np.asarray((counts.cumsum(1) - counts / 2)[:, group])


def _kendall(x: Matrix, y: Matrix, source: np.ndarray, weights: Matrix) -> Matrix:
    """Kendall's tau-b. Pairs are counted once for each two sources; a resample only weighs them."""
    starts = np.flatnonzero(np.diff(source, prepend=-1))
    counts = np.empty((3, len(starts), len(starts)))
    by_source = zip(np.split(x, starts[1:]), np.split(y, starts[1:]), strict=True)
    for at, (source_x, source_y) in enumerate(by_source):
        first, second = np.sign(source_x[:, None] - x), np.sign(source_y[:, None] - y)
        for kind, pairs in enumerate((first * second, np.abs(first), np.abs(second))):
            counts[kind, at] = np.add.reduceat(pairs.sum(0), starts)
    used = weights[:, source[starts]]
    lead, untied_x, untied_y = (((used @ count) * used).sum(1) for count in counts)
    return _ratio(lead, np.sqrt(untied_x * untied_y))


def _accuracy_with_ties(human: Matrix, metric: Matrix, weights: Matrix) -> Matrix:
    """Pairwise accuracy: (concordant + tied in both) / pairs, for each source.

    The metric ties within the margin that gives it the best value in the sample.
    """
    known = ~np.isnan(human)
    pairs = known.sum(1)
    if not pairs.any():
        return np.full(len(weights), np.nan)
    concordant, tied, size = human * metric > 0, human == 0, np.abs(metric)
    gain = ((tied.astype(float) - concordant) / np.maximum(1, pairs)[:, None])[known]
    margins, groups = np.unique(np.append(size[known], 0.0), return_inverse=True)
    margin = margins[np.bincount(groups, np.append(gain, 0.0)).cumsum().round(_DECIMALS).argmax()]
    right = np.where(size <= margin, tied, concordant).sum(1) / np.maximum(1, pairs)
    return _ratio(weights @ right, weights @ (pairs > 0))


def _soft_accuracy(human: Matrix, metric: Matrix, weights: Matrix, seed: int) -> Matrix:
    """1 − the mean gap between the two one-sided permutation p-values of each pair of systems."""
    shared = ~np.isnan(_gaps(human)).all(0)
    if not shared.any():
        return np.full(len(weights), np.nan)
    gaps = np.nan_to_num(np.hstack([_gaps(scores)[:, shared] for scores in (human, metric)]))
    swaps = np.random.default_rng([seed, 3]).integers(2, size=(_SOFT_TRIALS, len(gaps)))
    values = []
    for times in weights:
        # A trial is at least as extreme if what it swaps sums to 0 or less.
        swapped = swaps.astype(float) @ np.repeat(gaps, times.astype(int), axis=0)
        by_people, by_metric = np.split((swapped <= 1e-9).mean(0), 2)
        values.append(1 - np.abs(by_people - by_metric).mean())
    return np.array(values)
