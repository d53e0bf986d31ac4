"""The commands of a campaign: `init`, `run`, `train`, `watch`, `annotate` and `freeze`."""

import os
import shlex
import signal
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from detoxeval.cli import options
from detoxeval.cli.options import Directory
from detoxeval.core.errors import ConfigError, DetoxevalError, suggest
from detoxeval.core.files import is_taken, write_bytes, writing
from detoxeval.workspace import layout
from detoxeval.workspace.layout import config_path

_CONFIG = """\
# pan2025, pan2025-paper, pan2024, or lite2 for a laptop with no GPU and no references.
protocol: {protocol}

# Columns: toxic_sentence, neutral_sentence (the reference; may be empty) and lang.
test_set: resources/test.tsv

# One file, archive or folder for each team.
submissions: resources/submissions
"""
# Each holds references, the keys of a round of annotation, or what was computed from them.
_PRIVATE = "resources results frozen retired annotation kept trained cache .snakemake"


def init(
    directory: Annotated[Path, typer.Argument(help="The campaign's folder.")],
    example: Annotated[
        bool, typer.Option("--example", help="Fill it with the model-written example, on lite2.")
    ] = False,
    protocol: options.Protocol = None,
) -> None:
    """Create a campaign."""
    from detoxeval.config.files import validate_config

    config = _CONFIG.format(protocol=protocol or ("lite2" if example else "pan2025"))
    if protocol:
        validate_config({"protocol": protocol, "test_set": ".", "submissions": "."}, "--protocol")
    files = {layout.CONFIG: config.encode()}
    if example:
        if not (layout.EXAMPLE / "test.tsv").is_file():
            raise DetoxevalError("This installation of detoxeval was built without the example.")
        for path in layout.EXAMPLE.rglob("*"):
            if path.is_dir() or path.suffix == ".pyc":
                continue
            files["resources" / path.relative_to(layout.EXAMPLE)] = path.read_bytes()
    if taken := [name for name in files if is_taken(directory / name)]:
        raise DetoxevalError(f"{directory / taken[0]} already exists, so nothing was written.")
    files |= _ignore_files(directory)
    for name, data in files.items():
        write_bytes(directory / name, data)
    with writing(directory):
        (directory / "resources/submissions").mkdir(parents=True, exist_ok=True)
    print(f"Created the campaign {directory}.")
    if Path(".gitignore") not in files:
        folders = ", ".join(str(path.parent) for path in files if path.name == ".gitignore")
        print(
            f"Your .gitignore is as it was. These now have their own, which hides all: {folders}."
        )
    if not example:
        print(f"Put the test set at {directory / 'resources/test.tsv'},")
        print(f"and each team's file in {directory / 'resources/submissions'}.")
    print(f"Score it with: detoxeval run -d {shlex.quote(str(directory))}")


def _ignore_files(directory: Path) -> dict[Path, bytes]:
    """What keeps the private folders from git. A project's own .gitignore stays as it is."""
    if not is_taken(directory / ".gitignore"):
        # The last two are a bundle, and the rows that a command writes.
        patterns = [*(f"/{folder}" for folder in _PRIVATE.split()), "/*.zip", "/*.parquet"]
        return {Path(".gitignore"): "".join(f"{line}\n" for line in patterns).encode()}
    inner = (Path(folder, ".gitignore") for folder in _PRIVATE.split())
    return {path: b"*\n" for path in inner if not is_taken(directory / path)}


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


def watch(
    context: typer.Context,
    directory: Directory = Path(),
    settle: Annotated[
        float, typer.Option(min=0.1, help="How many seconds the files must stand still.")
    ] = 10,
) -> None:
    """Score a campaign now, and again whenever its files change. Other options are as for run."""
    from detoxeval.campaign.inputs import changes, wait_for_other_run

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


def annotate(
    annotator: Annotated[
        list[str],
        typer.Option(
            metavar="NAME[=LANG,...]",
            help="Repeat it for each person. Or give one number, of people for each language.",
        ),
    ],
    name: Annotated[str, typer.Argument(help="The round's folder under annotation/.")] = "round1",
    directory: Directory = Path(),
    per_item: Annotated[int, typer.Option(min=1, help="How many people judge each item.")] = 3,
    rows: Annotated[
        int | None, typer.Option(min=1, help="Rows for each language. By default `judge_rows`.")
    ] = None,
    controls: Annotated[
        int, typer.Option(min=0, help="Items with known answers, for each person.")
    ] = 18,
    seed: Annotated[int | None, typer.Option(min=0, help="By default `judge_seed`.")] = None,
    test_set: Annotated[
        str | None, typer.Option(metavar="NAME", help="One of the config's `test_sets`.")
    ] = None,
    team: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this one. Repeat it for more.")
    ] = None,
) -> None:
    """Write blind sheets and Label Studio tasks for a round of human evaluation."""
    from detoxeval.campaign.reading import PhaseReader
    from detoxeval.human.dealing import RoundRequest, write_round
    from detoxeval.report.text import visible
    from detoxeval.workspace.folder import Workspace, read_campaign

    workspace, config = Workspace(directory), read_campaign(directory)
    if test_set is None and len(config.phases) > 1:
        raise ConfigError(f"Choose one of {', '.join(config.phases)} with --test-set.")
    if test_set and test_set not in config.phases:
        raise ConfigError(f"There is no test set '{test_set}'. {suggest(test_set, config.phases)}")
    reader = PhaseReader(workspace, config, test_set or next(iter(config.phases)))
    phase = reader.read()
    if reader.unwritten:
        raise DetoxevalError("The baselines have yet to write. Run `detoxeval run` first.")
    size = rows or config.judge_rows
    seed = config.judge_seed if seed is None else seed
    request = RoundRequest(name, annotator, per_item, controls, size, seed, team or ())
    print("\n".join(map(visible, write_round(workspace, config, phase, request))))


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
    from detoxeval.campaign import freezing
    from detoxeval.report.text import visible

    config_path(directory)
    if not diff:
        print(f"Frozen: {freezing.freeze(directory, name).absolute()}")
        return
    changes = freezing.changes_since(directory, name)
    print("\n".join(map(visible, changes)) or f"The results are those frozen as '{name}'.")
    raise typer.Exit(bool(changes))
