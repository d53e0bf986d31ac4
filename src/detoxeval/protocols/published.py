"""The protocols that others have published: TextDetox's three, RUSSE's and PseudoParaDetox's."""

from dataclasses import replace
from functools import partial

import polars as pl

from detoxeval.models.kinds import ModelSpec
from detoxeval.protocols.base import Metric, Protocol
from detoxeval.protocols.measures import (
    CHRF_SCORE,
    fluency,
    label_chance,
    neutrality,
    pair_score,
    similarity,
)

METRIC_NAMES = ("sta", "sim", "fl")
PRODUCT = pl.col("sta") * pl.col("sim") * pl.col("fl")

sta = partial(Metric, "sta", aspect="toxicity", meaning="toxicity removed")
sim = partial(Metric, "sim", aspect="content", meaning="meaning kept")
fl = partial(Metric, "fl", aspect="fluency", meaning="fluency")
_stripping = partial(replace, strips=True)


p_source, p_output, p_reference = pl.col("p_source"), pl.col("p_output"), pl.col("p_reference")
cos_source, cos_reference = pl.col("cos_source_output"), pl.col("cos_reference_output")

# What the evaluator of TextDetox 2025 computes.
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


# The 2025 overview as it is written. It does not say which rule wins when both apply. Here the
# penalty does.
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


# What the evaluator of TextDetox 2024 computes.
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


# What the evaluator of the RUSSE 2022 detoxification task computes.
_RUSSIAN_TOXICITY = ModelSpec("classifier", "SkolkovoInstitute/russian_toxicity_classifier")
_RUSSIAN_LABSE = ModelSpec("pooler", "cointegrated/LaBSE-en-ru")
_CORRUPTION = ModelSpec(
    "classifier", "SkolkovoInstitute/rubert-base-corruption-detector", neutral_label=1
)

RUSSE_STA = 0.1 + 0.9 * p_output
RUSSE_SIM = (1.5 * cos_source - 0.5).clip(0, 1)
RUSSE_FL = (1 + 1.15 * (p_output - p_source).clip(upper_bound=0)).clip(0, 1)

RUSSE2022 = Protocol(
    "russe2022",
    [
        sta(_stripping(label_chance("toxicity", _RUSSIAN_TOXICITY, "output")), RUSSE_STA),
        sim(_stripping(similarity(_RUSSIAN_LABSE, "source")), RUSSE_SIM),
        fl(_stripping(label_chance("fluency", _CORRUPTION, "source", "output")), RUSSE_FL),
    ],
    PRODUCT,
    version="1",
    languages=["ru"],
)


# What the evaluator of PseudoParaDetox (2024) computes on English.
_ENGLISH_TOXICITY = ModelSpec("classifier", "s-nlp/roberta_toxicity_classifier")
_BLEURT = ModelSpec("pair-classifier", "Elron/bleurt-large-128")
# Unlike in most CoLA models, its label 0 is the acceptable one.
_COLA = ModelSpec("classifier", "cointegrated/roberta-large-cola-krishna2020")

PARADETOX2024 = Protocol(
    "paradetox2024",
    [
        sta(_stripping(label_chance("toxicity", _ENGLISH_TOXICITY, "output")), p_output),
        sim(_stripping(pair_score(_BLEURT)), pl.col("pair_score")),
        fl(_stripping(label_chance("fluency", _COLA, "output")), p_output),
    ],
    PRODUCT,
    version="1",
    languages=["en"],
)
