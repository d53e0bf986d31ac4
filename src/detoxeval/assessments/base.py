"""An assessment computes an immutable result from a board's scores, and names its files.

Planning and publishing know no assessment by name. docs/extending.md shows how to add one.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar, cast

import polars as pl
from pydantic import BaseModel, ConfigDict
from rich.console import Console

from detoxeval.config.schema import Config, Phase, Reading
from detoxeval.core.errors import Finding
from detoxeval.ingest.uploads import File
from detoxeval.models.resolved import ResolvedModel, Resolver
from detoxeval.report.files import Files
from detoxeval.report.web.parts import Section
from detoxeval.report.web.rows import Layer
from detoxeval.scoring.inference import Demand
from detoxeval.standings.standings import Standings
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board
from detoxeval.workspace.folder import Snapshots
from detoxeval.workspace.records import holds

TeamFindings = Sequence[tuple[str | None, Finding]]
"""Each with the team that it is about, if any."""


@dataclass(frozen=True)
class Scores:
    """What every assessment starts from."""

    board: Board
    earlier: Sequence[Board]
    """The boards that come before it in the config."""
    segments: pl.DataFrame
    """`team, lang, row, source, output, reference, status`, each metric and `j`."""
    test_rows: pl.DataFrame
    """Those that are scored."""
    snapshots: Snapshots


@dataclass(frozen=True, kw_only=True)
class Result:
    """What an assessment found. Its methods give its part of the report, and compute nothing."""

    findings: TeamFindings = ()

    def sections(self) -> list[Section]:
        """For everyone's page, so they must hold no text of the task."""
        return []

    def private_sections(self) -> list[Section]:
        """For the organisers' page alone."""
        return []

    def layers(self) -> list[Layer]:
        """What it says of single outputs, which the page shows beside them."""
        return []

    def appendix_blocks(self) -> list[Standings]:
        """The standings that it adds to the paper's appendix."""
        return []


R = TypeVar("R", bound=Result)


class StoredTable(NamedTuple):
    """A table about teams' outputs, with its rows placed in the test set."""

    snapshot: str
    digest: str
    findings: list[Finding]


TableParser = Callable[[list[File], Reading, list[Finding]], pl.DataFrame]
TableReader = Callable[[str, TableParser, object], StoredTable]
"""Given a location in the config, its parser, and values that tell that parser from others."""


class Assessment(BaseModel, Generic[R]):
    """One way of judging one board. It needs only a `key`, `assess` and `files`.

    Its fields are part of the plan, and of the board's stamp.
    """

    model_config = ConfigDict(defer_build=True)  # A run uses few of the kinds.

    needs: ClassVar[tuple[type[Any], ...]] = ()
    """The assessments whose results `assess` may read. They are made first."""
    targets: ClassVar[tuple[str, ...]] = ()
    """The targets that ask for it, its own first. Only they run a model for it."""
    requirement: ClassVar[str] = ""
    """What the config must have for its own target."""

    key: str
    """Tells it from the board's other assessments, in messages too."""
    is_configured: bool = True
    """Whether the config asks for it, so that every run publishes it. If not, only targets do."""
    prefix: str = ""
    """Its board's."""
    file_names: list[str] = []
    """Under the board's folder. Each is a target."""
    models: dict[str, ResolvedModel] = {}
    """By their names in run.json."""
    signature: str | None = None
    remarks: list[Finding] = []
    waiting: list[str] = []
    """The teams that it leaves out, since its models have not been asked about their outputs."""

    def assess(self, scores: Scores, needed: "NeededResults") -> R:
        """Compute its result. It writes nothing, and changes nothing that it is given."""
        raise NotImplementedError

    def files(self, board: Board, earlier: Sequence[Board]) -> Files[R]:
        """By name under the board's folder, how each file is rendered from the result."""
        raise NotImplementedError

    def show(self, out: Console, board: Board) -> None:
        """Print its part of the summary that ends a run, from its published files."""

    # The rest is for an assessment that has settings, models or tables of its own.

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        """Those that the config allows for a phase. No file is read and no model looked for."""
        return [cls.model_validate({})]

    def resolve(self, config: Config, protocol: str, resolver: Resolver) -> None:
        """Find its `models`, and what else decides its files."""

    def read(self, board: Board, read_table: TableReader) -> None:
        """Take the snapshots of any tables of its own."""

    def demands(self, board: Board, snapshots: Snapshots) -> Iterator[Demand]:
        """What the cache must hold before it is assessed."""
        return iter(())

    def predecessors(self, board: Board, earlier: Sequence[Board]) -> list[Board]:
        """The earlier boards whose published files it reads."""
        return []

    def cached_models(
        self, config: Config, protocol: str, resolver: Resolver
    ) -> list[ResolvedModel]:
        """The models that it has a use for, on any machine."""
        self.resolve(config, protocol, resolver)
        return list(self.models.values())

    def published_device(self, record: Mapping[str, Any]) -> str | None:
        """The device behind what a run.json lists of it, if another would give other values."""
        return None

    @classmethod
    def recorded(cls, published: Sequence[Self]) -> dict[str, object]:
        """Its keys of run.json, given those of its kind that are published."""
        return {}

    def is_listed_in(self, record: Mapping[str, Any]) -> bool:
        """Whether a run.json lists a file of its folder."""
        return any(name.startswith(f"{self.key}/") for name in record.get("outputs", ()))

    def covered(self, segments: pl.DataFrame) -> pl.DataFrame:
        """The segments of the teams that are not `waiting`."""
        return segments.filter(~pl.col("team").is_in(self.waiting))

    @property
    def notes(self) -> list[str]:
        """What a caption says of the teams that are `waiting`."""
        return [f"Not yet assessed: {', '.join(self.waiting)}."] if self.waiting else []

    @property
    def paths(self) -> list[str]:
        """Its files as targets, which start at the campaign's root."""
        return [f"{layout.RESULTS}/{self.prefix}{name}" for name in self.file_names]


@dataclass(frozen=True)
class NeededResults:
    """The results that an assessment named in `needs`."""

    by_kind: Mapping[type[Assessment[Any]], Sequence[Result]]

    def all(self, kind: type[Assessment[R]]) -> list[R]:
        """Those of one kind of assessment, of which a board may have any number."""
        if kind not in self.by_kind:
            raise LookupError(f"To read the result of {kind.__name__}, name it in `needs`.")
        return cast(list[R], list(self.by_kind[kind]))

    def one(self, kind: type[Assessment[R]]) -> R:
        """That of a kind that the board has exactly once."""
        (result,) = self.all(kind)
        return result


class Drawing(Assessment[R], Generic[R]):
    """Files that a job of their own draws from the published ones, into the folder `key`.

    They have their own record, and are removed when the results change.
    """

    is_configured: bool = False

    def draw(self, board: Board) -> R:
        """Its result, from a board that is up to date."""
        raise NotImplementedError

    @property
    def record_name(self) -> str:
        return f"{self.key}/{layout.DRAWING_RECORD}"

    def is_current(self, board: Board) -> bool:
        return holds(board.folder / self.record_name, board.stamp)
