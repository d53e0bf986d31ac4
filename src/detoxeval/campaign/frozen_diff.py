"""How the current results differ from frozen ones, and which inputs changed."""

import csv
import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from detoxeval.analysis.leaderboard import title_of
from detoxeval.campaign.freezing import TEXTS, current_plan, open_frozen, texts_of
from detoxeval.core.findings import count, some
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board
from detoxeval.workspace.folder import Workspace
from detoxeval.workspace.records import read_record

_SETTINGS = {
    "protocol": "The protocol",
    "signature": "The signature",
    "language_groups": "`language_groups`",
    "rank_runs": "`rank_runs`",
}


def changes_since(root: Path, name: str) -> list[str]:
    """A line for each change, and none if the inputs and every published file are the same."""
    frozen, prefixes = open_frozen(root, name)
    workspace = Workspace(root)
    boards = current_plan(workspace).boards
    changes = []
    for prefix in dict.fromkeys([*prefixes, *boards]):
        shown = layout.RESULTS / prefix
        if prefix not in boards or prefix not in prefixes:
            changes.append(f"{shown} is {'new' if prefix in boards else 'no longer made'}.")
            continue
        then, now = frozen / prefix, root / shown
        before, after = (read_record(folder / layout.RUN_RECORD) for folder in (then, now))
        board, found = boards[prefix].board, []
        if before["test_set"]["hash"] != after["test_set"]["hash"]:
            found += ["The test set changed.", *_texts(then, workspace, board)]
        found += [*_inputs(before, after), *_scores(then, now, board), *_files(before, after)]
        if found:
            changes += [f"{shown}:", *(f"  {line}" for line in [*found, *_software(before, after)])]
    return changes


def _texts(then: Path, workspace: Workspace, board: Board) -> Iterator[str]:
    """The test rows whose source, references or language changed, and those that came or went."""
    after = texts_of(workspace, board)
    if (then / TEXTS).is_file():
        before = pl.read_parquet(then / TEXTS)
    else:  # An older copy has only each row's first reference.
        segments = pl.read_parquet(then / "segments.parquet").unique("row")
        before = segments.select("row", "lang", "source", references="reference")
        after = after.with_columns(pl.col("references").list.first())
    both = before.join(after, "row", suffix="_now")
    kinds = {
        "source": "another source",
        "references": "another reference",
        "lang": "another language",
    }
    changed = {
        f"with {words}": set(both.filter(pl.col(column).ne_missing(pl.col(f"{column}_now")))["row"])
        for column, words in kinds.items()
    }
    was_excluded = read_record(then / layout.RUN_RECORD)["test_set"].get("excluded", ())
    old, new = {*before["row"], *was_excluded}, {*after["row"], *board.phase.excluded}
    for words, rows in (changed | {"added": new - old, "removed": old - new}).items():
        if rows:
            yield _naming(rows, words)


def _naming(rows: set[int], change: str) -> str:
    return f"{count(len(rows), 'test row')} {change}: {some(sorted(rows), most=20)}."


def _inputs(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    for change in ("excluded", "corrected"):
        then, now = (set(record["test_set"].get(change, ())) for record in (before, after))
        for rows, verb in ((now - then, change), (then - now, f"no longer {change}")):
            if rows:
                yield _naming(rows, verb)
    if before["teams_sheet"] != after["teams_sheet"]:
        yield "The teams sheet changed."
    if before.get("human_labels") != after["human_labels"]:
        yield "The human labels changed."
    for key, old, new in _differing(before.get("annotation", {}), after.get("annotation", {})):
        yield f"`annotation.{key}`: {old} -> {new}"
    for key, title in _SETTINGS.items():
        if before[key] != after[key]:
            yield f"{title}: {before[key]} -> {after[key]}"
    for name, old, new in _differing(before.get("metrics", {}), after["metrics"]):
        yield f"`metrics.{name}`: {'added' if old is None else 'removed' if new is None else new}"
    for key, old, new in _differing(before["statistics"], after["statistics"]):
        yield f"`statistics.{key}`: {old} -> {new}"
    for team, old, new in _differing(before["submissions"], after["submissions"]):
        if old is None or new is None:
            yield f"{team}: {'removed' if new is None else 'added'}."
        elif old["hash"] != new["hash"]:
            yield f"{team}: another file."
        if new and new["refused"] != bool(old and old["refused"]):
            yield f"{team}: {'refused' if new['refused'] else 'no longer refused'}."


def _scores(then: Path, now: Path, board: Board) -> Iterator[str]:
    """The averages that moved, with their ranks, and the languages in which a team's scores did."""
    before, after = (_rows(folder / "statistics/ranking.csv") for folder in (then, now))
    for (column, team), old, new in _differing(_standing(before), _standing(after)):
        title = title_of(column, board.config.language_groups, board.phase.languages)
        yield f"{team}, {title}: {_place(old)} -> {_place(new)}"
    earlier = {(row["team"], row["lang"]): row for row in _rows(then / "summary.csv")}
    moved: dict[str, list[str]] = {}
    for row in _rows(now / "summary.csv"):
        was = earlier.get((row["team"], row["lang"]), row)
        if any(row[score] != was[score] for score in board.protocol.scores if score in was):
            moved.setdefault(row["team"], []).append(row["lang"])
    for team, languages in moved.items():
        yield f"{team}: other scores in {', '.join(languages)}."


def _files(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    if names := [name for name, _, _ in _differing(before["outputs"], after["outputs"])]:
        yield f"Not the same: {count(len(names), 'file')} ({some(names)})."


def _software(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    for package, old, new in _differing(before["versions"], after["versions"]):
        yield f"{package}: version {old} -> {new}"
    if before["code"] != after["code"]:
        yield "The code of detoxeval changed."


def _differing(before: Mapping[Any, Any], after: Mapping[Any, Any]) -> list[tuple[Any, Any, Any]]:
    pairs = ((key, before.get(key), after.get(key)) for key in {**after, **before})
    return [(key, old, new) for key, old, new in pairs if old != new]


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(path.read_bytes().decode(), newline="")))


def _standing(rows: list[dict[str, str]]) -> dict[tuple[str, str], tuple[str, str]]:
    return {
        (row["column"], row["team"]): (row["value"], row["rank"]) for row in rows if row["value"]
    }


def _place(standing: tuple[str, str] | None) -> str:
    if standing is None:
        return "absent"
    value, rank = standing
    return f"{float(value):.6f} ({f'rank {rank}' if rank else 'unranked'})"
