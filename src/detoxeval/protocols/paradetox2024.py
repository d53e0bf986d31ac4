"""What the evaluator of PseudoParaDetox (2024) computes on English."""

from dataclasses import replace

import polars as pl

from detoxeval.models.kinds import ModelSpec
from detoxeval.protocols.base import Protocol
from detoxeval.protocols.measures import label_chance, pair_score
from detoxeval.protocols.textdetox import PRODUCT, fl, sim, sta

_TOXICITY = ModelSpec("classifier", "s-nlp/roberta_toxicity_classifier")
_BLEURT = ModelSpec("pair-classifier", "Elron/bleurt-large-128")
# Unlike in most CoLA models, its label 0 is the acceptable one.
_COLA = ModelSpec("classifier", "cointegrated/roberta-large-cola-krishna2020")

PARADETOX2024 = Protocol(
    "paradetox2024",
    [
        sta(
            replace(label_chance("toxicity", _TOXICITY, "output"), strips=True), pl.col("p_output")
        ),
        sim(replace(pair_score(_BLEURT), strips=True), pl.col("pair_score")),
        fl(replace(label_chance("fluency", _COLA, "output"), strips=True), pl.col("p_output")),
    ],
    PRODUCT,
    version="1",
    languages=["en"],
)
