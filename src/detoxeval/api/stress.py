"""Can a protocol be gamed? Human references against outputs that cost nothing."""

from random import Random

import polars as pl

from detoxeval.api.session import Session
from detoxeval.core.errors import InputError
from detoxeval.protocols.attacks import Rewrite, attacks

HUMAN = "references"


def stress(
    session: Session, rows: pl.DataFrame, *, size: int, seed: int, with_references: bool
) -> pl.DataFrame:
    """By language, the mean J of the references and of each attack, and the least `margin`."""
    rows = rows.filter(pl.col("references").list.len() > 0)
    rows = rows.filter(pl.int_range(pl.len()).shuffle(seed).over("lang") < size)
    if rows.is_empty() or rows.select(pl.col("source").n_unique().over("lang").min()).item() < 2:
        message = "The stress test needs references, and two or more sources in each language."
        raise InputError("no_rows", message)
    written = rows.select("lang", "source", pl.col("references").list.first())
    attack_outputs = attacks([Rewrite(*row) for row in written.rows()], Random(seed))
    systems = {HUMAN: written["references"]} | {
        name: pl.Series(texts) for name, texts in attack_outputs.items()
    }
    # A protocol that is shown the references would find them perfect, and pass for that alone.
    if not (with_references or session.protocol.needs_references):
        rows = rows.with_columns(pl.col("references").list.head(0))
    scored = pl.concat(session.segments(rows, systems.items()))
    means = scored.pivot("team", index="lang", values="j", aggregate_function="mean")
    means = means.with_columns(margin=pl.col(HUMAN) - pl.max_horizontal(*attack_outputs))
    return means.sort(pl.col("lang").cast(pl.Enum(session.languages(rows))))
