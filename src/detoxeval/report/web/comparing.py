"""The section in which a reader compares any two systems."""

import math

import polars as pl

from detoxeval.core.languages import NAMES
from detoxeval.core.teams import slug
from detoxeval.protocols.base import JOINT
from detoxeval.report.web import charts
from detoxeval.report.web.parts import Compare, ComparedMetric
from detoxeval.standings.significance import (
    pairwise_p_by_column,
    samples_of,
    testable,
    with_enough_trials,
)
from detoxeval.standings.standings import Standings
from detoxeval.stats.resampling import unit_of

MOST_SYSTEMS = 60
"""Every pair is tested beforehand, which takes time and room by the square of their number."""


def comparison(standings: Standings, segments: pl.DataFrame) -> Compare | None:
    """Every metric's means and tests, by average and by language. None for under two systems."""
    if standings.board.height < 2:
        return None
    protocol, first = standings.origin.protocol, next(iter(standings.rankings.values()))
    # The references come last, so that the two that are compared unasked are the leaders.
    lineup = first.lines.sort(pl.col("rank").is_null(), maintain_order=True).head(MOST_SYSTEMS)
    runs = {team: standings.runs[team] for team in lineup["team"]}
    averages = {
        name: each.languages
        for name, each in standings.rankings.items()
        if [name] != each.languages
    }
    scopes = averages | {lang: [lang] for lang in standings.languages}
    values, settings = testable(segments, protocol), with_enough_trials(first.settings, 1)
    samples = [list(samples_of(values, runs, score).values()) for score in protocol.scores]
    units = [
        1 if score == JOINT else unit_of([values[score].to_numpy()]) for score in protocol.scores
    ]
    metrics = []
    for score, tests in zip(
        protocol.scores, pairwise_p_by_column(samples, units, scopes, settings), strict=True
    ):
        means = (standings.means(languages, score) for languages in scopes.values())
        metrics.append(
            ComparedMetric(
                standings.origin.short_headings[score],
                protocol.higher_is_better(score),
                3 if score == JOINT else protocol.metrics[score].decimals,
                [
                    [round(by_team[team], 9) if team in by_team else None for team in runs]
                    for by_team in means
                ],
                [
                    [list(map(_rounded_up, row[:at])) for at, row in enumerate(p.tolist())]
                    for p in tests.values()
                ],
            )
        )
    note = (
        f"Each difference has its p-value ({first.tests.name}), and is bold if that is at most "
        f"{settings.alpha:g}. They are not corrected for their number, so among many a few are "
        "bold by chance. In an average, a language that a system left out counts as its worst."
    )
    note += f" Only the first {MOST_SYSTEMS} systems are offered." * (
        lineup.height < first.lines.height
    )
    return Compare(
        note,
        [charts.who(line) for line in lineup.iter_rows(named=True)],
        [
            {"key": key, "title": NAMES.get(key) or standings.title(key), "languages": codes}
            for key, codes in scopes.items()
        ],
        len(averages),
        metrics,
        settings.alpha,
        [list(map(slug, teams)) for teams in runs.values()],
    )


def _rounded_up(p: float) -> float:
    """To four decimals, so that no p passes for significant by its rounding."""
    return math.ceil(round(p * 1e4, 6)) / 1e4
