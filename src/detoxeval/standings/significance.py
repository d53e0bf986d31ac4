"""Tests between systems, each of which is one run or the mean of several, on their segments."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from detoxeval.config.schema import Statistics
from detoxeval.protocols.base import JOINT, Corpus
from detoxeval.protocols.registry import ConfiguredProtocol
from detoxeval.standings.leaderboard import Groups
from detoxeval.stats.ranks import trials_needed
from detoxeval.stats.repeats import Sample, estimate, varies
from detoxeval.stats.resampling import Matrix, permutation_p_by_column, unit_of


def strata(segments: pl.DataFrame, teams: Sequence[str], score: str = JOINT) -> dict[str, Matrix]:
    """By language, a score as a matrix of test rows × `teams`."""
    position = pl.col("team").cast(pl.Enum(teams), strict=False).to_physical()
    of_teams = segments.select("lang", "row", score, position).drop_nulls("team")
    matrices = {}
    for (lang,), in_language in of_teams.group_by("lang"):
        rows, row_positions = np.unique(in_language["row"].to_numpy(), return_inverse=True)
        matrix = np.full((len(rows), len(teams)), np.nan)
        matrix[row_positions, in_language["team"].to_numpy()] = in_language[score].to_numpy()
        if in_language.height != matrix.size or np.isnan(matrix).any():
            raise ValueError(f"A paired test needs one J for each team in each row of '{lang}'.")
        matrices[lang] = matrix
    return matrices


def samples_of(
    segments: pl.DataFrame, runs: Mapping[str, Sequence[str]], score: str = JOINT
) -> dict[str, Sample]:
    """The scores of each system, given the teams that are its `runs`."""
    teams = [team for members in runs.values() for team in members]
    scores = strata(segments, teams, score) if teams else {}
    return {
        system: {
            lang: matrix[:, list(map(teams.index, members))] for lang, matrix in scores.items()
        }
        for system, members in runs.items()
    }


def testable(segments: pl.DataFrame, protocol: ConfiguredProtocol) -> pl.DataFrame:
    """Segments in which each metric's figure is the mean of its rows, as the tests need."""
    for metric in protocol.side_metrics:
        if metric.corpus and segments.height:
            slices = segments.partition_by("team", "lang")
            segments = pl.concat(
                part.with_columns(pl.Series(metric.name, _pseudo_values(part, metric.corpus)))
                for part in slices
            )
    return segments


def _pseudo_values(segments: pl.DataFrame, corpus: Corpus) -> Matrix:
    """Each row's jackknife value, from the corpus score without it. Their mean is the score."""
    counts = segments.select(corpus.counts).to_numpy().astype(np.int64)
    without = np.array([corpus.score(sums) for sums in (counts.sum(0) - counts).tolist()])
    whole = corpus.score(counts.sum(0).tolist())
    return np.asarray(whole + (len(counts) - 1) * (without.mean() - without))


def pairwise_p(samples: Sequence[Sample], languages: Sequence[str], settings: Statistics) -> Matrix:
    """The two-sided p-value of every pair, on the mean J over `languages`.

    Where no runs vary, only the rows are uncertain, and the permutation test is exact.
    """
    return _p_values([samples], [1], {"": languages}, settings)[0][""]


def p_by_score(
    segments: pl.DataFrame,
    runs: Mapping[str, Sequence[str]],
    scores: Sequence[str],
    columns: Groups,
    settings: Statistics,
) -> dict[str, dict[str, Matrix]]:
    """`pairwise_p` by score, and by each column's mean over its languages.

    `segments` must be `testable`.
    """
    samples = [list(samples_of(segments, runs, score).values()) for score in scores]
    units = [1 if score == JOINT else unit_of([segments[score].to_numpy()]) for score in scores]
    return dict(zip(scores, _p_values(samples, units, columns, settings), strict=True))


def _p_values(
    scores: Sequence[Sequence[Sample]],
    units: Sequence[float],
    columns: Groups,
    settings: Statistics,
) -> list[dict[str, Matrix]]:
    languages = list({lang for codes in columns.values() for lang in codes})
    strata = [
        {lang: matrix / unit for lang, matrix in mean_strata(samples, languages).items()}
        for samples, unit in zip(scores, units, strict=True)
    ]
    tests = permutation_p_by_column(strata, columns, settings.trials, settings.seed)
    for samples, by_column in zip(scores, tests, strict=True):
        for column, p in by_column.items():
            _count_the_runs(p, [{lang: each[lang] for lang in columns[column]} for each in samples])
    return tests


def _count_the_runs(p: Matrix, samples: Sequence[Sample]) -> None:
    """Replace the p-values of the pairs in which some runs vary."""
    varying = list(map(varies, samples))
    for first, second in combinations(range(len(samples)), 2):
        if varying[first] or varying[second]:
            p[first, second] = p[second, first] = estimate(samples[first], samples[second]).p


def mean_strata(samples: Sequence[Sample], languages: Sequence[str]) -> Mapping[str, Matrix]:
    """By language, a matrix of rows × systems, with the mean of each system's runs."""
    if not samples:
        return dict.fromkeys(languages, np.empty((1, 0)))
    return {lang: np.column_stack([each[lang].mean(1) for each in samples]) for lang in languages}


def with_enough_trials(settings: Statistics, pairs: int) -> Statistics:
    """`settings`, with the trials raised to what testing this many pairs needs.

    With too few trials no p is small enough, and every team would seem to tie.
    """
    needed = trials_needed(pairs if settings.correction == "holm" else 1, settings.alpha)
    return settings.model_copy(update={"trials": max(settings.trials, needed)})
