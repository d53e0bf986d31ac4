"""What an assessment tells planning and publishing, which know none of them by name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import polars as pl
from pydantic import BaseModel
from rich.console import Console

from detoxeval.config.schema import Config, Phase, Reading
from detoxeval.core.errors import Finding
from detoxeval.ingest.uploads import File
from detoxeval.models.resolved import ResolvedModel, Resolver
from detoxeval.protocols.base import JOINT
from detoxeval.report.web.parts import Section
from detoxeval.report.web.rows import Layer
from detoxeval.scoring.inference import Demand
from detoxeval.standings.roster import Roster
from detoxeval.standings.standings import Origin, Standings, standings_of
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board
from detoxeval.workspace.folder import Snapshots
from detoxeval.workspace.records import holds, read_published

Files = Iterator[tuple[str, bytes]]
"""Each with its name under the board's folder."""


class StoredTable(NamedTuple):
    """A table about teams' outputs, with its rows placed in the test set."""

    snapshot: str
    digest: str
    findings: list[Finding]


TableParser = Callable[[list[File], Reading, list[Finding]], pl.DataFrame]
TableReader = Callable[[str, TableParser, object], StoredTable]
"""Given a location in the config, its parser, and values that tell that parser from others."""


@dataclass
class Edition:
    """One publishing of a board: its scores, and what each assessment leaves for later ones."""

    board: Board
    earlier: Sequence[Board]
    """The boards that come before it in the config."""
    segments: pl.DataFrame
    roster: Roster
    """The board's, and then with any choice of checkpoints."""
    sections: list[Section] = field(default_factory=list)
    """For everyone's report, so they hold no text of the task."""
    private_sections: list[Section] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)
    """What is said of single outputs, which the report shows beside them."""
    appendix: list[Standings] = field(default_factory=list)
    findings: list[tuple[str | None, Finding]] = field(default_factory=list)
    """Each with the team that it is about, if any."""
    raters: dict[str, pl.DataFrame] = field(default_factory=dict)
    """By name, `team`, `row` and `output` with scores under the aspects' names and `j`."""
    labels: pl.DataFrame | None = None
    """People's labels, as segments."""

    @cached_property
    def snapshots(self) -> Snapshots:
        return Snapshots(self.board.root)

    @cached_property
    def test_rows(self) -> pl.DataFrame:
        """Those that are scored."""
        return self.board.phase.test_rows(self.snapshots)

    @cached_property
    def standings(self) -> Standings:
        """Those of the automatic metrics."""
        return board_standings(self.board, automatic_origin(self.board), self.segments, self.roster)


class Assessment(BaseModel):
    """One way of judging one board. Its fields are part of the plan, and of the board's stamp."""

    targets: ClassVar[tuple[str, ...]] = ()
    """The targets that ask for it, its own first. With none, it is always published."""
    needs: ClassVar[str] = ""
    """What the config must have for its own target."""

    key: str
    """Tells it from the board's other assessments, in messages too."""
    models: dict[str, ResolvedModel] = {}
    """By their names in run.json."""
    signature: str | None = None
    remarks: list[Finding] = []
    waiting: list[str] = []
    """The teams that it leaves out, since its models have not been asked about their outputs."""

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        """Those that the config allows for a phase. No file is read and no model looked for."""
        raise NotImplementedError

    def files(self, board: Board, earlier: Sequence[Board]) -> list[str]:
        """The names of exactly the files that it makes."""
        raise NotImplementedError

    def make(self, edition: Edition) -> Files:
        """Its files. It adds its sections and findings to `edition`."""
        raise NotImplementedError

    def target_files(self, board: Board, earlier: Sequence[Board]) -> list[str]:
        """The files that can be named as targets to get it."""
        return self.files(board, earlier)

    def published_device(self, record: Mapping[str, Any]) -> str | None:
        """The device behind what a run.json lists of it, if another would give other values."""
        return None

    def resolve(self, config: Config, protocol: str, resolver: Resolver) -> None:
        """Find its `models`, and what else decides its files."""

    def read(self, board: Board, read_table: TableReader) -> None:
        """Take the snapshots of any tables of its own."""

    def demands(self, board: Board, snapshots: Snapshots) -> Iterator[Demand]:
        """What the cache must hold before it is made."""
        return iter(())

    def predecessors(self, board: Board, earlier: Sequence[Board]) -> list[Board]:
        """The earlier boards whose published files it reads."""
        return []

    def cached_models(
        self, config: Config, protocol: str, resolver: Resolver
    ) -> list[ResolvedModel]:
        """The models that the config has a use for here, even if it has never been asked for."""
        self.resolve(config, protocol, resolver)
        return list(self.models.values())

    def covered(self, segments: pl.DataFrame) -> pl.DataFrame:
        """The segments of the teams that are not `waiting`."""
        return segments.filter(~pl.col("team").is_in(self.waiting))

    @property
    def notes(self) -> list[str]:
        """What a caption says of the teams that are `waiting`."""
        return [f"Not yet assessed: {', '.join(self.waiting)}."] if self.waiting else []

    def show(self, out: Console, board: Board) -> None:
        """Print its part of the summary that ends a run."""

    @classmethod
    def recorded(cls, published: Sequence[Self]) -> dict[str, object]:
        """Its keys of run.json, given those of its kind that are published."""
        return {}


class Drawing(Assessment):
    """Files that a job of their own draws from the published ones, into the folder `key`.

    They have their own record, and are removed when the results change.
    """

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        return [cls(key=cls.targets[0])]

    def draw(self, board: Board, warn: Callable[[str], None]) -> dict[str, bytes]:
        """Its files, by their names in its folder."""
        raise NotImplementedError

    def target_files(self, board: Board, earlier: Sequence[Board]) -> list[str]:
        return [*self.files(board, earlier), self.record_name]

    @property
    def record_name(self) -> str:
        return f"{self.key}/{layout.DRAWING_RECORD}"

    def is_current(self, board: Board) -> bool:
        return holds(board.folder / self.record_name, board.stamp)


def automatic_origin(board: Board) -> Origin:
    protocol = board.protocol
    return Origin(
        "Automatic metrics",
        protocol.label,
        board.signature,
        protocol,
        board.side_signatures,
        board.phase.notes,
    )


def published_scores(board: Board) -> pl.DataFrame:
    """The segments that an earlier job published, without their texts and side metrics."""
    joined = (metric.name for metric in board.protocol.definition.metrics)
    columns = ["team", "lang", "row", "status", *joined, JOINT]
    return pl.read_parquet(read_published(board, "segments.parquet"), columns=columns)


def board_standings(
    board: Board, origin: Origin, segments: pl.DataFrame, roster: Roster
) -> Standings:
    """The standings of any segments, under the board's statistics."""
    config, languages = board.config, board.phase.languages
    return standings_of(
        origin, segments, languages, config.language_groups, roster, config.statistics
    )


def under(folder: str, files: Mapping[str, bytes]) -> Files:
    return ((f"{folder}/{name}", data) for name, data in files.items())
