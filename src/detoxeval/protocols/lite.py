"""STA, SIM and FL as estimates of people's labels. docs/lite.md is the model card."""

import numpy as np
import polars as pl

from detoxeval.models.kinds import LITE_ENCODER, ModelSpec
from detoxeval.protocols.base import Measure, Observations, Protocol
from detoxeval.protocols.measures import Columns
from detoxeval.protocols.published import METRIC_NAMES, PRODUCT, fl, sim, sta

# The heads fit these very weights, so the revision is part of the protocol.
MODEL = ModelSpec(
    "lite",
    LITE_ENCODER,
    revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
)

_LOGITS = ("toxicity_source", "toxicity_output", "fluency_source", "fluency_output")


def _estimates(observed: Observations) -> Columns:
    values = observed.values["triple"].astype(np.float64)
    columns = dict(zip((*METRIC_NAMES, *_LOGITS, "similarity"), values.T, strict=True))
    # In 32 bits, all very toxic texts would tie at 1.
    return columns | {name: 1 / (1 + np.exp(-columns[name].clip(-99, 99))) for name in _LOGITS}


ESTIMATES = Measure("lite", _estimates, MODEL, {"triple": ("output", "source", "reference")})

LITE = Protocol(
    "lite",
    [sta(ESTIMATES, pl.col("sta")), sim(ESTIMATES, pl.col("sim")), fl(ESTIMATES, pl.col("fl"))],
    PRODUCT,
    version="1",
    caveat="not comparable with official scores",
)
