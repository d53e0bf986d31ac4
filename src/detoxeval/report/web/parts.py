"""What a page is made of. The scripts have a function for each part, under the same name."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Value:
    """A cell. `sort` orders it, and `rank` makes it bold or underlined."""

    text: str | None
    sort: float | None = None
    rank: int | None = None
    hint: str | None = None
    shade: float | None = None
    """The depth of its colour in a heat map, from 0 to 1."""


@dataclass(frozen=True)
class Who:
    """A team's name, which leads to its details."""

    slug: str
    name: str
    kind: str
    remark: str | None = None


@dataclass(frozen=True)
class Row:
    """One row of a `Grid`. A line is drawn above it if it starts a cluster."""

    cells: Sequence[Value | Who]
    starts_cluster: bool = False


@dataclass(frozen=True)
class Prose:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Grid:
    """A table that the reader can sort by any column."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Row]
    note: str = ""


@dataclass(frozen=True)
class Point:
    """One team's dot in a `Scatter`."""

    who: Who
    x: float
    y: float
    label: str
    hint: str
    offset: tuple[int, int] | None
    """How many steps across and up the label is. A far one gets a line. None in a crowd."""


@dataclass(frozen=True)
class Scatter:
    """A plot of teams, one score against another."""

    title: str
    note: str
    x_title: str
    y_title: str
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    points: Sequence[Point]


@dataclass(frozen=True)
class Duels:
    """The matrix of who beats whom among the ranked teams."""

    title: str
    note: str
    teams: Sequence[Who]
    ranks: Sequence[int]
    values: Sequence[float]
    outcomes: Sequence[str]
    """A character for each pair: '+' if the row's team wins, '-' if it loses, else '='."""
    p: Sequence[Sequence[float]]
    """For each team, its p-value against each team above it."""


@dataclass(frozen=True)
class Example:
    """One of a team's best or worst rows. Its source and reference are in `Dossiers`."""

    lang: str
    row: int
    best: bool
    scores: str
    output: str


@dataclass(frozen=True)
class Dossier:
    """One team's details: its scores, its findings and its example rows."""

    who: Who
    parts: Sequence[Grid]
    examples: Sequence[Example]


@dataclass(frozen=True)
class Dossiers:
    """Teams' details, one at a time."""

    teams: Sequence[Dossier]
    languages: dict[str, str]
    sources: dict[int, str]
    references: dict[int, str]
    """The examples' references. Like `sources` they are by test row, so that teams share them."""


@dataclass(frozen=True)
class Violation:
    """One output that violates metamorphic relations. `kind` is its likely error."""

    team: str
    lang: str
    row: int
    relations: Sequence[str]
    kind: str
    scores: str
    output: str


@dataclass(frozen=True)
class Violations:
    """A list of violating outputs that the reader can filter. `sources` is by test row."""

    note: str
    rows: Sequence[Violation]
    sources: dict[int, str]


Part = Prose | Grid | Scatter | Duels | Dossiers | Violations


@dataclass(frozen=True)
class Section:
    """A titled group of parts. One without parts is left off the page."""

    title: str
    parts: Sequence[Part]
