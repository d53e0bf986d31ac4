"""A partition holds one team's scores in one language under one metric."""

import io
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from detoxeval.core.errors import StorageError
from detoxeval.core.files import is_taken, not_ours, write_json
from detoxeval.core.parquet import note_of, read_note, read_parquet, write_parquet
from detoxeval.core.signatures import digest, signature
from detoxeval.core.teams import slug
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board
from detoxeval.workspace.records import blocked_folders, changed_meanwhile, read_record, retire

FORMAT = 1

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

    def strays(self) -> list[Path]:
        """Our files of teams, languages and metrics that the board no longer has."""
        wanted = set(map(self.path, self.all()))
        return stored_partitions(self._board.root, self._board.prefix, but=wanted)

    def note_teams(self) -> None:
        """Say whose partitions a run is about to write, in case that it never publishes."""
        root, prefix = self._board.root, self._board.prefix
        slugs = sorted({*_scored_slugs(root, prefix), *self._board.phase.scored})
        write_json(_teams_note(root, prefix), {"format": FORMAT, "stamp": None, "slugs": slugs})

    def altered(self, stale: Sequence[Partition], record: Mapping[str, Any]) -> list[Path]:
        """The files of some `stale` partitions that someone changed after we wrote them.

        A file in such a place that neither its footer nor the last `record` knows is refused.
        """
        paths = {self.path(partition): partition for partition in stale}
        altered = [path for path in paths if is_taken(path) and not is_intact(path)]
        teams = set(record.get("slugs", {}).values())
        joined = (metric.name for metric in self._board.protocol.definition.metrics)
        metrics = {*joined, *record.get("metrics", ())}
        foreign = {
            path
            for path in altered
            if not (paths[path].team in teams and paths[path].metric in metrics)
            and not _is_partition(path)
        }
        if in_the_way := sorted(foreign | blocked_folders(paths)):
            raise not_ours(in_the_way)
        return altered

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
        path, root = self.path(partition), self._board.root
        target = retire(root, [path], root / layout.RESULTS)
        raise StorageError(
            f"{path} was damaged, and is now in {target}. Run again to make it anew."
        )

    def _stored(self, partition: Partition) -> tuple[bytes, str | None]:
        """A current partition's bytes, and the checksum that its values should have."""
        path = self.path(partition)
        data = path.read_bytes() if path.is_file() else None
        if data is None or (note := note_of(data)).get("stamp") != self.stamp(partition):
            raise changed_meanwhile(path)
        return data, note.get("content")


def stored_partitions(root: Path, prefix: str, but: Collection[Path] = ()) -> list[Path]:
    """The partitions of the teams that a board has ever scored, whether or not it still does."""
    folders = (
        root / layout.RESULTS / prefix / "scores" / each for each in _scored_slugs(root, prefix)
    )
    candidates = (path for folder in folders for path in folder.glob("*/*.parquet"))
    return sorted(path for path in candidates if path not in but and _is_partition(path))


def _scored_slugs(root: Path, prefix: str) -> set[str]:
    published = read_record(root / layout.RESULTS / prefix / layout.RUN_RECORD).get("slugs", {})
    return {*published.values(), *read_record(_teams_note(root, prefix)).get("slugs", ())}


def _teams_note(root: Path, prefix: str) -> Path:
    return root / layout.RECORD_COPIES / f"{signature(prefix)}.teams"


def _is_partition(path: Path) -> bool:
    """Whether a file's own content says that we wrote it in this very place. A copy's does not."""
    if not {"stamp", "content"} <= read_note(path).keys():
        return False
    try:
        table = read_parquet(path)
        team, lang = table.select("team", "lang").row(0)
    except _UNREADABLE:
        return False
    return (slug(team), lang) == path.parts[-3:-1] and path.stem in table.columns


def is_intact(path: Path) -> bool:
    """Whether a file is a partition whose values are those that were written."""
    try:
        data = path.read_bytes()
        return note_of(data).get("content") == _checksum(pl.read_parquet(data))
    except _UNREADABLE:
        return False


def _recipe(board: Board, metric: str) -> str:
    """The hash of all that turns a slice's texts into a metric's scores."""
    protocol = board.protocol
    role = protocol.metrics[metric].measure.name
    model = board.models.get(role)
    values = model and (model.signature, model.label)
    formulas = (protocol.label, protocol.definition.version)
    reasons = list(protocol.metrics[metric].measure.reasons)
    further = (protocol.outside_code[metric], protocol.metrics[metric].settings, reasons)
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
