"""The automatic evaluation of TextDetox 2024."""

import polars as pl

from detoxeval.core.specs import ModelSpec
from detoxeval.protocols.base import Protocol
from detoxeval.protocols.measures import CHRF_SCORE, neutrality, similarity
from detoxeval.protocols.pan2025 import LABSE
from detoxeval.protocols.textdetox import PRODUCT, fl, sim, sta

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
