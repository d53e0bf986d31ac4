"""Violations against each threshold, with the one that the paper's rule chooses."""

from collections.abc import Iterator

import polars as pl
from matplotlib.figure import Figure

from detoxeval.analysis.roster import Roster
from detoxeval.report.figures import rendered
from detoxeval.report.text import romanised

_AXES = {"sim": "α, the least similarity", "fl": "β, the most fluency lost"}


def sweep_figure(sweep: pl.DataFrame, roster: Roster, protocol: str) -> dict[str, bytes]:
    """The figure as PDF and SVG, by file name. There is none if no team was scored."""

    def figures() -> Iterator[tuple[str, Figure]]:
        figure, handles = Figure((6.5, 2.8), layout="constrained"), {}
        for axes, (relation, title) in zip(figure.subplots(1, 2), _AXES.items(), strict=True):
            teams = sweep.filter(relation=relation).partition_by("team")
            for at, curve in enumerate(teams):
                style = {"color": f"C{at}", "linestyle": ("-", "--", ":", "-.")[at // 10 % 4]}
                (handles[curve["team"][0]],) = axes.plot(
                    curve["threshold"], curve["violations"], **style
                )
                chosen = curve.filter("chosen")
                axes.plot(chosen["threshold"], chosen["violations"], "o", color=f"C{at}", ms=4)
            axes.set(xlabel=f"{title} (a dot is chosen)", ylabel=f"{relation.upper()} violations")
        names = [romanised(roster.name(team))[:40] for team in handles]
        figure.legend(
            list(handles.values()),
            names,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=3,
            frameon=False,
        )
        yield "sweep", figure

    return rendered(figures(), protocol) if sweep.height else {}
