"""`detoxeval watch`."""

import signal
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from detoxeval.cli.options import Directory
from detoxeval.cli.run import snakemake_command


def watch(
    context: typer.Context,
    directory: Directory = Path(),
    settle: Annotated[
        float, typer.Option(min=0.1, help="How many seconds the files must stand still.")
    ] = 10,
) -> None:
    """Score a campaign now, and again whenever its files change. Other options are as for run."""
    from detoxeval.campaign.watching import changes, wait_for_other_run

    command = snakemake_command(directory, context.args)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for _ in changes(directory, settle):
        wait_for_other_run(directory)
        outcome = "The run failed" if _run(command) else "Up to date"
        print(f"\n{outcome}. Watching {directory.absolute()}; Ctrl-C stops.", flush=True)


def _run(command: list[str]) -> int:
    """Run Snakemake, and return its exit code.

    Snakemake is never killed from here: it needs time to cancel its jobs on a cluster.
    """
    process = subprocess.Popen(command)
    try:
        return process.wait()
    except SystemExit:
        process.send_signal(signal.SIGINT)  # Ctrl-C reaches it from the terminal.
        raise
    finally:
        process.wait()
