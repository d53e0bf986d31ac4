"""What the evaluator of the RUSSE 2022 detoxification task computes."""

from dataclasses import replace

import polars as pl

from detoxeval.models.kinds import ModelSpec
from detoxeval.protocols.base import Protocol
from detoxeval.protocols.measures import label_chance, similarity
from detoxeval.protocols.textdetox import PRODUCT, fl, sim, sta

_TOXICITY = ModelSpec("classifier", "SkolkovoInstitute/russian_toxicity_classifier")
_ENCODER = ModelSpec("pooler", "cointegrated/LaBSE-en-ru")
_CORRUPTION = ModelSpec(
    "classifier", "SkolkovoInstitute/rubert-base-corruption-detector", neutral_label=1
)

STA = 0.1 + 0.9 * pl.col("p_output")
SIM = (1.5 * pl.col("cos_source_output") - 0.5).clip(0, 1)
FL = (1 + 1.15 * (pl.col("p_output") - pl.col("p_source")).clip(upper_bound=0)).clip(0, 1)

RUSSE2022 = Protocol(
    "russe2022",
    [
        sta(replace(label_chance("toxicity", _TOXICITY, "output"), strips=True), STA),
        sim(replace(similarity(_ENCODER, "source"), strips=True), SIM),
        fl(replace(label_chance("fluency", _CORRUPTION, "source", "output"), strips=True), FL),
    ],
    PRODUCT,
    version="1",
    languages=["ru"],
)
