"""Two systems: by how much they differ, how surely, and on one test set in which rows."""

from dataclasses import dataclass

import polars as pl

from detoxeval.config.schema import Statistics
from detoxeval.core.errors import DetoxevalError
from detoxeval.protocols.base import JOINT
from detoxeval.protocols.registry import ConfiguredProtocol
from detoxeval.standings.leaderboard import (
    Groups,
    groups_present,
    mean,
    order_languages,
    with_titles,
)
from detoxeval.standings.significance import strata, testable, with_enough_trials
from detoxeval.standings.standings import bootstrap_bounds
from detoxeval.stats.resampling import Matrix, permutation_p, unit_of
from detoxeval.stats.unpaired import LEAST_ROWS, Welch, welch

OVERALL = "All languages"

_MEANS = ("column", "a", "b", "difference", "low", "high", "p")


@dataclass(frozen=True)
class Difference:
    """How two systems differ: in their mean J, in the rows that decide it, and in each metric."""

    means: pl.DataFrame
    """`column, a, b, difference, low, high, p, title` for `OVERALL`, each average and language."""
    rows: pl.DataFrame
    """`lang, row, source, output_a, output_b, j_a, j_b, share` for the rows that the leader wins.

    `share` is a row's part of all that the leader gains, and the largest comes first.
    """
    metrics: pl.DataFrame
    """`metric`, the columns of `means`, and `better`: 'a', 'b', or null if not significantly."""
    trials: int
    """How many each permutation test made. 0 for unpaired rows, which get Welch's t-test."""

    @property
    def rows_for_half(self) -> int:
        """How many of the first `rows` make up half of what the leader gains."""
        return int((self.rows["share"].cum_sum() < 0.5).sum()) + 1


@dataclass(frozen=True)
class Gate:
    """The test of whether A's mean J over all languages is lower than B's by more than `margin`."""

    margin: float
    p: float
    failed: bool
    can_fail: bool
    """False if A would pass even with a J of 0 in every row."""


def difference(
    a: pl.DataFrame,
    b: pl.DataFrame,
    protocol: ConfiguredProtocol,
    groups: Groups,
    settings: Statistics,
) -> Difference:
    """A − B, from each one's segments. A language that a system left out counts as 0."""
    settings, both = with_enough_trials(settings, 1), testable(_labelled(a, b), protocol)
    frames = []
    for score in protocol.scores:
        scores = strata(both, ["a", "b"], score)
        unit = 1 if score == JOINT else unit_of(scores.values())
        frames.append(_of_metric(_means(scores, unit, groups, settings), score, protocol, settings))
    metrics = with_titles(pl.concat(frames), groups, a["lang"].unique().to_list())
    joint = metrics.filter(metric=JOINT).select(*_MEANS, "title")
    rows = _deciding_rows(a, b, a_leads=joint["difference"][0] >= 0)
    return Difference(joint, rows, metrics, settings.trials)


def gate(a: pl.DataFrame, b: pl.DataFrame, margin: float, settings: Statistics) -> Gate:
    """Give A the margin in every row, and test whether it is still significantly worse."""
    settings = with_enough_trials(settings, 1)

    def test(j: pl.Expr) -> tuple[float, bool]:
        scores = strata(_labelled(a.with_columns(j + margin), b), ["a", "b"])
        p = float(permutation_p(scores, settings.trials, settings.seed)[0, 1])
        lead = mean([mean((pair[:, 0] - pair[:, 1]).tolist()) for pair in scores.values()])
        return p, lead < 0 and p <= settings.alpha

    p, failed = test(pl.col(JOINT))
    _, worst_fails = test(pl.col(JOINT) * 0)
    return Gate(margin, p, failed, can_fail=failed or worst_fails)


def unpaired_difference(
    a: pl.DataFrame,
    b: pl.DataFrame,
    protocol: ConfiguredProtocol,
    groups: Groups,
    settings: Statistics,
) -> Difference:
    """A − B for segments of different sources, over their `shared_languages`."""
    languages = order_languages(shared_languages(a, b), groups)
    columns = {OVERALL: languages} | {lang: [lang] for lang in languages}
    a, b, frames = testable(a, protocol), testable(b, protocol), []
    for score in protocol.scores:
        lines = [(name, *_welch(a, b, score, codes)) for name, codes in columns.items()]
        frames.append(
            _of_metric(pl.DataFrame(lines, _MEANS, orient="row"), score, protocol, settings)
        )
    metrics = with_titles(pl.concat(frames), groups, languages)
    joint = metrics.filter(metric=JOINT).select(*_MEANS, "title")
    return Difference(joint, _deciding_rows(a, b.clear(), a_leads=True), metrics, trials=0)


def unpaired_gate(a: pl.DataFrame, b: pl.DataFrame, margin: float, settings: Statistics) -> Gate:
    """`gate`, for segments of different sources."""
    tested, worst = (
        _welch(a.with_columns(j + margin), b, JOINT, shared_languages(a, b))
        for j in (pl.col(JOINT), pl.col(JOINT) * 0)
    )
    failed, worst_fails = (
        each.difference < 0 and each.p <= settings.alpha for each in (tested, worst)
    )
    return Gate(margin, tested.p, failed, can_fail=failed or worst_fails)


def shared_languages(a: pl.DataFrame, b: pl.DataFrame) -> list[str]:
    """The languages in which each has enough rows to show their spread."""
    first, second = (
        set(each.filter(pl.len().over("lang") >= LEAST_ROWS)["lang"]) for each in (a, b)
    )
    if not first & second:
        raise DetoxevalError(
            f"The files have different sources, and no language with {LEAST_ROWS} rows in both. If "
            "only one names its language, give --language."
        )
    return sorted(first & second)


def _welch(a: pl.DataFrame, b: pl.DataFrame, score: str, languages: list[str]) -> Welch:
    return welch(
        *([each.filter(lang=lang)[score].to_numpy() for lang in languages] for each in (a, b))
    )


def _of_metric(
    means: pl.DataFrame, score: str, protocol: ConfiguredProtocol, settings: Statistics
) -> pl.DataFrame:
    """One score's `means` with its name, and with who is significantly better."""
    a_leads = (pl.col("difference") > 0) == protocol.higher_is_better(score)
    leader = pl.when(a_leads).then(pl.lit("a")).otherwise(pl.lit("b"))
    better = pl.when(pl.col("p") <= settings.alpha).then(leader)
    return means.select(pl.lit(score).alias("metric"), pl.all(), better=better)


def _labelled(a: pl.DataFrame, b: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([a.with_columns(team=pl.lit("a")), b.with_columns(team=pl.lit("b"))])


def _means(
    scores: dict[str, Matrix], unit: float, groups: Groups, settings: Statistics
) -> pl.DataFrame:
    """The means of one score, whose values are up to `unit`, with their difference and its test."""
    languages = order_languages(list(scores), groups)
    averages = {name: codes for name, codes in groups_present(groups, languages).items() if codes}
    columns = {OVERALL: languages} | averages | {lang: [lang] for lang in languages}
    gaps = {lang: (pair[:, :1] - pair[:, 1:]) / unit for lang, pair in scores.items()}
    bounds = bootstrap_bounds(gaps, columns, settings)
    means = []
    for column, codes in columns.items():
        first, second = (
            mean([mean(scores[lang][:, at].tolist()) for lang in codes]) for at in (0, 1)
        )
        low, high = (first - second + unit * bounds[column][:, 0]).tolist()
        averaged = {lang: scores[lang] / unit for lang in codes}
        p = float(permutation_p(averaged, settings.trials, settings.seed)[0, 1])
        means.append((column, first, second, first - second, low, high, p))
    return pl.DataFrame(means, _MEANS, orient="row")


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
