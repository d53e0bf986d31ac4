"""Figures as PDF and SVG files, for a paper.

Importing Matplotlib takes a second, and every run names these files. So it is imported on use.
"""

from __future__ import annotations

import io
import threading
from collections.abc import Callable, Iterable
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np

from detoxeval.report import captions
from detoxeval.report.files import Files, R, of_part
from detoxeval.report.text import romanised
from detoxeval.report.web import charts
from detoxeval.report.web.parts import Who
from detoxeval.standings.ranking import Ranking
from detoxeval.standings.standings import Standings

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STYLE = {
    "font.size": 8,
    "text.parse_math": False,
    "pdf.fonttype": 42,  # Venues refuse Type 3 fonts.
    "svg.hashsalt": "detoxeval",
}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_MARKS = {"team": ("o", "#1f62b5"), "baseline": ("s", "#777777"), "reference": ("D", "#1a7f37")}
_OUTCOMES = {
    "+": ("significantly better", "#1f62b5"),
    "=": ("no significant difference", "#e6e6e6"),
    "-": ("significantly worse", "#f0a35e"),
}
_LEADER = {"arrowstyle": "-", "linewidth": 0.4, "color": "#555555", "shrinkA": 0}
_LINE_INCHES = 0.17
_LONGEST_NAME = 40
# Matplotlib's settings and fonts are global, and Snakemake runs these jobs as threads.
_ONE_AT_A_TIME = threading.Lock()


def figure_files(name: str, draw: Callable[[Figure, R], None], protocol: str) -> Files[R]:
    """What `draw` makes of a result on a blank figure, marked with the protocol."""

    def saved(result: R) -> dict[str, bytes]:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        forms = {}
        with _ONE_AT_A_TIME, rc_context(_STYLE):  # type: ignore[arg-type]
            figure = Figure()
            draw(figure, result)
            footer = f"Protocol {protocol}"
            figure.axes[0].set_title(footer, loc="right", fontsize=6, color="#555555")
            for form, metadata in _UNDATED.items():
                buffer = io.BytesIO()
                figure.savefig(buffer, format=form, metadata=metadata, bbox_inches="tight")
                forms[form] = buffer.getvalue()
        return forms

    return of_part(saved, {f"{name}.{form}": itemgetter(form) for form in _UNDATED})


def standings_figures(columns: Iterable[str], protocol: str) -> Files[Standings]:
    """The heat map, and the trade-off and the duels of each ranked column."""
    drawn: dict[str, Callable[[Figure, Standings], None]] = {"heat_map": _heat_map}
    for column in columns:
        drawn[f"trade_off_{column}"] = partial(_trade_off, column)
        drawn[f"who_beats_whom_{column}"] = partial(_duels, column)
    files: dict[str, Callable[[Standings], bytes]] = {}
    for name, draw in drawn.items():
        files |= figure_files(name, draw, protocol)
    return files


def _heat_map(figure: Figure, standings: Standings) -> None:
    """Each team's J in each language, shaded by its size."""
    lines, shade_of = standings.first_ranking.lines, charts.shading(standings)
    names = [_name(charts.who(line)) for line in lines.iter_rows(named=True)]
    scores = lines.select(standings.languages).rows()
    shades = np.array([list(map(shade_of, row)) for row in scores], float)
    figure.set_size_inches(0.36 * shades.shape[1], _LINE_INCHES * len(names))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.pcolormesh(shades, cmap="Blues", vmin=0, vmax=1.1)
    for (y, x), shade in np.ndenumerate(shades):
        colour = "white" if shade > 0.68 else "black"
        text = "–" if scores[y][x] is None else f"{scores[y][x]:.3f}"
        axes.text(x + 0.5, y + 0.55, text, ha="center", va="center", size=6.5, color=colour)
    axes.set_xticks(np.arange(shades.shape[1]) + 0.5, list(map(str.upper, standings.languages)))
    axes.set_yticks(np.arange(len(names)) + 0.5, names)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.invert_yaxis()


def _trade_off(column: str, figure: Figure, standings: Standings) -> None:
    plot = charts.trade_off(standings, column)
    figure.set_size_inches(4.2, 3.4)
    figure.suptitle(plot.title, y=1.06, va="bottom")
    axes = figure.add_axes((0, 0, 1, 1), xlim=plot.x_range, ylim=plot.y_range)
    axes.set(xlabel=plot.x_title, ylabel=plot.y_title, axisbelow=True)
    axes.grid(color="#e6e6e6")
    for point in plot.points:
        marker, colour = _MARKS[point.who.kind]
        label = f"{point.label}  {_name(point.who)}"
        axes.plot(point.x, point.y, marker, color=colour, markersize=4, label=label)
        if point.offset:
            across, up = point.offset
            axes.annotate(
                point.label,
                (point.x, point.y),
                (9.3 * across, 8.7 * up - 0.5),
                textcoords="offset points",
                ha="center",
                va="center",
                size=7,
                bbox={"pad": 0, "visible": False},
                arrowprops=_LEADER if max(abs(across), abs(up)) > 1 else None,
            )
    if plot.points:
        columns = -(-len(plot.points) // 40)
        axes.legend(
            loc="upper left",
            bbox_to_anchor=(1, 1.02),
            frameon=False,
            fontsize=6.5,
            labelspacing=0.25,
            handletextpad=0,
            ncols=columns,
        )


def _duels(column: str, figure: Figure, standings: Standings) -> None:
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    duels = charts.duels(standings, standings.rankings[column])
    count = len(duels.teams)
    signs = [[list(_OUTCOMES).index(sign) for sign in row] for row in duels.outcomes]
    codes = np.array(signs or [[0]], float)
    np.fill_diagonal(codes, np.nan)
    side = max(_LINE_INCHES * count, 2.4)
    figure.set_size_inches(side, side)
    axes = figure.add_axes((0, 0, 1, 1), frame_on=False)
    colours = ListedColormap([colour for _, colour in _OUTCOMES.values()])
    axes.pcolormesh(codes, cmap=colours, vmin=0, vmax=2, edgecolors="white", linewidth=0.5)
    names = [f"{_name(who)}  {rank}" for who, rank in zip(duels.teams, duels.ranks, strict=True)]
    axes.set_xticks(np.arange(count) + 0.5, list(map(str, duels.ranks)), size=7)
    axes.set_yticks(np.arange(count) + 0.5, names)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.invert_yaxis()
    axes.legend(
        handles=[Patch(color=colour, label=words) for words, colour in _OUTCOMES.values()],
        title=f"{duels.title}\nThe row's system against the column's",
        loc="upper right",
        bbox_to_anchor=(1, 0),
        frameon=False,
        fontsize=7,
        ncols=3,
    )


def draw_methods(figure: Figure, standings: Standings) -> None:
    """For each ranking, a row of panels: each method's J and the metrics that it is made of."""
    protocol, headings = standings.origin.protocol, standings.origin.short_headings
    scores = protocol.scores[: len(protocol.definition.metrics) + 1]
    rankings = [ranking for ranking in standings.rankings.values() if ranking.rivals.height]
    # The protocol's name goes above the first axes, so these span the figure.
    frame = figure.add_axes((0, 0, 1, 1))
    frame.set_axis_off()
    if not rankings:
        return
    lines = [ranking.rivals.height for ranking in rankings]
    gap = 0.55  # In inches, for the labels under a row.
    figure.set_size_inches(5, 1.3 * _LINE_INCHES * sum(lines) + gap * (len(lines) - 1))
    spacing = {"wspace": 0.15, "hspace": gap / (1.3 * _LINE_INCHES * np.mean(lines))}
    grid = figure.add_gridspec(
        len(lines), len(scores), left=0, right=1, top=1, bottom=0, height_ratios=lines, **spacing
    )
    for ranking, panels in zip(rankings, grid.subplots(sharey="row", squeeze=False), strict=True):
        scope = standings.title(ranking.column, short=True)
        for score, axes in zip(scores, panels, strict=True):
            _methods_panel(axes, standings, ranking, score)
            axes.set_xlabel(headings[score] + (f", {scope}" if len(rankings) > 1 else ""))
        names = [_name(charts.who(line)) for line in ranking.rivals.iter_rows(named=True)]
        panels[0].set_yticks(range(len(names)), names)
        panels[0].set_ylim(len(names) - 0.5, -0.5)
    if captions.run_counts(standings):
        legend = "●  mean     —  ± standard deviation over runs     |  one run"
        frame.annotate(legend, (0.5, 0), (0, -42), "axes fraction", "offset points", ha="center")


def _methods_panel(axes: Axes, standings: Standings, ranking: Ranking, score: str) -> None:
    means = standings.means(ranking.languages, score)
    spreads = standings.spreads(ranking.languages, score)
    of_runs = standings.submissions.means(ranking.languages, score)
    for y, (method, kind) in enumerate(ranking.rivals.select("team", "kind").rows()):
        colour = _MARKS[kind][1]
        axes.errorbar(means[method], y, xerr=spreads.get(method), fmt="o", color=colour, ms=3.5)
        if method in spreads:
            values = [of_runs[run] for run in standings.runs[method] if run in of_runs]
            axes.plot(values, [y] * len(values), "|", color="black", ms=7, mew=0.6, zorder=3)
    axes.locator_params("x", nbins=3)
    axes.margins(x=0.1)
    axes.tick_params("y", length=0)
    axes.set_axisbelow(True)
    axes.grid(color="#e6e6e6")


def _name(who: Who) -> str:
    name, half = romanised(who.name), _LONGEST_NAME // 2
    # Runs of one system tend to differ at the end of their names.
    name = name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[-half:]}"
    return f"{name} ({who.remark})" if who.remark else name
