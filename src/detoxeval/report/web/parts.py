"""What a page is made of. The scripts have a function for each part, under the same name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Value:
    """A cell. `sort` orders it, and `rank` makes it bold or underlined."""

    text: str | None
    sort: float | None = None
    rank: int | None = None
    hint: str | None = None
    """Small print under it."""
    interval: str | None = None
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
class Terms:
    """Words, each with its meaning."""

    meanings: Mapping[str, str]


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
    comparable: bool
    """Whether the page's section Compare is of these same scores."""


@dataclass(frozen=True)
class ComparedMetric:
    """One metric of a `Compare`."""

    heading: str
    higher_is_better: bool
    decimals: int
    means: Sequence[Sequence[float | None]]
    """By scope, each team's. None where it did not enter."""
    p: Sequence[Sequence[Sequence[float]]]
    """By scope, each team's p-value against each team before it."""


@dataclass(frozen=True)
class Compare:
    """Any two teams' difference in each metric, with its test."""

    note: str
    teams: Sequence[Who]
    scopes: Sequence[Mapping[str, object]]
    """The `key`, `title` and `languages` of each average, and then of each language."""
    averages: int
    metrics: Sequence[ComparedMetric]
    alpha: float
    runs: Sequence[Sequence[str]] | None
    """For each team, the slugs of its submissions. None on a page that holds no rows."""


@dataclass(frozen=True)
class Rows:
    """The browser of the rows, which the page holds apart from its sections."""

    note: str


@dataclass(frozen=True)
class LeftWords:
    """Words of the task's texts, which stay hidden until they are asked for."""

    title: str
    note: str
    languages: Sequence[Mapping[str, object]]
    """Each one's `lang`, `name`, and `words`: pairs of a word and a number of rows."""


@dataclass(frozen=True)
class Dossier:
    """One team's details."""

    who: Who
    parts: Sequence[Grid]
    has_rows: bool
    left_words: LeftWords | None


@dataclass(frozen=True)
class Dossiers:
    """Teams' details, one at a time."""

    teams: Sequence[Dossier]


@dataclass(frozen=True)
class Folded:
    """Parts that are drawn when the reader opens them."""

    title: str
    parts: Sequence["Part"]


Part = Prose | Terms | Grid | Scatter | Duels | Compare | Rows | Dossiers | Folded


@dataclass(frozen=True)
class Section:
    """A titled group of parts. One without parts is left off the page."""

    title: str
    parts: Sequence[Part]
    id: str | None = None
    """Its name in the address, if that does not follow from the title."""
