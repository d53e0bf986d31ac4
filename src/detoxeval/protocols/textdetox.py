"""The protocols of TextDetox: 2025's evaluator, 2025's overview as it is written, and 2024."""

from functools import partial

import polars as pl

from detoxeval.models.kinds import ModelSpec
from detoxeval.protocols.base import Metric, Protocol
from detoxeval.protocols.measures import CHRF_SCORE, fluency, neutrality, similarity

METRIC_NAMES = ("sta", "sim", "fl")
PRODUCT = pl.col("sta") * pl.col("sim") * pl.col("fl")

sta = partial(Metric, "sta", aspect="toxicity", meaning="toxicity removed")
sim = partial(Metric, "sim", aspect="content", meaning="meaning kept")
fl = partial(Metric, "fl", aspect="fluency", meaning="fluency")


p_source, p_output, p_reference = pl.col("p_source"), pl.col("p_output"), pl.col("p_reference")
cos_source, cos_reference = pl.col("cos_source_output"), pl.col("cos_reference_output")

# A comparison with an absent reference is null, and so falls through.
STA = (
    pl.when(p_output >= p_reference)
    .then(1.0)
    .otherwise((p_output + (p_output >= p_source).cast(pl.Float64)) / 2)
)

SIM = (
    pl.when(cos_reference.is_not_null())
    .then(0.4 * cos_source + 0.6 * cos_reference)
    .otherwise(cos_source)
)

FL = pl.col("fluency")

LABSE = ModelSpec("embedder", "sentence-transformers/LaBSE")

NEUTRALITY = neutrality(
    ModelSpec(
        "classifier",
        "textdetox/xlmr-large-toxicity-classifier-v2",
        tokenizer="cardiffnlp/twitter-xlm-roberta-large-2022",
    ),
    *("source", "output", "reference"),
)
SIMILARITY = similarity(LABSE, "source", "reference")
XCOMET = fluency(
    ModelSpec("xcomet-lite", "myyycroft/XCOMET-lite", encoder="microsoft/mdeberta-v3-base")
)

PAN2025 = Protocol(
    "pan2025",
    [sta(NEUTRALITY, STA), sim(SIMILARITY, SIM), fl(XCOMET, FL, official_heading="XCOMET")],
    PRODUCT,
    version="1",
)


# The paper does not say which rule wins when both apply. Here the penalty does.
PAPER_STA = (
    pl.when(p_output < p_source)
    .then(0.0)
    .when(p_output > p_reference)
    .then(1.0)
    .otherwise(p_output)
)

PAN2025_PAPER = Protocol(
    "pan2025-paper",
    [
        sta(NEUTRALITY, PAPER_STA),
        sim(SIMILARITY, SIM.clip(0, 1)),
        fl(XCOMET, FL.clip(0, 1), official_heading="XCOMET"),
    ],
    PRODUCT,
    version="1",
)


_CLASSIFIER = ModelSpec("classifier", "textdetox/xlmr-large-toxicity-classifier")

PAN2024 = Protocol(
    "pan2024",
    [
        sta(neutrality(_CLASSIFIER, "output"), pl.col("p_output")),
        sim(similarity(LABSE, "source"), pl.col("cos_source_output")),
        fl(CHRF_SCORE, pl.col("chrf"), needs_references=True, official_heading="CHRF"),
    ],
    PRODUCT,
    version="1",
)
