"""One average as a ranking: who is first, and which differences are real."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from detoxeval.analysis.leaderboard import TIE_DECIMALS, mean
from detoxeval.analysis.roster import places
from detoxeval.config.publishing import Statistics
from detoxeval.stats.consensus import kemeny
from detoxeval.stats.ranks import Beats, clusters, holm, rank_ranges, trials_needed
from detoxeval.stats.resampling import Matrix, permutation_p

PLACES = ("rank", "rank_from", "rank_to", "cluster", "consensus")


@dataclass(frozen=True)
class Ranking:
    """The teams in the order of one leaderboard column, with the tests between each pair."""

    column: str
    languages: list[str]
    lines: pl.DataFrame
    """The lineup, with the columns of `PLACES`. They are null for a line that does not compete."""
    p: Matrix
    """The uncorrected p-value of every pair of `lines`."""
    adjusted: Matrix
    """The p-value of every pair of `rivals`, after any correction."""
    beats: Beats
    """For every pair of `rivals`, whether the first is significantly better."""
    settings: Statistics
    """The tests' settings, with the number of trials that were really made."""

    @property
    def rivals(self) -> pl.DataFrame:
        """The lines that compete for a rank."""
        return self.lines.filter(pl.col("rank").is_not_null())

    @property
    def signature(self) -> str:
        """The tests' settings, as the string that stands beside their results."""
        used = self.settings
        return (
            f"seed:{used.seed}|resamples:{used.resamples}|trials:{used.trials}"
            f"|alpha:{used.alpha:g}|correction:{used.correction}"
        )

    def pairs(self) -> pl.DataFrame:
        """The difference and the p-values of each pair of lines, the higher line first."""
        competing = np.flatnonzero(self.lines["rank"].is_not_null().to_numpy())
        adjusted = np.full(self.p.shape, np.nan)
        adjusted[np.ix_(competing, competing)] = self.adjusted
        higher, lower = np.triu_indices(self.lines.height, 1)
        teams, values = self.lines["team"], self.lines[self.column].fill_null(0.0)
        columns = {
            "team": teams.gather(higher),
            "other": teams.gather(lower),
            "difference": values.gather(higher) - values.gather(lower),
            "p": self.p[higher, lower],
            "p_adjusted": pl.Series(adjusted[higher, lower], nan_to_null=True),
        }
        significant = pl.col("p_adjusted") <= self.settings.alpha
        return pl.DataFrame(columns).with_columns(significant=significant)

    def upsets(self) -> dict[str, list[str]]:
        """The languages without which the winner would lose, and who would then be first."""
        rivals = self.rivals
        if len(self.languages) < 2 or rivals.is_empty():
            return {}
        new_leaders = {}
        for lang in self.languages:
            others = rivals.select(other for other in self.languages if other != lang)
            means_without = pl.Series(map(mean, others.fill_null(0.0).rows())).round(TIE_DECIMALS)
            leaders = rivals.filter(means_without == means_without.max())
            if 1 not in leaders["rank"]:
                new_leaders[lang] = leaders["name"].to_list()
        return new_leaders


def rank(
    lineup: pl.DataFrame, column: str, strata: Mapping[str, Matrix], settings: Statistics
) -> Ranking:
    """Rank a lineup by `column`, and test every pair of its teams.

    `strata` has the languages that `column` averages, with teams in the order of `lineup`.
    """
    ranks = places(lineup, column)
    competing = np.flatnonzero([team in ranks for team in lineup["team"]])
    rivals, upper = lineup[competing], np.triu_indices(len(competing), 1)
    corrected = settings.correction == "holm"
    settings = with_enough_trials(settings, len(upper[0]))
    p = permutation_p(strata, settings.trials, settings.seed)
    adjusted = p[np.ix_(competing, competing)]
    if corrected:
        adjusted[upper] = adjusted.T[upper] = holm(adjusted[upper])
    values = rivals[column].to_numpy()
    beats = (adjusted <= settings.alpha) & (values[:, None] > values)
    votes = rivals.select(list(strata)).fill_null(0.0).to_numpy().round(TIE_DECIMALS)
    place_columns: tuple[Iterable[int | None], ...] = (
        [ranks[team] for team in rivals["team"]],
        *rank_ranges(beats),
        clusters(beats),
        kemeny(votes, settings.consensus_seconds),
    )
    standing = rivals.select("team").with_columns(
        pl.Series(name, place_column, pl.Int64)
        for name, place_column in zip(PLACES, place_columns, strict=True)
    )
    lines = lineup.join(standing, on="team", how="left", maintain_order="left")
    return Ranking(column, list(strata), lines, p, adjusted, beats, settings)


def with_enough_trials(settings: Statistics, pairs: int) -> Statistics:
    """`settings`, with the trials raised to what testing this many pairs needs.

    With too few trials no p is small enough, and every team would seem to tie.
    """
    needed = trials_needed(pairs if settings.correction == "holm" else 1, settings.alpha)
    return settings.model_copy(update={"trials": max(settings.trials, needed)})
