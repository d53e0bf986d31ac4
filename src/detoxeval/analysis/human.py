"""People's labels as segments, and as a leaderboard's means."""

from collections.abc import Sequence

import polars as pl

from detoxeval.analysis.leaderboard import Groups, J, groups_present, leaderboard, ranked, summarise
from detoxeval.analysis.segments import SEGMENTS
from detoxeval.core.findings import Finding
from detoxeval.protocols.base import METRICS


def human_segments(labels: pl.DataFrame, test_rows: pl.DataFrame) -> pl.DataFrame:
    """One line for each team and labelled row. A pair that was labelled twice gets its mean."""
    means = labels.group_by("team", "row", maintain_order=True).agg(
        pl.col("output").first(), pl.col(*METRICS).mean()
    )
    rows = means.join(test_rows, on="row").with_columns(
        reference=pl.col("references").list.first(), status=pl.lit("ok"), j=J
    )
    return rows.select(name for name in SEGMENTS if name != "truncated").sort("team", "row")


def human_summary(segments: pl.DataFrame, languages: Sequence[str]) -> pl.DataFrame:
    """A system's J is the product of its three means, over the rows that have all three labels."""
    return summarise(segments.drop_nulls("j"), languages).with_columns(j=J)


def human_leaderboard(
    summary: pl.DataFrame, languages: Sequence[str], groups: Groups, left_out: set[tuple[str, str]]
) -> tuple[pl.DataFrame, list[tuple[str | None, Finding]]]:
    """The leaderboard over the labelled languages, and findings by team on its gaps.

    A gap in the labelling is the organisers', and is never charged to a team. A language that a
    team `left_out` of its own submission counts as 0, as it does everywhere.
    """
    labelled = groups_present(groups, summary["lang"].to_list())
    board = leaderboard(summary, languages, labelled)
    findings: list[tuple[str | None, Finding]] = []
    for group, codes in labelled.items():
        if codes and codes != groups_present(groups, languages)[group]:
            message = f"The human {group} is the mean over {', '.join(codes)}: no other has labels."
            findings.append((None, Finding("warning", "unlabelled_languages", message)))
        for line in board.iter_rows(named=True):
            team = line["team"]
            if gaps := [c for c in codes if line[c] is None and (team, c) not in left_out]:
                message = f"{team} has no labels in {', '.join(gaps)}, so it has no human {group}."
                findings.append((team, Finding("warning", "unlabelled_team", message, gaps[0])))
                board = board.with_columns(pl.when(pl.col("team") != team).then(group))
    return ranked(board, [*groups, *languages]), findings
