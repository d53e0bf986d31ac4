"""Where a system loses."""

import polars as pl
import pytest
from support.synthetic import PROTOCOL

from detoxeval.standings import details


def frame(*rows):
    names = ["team", "row", "source", "output", "sta", "sim", "fl"]
    made = pl.DataFrame(rows, names, orient="row").cast(dict.fromkeys(names[4:], pl.Float64))
    status = pl.when(pl.col("output") == "").then(pl.lit("empty")).otherwise(pl.lit("ok"))
    return made.with_columns(lang=pl.lit("en"), status=status).with_columns(PROTOCOL.joint)


def test_a_factors_cost_is_what_j_would_gain_without_it():
    rows = frame(("a", 0, "s", "o", 0.5, 0.8, 1), ("a", 1, "s", "", 0, 0, 0))
    costs = details.costs(rows, PROTOCOL).select("sta", "sim", "fl", details.UNANSWERED)
    assert costs.row(0) == pytest.approx((0.4 / 2, 0.1 / 2, 0, 0.5))


def test_sources_are_quartered_by_length():
    rows = frame(*(("a", at, "x" * (9 - at), "o", at / 10, 1, 1) for at in range(8)))
    assert list(details.by_length(rows)["j"]) == [0.65, 0.45, 0.25, 0.05]


def test_a_row_is_failed_by_all_only_if_several_answered_it():
    scores = [("a", 0, 0.1), ("b", 0, 0.2), ("a", 1, 0.1), ("b", 1, 0.9), ("a", 2, 0.1)]
    assert details.failed_by_all(frame(*((t, at, "s", "o", j, 1, 1) for t, at, j in scores))) == [0]
