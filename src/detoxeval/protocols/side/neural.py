"""The side metrics that need a model: BERTScore, perplexity and entailment."""

import numpy as np
import polars as pl

from detoxeval.models.kinds import ModelSpec
from detoxeval.protocols.base import Measure, Metric, Observations
from detoxeval.protocols.measures import Columns
from detoxeval.protocols.side.overlap import Against

HIGHEST_PERPLEXITY = 10_000.0
"""A cap, so that one garbled row cannot decide a mean, and an empty one has a value to tie with."""

# The layer is the one that BERTScore's authors tuned for this model.
_ENCODER = ModelSpec("bertscore", "FacebookAI/xlm-roberta-base", layer=9)
_LANGUAGE_MODEL = ModelSpec("language-model", "Qwen/Qwen3-0.6B-Base")
_NLI_MODEL = ModelSpec("entailment", "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7")


def bertscore(against: Against = "references") -> Metric:
    """BERTScore's F1 (Zhang et al., 2020), without idf weights or a baseline."""
    other = "reference" if against == "references" else "source"
    return Metric(
        "bertscore",
        Measure("bertscore", _first_values, _ENCODER, {"f1": ("output", other)}, strips=True),
        pl.col("f1").clip(lower_bound=0),
        needs_references=against == "references",
        title="BERTScore" + " (source)" * (against == "source"),
        meaning=f"how closely its words match those of the {other} in meaning",
        settings=f"against:{against}",
    )


def perplexity() -> Metric:
    """e to the mean negative log-likelihood of an output's tokens."""
    return Metric(
        "perplexity",
        Measure("perplexity", _first_values, _LANGUAGE_MODEL, {"loss": ("output",)}, strips=True),
        pl.col("loss").exp().clip(upper_bound=HIGHEST_PERPLEXITY),
        higher_is_better=False,
        worst=HIGHEST_PERPLEXITY,
        title="Perplexity",
        meaning="how surprised a language model is by the output",
        decimals=1,
    )


def entailment() -> Metric:
    """The chance that the source entails the output, times the chance of the reverse."""
    reads = {"nothing_added": ("source", "output"), "nothing_lost": ("output", "source")}
    return Metric(
        "entailment",
        Measure("entailment", _first_values, _NLI_MODEL, reads, strips=True),
        pl.col("nothing_added") * pl.col("nothing_lost"),
        title="Entailment",
        meaning="the chance that the source and the output each follow from the other",
    )


def _first_values(observed: Observations) -> Columns:
    return {name: rows[:, 0].astype(np.float64) for name, rows in observed.values.items()}
