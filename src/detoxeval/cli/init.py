"""`detoxeval init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from detoxeval.cli import options
from detoxeval.core.errors import DetoxevalError
from detoxeval.core.files import is_taken, write_bytes, writing
from detoxeval.workspace import layout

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
    from detoxeval.config.validation import validate_config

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
