"""`lite`'s estimates, with a check for faults. docs/lite.md is the model card."""

from dataclasses import replace

import numpy as np
import polars as pl

from detoxeval.models.lite2.weights import TOXIC_WORDS
from detoxeval.protocols import lite
from detoxeval.protocols.base import Measure, Observations, Protocol
from detoxeval.protocols.measures import Columns
from detoxeval.protocols.published import METRIC_NAMES, PRODUCT, fl, sim, sta

MODEL = replace(lite.MODEL, kind="lite2")

_TOXICITIES = ("toxicity_source", "toxicity_output")
_TOXIC_SPANS = [f"toxic_{number}" for number in range(TOXIC_WORDS)]
VALUES = (
    *(*METRIC_NAMES, *_TOXICITIES, "similarity", "fluency_output"),
    *(f"{span}_{end}" for span in (*_TOXIC_SPANS, "from", "to") for end in ("start", "end")),
)
"""What the model gives for each pair, in order."""


def _estimates(observed: Observations) -> Columns:
    columns = dict(zip(VALUES, observed.values["triple"].astype(np.float64).T, strict=True))
    # These are stored as logits, since in 32 bits all very toxic texts would tie at 1.
    chances = {name: 1 / (1 + np.exp(-columns[name].clip(-99, 99))) for name in _TOXICITIES}
    # An output's fluency is judged beside its source, which is thus the standard.
    return columns | chances | {"fluency_source": np.ones(len(columns["fl"]))}


def _words(text: str, span: str) -> pl.Expr:
    """The characters of a text that a span covers, or null for none."""
    start, end = (pl.col(f"{span}_{end}").cast(pl.Int64) for end in ("start", "end"))
    return pl.when(end > start).then(pl.col(text).str.slice(start, (end - start).clip(0)))


_IS_TOXIC, _IS_CHANGED = pl.col("toxicity_output") > 0.5, pl.col("similarity") < 0.6

ESTIMATES = Measure(
    "lite2",
    _estimates,
    MODEL,
    {"triple": ("output", "source", "reference")},
    reasons={
        "toxic_words": pl.concat_list(
            pl.when(_IS_TOXIC).then(_words("output", span)) for span in _TOXIC_SPANS
        )
        .list.drop_nulls()
        .list.unique(maintain_order=True),
        "changed_from": pl.when(_IS_CHANGED).then(_words("source", "from")),
        "changed_to": pl.when(_IS_CHANGED).then(_words("output", "to")),
    },
)

LITE2 = Protocol(
    "lite2",
    [sta(ESTIMATES, pl.col("sta")), sim(ESTIMATES, pl.col("sim")), fl(ESTIMATES, pl.col("fl"))],
    PRODUCT,
    version="1",
    caveat="not comparable with official scores",
    languages=tuple("am ar de en es fr he hi hin it ja ru tt uk zh".split()),  # noqa: SIM905
)
