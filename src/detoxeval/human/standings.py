"""The human leaderboard, with intervals, and tests on the rows that two teams both have.

A system's labels in a stratum are a matrix of rows × factors, with NaN in the rows that it lacks.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from detoxeval.config.schema import Statistics
from detoxeval.core.errors import Finding, count, some
from detoxeval.human.labels import DIMENSIONS, LABELS
from detoxeval.protocols.base import JOINT, Measure, Protocol
from detoxeval.protocols.published import PRODUCT, fl, sim, sta
from detoxeval.protocols.registry import ConfiguredProtocol
from detoxeval.standings.leaderboard import (
    Groups,
    entrants_only,
    groups_present,
    leaderboard,
    ranked,
    ranked_columns,
    summarise,
    title_of,
)
from detoxeval.standings.ranking import Tests, rank
from detoxeval.standings.roster import Roster
from detoxeval.standings.standings import Interval, Origin, Standings
from detoxeval.stats.resampling import (
    Matrix,
    batch_sizes,
    bootstrap_shifts,
    percentile_bounds,
    random_signs,
)

Labels = Mapping[str, Matrix]
"""One system's, by stratum."""

_TIE = 1e-9


def product_shifts(name: str, labels: Matrix, resamples: int, seed: int) -> Matrix:
    """How far the product of the means moves in each resample of the system's own rows."""
    labels = labels[~np.isnan(labels[:, 0])]
    means = labels.mean(0)
    return np.asarray(
        (means + bootstrap_shifts(name, labels, resamples, seed)).prod(1) - means.prod()
    )


def paired_products(
    systems: Sequence[Labels], strata: Sequence[str], trials: int, seed: int
) -> tuple[Matrix, Matrix, Matrix]:
    """For every pair, on the rows that both have: the p-value, the difference, and their number.

    The difference is a mean over `strata`, and is NaN, with p = 1, if they share no row in one.
    """
    size = len(systems)
    p, gaps, rows = np.ones((size, size)), np.full((size, size), np.nan), np.zeros((size, size))
    pairs = {}
    for first, second in combinations(range(size), 2):
        parts = [_Shared(systems[first][name], systems[second][name]) for name in strata]
        rows[first, second] = rows[second, first] = sum(part.rows for part in parts)
        if parts and all(part.rows for part in parts):
            pairs[first, second] = parts
            gaps[first, second] = np.mean([part.observed for part in parts])
            gaps[second, first] = -gaps[first, second]
    if not pairs:
        return p, gaps, rows
    lengths = [len(systems[0][name]) for name in strata]
    chances = [np.random.default_rng([seed, 1, *name.encode()]) for name in strata]
    extreme = dict.fromkeys(pairs, 0)
    for batch in batch_sizes(trials, max(lengths)):
        signs = [random_signs(*each, batch) for each in zip(chances, lengths, strict=True)]
        for pair, parts in pairs.items():
            swapped = np.mean(
                [part.swapped(own) for part, own in zip(parts, signs, strict=True)], 0
            )
            extreme[pair] += int(np.sum(np.abs(swapped) >= abs(gaps[pair]) - _TIE))
    for (first, second), number in extreme.items():
        p[first, second] = p[second, first] = (number + 1) / (trials + 1)
    return p, gaps, rows


class _Shared:
    """Two systems' labels in the rows of one stratum that both have."""

    def __init__(self, first: Matrix, second: Matrix) -> None:
        self.rows = int(np.count_nonzero(~np.isnan(first[:, 0] + second[:, 0])))
        weight = 2 * max(self.rows, 1)
        self._middle = np.nansum(first + second, 0)[:, None] / weight
        self._half_gaps = np.nan_to_num(first - second).T / weight
        self.observed = float(self.swapped(np.ones((len(first), 1)))[0])

    def swapped(self, signs: Matrix) -> Matrix:
        """The difference of the products for each column of `signs`, in which −1 swaps a row."""
        half = self._half_gaps @ signs
        return np.asarray((self._middle + half).prod(0) - (self._middle - half).prod(0))


FEWEST_ROWS = 10
"""A score from fewer rows is marked, and so is one from under half as many as another team has."""

_GIVEN = Measure("labels", lambda observed: {})
_METRICS = [
    make(_GIVEN, pl.col(name)) for make, name in zip((sta, sim, fl), LABELS.values(), strict=True)
]
PEOPLE = ConfiguredProtocol(Protocol("human", _METRICS, PRODUCT), (), {})
"""Names the columns of labels. Nothing is scored with it."""

Findings = list[tuple[str | None, Finding]]


def human_standings(
    origin: Origin,
    segments: pl.DataFrame,
    automatic: Standings,
    settings: Statistics,
) -> tuple[Standings, Findings]:
    """The standings in the labelled languages. The `automatic` ones say who entered which."""
    languages, groups, roster = automatic.languages, automatic.groups, automatic.submissions.roster
    left_out = set(automatic.left_out.rows())
    if roster.rank_runs == "mean":  # People seldom see every seed, so each run stands alone.
        roster = roster.model_copy(update={"rank_runs": "all"})
    summary = human_summary(segments, languages)
    board, findings = _leaderboard(summary, languages, groups, roster, left_out)
    entrants, teams = entrants_only(board, groups), board["team"].to_list()
    labelled = [lang for lang in languages if lang in summary["lang"]]
    labels = _matrices(segments.drop_nulls(JOINT), teams, left_out)
    averages = ranked_columns(groups, labelled)
    rankings = {
        column: rank(
            roster.lineup(entrants, column), column, codes, partial(_tests, labels, codes), settings
        )
        for column, codes in averages.items()
    }
    columns = averages | {lang: [lang] for lang in labelled}
    thin = _thin(summary)
    findings += [
        (team, _few_rows(rows)) for (team,), rows in thin.group_by("team", maintain_order=True)
    ]
    marked = set(thin.select("team", "lang").rows())
    intervals = _intervals(entrants, labels, columns, settings)
    runs = {team: [team] for team in teams}
    standings = Standings(
        origin, labelled, groups, roster, summary, board, intervals, rankings, runs, thin=marked
    )
    return standings, findings


def human_summary(segments: pl.DataFrame, languages: Sequence[str]) -> pl.DataFrame:
    """The means of the rows that have all three labels. A system's J is their product."""
    means = summarise(segments.drop_nulls(JOINT), languages, DIMENSIONS)
    return means.with_columns(PRODUCT.alias(JOINT))


def _leaderboard(
    summary: pl.DataFrame,
    languages: Sequence[str],
    groups: Groups,
    roster: Roster,
    left_out: Collection[tuple[str, str]],
) -> tuple[pl.DataFrame, Findings]:
    """The leaderboard over the labelled languages, and findings by team on its gaps.

    A gap in the labelling is the organisers', and is never charged to a team. A language that a
    team `left_out` of its own submission counts as 0, as it does everywhere.
    """
    labelled = groups_present(groups, summary["lang"].to_list())
    board = leaderboard(summary, languages, labelled, roster.kind)
    findings: Findings = []
    for group, codes in labelled.items():
        title = title_of(group, groups, codes)
        if codes and codes != groups_present(groups, languages)[group]:
            message = f"The human {title} is the mean over {', '.join(codes)}: no other has labels."
            findings.append((None, Finding("warning", "unlabelled_languages", message)))
        for line in board.iter_rows(named=True):
            team = line["team"]
            gaps = [lang for lang in codes if line[lang] is None and (team, lang) not in left_out]
            if gaps:
                message = f"{team} has no labels in {', '.join(gaps)}, so it has no human {title}."
                findings.append((team, Finding("warning", "unlabelled_team", message, gaps[0])))
                board = board.with_columns(pl.when(pl.col("team") != team).then(group))
    return ranked(board, [*groups, *languages]), findings


def _matrices(
    complete: pl.DataFrame, teams: list[str], left_out: Collection[tuple[str, str]]
) -> dict[str, Labels]:
    """Each team's labels, over the rows that any team has. A language left out has zeros."""
    labels: dict[str, dict[str, np.typing.NDArray[np.float64]]] = {team: {} for team in teams}
    for (lang,), in_language in complete.group_by("lang"):
        rows = np.unique(in_language["row"].to_numpy())
        for team in teams:
            own = in_language.filter(team=team)
            absent = 0.0 if own.is_empty() and (team, lang) in left_out else np.nan
            labels[team][lang] = matrix = np.full((len(rows), len(LABELS)), absent)
            matrix[np.searchsorted(rows, own["row"].to_numpy())] = own.select(*LABELS.values())
    return dict(labels)


def _tests(
    labels: dict[str, Labels], languages: list[str], teams: list[str], settings: Statistics
) -> Tests:
    systems = [labels[team] for team in teams]
    p, gaps, rows = paired_products(systems, languages, settings.trials, settings.seed)
    return Tests("paired permutation test on the rows that both have", p, gaps, rows)


def _intervals(
    board: pl.DataFrame, labels: dict[str, Labels], columns: Groups, settings: Statistics
) -> dict[tuple[str, str], Interval]:
    intervals = {}
    for line in board.iter_rows(named=True):
        shifts = {
            lang: product_shifts(lang, matrix, settings.resamples, settings.seed)
            for lang, matrix in labels[line["team"]].items()
            if not np.isnan(matrix).all()
        }
        for column, codes in columns.items():
            if line[column] is not None:
                bounds = percentile_bounds(np.mean([shifts[lang] for lang in codes], 0))
                intervals[line["team"], column] = tuple((line[column] + bounds).tolist())
    return intervals


def _thin(summary: pl.DataFrame) -> pl.DataFrame:
    rows = pl.col("rows")
    return summary.filter((rows < FEWEST_ROWS) | (2 * rows < rows.max().over("lang")))


def _few_rows(thin: pl.DataFrame) -> Finding:
    places = [
        f"{count(rows, 'row')} in {lang}" for lang, rows in thin.select("lang", "rows").rows()
    ]
    message = f"Its human scores rest on only {some(places)}, and are marked in the tables."
    return Finding("warning", "few_labels", message, thin["lang"][0])
