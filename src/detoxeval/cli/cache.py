"""`detoxeval cache`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from detoxeval.cli.options import Directory
from detoxeval.core.errors import DetoxevalError
from detoxeval.workspace import layout


class Action(StrEnum):
    SHOW = "show"
    COMPACT = "compact"
    PRUNE = "prune"


def cache(
    action: Annotated[
        Action, typer.Argument(help="compact merges small parts. prune removes damaged ones.")
    ] = Action.SHOW,
    directory: Directory = Path(),
    folder: Annotated[
        Path | None, typer.Option("--cache", help="A cache's folder, instead of a campaign.")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="SIGNATURE", help="With prune: remove this model's values too."),
    ] = None,
    unused: Annotated[
        bool,
        typer.Option("--unused", help="With prune: remove the models that no campaign uses too."),
    ] = False,
) -> None:
    """Show a cache's size by model, compact it or prune it."""
    from detoxeval.cache import upkeep
    from detoxeval.workspace.folder import read_campaign

    if (model or unused) and action != Action.PRUNE:
        raise DetoxevalError("--model and --unused go with `detoxeval cache prune`.")
    if folder and not folder.is_dir():
        raise DetoxevalError(f"There is no cache at {folder}.")
    roots = [folder or directory / Path(read_campaign(directory).cache).expanduser()]
    if not folder and (directory / layout.KEPT).is_dir():
        roots.append(directory / layout.KEPT)
    folders = [stored for root in roots for stored in upkeep.model_folders(root)]
    named = {_named(start, folders) for start in model or ()}
    unwanted = {stored for stored in folders if stored.name in named}
    if unused:
        unwanted |= _unused(roots[0])
    for stored in folders:
        if stored in unwanted:
            upkeep.remove(stored)
            print(f"Removed {stored.name[:8]}.")
        elif action == Action.PRUNE:
            upkeep.prune(stored)
        elif action == Action.COMPACT:
            upkeep.compact(stored)
    for root in roots:
        _show(root)


def _named(start: str, folders: list[Path]) -> str:
    """The one signature that begins with `start`."""
    matches = {folder.name for folder in folders if start and folder.name.startswith(start)}
    if len(matches) != 1:
        raise DetoxevalError(
            f"{len(matches)} signatures begin with '{start}'. Nothing was removed."
        )
    return matches.pop()


def _unused(root: Path) -> set[Path]:
    """The folders of the models that no campaign which has used this cache still needs."""
    from detoxeval.cache.upkeep import model_folders
    from detoxeval.cache.users import users_of
    from detoxeval.campaign.needs import unused_models

    folders, unused = model_folders(root), unused_models(root)
    users = users_of(root)
    noted = set().union(*users.values())
    lost = set().union(*(used for at, used in users.items() if not (at / layout.CONFIG).is_file()))
    if unknown := [
        path.name[:8] for path in folders if path.name in lost or path.name not in noted
    ]:
        print(f"Kept, since no record says who uses them now: {', '.join(unknown)}.")
    return {folder for folder in folders if folder.name in unused}


def _show(root: Path) -> None:
    from rich.filesize import decimal
    from rich.table import Column, Table

    from detoxeval.cache.upkeep import model_folders, survey
    from detoxeval.report.terminal import console
    from detoxeval.report.text import visible

    holdings = [survey(folder) for folder in model_folders(root)]
    figures = (Column(name, justify="right") for name in ("Inputs", "Parts", "Damaged", "Size"))
    table = Table("Signature", Column("Model", overflow="fold"), *figures, box=None, pad_edge=False)
    for held in holdings:
        counts = (f"{number:,}" for number in (held.inputs, held.parts, held.damaged))
        table.add_row(held.signature[:8], visible(held.name), *counts, decimal(held.size))
    out = console()
    if holdings:
        out.print(table)
    out.print(
        f"{decimal(sum(held.size for held in holdings))} in {root.absolute()}", soft_wrap=True
    )
