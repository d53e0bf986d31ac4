"""STA, SIM and FL from one model, which reads no reference. docs/lite.md is its card."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from detoxeval.models import lite2
from detoxeval.models.kinds import ModelSpec
from detoxeval.protocols.base import Measure, Observations, Protocol
from detoxeval.protocols.measures import Columns
from detoxeval.protocols.published import METRIC_NAMES, PRODUCT, fl, sim, sta
from detoxeval.protocols.rules import in_another_language

# What was trained fits these very weights, so the revision is part of the protocol.
MODEL = ModelSpec("lite2", lite2.BASE, revision=lite2.BASE_REVISION)


def _named(values: NDArray[np.float32]) -> dict[str, NDArray[np.float64]]:
    columns = dict(zip(lite2.VALUES, values.astype(np.float64).T, strict=True))
    # These are stored as logits, since in 32 bits all very toxic texts would tie at 1.
    for name in (*METRIC_NAMES, "toxicity_source", "toxicity_output"):
        columns[name] = 1 / (1 + np.exp(-columns[name].clip(-99, 99)))
    return columns


def _estimates(observed: Observations) -> Columns:
    columns, lines = _named(observed.values["pair"]), observed.lines
    # The network reads all languages alike, and so takes a translation for a sound rewrite.
    columns["fl"][in_another_language(lines["source"], lines["output"]).to_numpy()] = 0
    # For the relations. An output's fluency is judged beside its source, which is the standard.
    return columns | {
        "similarity": columns["sim"],
        "fluency_source": np.ones(lines.height),
        "fluency_output": columns["fl"],
    }


def _lone_toxicities(observed: Observations) -> Columns:
    source, output = (_named(observed.values[text]) for text in ("source", "output"))
    return output | {"toxicity_source": source["toxicity_source"]}


def _words(text: str, span: str) -> pl.Expr:
    """The characters of a text that a span covers, or null for none."""
    start, end = (pl.col(f"{span}_{end}").cast(pl.Int64) for end in ("start", "end"))
    return pl.when(end > start).then(pl.col(text).str.slice(start, (end - start).clip(0)))


_toxic_words = pl.concat_list(_words("output", f"toxic_{at}") for at in range(lite2.TOXIC_WORDS))

ESTIMATES = Measure(
    "lite2",
    _estimates,
    MODEL,
    {"pair": ("output", "source")},
    reasons={
        "toxic_words": _toxic_words.list.drop_nulls().list.unique(maintain_order=True),
        "changed_from": _words("source", "from"),
        "changed_to": _words("output", "to"),
    },
)

LONE_TOXICITIES = replace(
    ESTIMATES, columns=_lone_toxicities, reads={"output": ("output",), "source": ("source",)}
)
"""The relations compare two texts' toxicities, so neither may depend on the other text."""

LITE2 = Protocol(
    "lite2",
    [sta(ESTIMATES, pl.col("sta")), sim(ESTIMATES, pl.col("sim")), fl(ESTIMATES, pl.col("fl"))],
    PRODUCT,
    version="2",
    caveat="not comparable with official scores",
    languages=tuple("am ar de en es fr he hi hin it ja ru tt uk zh".split()),  # noqa: SIM905
)
