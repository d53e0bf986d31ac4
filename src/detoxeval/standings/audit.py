"""Warnings that take all teams, or the models, to see. They never change a score."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from detoxeval.core.errors import Finding, count, some
from detoxeval.core.teams import REFERENCES
from detoxeval.ingest.contents import MANY_ROWS, NEARLY_ALL
from detoxeval.protocols.rules import folded

PAST_THE_LIMIT = "lite2 refuses it, with a J of 0, and other models leave the rest unread."


def audit_segments(segments: pl.DataFrame) -> Iterator[tuple[str, Finding]]:
    """Warnings on truncated rows and on near-identical teams, each with the team it concerns.

    `segments` has `team`, `lang`, `row`, `output`, `status` and `truncated`.
    """
    yield from truncations(segments)
    hashed = segments.select(
        "team",
        "lang",
        "row",
        answered=pl.col("status") == "ok",
        text=folded(pl.col("output").fill_null("")).hash(),
    )
    for (lang,), in_language in hashed.group_by("lang", maintain_order=True):
        yield from _twins(lang, in_language.sort("team", "row"))


def truncations(segments: pl.DataFrame) -> Iterator[tuple[str, Finding]]:
    """A warning for each team and language with outputs that a model did not read to the end."""
    cut = segments.filter("truncated").group_by("team", "lang", maintain_order=True).agg("row")
    for team, lang, rows in cut.iter_rows():
        message = (
            f"{count(len(rows), 'row')} reached a model's limit of length (test rows "
            f"{some(rows)}). {PAST_THE_LIMIT}"
        )
        yield team, Finding("warning", "truncated", message, lang, rows[0])


def _twins(lang: str, segments: pl.DataFrame) -> Iterator[tuple[str, Finding]]:
    """A warning for each team whose outputs in one language are nearly all another team's."""
    teams = segments["team"].unique(maintain_order=True).to_list()
    texts, answered, rows = (
        segments[column].to_numpy().reshape(len(teams), -1)
        for column in ("text", "answered", "row")
    )
    for at, team in enumerate(teams):
        same = (texts == texts[at]) & answered[at]
        same[at] = False
        shared = same.sum(1)
        close = np.flatnonzero(shared >= max(MANY_ROWS, NEARLY_ALL * answered[at].sum()))
        if team != REFERENCES and len(close):
            others = [f"{teams[other]} ({count(int(shared[other]), 'row')})" for other in close]
            examples = rows[at][same[close[0]]].tolist()
            message = (
                f"Its {answered[at].sum():,} outputs are nearly all those of {some(others)}, as "
                f"in the test rows {some(examples)}."
            )
            yield team, Finding("warning", "near_identical_teams", message, lang, examples[0])
