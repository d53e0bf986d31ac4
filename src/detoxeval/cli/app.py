"""The `detoxeval` command."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from detoxeval.cli import campaign, corpus, gates, machine, platforms, score
from detoxeval.core.errors import DetoxevalError
from detoxeval.core.process import collect_garbage_less

_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "One system": [score.score, score.validate, score.pack, gates.compare, gates.check],
    "A campaign": [
        campaign.init,
        campaign.run,
        campaign.watch,
        campaign.annotate,
        campaign.freeze,
        campaign.train,
    ],
    "Corpora and protocols": [corpus.prepare, corpus.audit, corpus.stress],
    "Platforms": [platforms.bundle, platforms.scoring_program, platforms.tira],
    "This machine": [machine.doctor, machine.cache, machine.fetch, machine.setup_comet],
}
_TO_SNAKEMAKE = (campaign.run, campaign.train, campaign.watch)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for panel, commands in _COMMANDS.items():
    for command in commands:
        settings = campaign.PASS_THROUGH if command in _TO_SNAKEMAKE else None
        app.command(rich_help_panel=panel, context_settings=settings)(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"detoxeval {version('detoxeval')}")
        raise typer.Exit


@app.callback()
def _detoxeval(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show it and exit.")
    ] = False,
) -> None:
    """Evaluate multilingual text detoxification."""


def main() -> None:
    collect_garbage_less()
    try:
        app()
    except DetoxevalError as error:
        sys.exit(f"Error: {error}")
