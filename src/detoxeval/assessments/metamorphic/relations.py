"""The metamorphic relations of Choo et al., as formulas that are true where one is violated."""

import polars as pl

from detoxeval.core.specs import ModelSpec
from detoxeval.protocols.pan2025 import LABSE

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
MODELS = {
    "toxicity": ModelSpec("classifier", "unitary/toxic-bert"),
    "similarity": LABSE,
    "fluency": ModelSpec("classifier", "textattack/roberta-base-CoLA", neutral_label=1),
}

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
