"""`detoxeval freeze`."""

from pathlib import Path
from typing import Annotated

import typer

from detoxeval.cli.options import Directory
from detoxeval.workspace.layout import config_path


def freeze(
    name: Annotated[str, typer.Argument(help="The copy's folder under frozen/.")] = "final",
    directory: Directory = Path(),
    diff: Annotated[
        bool,
        typer.Option(
            "--diff", help="Show how the results differ from the copy. Exit 1 if they do."
        ),
    ] = False,
) -> None:
    """Save the results for good, with the hashes of all that made them."""
    from detoxeval.campaign import freezing, frozen_diff
    from detoxeval.report.text import visible

    config_path(directory)
    if not diff:
        print(f"Frozen: {freezing.freeze(directory, name).absolute()}")
        return
    changes = frozen_diff.changes_since(directory, name)
    print("\n".join(map(visible, changes)) or f"The results are those frozen as '{name}'.")
    raise typer.Exit(bool(changes))
