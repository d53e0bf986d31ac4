"""One average as a ranking: who is first, and which differences are real."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from detoxeval.config.schema import Statistics
from detoxeval.standings.leaderboard import TIE_DECIMALS, mean, ranks
from detoxeval.standings.roster import places
from detoxeval.standings.significance import with_enough_trials
from detoxeval.stats.ranks import Beats, clusters, holm, kemeny, rank_ranges
from detoxeval.stats.resampling import Matrix

PLACES = ("rank", "rank_from", "rank_to", "cluster", "consensus")


@dataclass(frozen=True)
class Tests:
    """The tests between every two of some teams."""

    name: str
    p: Matrix
    """The uncorrected p-values."""
    differences: Matrix | None = None
    rows: Matrix | None = None
    """Where teams have different rows: each pair's difference in those that both have, and their
    number."""
    signature: str = ""
    """What it adds to the settings' signature."""


Tester = Callable[[list[str], Statistics], Tests]


@dataclass(frozen=True)
class Ranking:
    """The teams in the order of one leaderboard column, with the tests between each pair."""

    column: str
    languages: list[str]
    lines: pl.DataFrame
    """`team, name, kind, unranked`, J under `column` and each language, and the `PLACES`.

    J is null where a line did not enter, and the places are if it does not compete.
    """
    tests: Tests
    """Those of every pair of `lines`."""
    adjusted: Matrix
    """The p-value of every pair of `rivals`, after any correction."""
    beats: Beats
    """For every pair of `rivals`, whether the first is significantly better."""
    settings: Statistics
    """The tests' settings, with the number of trials that were really made."""

    @cached_property
    def by_team(self) -> dict[str, dict[str, Any]]:
        """The `lines`, in their order."""
        return {line["team"]: line for line in self.lines.iter_rows(named=True)}

    @cached_property
    def rivals(self) -> pl.DataFrame:
        """The lines that compete for a rank."""
        return self.lines.filter(pl.col("rank").is_not_null())

    @property
    def signature(self) -> str:
        """The tests' settings, as the string that stands beside their results."""
        used = self.settings
        return (
            f"seed:{used.seed}|resamples:{used.resamples}|trials:{used.trials}"
            f"|alpha:{used.alpha:g}|correction:{used.correction}{self.tests.signature}"
        )

    def pairs(self) -> pl.DataFrame:
        """The difference and the p-values of each two lines with a value, the higher first."""
        teams, values = self.lines["team"], self.lines[self.column]
        competing = np.flatnonzero(self.lines["rank"].is_not_null().to_numpy())
        adjusted = np.full(self.tests.p.shape, np.nan)
        adjusted[np.ix_(competing, competing)] = self.adjusted
        higher, lower = np.triu_indices(values.count(), 1)  # Lines without a value come last.
        columns = {
            "team": teams.gather(higher),
            "other": teams.gather(lower),
            "difference": values.gather(higher) - values.gather(lower),
            "p": self.tests.p[higher, lower],
            "p_adjusted": pl.Series(adjusted[higher, lower], nan_to_null=True),
        }
        if self.tests.differences is not None and self.tests.rows is not None:
            shared = pl.Series(self.tests.differences[higher, lower], nan_to_null=True)
            columns |= {"difference": shared, "rows": self.tests.rows[higher, lower].astype(int)}
        significant = pl.col("p_adjusted") <= self.settings.alpha
        return pl.DataFrame(columns).with_columns(significant=significant)

    def upsets(self) -> dict[str, list[str]]:
        """The languages without which the winner would lose, and who would then be first."""
        rivals = self.rivals.rows(named=True)
        if len(self.languages) < 2 or not rivals:
            return {}
        new_leaders = {}
        for lang in self.languages:
            others = [other for other in self.languages if other != lang]
            means = {line["team"]: mean([line[each] or 0.0 for each in others]) for line in rivals}
            places_without = ranks(means, means)
            leaders = [line for line in rivals if places_without[line["team"]] == 1]
            if all(line["rank"] != 1 for line in leaders):
                new_leaders[lang] = [line["name"] for line in leaders]
        return new_leaders


def rank(
    lineup: pl.DataFrame,
    column: str,
    languages: list[str],
    test: Tester,
    settings: Statistics,
) -> Ranking:
    """Rank a lineup by `column`, the mean over `languages`, and test every pair of its teams."""
    placed = places(lineup, column)
    competing = np.flatnonzero([team in placed for team in lineup["team"]])
    rivals, upper = lineup[competing], np.triu_indices(len(competing), 1)
    settings = with_enough_trials(settings, len(upper[0]))
    tests = test(lineup["team"].to_list(), settings)
    adjusted = tests.p[np.ix_(competing, competing)]
    if settings.correction == "holm":
        adjusted[upper] = adjusted.T[upper] = holm(adjusted[upper])
    values = rivals[column].to_numpy()
    leads = values[:, None] > values
    if tests.differences is not None:
        leads = tests.differences[np.ix_(competing, competing)] > 0
    beats = (adjusted <= settings.alpha) & leads
    votes = rivals.select(languages).fill_null(0.0).to_numpy().round(TIE_DECIMALS)
    place_columns: tuple[Iterable[int | None], ...] = (
        [placed[team] for team in rivals["team"]],
        *rank_ranges(beats),
        clusters(beats),
        kemeny(votes, settings.consensus_seconds),
    )
    standing = rivals.select("team").with_columns(
        pl.Series(name, place_column, pl.Int64)
        for name, place_column in zip(PLACES, place_columns, strict=True)
    )
    lines = lineup.join(standing, on="team", how="left", maintain_order="left")
    return Ranking(column, languages, lines, tests, adjusted, beats, settings)
