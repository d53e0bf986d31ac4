"""The segments as the matrices that the tests take."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from detoxeval.protocols.base import JOINT, Corpus
from detoxeval.protocols.registry import ConfiguredProtocol
from detoxeval.stats.repeats import Sample
from detoxeval.stats.resampling import Matrix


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
