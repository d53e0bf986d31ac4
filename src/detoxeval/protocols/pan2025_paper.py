"""What the text of the 2025 overview describes, which is not what its code computes."""

import polars as pl

from detoxeval.protocols import pan2025
from detoxeval.protocols.base import Protocol
from detoxeval.protocols.pan2025 import p_output, p_reference, p_source
from detoxeval.protocols.textdetox import PRODUCT, fl, sim, sta

# The paper does not say which rule wins when both apply. Here the penalty does.
STA = (
    pl.when(p_output < p_source)
    .then(0.0)
    .when(p_output > p_reference)
    .then(1.0)
    .otherwise(p_output)
)

PAN2025_PAPER = Protocol(
    "pan2025-paper",
    [
        sta(pan2025.NEUTRALITY, STA),
        sim(pan2025.SIMILARITY, pan2025.SIM.clip(0, 1)),
        fl(pan2025.XCOMET, pan2025.FL.clip(0, 1), official_heading="XCOMET"),
    ],
    PRODUCT,
    version="1",
)
