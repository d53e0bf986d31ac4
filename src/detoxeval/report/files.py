"""Scores, statistics and tables as files, by their names under a folder of results."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from detoxeval.core.files import RESULTS_FORMAT
from detoxeval.core.parquet import to_parquet
from detoxeval.report import latex, plain, text
from detoxeval.report.tables import Table
from detoxeval.standings.movement import Movement
from detoxeval.standings.ranking import PLACES
from detoxeval.standings.standings import Standings, intervals_frame

SUMMARY_FILES = ("summary.csv", "leaderboard.csv")
SCORE_FILES = ("segments.parquet", *SUMMARY_FILES)
_ENTRANT = ("team", "name", "kind", "unranked")

Documents = Mapping[str, Sequence[Table]]
"""By name, the tables that one `\\input` should bring."""


def score_files(
    label: str, signature: str, segments: pl.DataFrame, summary: pl.DataFrame, board: pl.DataFrame
) -> dict[str, bytes]:
    """The `SCORE_FILES` that every origin of scores has."""
    note = {"format": RESULTS_FORMAT, "protocol": label, "signature": signature}
    rows = to_parquet(segments.with_columns(protocol=pl.lit(label)), note)
    return {"segments.parquet": rows, **summary_files(label, summary, board)}


def summary_files(label: str, summary: pl.DataFrame, board: pl.DataFrame) -> dict[str, bytes]:
    tables = (text.csv(frame.with_columns(protocol=pl.lit(label))) for frame in (summary, board))
    return dict(zip(SUMMARY_FILES, tables, strict=True))


def table_file_names(documents: Mapping[str, Sequence[str]]) -> list[str]:
    """What `table_files` makes of documents whose tables have these names."""
    names = []
    for name, tables in documents.items():
        names += [f"tables/{venue.folder}{name}.tex" for venue in latex.VENUES.values()]
        names += [f"tables/markdown/{name}.md"] * bool(tables)
        for table in tables:
            names += [f"tables/bare/{table}.tex", f"tables/csv/{table}.csv"]
    return names


def table_files(documents: Documents, prefix: str) -> dict[str, bytes]:
    """Each document in every form. The board's `prefix` goes into the LaTeX labels."""
    files, scope = {}, prefix.replace("/", ":")
    for name, tables in documents.items():
        filled = [table for table in tables if table.columns]
        for venue in latex.VENUES.values():
            files[f"tables/{venue.folder}{name}.tex"] = latex.floats(filled, venue, scope)
        if tables:
            files[f"tables/markdown/{name}.md"] = plain.as_markdown(filled)
        for table in tables:
            files[f"tables/bare/{table.name}.tex"] = latex.bare(table)
            files[f"tables/csv/{table.name}.csv"] = plain.as_csv(table)
    return files


def statistics_file_names(*, with_movement: bool) -> list[str]:
    names = ("intervals", "ranking", "pairs", *["movement"] * with_movement)
    return [f"statistics/{name}.csv" for name in names]


def statistics_files(standings: Standings, movements: Sequence[Movement]) -> dict[str, bytes]:
    """The CSV files of intervals, rankings, pairwise tests and any movement, by name."""
    rankings, protocol = standings.rankings, standings.origin.label
    intervals = intervals_frame(standings.board, standings.intervals)
    places = {
        column: ranking.lines.select(*_ENTRANT, *PLACES) for column, ranking in rankings.items()
    }
    lines = _stacked(places, dict.fromkeys(_ENTRANT, pl.String) | dict.fromkeys(PLACES, pl.Int64))
    pairs = {column: ranking.pairs() for column, ranking in rankings.items()}
    frames = {
        "intervals": intervals,
        "ranking": lines.join(intervals, ["team", "column"], how="left", maintain_order="left"),
        "pairs": _stacked(pairs, dict.fromkeys(("team", "other", "difference", "p"), pl.String)),
    }
    if movements:
        frames["movement"] = pl.concat(
            _under(moved.column, moved.lines).with_columns(
                protocol_before=pl.lit(moved.before.label)
            )
            for moved in movements
        )
    return {
        f"statistics/{name}.csv": text.csv(frame.with_columns(protocol=pl.lit(protocol)))
        for name, frame in frames.items()
    }


def _stacked(frames: Mapping[str, pl.DataFrame], otherwise: Mapping[str, Any]) -> pl.DataFrame:
    """Each ranking's frame `_under` its name. Without any, one of the schema `otherwise`."""
    frames = frames or {"": pl.DataFrame(schema=otherwise)}
    return pl.concat(_under(column, frame) for column, frame in frames.items())


def _under(column: str, frame: pl.DataFrame) -> pl.DataFrame:
    """`frame` with a first column, `column`, that names the ranking that it belongs to."""
    return frame.with_columns(column=pl.lit(column)).select("column", *frame.columns)
