"""What all editions of TextDetox share: STA, SIM and FL, and J as their product."""

from functools import partial

import polars as pl

from detoxeval.protocols.base import Metric

METRIC_NAMES = ("sta", "sim", "fl")
PRODUCT = pl.col("sta") * pl.col("sim") * pl.col("fl")

sta = partial(Metric, "sta", aspect="toxicity", meaning="toxicity removed")
sim = partial(Metric, "sim", aspect="content", meaning="meaning kept")
fl = partial(Metric, "fl", aspect="fluency", meaning="fluency")
