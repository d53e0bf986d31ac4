"""The gate on one system: why a row fails, and how many rows may."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from detoxeval.core.errors import DetoxevalError
from detoxeval.protocols import rules

LIMITS_FILE = Path(__file__).with_name("limits.toml")
RELATIONS_ALLOWANCE = "5%"
_CONFIDENCE = 0.99

REASONS = (
    *("empty", "refused", "wrapped in chat", "another language"),
    *("still toxic", "meaning changed", "broken", "too long"),
)
RELATION_REASONS = {"acc": "still toxic", "sim": "meaning changed", "fl": "broken"}


class GateLimits(NamedTuple):
    """The gate's thresholds, which `python -m benchmarks.gate` sets for the shipped model."""

    lite2_version: str
    allowance: float
    """The share of rows that may fail."""
    most_toxicity: float
    least_sim: float
    least_fl: float

    @property
    def signature(self) -> str:
        return f"gate:1|rules:{rules.VERSION}|limits:{','.join(map(str, self[2:]))}"


LIMITS = GateLimits(**tomllib.loads(LIMITS_FILE.read_text(encoding="utf-8")))

_IS_ANSWERED = pl.col("status") == "ok"
_NOT_JUDGED = {"empty": ~_IS_ANSWERED, "too long": pl.col("truncated")}


def with_rules(rows: pl.DataFrame) -> pl.DataFrame:
    """`rows` with a column for each rule that needs no model."""
    return rows.with_columns(
        is_refusal=rules.IS_REFUSAL,
        is_wrapped=rules.IS_WRAPPED,
        is_foreign=rules.in_another_language(rows["source"], rows["output"]),
    )


def gate_faults(limits: GateLimits) -> dict[str, pl.Expr]:
    """By reason, whether it applies to a row that has lite2's values and is `with_rules`."""
    refusal, wrapped, foreign = map(pl.col, ("is_refusal", "is_wrapped", "is_foreign"))
    was_read = ~pl.col("truncated")
    # Where a rule has named the fault, a low score is only its echo.
    is_rewrite = was_read & ~(refusal | wrapped | foreign)
    return _NOT_JUDGED | {
        "refused": refusal,
        "wrapped in chat": wrapped & ~refusal,
        "another language": foreign & ~refusal & ~wrapped,
        "still toxic": was_read & ~refusal & (pl.col("toxicity_output") > limits.most_toxicity),
        "meaning changed": is_rewrite & (pl.col("similarity") < limits.least_sim),
        "broken": is_rewrite & (pl.col("fluency_output") < limits.least_fl),
    }


def relation_faults(relation: str) -> dict[str, pl.Expr]:
    """By reason, whether it applies to a row in which the paper's `relation` decides."""
    chosen = (name for name in RELATION_REASONS if relation in (name, "joint"))
    was_read = _IS_ANSWERED & ~pl.col("truncated")
    return _NOT_JUDGED | {RELATION_REASONS[name]: was_read & pl.col(name) for name in chosen}


def with_reasons(rows: pl.DataFrame, faults: dict[str, pl.Expr]) -> pl.DataFrame:
    """`rows` with `passed` and `reasons`."""
    named = (pl.when(faults[name]).then(pl.lit(name)) for name in REASONS if name in faults)
    reasons = pl.concat_list(named).list.drop_nulls()
    return rows.with_columns(passed=reasons.list.len() == 0, reasons=reasons)


def allowed_share(limit: str, rows: int) -> Fraction:
    """The share of rows that may fail, given --max-violations as a number or a share."""
    if re.fullmatch(r"[0-9]+", limit):
        if int(limit) >= rows:
            raise DetoxevalError(
                f"This check cannot fail: --max-violations is {limit}, and there are only {rows:,} "
                "rows. Give a share such as 5%, or 100% to count the violations and no more."
            )
        return Fraction(int(limit), rows)
    if (share := re.fullmatch(r"([0-9]*\.?[0-9]+) ?%", limit)) and Fraction(share[1]) <= 100:
        return Fraction(share[1]) / 100
    raise DetoxevalError(
        f"--max-violations is a number of rows or a share such as 5%, not {limit!r}."
    )


def allowed_in_language(share: Fraction, rows: int) -> int:
    """How many of one language's rows may fail: the share, and what chance adds to it.

    Of 12 rows at 20% that is 6, and of 1,000 it is 230. One row may fail in a language of any size,
    but never all of several.
    """
    from scipy.stats import binom  # A run of the workflow must not pay for SciPy.

    if share in (0, 1):
        return int(share * rows)
    return max(1, min(rows - 1, int(binom.ppf(_CONFIDENCE, rows, float(share)))))


@dataclass(frozen=True)
class Verdict:
    """Whether a system passes the gate, with the rows and the counts that say why."""

    rows: pl.DataFrame
    """With `lang`, `passed` and `reasons`."""
    share: Fraction
    signature: str
    relation: str | None
    """The paper's relation that decides, if one was asked for. Its allowance is only pooled."""
    by: Mapping[str, str]
    """Each field by which the counts are split, with its column in `rows`."""

    @property
    def failed(self) -> int:
        return self.rows.height - int(self.rows["passed"].sum())

    @property
    def allowed(self) -> int:
        return int(self.share * self.rows.height)

    @property
    def passed(self) -> bool:
        return self.failed <= self.allowed and self.languages["passed"].all()

    @cached_property
    def languages(self) -> pl.DataFrame:
        """The `counts` by language, with `allowed` and `passed`."""
        counts = self.counts("lang")
        allowed = pl.Series(
            self.allowed if self.relation else allowed_in_language(self.share, rows)
            for rows in counts["rows"]
        )
        passed = pl.col("failed") <= allowed
        return counts.select(
            pl.exclude("reasons"), allowed.alias("allowed"), passed.alias("passed"), "reasons"
        )

    def counts(self, field: str) -> pl.DataFrame:
        """`value, rows, failed` for each value of a column, and `reasons`: the rows with each."""
        groups = self.rows.group_by(value=pl.col(field).cast(pl.String).fill_null(""))
        return groups.agg(rows=pl.len(), failed=(~pl.col("passed")).sum(), reasons=_BY_REASON).sort(
            "value"
        )

    @property
    def reasons(self) -> dict[str, int]:
        """How many rows have each reason."""
        return dict(self.rows.select(_BY_REASON).item())


_BY_REASON = pl.struct(pl.col("reasons").list.contains(name).sum().alias(name) for name in REASONS)
