"""Fit a table to a page without scaling it: set it closer, wrap names, continue on another float.

Widths are upper estimates in em of Computer Modern, which is wider than either venue's font.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby

from detoxeval.report.tables import Cell, Column, Line, Table
from detoxeval.report.text import romanised

# In points: a text block of 147 × 208 mm, as ceurart 0.3 has, and one of ACL's two columns.
PAGE_WIDTH, PAGE_HEIGHT, COLUMN_WIDTH = 417, 585, 217

_ENOUGH_FOR_NAMES, _LEAST_FOR_NAMES = 13.0, 9.0
_MARK, _SCRIPT = 0.6, 0.85
_RULES_AND_HEADINGS, _RULE, _CAPTION_LINE = 50, 0.6, 14
_CAPTION_CHARACTERS = 78
_WIDTHS = {
    **dict.fromkeys("iljtfr.,:;'![]() ", 0.4),
    **dict.fromkeys("mw%&#+<=>", 0.87),
    **dict.fromkeys("MW@æœ", 1.07),
}


@dataclass(frozen=True)
class Setting:
    """A font size and the space on each side of a cell and of a rule, all in points."""

    size: str
    em: float
    line: float
    gap: float
    rule_gap: float

    def room(self, table: Table, page: float = PAGE_WIDTH) -> float:
        """What the numbers leave for the names, in em."""
        gaps = 2 * self.gap * (len(table.columns) + 1)
        return (page - gaps) / self.em - numbers_width(table.columns)

    def wrapped(self, table: Table, page: float = PAGE_WIDTH) -> set[str]:
        """The teams whose names may need a second line."""
        room = self.room(table, page)
        return {line.team for line in table.lines if width(line.name) + _MARK > room}


_ROOMY = Setting(r"\footnotesize", em=9.25, line=11, gap=6, rule_gap=2)
CLOSE = replace(_ROOMY, gap=3)
# Nine languages and their mean fit in this, even if every column has a fourth decimal.
_SMALL = Setting(r"\scriptsize", em=8.5, line=9.5, gap=2.5, rule_gap=1)


def fit(table: Table, caption: str, page: float) -> tuple[Setting, list[Table]]:
    """Choose a setting, and split the table into pieces that each fit a page.

    The smallest setting is taken only for want of width, or if it keeps a table whole.
    """
    if len(_by_columns(table, _SMALL)) > 1 or _has_marked_spreads(table):
        table = _with_spreads_below(table)
    setting = _setting_for(table, page)
    parts = _pieces(table, caption, setting)
    if len(parts) > 1:
        smaller = _pieces(table, caption, _SMALL)
        if len(smaller) == 1:
            return _SMALL, smaller
    return setting, parts


def _has_marked_spreads(table: Table) -> bool:
    """Whether a cell has both a mark and a spread, which together would touch the line above."""
    return any(cell.mark and cell.spread for col in table.columns for cell in col.cells.values())


def _with_spreads_below(table: Table) -> Table:
    """The table with each line's spreads on a nameless line under it, which halves its width."""
    lines, cells = [], [dict(column.cells) for column in table.columns]
    for line in table.lines:
        lines.append(line)
        above = [column.cell(line.team) for column in table.columns]
        if any(cell.spread for cell in above):
            lines.append(replace(line, team=f"{line.team}\0", name="", unranked=None))
            for by_team, cell in zip(cells, above, strict=True):
                by_team[line.team] = replace(cell, spread="")
                by_team[lines[-1].team] = Cell("", spread=cell.spread)
    columns = [replace(column, cells=new) for column, new in zip(table.columns, cells, strict=True)]
    return replace(table, lines=lines, columns=columns)


def _setting_for(table: Table, page: float) -> Setting:
    for setting in (_ROOMY, CLOSE):
        if setting.room(table, page) > 0 and not setting.wrapped(table, page):
            return setting
    return CLOSE if CLOSE.room(table, page) >= _ENOUGH_FOR_NAMES else _SMALL


def _pieces(table: Table, caption: str, setting: Setting) -> list[Table]:
    """Tables that fit a page each, and together hold every cell."""
    taken = _RULES_AND_HEADINGS + _CAPTION_LINE * math.ceil(len(caption) / _CAPTION_CHARACTERS)
    return [
        replace(narrow, lines=lines)
        for narrow in _by_columns(table, setting)
        for lines in _by_lines(narrow, setting, max(PAGE_HEIGHT - taken, setting.line))
    ]


@lru_cache(maxsize=4096)
def width(text: str) -> float:
    """An upper estimate of a text's width, in em."""
    return sum(_WIDTHS.get(sign, 0.8 if sign.isupper() else 0.54) for sign in romanised(text))


def numbers_width(columns: Sequence[Column]) -> float:
    """The width of the columns in em, without the gaps between them."""
    blocks = groupby(columns, lambda column: column.block)
    return sum(max(width(title), sum(map(_column_width, block))) for title, block in blocks)


def cluster_starts(lines: Sequence[Line]) -> set[str]:
    """The teams above which a cluster line is drawn."""
    firsts = {line.cluster: line.team for line in reversed(lines)}
    return {team for cluster, team in firsts.items() if cluster is not None and cluster > 1}


def _column_width(column: Column) -> float:
    # All digits are equally wide, so one text of each length is enough.
    cells = {(len(c.text or ""), c.leading, len(c.trailer)): c for c in column.cells.values()}
    return max([width(column.heading), *map(_cell_width, cells.values())])


def _cell_width(cell: Cell) -> float:
    # The spread is a subscript, and the mark stands above it.
    spread = width(f"+{cell.spread}") if cell.spread else 0
    trailer = _SCRIPT * max(spread, 1 if cell.mark else 0)
    return width(cell.text or "") * (1.08 if cell.leading else 1) + trailer


def _by_columns(table: Table, setting: Setting) -> list[Table]:
    """The table split by columns, into the fewest pieces that leave room for the names."""
    columns = table.columns
    for size in (math.ceil(len(columns) / parts) for parts in range(1, len(columns) + 1)):
        parts = [
            replace(table, columns=columns[start : start + size])
            for start in range(0, len(columns), size)
        ]
        if all(
            setting.room(part) >= _LEAST_FOR_NAMES or not setting.wrapped(part) for part in parts
        ):
            break
    return parts


def _by_lines(table: Table, setting: Setting, most: float) -> Iterator[list[Line]]:
    """The table's lines in runs that are each at most `most` points high."""
    wrapped, ruled = setting.wrapped(table), cluster_starts(table.lines)
    # A wrapped name is indented, and its lines end early.
    room = max(setting.room(table), _LEAST_FOR_NAMES) - 1.5
    heights = [
        setting.line * (math.ceil(width(line.name) / room) if line.team in wrapped else 1)
        + (_RULE + 2 * setting.rule_gap if line.team in ruled else 0)
        for line in table.lines
    ]
    # Pieces of like length, so that none is a stub of one line.
    even = sum(heights) / max(1, math.ceil(sum(heights) / most))
    held: list[Line] = []
    used = 0.0
    for line, height in zip(table.lines, heights, strict=True):
        if held and (used >= even or used + height > most):
            yield held
            held, used = [], 0.0
        held.append(line)
        used += height
    yield held
