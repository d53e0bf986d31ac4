"""Read what a campaign published."""

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from detoxeval.core.errors import DetoxevalError, StorageError, suggest
from detoxeval.core.files import RESULTS_FORMAT, check_format
from detoxeval.core.signatures import digest
from detoxeval.report.text import read_csv


@dataclass(frozen=True)
class Results:
    """The results of one test set under one protocol. Each frame is read when it is asked for."""

    folder: Path
    record: dict[str, Any]
    """The content of run.json."""

    @property
    def leaderboard(self) -> pl.DataFrame:
        return self.table("leaderboard.csv")

    @property
    def summary(self) -> pl.DataFrame:
        return self.table("summary.csv")

    @property
    def segments(self) -> pl.DataFrame:
        return self.table("segments.parquet")

    @property
    def findings(self) -> pl.DataFrame:
        return self.table("findings.csv")

    def table(self, name: str) -> pl.DataFrame:
        """Any published table, such as 'metamorphic/violations.csv', checked against its digest."""
        tables = [file for file in self.record["outputs"] if file.endswith((".csv", ".parquet"))]
        if name not in tables:
            raise DetoxevalError(f"{self.folder} has no table '{name}'. {suggest(name, tables)}")
        path = self.folder / name
        if not path.is_file() or digest(data := path.read_bytes()) != self.record["outputs"][name]:
            raise StorageError(f"{path} was changed or removed after the run that made it.")
        return read_csv(data) if name.endswith(".csv") else pl.read_parquet(data)


def read_results(
    campaign: str | PathLike[str] = ".", test_set: str | None = None, protocol: str | None = None
) -> Results:
    """Open the results that a campaign, or a frozen copy of one, has published.

    `test_set` and `protocol` are needed only to choose among several.
    """
    root = Path(campaign).expanduser() / "results"
    paths = [*root.glob("run.json"), *sorted(root.glob("*/*/run.json"))]
    if not paths:
        raise DetoxevalError(f"There are no results in {root.absolute()}. Run `detoxeval run`.")
    names, chosen = [], []
    for results in map(_open, paths):
        its_test_set = results.record["test_set"]["name"]
        its_protocol = results.record["protocol_name"]
        names.append(str((its_test_set, its_protocol)))
        if test_set in (None, its_test_set) and protocol in (None, its_protocol):
            chosen.append(results)
    if len(chosen) != 1:
        listed = ", ".join(names)
        raise DetoxevalError(f"Choose one (test_set, protocol) of those in {root}: {listed}.")
    return chosen[0]


def _open(path: Path) -> Results:
    try:
        record = json.loads(path.read_bytes())
        check_format(path, record["format"], RESULTS_FORMAT)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StorageError(f"{path} cannot be read ({error}). Run `detoxeval run`.") from error
    return Results(path.parent, record)
