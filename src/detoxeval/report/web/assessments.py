"""The sections on judges' refusals, on people's labels, and on agreement with them."""

from collections.abc import Sequence

import polars as pl

from detoxeval.analysis.leaderboard import SCORES, Groups, ranked_columns
from detoxeval.analysis.meta_evaluation import MEAN, MetaEvaluation
from detoxeval.analysis.roster import Roster
from detoxeval.report.text import visible
from detoxeval.report.web.parts import Grid, Part, Row, Section, Value
from detoxeval.report.web.sections import score, whole


def refusals(judge: str, failures: pl.DataFrame, roster: Roster) -> Section:
    rows = [
        Row(
            [
                *(Value(visible(roster.name(team))), Value(question)),
                *map(whole, counts),
                Value(f"{rate:.1%}", rate),
            ]
        )
        for team, question, *counts, rate in failures.filter(pl.col("rate") > 0).iter_rows()
    ]
    headings = ["Team", "Question", "Rows", "Refused", "Unparsable", "Too long", "Rate"]
    grid = Grid("", headings, rows, "A row without a verdict scores 0 on that question.")
    return Section(f"{judge}: No verdict", [grid] if rows else [])


def human(board: pl.DataFrame, groups: Groups, languages: Sequence[str], roster: Roster) -> Section:
    parts: list[Part] = []
    for column, codes in ranked_columns(groups, languages).items():
        keys = list(dict.fromkeys([column, *codes]))
        rows = [
            Row([Value(visible(line["name"])), *(score(line[key]) for key in keys)])
            for line in roster.lineup(board, column).iter_rows(named=True)
        ]
        note = (
            "A system's J is the product of its mean labels for toxicity, content and fluency. "
            f"The labelled languages are {', '.join(codes)}. A system that lacks labels in one "
            "of them has no average."
        )
        parts.append(Grid(column, ["Team", column, *map(str.upper, keys[1:])], rows, note))
    return Section("Human labels", parts)


def meta_evaluation(found: MetaEvaluation) -> Section:
    parts: list[Part] = []
    for level in ("segment", "system"):
        headline = {"lang": MEAN, "level": level, "statistic": "spearman"}
        rows = []
        for (metric,), own in found.correlations.filter(**headline).group_by(
            "metric", maintain_order=True
        ):
            cells = {line["dimension"]: _correlation(line) for line in own.iter_rows(named=True)}
            rows.append(Row([Value(visible(metric)), *(cells.get(d, Value(None)) for d in SCORES)]))
        decided = found.comparisons.filter(**headline, dimension="j").drop_nulls("better")
        wins = [
            f"On J, {better} beats {other if better == metric else metric}."
            for metric, other, better in decided.select("metric", "other", "better").iter_rows()
        ]
        note = " ".join(["The mean over languages, with its 95% interval.", *map(visible, wins)])
        title = f"Spearman with people, by {level}"
        parts.append(Grid(title, ["Metric", *map(str.upper, SCORES)], rows, note))
    return Section("Meta-evaluation", parts)


def _correlation(line: dict[str, object]) -> Value:
    value = line["value"]
    if not isinstance(value, float):
        return Value(None, hint=str(line["reason"]))
    ends = "" if line["low"] is None else f" [{line['low']:.3f}, {line['high']:.3f}]"
    return Value(f"{value:.3f}{ends}", value)
