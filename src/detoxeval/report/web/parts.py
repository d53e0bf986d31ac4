"""What a page is made of, and the HTML file that holds it and needs no network.

The scripts have a function for each part, under the same name.
"""

import base64
import hashlib
import html
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from string import Template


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
    link: Mapping[str, str] | None = None
    """The settings of the address that it leads to."""


@dataclass(frozen=True)
class Who:
    """A team's name, which leads to its details."""

    slug: str
    name: str
    kind: str
    remark: str | None = None


Piece = str | Who | Value
"""A text, a team, or a text with a link."""


@dataclass(frozen=True)
class Prose:
    """A paragraph."""

    pieces: Sequence[Piece]


@dataclass(frozen=True)
class Grid:
    """A table that the reader can sort by any column."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Value | Who]]
    note: str = ""
    ruled: Sequence[int] = ()
    """The places of the rows above which a line is drawn, as between clusters."""
    hints: Mapping[str, str] = field(default_factory=dict)
    """By heading, the small print under it."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """What the headings mean."""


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
    key: str
    """The ranking's column."""
    comparable: bool = False
    """Whether the page's view Compare is of these same scores."""


@dataclass(frozen=True)
class Folded:
    """Parts that are drawn when the reader opens them."""

    title: str
    parts: Sequence["Part"]
    is_open: bool = False


_PartClass = Prose | Grid | Scatter | Duels | Folded
Part = _PartClass | Mapping[str, object]
"""A part that only one place makes is plain data, whose key `part` names its function."""


@dataclass(frozen=True)
class Section:
    """A titled group of parts. One without parts is left off the page."""

    title: str
    parts: Sequence[Part]
    id: str | None = None
    """Its name in the address, if that does not follow from the title."""
    view: str = "evidence"
    """One of `VIEWS`."""
    has_lone_scores: bool = False
    """Whether a figure gives away a single row's score, which may betray its reference."""


VIEWS = {
    "standings": "Standings",
    "evidence": "Evidence",
    "compare": "Compare",
    "rows": "Rows",
    "team": "System",
    "about": "About",
}
"""Each view's name in the bar. A page has those of its sections, and opens on the first."""

# They are joined into one script, in this order.
_SCRIPTS = ("controls", "rows", "page")


def page(
    title: str,
    subtitle: str,
    sections: Sequence[Section],
    packed: Mapping[str, str],
    refused: Mapping[str, str],
) -> bytes:
    """One self-contained HTML page of those sections that have parts.

    `packed` are blocks of Base64 by their ids, and `refused` the names of teams by their slugs.
    Users' text travels as JSON and is only ever set as text, so none of it can be markup.
    """
    filled_sections = list(_with_ids(sections))
    titles = {section.view: VIEWS[section.view] for section in filled_sections}
    shown = {"views": titles, "sections": filled_sections, "refused": refused}
    data = json.dumps(
        shown, default=_fields, ensure_ascii=False, allow_nan=False, separators=(",", ":")
    )
    script = "\n".join(_asset(f"scripts/{name}.js") for name in _SCRIPTS)
    filled = Template(_asset("page.html")).substitute(
        title=html.escape(title),
        subtitle=html.escape(subtitle),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        packed="\n".join(
            f'<script type="application/gzip" id="{name}">{block}</script>'
            for name, block in packed.items()
        ),
        data=data.replace("<", "\\u003c"),
    )
    return filled.encode()


def _with_ids(sections: Sequence[Section]) -> Iterator[Section]:
    """Those that have parts, each with an id of its own."""
    taken = {"top"}  # The heading's.
    for section in sections:
        if not section.parts:
            continue
        name = section.id or re.sub(r"\W+", "-", section.title.lower())
        while name in taken:  # Two judges may differ only in punctuation.
            name += "-"
        taken.add(name)
        yield replace(section, id=name)


@cache
def _asset(name: str) -> str:
    return (Path(__file__).parent / name).read_text("utf-8")


def _fields(part: object) -> dict[str, object]:
    fields = {key: value for key, value in vars(part).items() if value is not None}
    return fields | {"part": type(part).__name__} if isinstance(part, _PartClass) else fields
