"""The rows on which a judge gave no verdict, and whether they could decide its leaderboard."""

from collections.abc import Iterator

import polars as pl

from detoxeval.core.errors import Finding, count
from detoxeval.ingest.contents import is_many
from detoxeval.judge.verdicts import FAILURES, REPLACED
from detoxeval.protocols.base import JOINT
from detoxeval.workspace.board import Board

_REMEDIES = {
    "refused": "Choose a model or a service without a content filter",
    "unparsable": "A model that reasons needs more tokens under `request`. Check the template too",
    "too_long": "Raise `text_characters`",
}
_IS_SILENT = {
    question: pl.col(f"{question}_state").is_in(FAILURES).fill_null(False) for question in REPLACED
}


def failures_of(segments: pl.DataFrame, asked: list[str]) -> pl.DataFrame:
    """How often there was no verdict, by team and question, over the rows that have an output."""
    frames = []
    for question in asked:
        state = pl.col(f"{question}_state")
        counts = segments.group_by("team", maintain_order=True).agg(
            question=pl.lit(question),
            rows=state.count(),
            **{failure: (state == failure).sum() for failure in FAILURES},
            rate=(state != "ok").mean(),
        )
        frames.append(counts)
    return pl.concat(frames).sort("team", maintain_order=True)


def silence_warnings(judge: str, failures: pl.DataFrame) -> Iterator[tuple[str, Finding]]:
    """A warning for each team and question in `failures_of` that lacks any verdict."""
    for line in failures.filter(pl.col("rate") > 0).iter_rows(named=True):
        message = (
            f"The judge {judge} gave no verdict on {line['question']} for {line['rate']:.1%} of "
            f"{count(line['rows'], 'row')}. docs/judges.md says how those score."
        )
        yield line["team"], Finding("warning", "no_verdict", message)


def undecided_teams(
    judge: str, segments: pl.DataFrame, board: Board
) -> tuple[list[str], list[Finding]]:
    """The teams that get no place, since missing verdicts could decide it, and the finding on that.

    Such a team lacks many verdicts, and would pass another if those were favourable. If half of
    all teams are so, or half of all rows lack a verdict, the judge is at fault and places nobody.
    """
    metrics = {question: board.protocol.aspects[question].name for question in REPLACED}
    favourable = {
        metric: pl.when(_IS_SILENT[question]).then(1.0).otherwise(metric)
        for question, metric in metrics.items()
    }
    rows = segments.filter(pl.col("team").is_in(_systems(segments, board))).with_columns(
        silent=pl.any_horizontal(_IS_SILENT.values()), answered=pl.col("status") == "ok"
    )
    rows = rows.with_columns(
        at_best=rows.with_columns(**favourable).select(board.protocol.joint)[JOINT]
    )
    by_language = rows.group_by("team", "lang").agg(
        pl.col(JOINT, "at_best").mean(), pl.col("silent", "answered").sum()
    )
    undecided = set()
    for languages in board.rankings.values():
        lines = by_language.filter(pl.col("lang").is_in(languages)).group_by("team")
        sums = lines.agg(pl.col(JOINT, "at_best", "silent", "answered").sum())
        for team, as_scored, at_best, silent, answered in sums.iter_rows():
            others = sums.filter(pl.col("team") != team, pl.col("answered") > 0)[JOINT]
            if is_many(silent, answered) and ((others >= as_scored) & (others < at_best)).any():
                undecided.add(team)
    is_mostly_silent = 2 * rows["silent"].sum() > rows["answered"].sum()
    if is_mostly_silent or (undecided and 2 * len(undecided) >= rows["team"].n_unique()):
        return sorted(segments["team"].unique()), [_no_leaderboard(judge, rows)]
    if not undecided:
        return [], []
    teams = board.roster.with_their_repeats(undecided, segments["team"].unique())
    message = (
        f"The judge {judge} gives no place to {', '.join(teams)}: missing verdicts could decide it."
    )
    return teams, [Finding("warning", "no_verdict", message)]


def _systems(segments: pl.DataFrame, board: Board) -> list[str]:
    """The teams that compete, which references do not."""
    return [team for team in segments["team"].unique() if board.roster.kind(team) != "reference"]


def _no_leaderboard(judge: str, rows: pl.DataFrame) -> Finding:
    failed = failures_of(rows, list(REPLACED)).select(FAILURES).sum().row(0, named=True)
    cause = max(failed, key=failed.__getitem__)
    message = (
        f"The judge {judge} lacks a verdict on {rows['silent'].sum():,} of "
        f"{count(int(rows['answered'].sum()), 'row')} (mostly {cause}). Those could decide its "
        f"leaderboard, so it gets none. {_REMEDIES[cause]}, or take 'judges.{judge}' out of the "
        "config."
    )
    return Finding("error", "no_verdict", message)
