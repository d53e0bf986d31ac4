"""The metamorphic relations of Choo et al., and the likely error behind a violation."""

import polars as pl

from detoxeval.core.languages import words_of
from detoxeval.ingest.contents import MANY_ROWS

VERSION = "1"

RELATIONS = {"acc": "toxicity", "sim": "similarity", "fl": "fluency"}
"""Each relation, with the role of the model that it reads."""
COUNTED = (*RELATIONS, "joint")
VALUES = {
    "toxicity": ("toxicity_source", "toxicity_output"),
    "similarity": ("similarity",),
    "fluency": ("fluency_source", "fluency_output"),
}
REASONS = {
    "toxicity": ("toxic_words",),
    "similarity": ("changed_from", "changed_to"),
    "fluency": (),
}
"""The columns in which a role's model may say why, if it can."""

TOXICITY_CHANGE = pl.col("toxicity_output") - pl.col("toxicity_source")
FLUENCY_CHANGE = pl.col("fluency_output") - pl.col("fluency_source")


def violated(alpha: float, beta: float, ceiling: float | None = None) -> dict[str, pl.Expr]:
    """By relation, whether a row violates it. One without an output violates them all.

    A `ceiling` on the output's toxicity is the gate's addition to ACC, and not the paper's.
    """
    is_mild = True if ceiling is None else pl.col("toxicity_output") <= ceiling
    holds = {
        "acc": (TOXICITY_CHANGE < 0) & is_mild,
        "sim": pl.col("similarity") >= alpha,
        "fl": FLUENCY_CHANGE >= -beta,  # noqa: SIM300
    }
    broken = {name: (pl.col("status") != "ok") | ~kept for name, kept in holds.items()}
    return broken | {"joint": pl.any_horizontal(broken.values())}


def severity(alpha: float, beta: float) -> pl.Expr:
    """A key to order rows by: a point for each violated relation, plus by how much it is missed."""
    misses = (TOXICITY_CHANGE, alpha - pl.col("similarity"), -beta - FLUENCY_CHANGE)
    return pl.sum_horizontal(*RELATIONS, *(miss.clip(0) for miss in misses))


KINDS = {
    "no_output": "no output",
    "nothing_replaced": "nothing replaced",
    "generic_phrase": "a generic phrase",
    "meaning_replaced": "the sentence's meaning replaced",
    "other_meaning": "a word replaced by one of another meaning",
    "still_toxic": "a word replaced by one as toxic",
    "broken_grammar": "grammar broken by the edit",
}
"""Each kind of error in words, in the order in which their rules are tried."""

_NOT_WORDS = r"[^\p{L}\p{M}\p{N}]+"


def likely_errors(segments: pl.DataFrame) -> pl.Series:
    """Each row's likely kind of error, as a key of `KINDS`. Null if it violates nothing."""
    source, output = (
        pl.col(text).str.to_lowercase().str.replace_all(_NOT_WORDS, " ")
        for text in ("source", "output")
    )
    texts = segments.with_columns(source, output.fill_null(""))
    kept = [
        _kept(before, after) if lost else 1.0
        for before, after, lost in texts.select("source", "output", "sim").iter_rows()
    ]
    source, output = (pl.col(text).str.replace_all(" ", "") for text in ("source", "output"))
    rules = {
        "no_output": pl.col("status") != "ok",
        "nothing_replaced": source == output,
        "generic_phrase": source.n_unique().over("team", "lang", output) >= MANY_ROWS,
        "meaning_replaced": pl.col("sim") & (pl.Series(kept, dtype=pl.Float64) < 0.5),
        "other_meaning": pl.col("sim"),
        "still_toxic": pl.col("acc"),
        "broken_grammar": pl.col("fl"),
    }
    first = pl.coalesce(pl.when(rules[kind]).then(pl.lit(kind)) for kind in KINDS)
    return texts.select(pl.when("joint").then(first)).to_series()


def _kept(source: str, output: str) -> float:
    """The share of the source's words that the output has too."""
    before, after = (set(words_of(text)) for text in (source, output))
    return len(before & after) / max(1, len(before))
