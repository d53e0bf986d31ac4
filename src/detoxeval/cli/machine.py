"""What this machine has and lacks: `doctor`, `fetch` and `setup-comet`."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from detoxeval.cli import options
from detoxeval.cli.options import Directory
from detoxeval.core.errors import ModelError
from detoxeval.workspace import layout

_PROGRAMS = {"SLURM": "sbatch", "LaTeX": "pdflatex"}


def doctor(
    recorded: Annotated[
        str | None,
        typer.Argument(help="With --verify: a copy of the organisers' file, not to download it."),
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Compare pan2025's models with the recorded values.")
    ] = False,
    rows: Annotated[int, typer.Option(min=1, help="How many rows --verify scores.")] = 100,
    tolerance: Annotated[float, typer.Option(min=0, help="A larger difference is exit 1.")] = 1e-3,
    config: options.ConfigFile = None,
) -> None:
    """Show the versions, the device, the cache, and which models and programs are within reach."""
    if verify or recorded:
        with options.verdict_needed():
            agrees = _verify(config, recorded, rows, tolerance)
        raise typer.Exit(not agrees)
    for name, value in _facts(config):
        print(f"{name:<22} {value}", flush=True)


def _facts(config: Path | None) -> Iterator[tuple[str, str]]:
    """A name and a description of each thing that `doctor` shows."""
    from rich.filesize import decimal

    from detoxeval.api.settings import DEFAULT_PROTOCOL, load_settings
    from detoxeval.core.signatures import versions
    from detoxeval.models.devices import describe_device, describe_model
    from detoxeval.protocols.registry import PROTOCOLS

    settings = load_settings(config, {"protocol": DEFAULT_PROTOCOL})
    yield from versions().items()
    yield "device", describe_device(settings.config.device)
    cache = settings.cache.absolute()
    nearest = next(folder for folder in (cache, *cache.parents) if folder.exists())
    size = sum(path.stat().st_size for path in cache.glob("*/*.parquet"))
    room = f"{decimal(shutil.disk_usage(nearest).free)} free"
    yield (
        "cache",
        f"{cache}: {decimal(size)}, {room if os.access(nearest, os.W_OK) else 'READ-ONLY'}",
    )
    for name, program in _PROGRAMS.items():
        yield name, shutil.which(program) or f"not found ({program})"
    described = set()
    for protocol in PROTOCOLS.names():
        for role, spec in settings.config.configured(protocol).models.items():
            parts = [(spec.name, spec.revision), (spec.tokenizer, None), (spec.encoder, None)]
            for model, revision in parts:
                if model and (model, revision) not in described:
                    described.add((model, revision))
                    state = describe_model(model, revision, settings.root)
                    yield " ".join(dict.fromkeys((protocol, role))), f"{model}: {state}"


def _verify(config: Path | None, recorded: str | None, rows: int, tolerance: float) -> bool:
    """Print how far the models are from the recorded values. True if all are within tolerance."""
    from detoxeval.api.verification import RECORDED, verify

    # Values from a cache would say nothing of the libraries that are installed now.
    with tempfile.TemporaryDirectory() as cache:
        session = options.session("pan2025", config, cache=cache)
        by_model, out_of_reach = verify(session, recorded or RECORDED, rows)
    print(f"Protocol {session.protocol.label}, against {recorded or RECORDED}")
    for role, model, values, median, largest in by_model.iter_rows():
        gaps = f"largest difference {largest:.1e}, median {median:.1e}"
        print(f"{role:<11} {gaps}, in {values:,} values of {model}")
    far = by_model.filter(by_model["largest"] > tolerance)["role"].to_list()
    for role, cause in out_of_reach.items():
        print(f"{role:<11} NOT checked. {cause}")
    if far:
        print(f"Beyond {tolerance:g}: {', '.join(far)}.")
        return False
    if out_of_reach:
        agreed = f"Within {tolerance:g}: {', '.join(by_model['role']) or 'none'}."
        raise ModelError(f"{agreed} Out of reach: {', '.join(out_of_reach)}.")
    print(f"All are within {tolerance:g}.")
    return True


def fetch(directory: Directory = Path()) -> None:
    """Download a campaign's models and hf:// test sets, and lock their revisions."""
    from detoxeval.campaign.needs import campaign_models, fetch_test_sets
    from detoxeval.workspace.folder import Workspace, read_campaign

    workspace, config = Workspace(directory), read_campaign(directory)
    fetch_test_sets(workspace, config)
    models = campaign_models(workspace, config)
    workspace.resolver.save()
    for model in models:
        for part, folder in model.fetch(workspace.root / layout.VERIFIED).items():
            source = model.sources[part]
            print(f"{source.name}@{source.revision[:8]} is in {folder}")


def setup_comet() -> None:
    """Create the environment that fluency models of the kind comet run in."""
    from detoxeval.models.comet.environment import create

    print(f"COMET models now run with {create(layout.WORKFLOW / 'envs/comet.yaml')}")
