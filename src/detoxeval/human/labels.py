"""From people's judgements to one set of labels for each team and row."""

from collections.abc import Iterator

import polars as pl

from detoxeval.core.errors import Finding, count
from detoxeval.ingest.labels import refuse_two_outputs
from detoxeval.protocols.base import JOINT
from detoxeval.protocols.published import METRIC_NAMES, PRODUCT
from detoxeval.protocols.rules import folded
from detoxeval.scoring.bound_protocol import TEXTS

LABELS = dict(zip(("toxicity", "content", "fluency"), METRIC_NAMES, strict=True))
"""By aspect, the column of its labels, which is the same under every protocol."""
DIMENSIONS = (*LABELS.values(), JOINT)

_PAIR = ("team", "row")
_is_unanswered = pl.col("unanswered").fill_null(False)
_is_given = pl.col("file").is_not_null() | _is_unanswered


def human_segments(judgements: pl.DataFrame, test_rows: pl.DataFrame) -> pl.DataFrame:
    """One line for each team and labelled row, with the mean of its votes."""
    judgements = judgements.drop_nulls("team")
    means = pl.col("output", "unanswered").first(), pl.col(*LABELS.values()).mean()
    by_vote = judgements.filter(_is_given).group_by(*_PAIR, "vote", maintain_order=True).agg(*means)
    by_row = by_vote.group_by(_PAIR, maintain_order=True).agg(*means)
    rows = by_row.join(test_rows, on="row").with_columns(
        PRODUCT.alias(JOINT),
        reference=pl.col("references").list.first(),
        status=pl.when(_is_unanswered).then(pl.lit("empty")).otherwise(pl.lit("ok")),
    )
    rows = _in_step(rows.sort(_PAIR), judgements.filter(~_is_unanswered).unique(_PAIR))
    return rows.select("team", "lang", "row", *TEXTS, "status", *DIMENSIONS)


def _in_step(rows: pl.DataFrame, asked: pl.DataFrame) -> pl.DataFrame:
    """`rows` with as large a share of a team's empty outputs as people have judged of its others.

    Those score 0 without being asked about, so all of them would outweigh an unfinished round.
    """
    done = rows.filter(~_is_unanswered).drop_nulls(JOINT).select(*_PAIR, done=True)
    progress = asked.join(done, _PAIR, how="left").with_columns(pl.col("done").fill_null(False))
    of_team = progress.group_by("team", "lang").agg(share=pl.col("done").mean())
    of_all = progress.group_by("lang").agg(overall=pl.col("done").mean())
    rows = rows.join(of_team, ["team", "lang"], how="left", maintain_order="left")
    rows = rows.join(of_all, "lang", how="left", maintain_order="left")
    due = pl.coalesce("share", "overall", 1.0) * _is_unanswered.sum().over("team", "lang")
    return rows.filter(
        ~_is_unanswered | (_is_unanswered.cum_sum().over("team", "lang") <= due + 0.5)
    )


def without_superseded(judgements: pl.DataFrame, segments: pl.DataFrame) -> pl.DataFrame:
    """The judgements less those of an earlier output, in rows whose current one was judged too."""
    lines = _with_is_current(judgements, segments)
    is_current = pl.col("is_current").fill_null(False)
    kept = lines.filter(is_current | ~(is_current & _is_given).any().over(_PAIR)).drop("is_current")
    refuse_two_outputs(kept.filter(_is_given), "`human_labels`")
    return kept


def current_and_stale(
    labels: pl.DataFrame, segments: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The labels of the outputs that the teams now have, and those of other outputs."""
    lines = _with_is_current(labels, segments)
    current, stale = lines.filter("is_current", status="ok"), lines.filter(~pl.col("is_current"))
    return current.drop("is_current"), stale.drop("is_current")


def stale_warnings(stale: pl.DataFrame) -> Iterator[tuple[str, Finding]]:
    for team, rows in stale["team"].value_counts().sort("team").iter_rows():
        message = (
            f"{count(rows, 'label')} of other outputs than the submitted ones. They count on "
            "the human leaderboard, and no metric is measured against them."
        )
        yield team, Finding("warning", "stale_labels", message)


def _with_is_current(lines: pl.DataFrame, segments: pl.DataFrame) -> pl.DataFrame:
    """Add whether a line's output is that of `segments`. It is null where those lack its row."""
    now = segments.select(*_PAIR, now=folded(pl.col("output").fill_null("")))
    lines = lines.join(now, _PAIR, how="left", maintain_order="left")
    return lines.with_columns(is_current=folded(pl.col("output")) == pl.col("now")).drop("now")
