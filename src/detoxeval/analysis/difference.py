"""Two systems on one test set: by how much they differ, how surely, and in which rows."""

from dataclasses import dataclass

import polars as pl

from detoxeval.analysis.leaderboard import Groups, groups_present, mean, order_languages
from detoxeval.analysis.ranking import with_enough_trials
from detoxeval.analysis.segments import strata
from detoxeval.analysis.standings import bootstrap_bounds
from detoxeval.config.publishing import Statistics
from detoxeval.stats.resampling import permutation_p

OVERALL = "All languages"


@dataclass(frozen=True)
class Difference:
    """How two systems differ: in their mean J, and in the rows that decide it."""

    means: pl.DataFrame
    """`column, a, b, difference, low, high, p` for `OVERALL`, each average and each language."""
    rows: pl.DataFrame
    """`lang, row, source, output_a, output_b, j_a, j_b, share` for the rows that the leader wins.

    `share` is a row's part of all that the leader gains, and the largest comes first.
    """


def difference(
    a: pl.DataFrame, b: pl.DataFrame, groups: Groups, settings: Statistics
) -> Difference:
    """A − B, from each one's segments. A language that a system left out counts as 0."""
    settings = with_enough_trials(settings, 1)
    both = pl.concat([a.with_columns(team=pl.lit("a")), b.with_columns(team=pl.lit("b"))])
    scores = strata(both, ["a", "b"])
    languages = order_languages(list(scores), groups)
    averages = {name: codes for name, codes in groups_present(groups, languages).items() if codes}
    columns = {OVERALL: languages} | averages | {lang: [lang] for lang in languages}
    gaps = {lang: j[:, :1] - j[:, 1:] for lang, j in scores.items()}
    bounds = bootstrap_bounds(gaps, columns, settings)
    means = []
    for column, codes in columns.items():
        averaged = {lang: scores[lang] for lang in codes}
        first, second = (
            mean([mean(j[:, at].tolist()) for j in averaged.values()]) for at in (0, 1)
        )
        low, high = (first - second + bounds[column][:, 0]).tolist()
        p = float(permutation_p(averaged, settings.trials, settings.seed)[0, 1])
        means.append((column, first, second, first - second, low, high, p))
    frame = pl.DataFrame(
        means, ["column", "a", "b", "difference", "low", "high", "p"], orient="row"
    )
    return Difference(frame, _deciding_rows(a, b, a_leads=frame["difference"][0] >= 0))


def _deciding_rows(a: pl.DataFrame, b: pl.DataFrame, *, a_leads: bool) -> pl.DataFrame:
    """The rows in which the leader scores higher, each with its share of the leader's gain."""
    rows = a.select("lang", "row", "source", output_a="output", j_a="j").join(
        b.select("row", output_b="output", j_b="j"), on="row"
    )
    # Languages weigh alike, so a row of a small language moves the mean more.
    gain = (pl.col("j_a") - pl.col("j_b")) * (1 if a_leads else -1) / pl.len().over("lang")
    return (
        rows.with_columns(share=gain)
        .filter(pl.col("share") > 0)
        .sort("share", "row", descending=[True, False])
        .with_columns(pl.col("share") / pl.col("share").sum())
        .select("lang", "row", "source", "output_a", "output_b", "j_a", "j_b", "share")
    )
