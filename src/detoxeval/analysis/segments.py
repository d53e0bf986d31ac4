"""Views of the segments: as matrices for the tests, and the most extreme rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from detoxeval.stats.resampling import Matrix


def strata(segments: pl.DataFrame, teams: Sequence[str]) -> dict[str, Matrix]:
    """By language, J as a matrix of test rows × `teams`."""
    position = pl.col("team").replace_strict(teams, range(len(teams)), return_dtype=pl.Int64)
    matrices = {}
    for (lang,), in_language in segments.select("lang", "row", "j", position).group_by("lang"):
        rows, row_positions = np.unique(in_language["row"].to_numpy(), return_inverse=True)
        matrix = np.full((len(rows), len(teams)), np.nan)
        matrix[row_positions, in_language["team"].to_numpy()] = in_language["j"].to_numpy()
        if in_language.height != matrix.size or np.isnan(matrix).any():
            raise ValueError(f"A paired test needs one J for each team in each row of '{lang}'.")
        matrices[lang] = matrix
    return matrices


def extremes(segments: pl.DataFrame, each: int) -> pl.DataFrame:
    """Each team's worst and best answered rows in each language, the most extreme first."""
    answered = (
        segments.select("team", "lang", "status", "j")
        .with_row_index("at")
        .filter(pl.col("status") != "missing")
    )
    chosen = (
        answered.with_columns(
            place=pl.col("j").rank("ordinal").over("team", "lang"),
            of=pl.len().over("team", "lang"),
        )
        .filter((pl.col("place") <= each) | (pl.col("place") + each > pl.col("of")))
        .with_columns(best=2 * pl.col("place") > pl.col("of") + 1)
        .sort("best", pl.when("best").then(-pl.col("j")).otherwise("j"), "at")
    )
    return segments[chosen["at"]].with_columns(chosen["best"])
