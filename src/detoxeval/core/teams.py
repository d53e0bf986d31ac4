"""What a submission's name and path say: its folder, its kind, and which run of a method it is."""

import glob
import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from detoxeval.core.errors import suggest
from detoxeval.core.signatures import signature

REFERENCES = "Human References"

SLUG_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._~-]*"

_PLAIN = re.compile(r"[a-z0-9][a-z0-9._-]{0,99}")


def slug(name: str) -> str:
    """A folder name that is safe in paths, patterns and shells, and is this name's alone.

    Capitals are not plain, because 'Team' and 'team' are one folder on macOS.
    """
    if _PLAIN.fullmatch(name):
        return name
    readable = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:40] or "team"
    return f"{readable}~{signature(name)[:10]}"


def kind(name: str) -> str:
    """Whether a name is that of the 'reference', a 'baseline' or a 'team'."""
    if name == REFERENCES:
        return "reference"
    return "baseline" if name.startswith("baseline_") else "team"


PLACEHOLDERS = ("method", "seed", "checkpoint", "lang")
PLACEHOLDER = re.compile(r"[{<](\w+)[}>]")


class Run(NamedTuple):
    """What a file's path says of it. A part that the pattern lacks is None."""

    method: str
    seed: str | None = None
    checkpoint: str | None = None

    @property
    def team(self) -> str:
        """The name under which it is scored, such as 'bart/1/500'."""
        return "/".join(filter(None, self))


def placeholders_in(location: str) -> set[str]:
    """The placeholders of a pattern. None of ours is in an ordinary path, even one with braces."""
    names = set(PLACEHOLDER.findall(location))
    return names if names & set(PLACEHOLDERS) else set()


def check_pattern(location: str) -> str:
    """Raise a ValueError for a pattern with a misspelt placeholder, or with no method."""
    names = placeholders_in(location)
    if unknown := sorted(names - set(PLACEHOLDERS)):
        hint = suggest(unknown[0], PLACEHOLDERS).rstrip(".")
        raise ValueError(f"'{unknown[0]}' in {location} is no placeholder. {hint}")
    if names and "method" not in names:
        raise ValueError(f"the pattern {location} needs {{method}}")
    return location


def matching_paths(root: Path, pattern: str) -> list[Path]:
    """At least the paths that a pattern matches: each placeholder stands for any name."""
    start, parts = split_pattern(pattern)
    if not parts:
        path = root / Path(start).expanduser()
        return [path] if path.exists() else []
    wildcards = PLACEHOLDER.sub("*", glob.escape("/".join(parts)))
    return sorted((root / Path(start).expanduser()).glob(re.sub(r"\*+", "*", wildcards)))


def split_pattern(location: str) -> tuple[str, tuple[str, ...]]:
    """The folder in which a pattern starts, and its parts from the first placeholder on."""
    parts = PurePosixPath(location).parts
    varying = (at for at, part in enumerate(parts) if placeholders_in(part))
    start = next(varying, len(parts))
    return str(PurePosixPath(*parts[:start])), parts[start:]
