"""`detoxeval run`."""

import os
import sys
from itertools import pairwise
from pathlib import Path

import typer

from detoxeval.cli.options import Directory
from detoxeval.workspace import layout
from detoxeval.workspace.layout import config_path

PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}


def run(context: typer.Context, directory: Directory = Path()) -> None:
    """Score a campaign on all cores. Targets and other options go to Snakemake: try -n."""
    command = snakemake_command(directory, context.args)
    os.execv(command[0], command)


def train(context: typer.Context, directory: Directory = Path()) -> None:
    """Train the config's `training` models into trained/. Other options are as for run."""
    command = snakemake_command(directory, context.args, "training.smk")
    os.execv(command[0], command)


def snakemake_command(
    directory: Path, arguments: list[str], snakefile: str = "Snakefile"
) -> list[str]:
    """The command line that runs a packaged workflow on a campaign, with the user's arguments."""
    config_path(directory)
    return [
        *(sys.executable, "-m", "detoxeval.snakemake_adapter", "--cores", "all"),
        *("--workflow-profile", str(layout.WORKFLOW / "profiles/default")),
        *("--snakefile", str(layout.WORKFLOW / snakefile)),
        *("--directory", str(directory.absolute())),
        *_with_our_profile(arguments),
    ]


def _with_our_profile(arguments: list[str]) -> list[str]:
    """The arguments, with the path of our SLURM profile in place of its name.

    `--profile slurm` is the one in the package. Any other is Snakemake's to find.
    """
    ours = str(layout.WORKFLOW / "profiles/slurm")
    replaced = []
    for before, argument in pairwise(["", *arguments]):
        if argument == "--profile=slurm":
            replaced.append(f"--profile={ours}")
        else:
            replaced.append(ours if (before, argument) == ("--profile", "slurm") else argument)
    return replaced
