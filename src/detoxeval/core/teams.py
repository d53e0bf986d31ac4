"""What follows from a team's name alone: its folder and its kind."""

import re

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
