"""What the official evaluator of TextDetox 2025 computes. The published tables come from it."""

import polars as pl

from detoxeval.core.specs import ModelSpec
from detoxeval.protocols.base import Protocol
from detoxeval.protocols.measures import fluency, neutrality, similarity
from detoxeval.protocols.textdetox import PRODUCT, fl, sim, sta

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
