"""The commands on this machine: `doctor`, `cache`, `fetch` and `setup-comet`."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from detoxeval.cli import options
from detoxeval.cli.options import Directory
from detoxeval.core.errors import DetoxevalError, ModelError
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
    from detoxeval.models.hub import describe_model
    from detoxeval.models.kinds import KINDS
    from detoxeval.models.runtime import describe_device
    from detoxeval.protocols.registry import PROTOCOLS

    settings = load_settings(config, {"protocol": DEFAULT_PROTOCOL})
    yield from versions().items()
    yield "device", describe_device(settings.config.device)
    cache = settings.cache.absolute()
    nearest = next(folder for folder in (cache, *cache.parents) if folder.exists())
    size = sum(path.stat().st_size for path in cache.glob("*/*.parquet"))
    free = decimal(shutil.disk_usage(nearest).free)
    room = f"{free} free" if os.access(nearest, os.W_OK) else "READ-ONLY"
    yield "cache", f"{cache}: {decimal(size)}, {room}"
    for name, program in _PROGRAMS.items():
        yield name, shutil.which(program) or f"not found ({program})"
    described = set()
    for protocol in PROTOCOLS.names():
        for role, spec in settings.config.configured(protocol).models.items():
            parts = [(spec.name, spec.revision), (spec.tokenizer, None), (spec.encoder, None)]
            for model, revision in parts:
                if model and (model, revision) not in described:
                    described.add((model, revision))
                    weights = KINDS[spec.kind].weights if model == spec.name else ()
                    state = describe_model(model, revision, settings.root, weights)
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
    from detoxeval.campaign.downloads import campaign_models, fetch_test_sets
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
    from detoxeval.models.comet import create

    print(f"COMET models now run with {create(layout.WORKFLOW / 'envs/comet.yaml')}")


class CacheAction(StrEnum):
    SHOW = "show"
    COMPACT = "compact"
    PRUNE = "prune"


def cache(
    action: Annotated[
        CacheAction, typer.Argument(help="compact merges small parts. prune removes damaged ones.")
    ] = CacheAction.SHOW,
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

    if (model or unused) and action != CacheAction.PRUNE:
        raise DetoxevalError("--model and --unused go with `detoxeval cache prune`.")
    if folder and not folder.is_dir():
        raise DetoxevalError(f"There is no cache at {folder}.")
    roots = [folder or directory / Path(read_campaign(directory).cache).expanduser()]
    if not folder and (directory / layout.KEPT).is_dir():
        roots.append(directory / layout.KEPT)
    folders = [stored for root in roots for stored in upkeep.model_folders(root)]
    named = {_signature_from(start, folders) for start in model or ()}
    unwanted = {stored for stored in folders if stored.name in named}
    if unused:
        unwanted |= _unused_folders(roots[0])
    for stored in folders:
        if stored in unwanted:
            upkeep.remove(stored)
            print(f"Removed {stored.name[:8]}.")
        elif action == CacheAction.PRUNE:
            upkeep.prune(stored)
        elif action == CacheAction.COMPACT:
            upkeep.compact(stored)
    for root in roots:
        _show_cache(root)


def _signature_from(start: str, folders: list[Path]) -> str:
    """The one signature that begins with `start`."""
    matches = {folder.name for folder in folders if start and folder.name.startswith(start)}
    if len(matches) != 1:
        raise DetoxevalError(
            f"{len(matches)} signatures begin with '{start}'. Nothing was removed."
        )
    return matches.pop()


def _unused_folders(root: Path) -> set[Path]:
    """The folders of the models that no campaign which has used this cache still needs."""
    from detoxeval.cache.upkeep import model_folders, users_of
    from detoxeval.campaign.downloads import unused_models

    folders, unused = model_folders(root), unused_models(root)
    users = users_of(root)
    noted = set().union(*users.values())
    lost = set().union(*(used for at, used in users.items() if not (at / layout.CONFIG).is_file()))
    if unknown := [path.name[:8] for path in folders if path.name not in noted - lost]:
        print(f"Kept, since no record says who uses them now: {', '.join(unknown)}.")
    return {folder for folder in folders if folder.name in unused}


def _show_cache(root: Path) -> None:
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
