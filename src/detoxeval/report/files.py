"""Files that are named before there is a result, and rendered once there is one.

So a run can offer every file as a target, and a file's name stands in one place only.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

import polars as pl

from detoxeval.report import latex, plain, text
from detoxeval.report.tables import Table

R = TypeVar("R")
Part = TypeVar("Part")

Files = Mapping[str, Callable[[R], bytes]]
"""By name, the function that renders each file from a result."""


def once(make: Callable[[R], Part]) -> Callable[[R], Part]:
    """`make`, done only once for a result, however many files are rendered from it."""
    made: dict[int, tuple[R, Part]] = {}

    def remembered(result: R) -> Part:
        if id(result) not in made:
            made[id(result)] = (result, make(result))  # Holding the result keeps its id its own.
        return made[id(result)][1]

    return remembered


def of_part(part: Callable[[R], Part], files: Files[Part]) -> Files[R]:
    """The `files` of one part of a result, as files of the whole."""
    part = once(part)

    def render(name: str, result: R) -> bytes:
        return files[name](part(result))

    return {name: partial(render, name) for name in files}


def under(folder: str, files: Files[R]) -> Files[R]:
    """The same files in a folder, whose name ends in a slash."""
    return {folder + name: render for name, render in files.items()}


def labelled_csv(frame: pl.DataFrame, protocol: str) -> bytes:
    """A frame as CSV, with a last column that names the protocol."""
    return text.csv(frame.with_columns(protocol=pl.lit(protocol)))


def table_files(document: str, tables: Mapping[str, Callable[[R], Table]], scope: str) -> Files[R]:
    """Some named tables in every form. One `\\input` of the document brings them all.

    `scope` goes into the LaTeX labels, and keeps those of several boards apart.
    """

    def every(result: R) -> dict[str, Table]:
        return {name: make(result) for name, make in tables.items()}

    def filled(made: dict[str, Table]) -> dict[str, Table]:
        return {name: table for name, table in made.items() if table.columns}

    def floats(venue: latex.Venue, made: dict[str, Table]) -> bytes:
        return latex.floats(filled(made), venue, scope.replace("/", ":"))

    def single(render: Callable[[Table], bytes], name: str, made: dict[str, Table]) -> bytes:
        return render(made[name])

    files: dict[str, Callable[[dict[str, Table]], bytes]] = {
        f"{venue.folder}{document}.tex": partial(floats, venue) for venue in latex.VENUES.values()
    }
    if tables:
        files[f"markdown/{document}.md"] = lambda made: plain.as_markdown(filled(made).values())
    for name in tables:
        files[f"bare/{name}.tex"] = partial(single, latex.bare, name)
        files[f"csv/{name}.csv"] = partial(single, plain.as_csv, name)
    return under("tables/", of_part(every, files))
