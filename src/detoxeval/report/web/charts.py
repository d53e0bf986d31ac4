"""The charts as data, for the page and for the PDF and SVG files alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from string import ascii_lowercase
from typing import Any

import numpy as np

from detoxeval.core.languages import NAMES
from detoxeval.core.teams import slug
from detoxeval.protocols.base import JOINT
from detoxeval.report import captions
from detoxeval.report.text import visible
from detoxeval.report.web.parts import Duels, Point, Scatter, Who
from detoxeval.standings.details import MOST_SYSTEMS, PairTests
from detoxeval.standings.ranking import Ranking
from detoxeval.standings.standings import Standings

_SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))
_OFFSETS = [(steps * across, steps * up) for steps in (1, 2, 3) for across, up in _SIDES]
_LABEL = np.array([0.036, 0.042])  # A label's size, as a share of each axis.


def who(line: Mapping[str, Any]) -> Who:
    """A team as a page names it, from its line of a lineup."""
    reason = line["unranked"] and line["unranked"].replace("_", " ")
    remarks = [remark for remark in (line["kind"], reason) if remark not in ("team", None)]
    return Who(slug(line["team"]), visible(line["name"]), line["kind"], ", ".join(remarks) or None)


def shading(standings: Standings) -> Callable[[float | None], float | None]:
    """The function that gives a language's J the depth of its colour, from 0 to 1."""
    # Shades start at the 5th percentile, or one broken system would make all others look alike.
    low, high = np.nanquantile(
        standings.leaderboard.select(standings.languages).to_numpy(), [0.05, 1]
    )

    def shade(j: float | None) -> float | None:
        if j is None:
            return None
        return round(max(0.0, float((j - low) / (high - low))), 2) if high > low else 1.0

    return shade


def trade_off(standings: Standings, column: str) -> Scatter:
    """The protocol's first metric against its second, or against J if it has only one."""
    metrics = standings.origin.protocol.definition.metrics
    up, across = [*(metric.name for metric in metrics), JOINT][:2]
    meanings = {metric.name: f" ({metric.meaning})" for metric in metrics if metric.meaning}
    lines = standings.metric_means(column)
    values = lines.select(across, up).to_numpy() if lines.height else np.array([[0, 0], [1, 1]])
    margin = np.maximum(0.08 * np.ptp(values, axis=0), 0.01)
    low, high = values.min(axis=0) - margin, values.max(axis=0) + margin
    offsets = _free_sides((values - low) / (high - low))
    letters = cycle(ascii_lowercase)
    points = [
        Point(
            who(line),
            line[across],
            line[up],
            str(line["rank"] or next(letters)),
            f"{up.upper()} {line[up]:.3f}, {across.upper()} {line[across]:.3f}",
            offsets[at],
        )
        for at, line in enumerate(lines.iter_rows(named=True))
    ]
    note = "Means over the languages that a system answered. A number is a rank."
    x_range, y_range = ((round(float(low[at]), 6), round(float(high[at]), 6)) for at in (0, 1))
    x_title, y_title = (
        standings.origin.headings[score] + meanings.get(score, "") for score in (across, up)
    )
    title = f"{up.upper()} against {across.upper()}: {standings.title(column)}"
    return Scatter(title, note, x_title, y_title, x_range, y_range, points)


def duels(standings: Standings, ranking: Ranking) -> Duels:
    """Which of each two ranked teams is significantly better, with the p-values."""
    rivals, beats = ranking.rivals, ranking.beats
    signs = np.where(beats, "+", np.where(beats.T, "-", "="))
    return Duels(
        f"Who beats whom: {standings.title(ranking.column)}",
        f"Each row's system against each column's ({captions.method(ranking)}).",
        [who(line) for line in rivals.iter_rows(named=True)],
        rivals["rank"].to_list(),
        rivals[ranking.column].to_list(),
        ["".join(row) for row in signs],
        [[float(f"{p:.3g}") for p in row[:at]] for at, row in enumerate(ranking.adjusted)],
        ranking.column,
    )


def comparison(standings: Standings, tests: PairTests) -> dict[str, object]:
    """The part in which a reader compares any two systems, by J and then by every metric."""
    first, teams = standings.first_ranking, tests.lineup["team"].to_list()
    note = (
        "Δ is A's mean minus B's, and p the chance of so large a difference between equal systems "
        f"({first.tests.name}). A difference is bold if p is at most {tests.settings.alpha:g}. "
        "The tests are not corrected for their number, so among many a few are bold by chance. In "
        "an average, a language that a system did not enter counts as its worst."
    )
    scores = dict.fromkeys([JOINT, *tests.p])
    if len(teams) < first.lines.height:
        note += f" Only the first {MOST_SYSTEMS} systems are offered."
    return {
        "part": "Compare",
        "title": f"{standings.origin.title}: A against B",
        "note": note,
        "teams": [who(first.by_team[team]) for team in teams],
        "scopes": [
            {
                "key": key,
                "title": NAMES.get(key) or standings.title(key),
                "languages": codes,
                "is_ranked": key in standings.rankings,
            }
            for key, codes in tests.scopes.items()
        ],
        "averages": len(tests.scopes) - len(standings.languages),
        "metrics": [_compared_metric(standings, tests, score) for score in scores],
        "alpha": tests.settings.alpha,
        "runs": [list(map(slug, standings.runs[team])) for team in teams],
    }


def _compared_metric(standings: Standings, tests: PairTests, score: str) -> dict[str, object]:
    """By scope, each team's mean if it entered, and its p-value against each team before it."""
    origin, teams, means, p = standings.origin, tests.lineup["team"].to_list(), [], []
    for scope, languages in tests.scopes.items():
        by_team, matrix = standings.means(languages, score), tests.p[score][scope].tolist()
        means.append([round(by_team[team], 9) if team in by_team else None for team in teams])
        p.append([list(map(_rounded_up, row[:at])) for at, row in enumerate(matrix)])
    return {
        "heading": origin.short_headings[score],
        "higher_is_better": origin.protocol.higher_is_better(score),
        "decimals": origin.decimals(score),
        "means": means,
        "p": p,
    }


def _rounded_up(p: float) -> float:
    """To four decimals, so that no p passes for significant by its rounding."""
    return math.ceil(round(p * 1e4, 6)) / 1e4


def _free_sides(points: np.ndarray[Any, Any]) -> Sequence[tuple[int, int] | None]:
    """For each point, an offset at which its label covers no other label and no point.

    It is None if there is no room. Leaders choose first.
    """
    taken = np.empty((0, 2))
    sides: list[tuple[int, int] | None] = []
    for point in points:
        sides.append(None)
        for side in _OFFSETS:
            spot = point + 0.85 * _LABEL * side
            on_label = (np.abs(taken - spot) < _LABEL).all(axis=1).any()
            if not on_label and not (np.abs(points - spot) < 0.7 * _LABEL).all(axis=1).any():
                taken, sides[-1] = np.vstack([taken, spot]), side
                break
    return sides
