"""A partition holds one team's scores in one language under one metric."""

import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from detoxeval.core.errors import StorageError
from detoxeval.core.parquet import note_of, read_note, write_parquet
from detoxeval.core.signatures import digest, signature
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board
from detoxeval.workspace.records import changed_meanwhile

FORMAT = 1
PATTERN = "scores/*/*/*.parquet"

_UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


class Partition(NamedTuple):
    team: str
    """Its slug."""
    lang: str
    metric: str


class Partitions:
    """Those of one board. Each is current if its footer has the stamp that it should."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._recipes = {metric: _recipe(board, metric) for metric in board.protocol.metrics}

    def all(self) -> list[Partition]:
        phase = self._board.phase
        slices = ((team, lang) for team in phase.scored for lang in phase.languages)
        return [Partition(team, lang, metric) for team, lang in slices for metric in self._recipes]

    def target(self, partition: Partition) -> str:
        """Its path from the campaign's root."""
        return layout.PARTITION.format(prefix=self._board.prefix, **partition._asdict())

    def path(self, partition: Partition) -> Path:
        return self._board.root / self.target(partition)

    def stamp(self, partition: Partition) -> str:
        """The hash of all that decides it."""
        entry = self._board.phase.entries[partition.team]
        return signature(self._recipes[partition.metric], entry.team, entry.slices[partition.lang])

    def is_current(self, partition: Partition) -> bool:
        return read_note(self.path(partition)).get("stamp") == self.stamp(partition)

    def strays(self) -> set[Path]:
        """The files of teams, languages and metrics that the board no longer has."""
        return set(self._board.folder.glob(PATTERN)) - set(map(self.path, self.all()))

    def write(self, partition: Partition, scores: pl.DataFrame) -> None:
        team = self._board.phase.entries[partition.team].team
        whose = (pl.lit(team).alias("team"), pl.lit(partition.lang).alias("lang"))
        table = scores.select(*whose, pl.all(), protocol=pl.lit(self._board.protocol.label))
        note = {"format": FORMAT, "stamp": self.stamp(partition), "content": _checksum(table)}
        write_parquet(self.path(partition), table, note)

    def read_languages(self, team: str, metric: str) -> list[pl.DataFrame]:
        """A team's scores under one metric, in tables that together hold each language."""
        partitions = [Partition(team, lang, metric) for lang in self._board.phase.languages]
        files, checksums = zip(*map(self._stored, partitions), strict=True)
        with suppress(*_UNREADABLE):  # All in one call, which takes a quarter of the time.
            table = pl.read_parquet(list(files))
            if tuple(_checksums_by_language(table)) == checksums:
                return [table]
        return list(map(self.read, partitions))

    def read(self, partition: Partition) -> pl.DataFrame:
        data, checksum = self._stored(partition)
        with suppress(*_UNREADABLE):
            if _checksum(table := pl.read_parquet(data)) == checksum:
                return table
        (path := self.path(partition)).unlink()
        raise StorageError(f"{path} was damaged, and is now removed. Run again to make it anew.")

    def _stored(self, partition: Partition) -> tuple[bytes, str | None]:
        """A current partition's bytes, and the checksum that its values should have."""
        path = self.path(partition)
        data = path.read_bytes() if path.is_file() else None
        if data is None or (note := note_of(data)).get("stamp") != self.stamp(partition):
            raise changed_meanwhile(path)
        return data, note.get("content")


def _recipe(board: Board, metric: str) -> str:
    """The hash of all that turns a slice's texts into a metric's scores."""
    protocol = board.protocol
    role = protocol.metrics[metric].measure.name
    model = board.models.get(role)
    values = model and (model.signature, protocol.models[role].neutral_label)
    formulas = (protocol.label, protocol.definition.version)
    further = (protocol.outside_code(metric), protocol.metrics[metric].settings)
    return signature(FORMAT, formulas, metric, values, *filter(None, further))


def _checksum(table: pl.DataFrame) -> str:
    """A hash of the values. Parquet has none, and a flipped bit would pass for a score."""
    return digest(table.write_csv().encode())


def _checksums_by_language(table: pl.DataFrame) -> Iterator[str]:
    """The `_checksum` of each of some partitions that were joined end to end, from one CSV.

    A line break in a team's name gives others, so those partitions must be checked one by one.
    """
    lines = io.BytesIO()
    table.write_csv(lines)
    lines.seek(0)
    header = next(lines)
    for height in table["lang"].rle().struct.field("len"):
        yield digest(b"".join([header, *islice(lines, height)]))
