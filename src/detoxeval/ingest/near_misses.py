"""Paths that a pattern does not match, and that look as if they were meant to."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from detoxeval.core.runs import PLACEHOLDER, matching_paths
from detoxeval.ingest.uploads import KNOWN_SUFFIXES, is_unfinished, team_name

Matched = Mapping[Path, Mapping[str, str]]
"""The entries of one folder that match, each with the values of the placeholders so far."""


def near_misses(unmatched: Sequence[Path], matched: Matched, parts: Sequence[str]) -> list[Path]:
    """Those of a folder's `unmatched` entries that may be meant to match the first of `parts`."""
    part, rest = parts[0], "/".join(parts[1:])
    if matched and not PLACEHOLDER.search(part):
        return []
    if rest:
        alike = [path for path in unmatched if not path.exists() or _leads_to(path, rest)]
    else:
        methods = {values["method"] for values in matched.values() if "method" in values}
        alike = [path for path in unmatched if _resembles(path.name, part, methods)]
    return [path for path in alike if is_unfinished(path.name) or not _accompanies(path, matched)]


def is_out_of_place(path: Path, last_part: str) -> bool:
    """Whether what stands in a folder's place is a link to nothing, an archive or an output."""
    ending = PLACEHOLDER.split(last_part)[-1] or KNOWN_SUFFIXES
    return not path.exists() or path.name.endswith(ending) or path.name.endswith((".zip", ".gz"))


def _leads_to(folder: Path, pattern: str) -> bool:
    return folder.is_dir() and bool(matching_paths(folder, pattern))


def _resembles(name: str, part: str, methods: set[str]) -> bool:
    """Whether a name has a suffix of data, and the pattern's own words or a method's name."""
    name, literal = name.casefold(), PLACEHOLDER.sub("_", part).casefold()
    suffix, suffixes = PurePosixPath(literal).suffix, {f".{end}" for end in name.split(".")[1:]}
    if suffix not in suffixes:
        # Such as config.json beside 1.txt, or a log.
        is_numbered = {"seed", "checkpoint"} & set(PLACEHOLDER.findall(part))
        if is_numbered and not re.search("[0-9]", name):
            return False
        if suffixes.isdisjoint(KNOWN_SUFFIXES) and suffixes and not is_unfinished(name):
            return False
    has_words = all(word in name for word in _tokens(literal.removesuffix(suffix)))
    names_method = "method" in PLACEHOLDER.findall(part) and any(
        method.casefold() in name for method in methods
    )
    return has_words or names_method


def _accompanies(path: Path, matched: Matched) -> bool:
    """Whether it is another file of a run that is read, as 500.test.txt is beside 500.dev.txt."""
    own = _tokens(team_name(path))
    for other, values in matched.items():
        theirs, telling = _tokens(team_name(other)), _tokens(" ".join(values.values()))
        if len(own) == len(theirs) and all(
            mine == token or token not in telling for mine, token in zip(own, theirs, strict=True)
        ):
            return True
    return False


def _tokens(name: str) -> list[str]:
    """The words and the numbers in a name."""
    return re.findall(r"[^\W\d_]+|\d+", name.casefold())
