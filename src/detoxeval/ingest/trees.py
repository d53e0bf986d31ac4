"""Find submissions in folders and by patterns, and name the paths that nearly match."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from detoxeval.config.schema import Limits
from detoxeval.core.errors import Finding, InputError, some
from detoxeval.core.languages import NAMES, any_language_of_file, language_code
from detoxeval.core.teams import (
    PLACEHOLDER,
    REFERENCES,
    Run,
    matching_paths,
    placeholders_in,
    split_pattern,
)
from detoxeval.ingest.uploads import (
    KNOWN_SUFFIXES,
    File,
    check_limit,
    is_clutter,
    is_paperwork,
    is_unfinished,
    printable,
    read_upload,
    team_name,
)

Values = Mapping[str, str]
"""What each placeholder stands for in one path."""
Matched = Mapping[Path, Values]
"""The entries of one folder that match, each with the values of the placeholders so far."""


@dataclass(frozen=True)
class Upload:
    """One submission's file or folder, or else one of those for each language."""

    team: str
    paths: dict[str | None, Path]

    def __str__(self) -> str:
        return some([printable(str(path)) for path in self.paths.values()])

    def read(self, limits: Limits, *, pipes: bool = False) -> list[File]:
        """Its files. Those of one language are named after it, which is how the reader knows."""
        files: list[File] = []
        for lang, path in self.paths.items():
            for file in read_upload(path, limits, pipes=pipes):
                rest = f"/{file.name}" if path.is_dir() else file.name[len(team_name(path)) :]
                files.append(File(lang + rest, file.data) if lang else file)
            if len(self.paths) > 1:
                check_limit(self.team, "unpacked_mb", sum(len(file.data) for file in files), limits)
        return files


@dataclass
class Found:
    """The submissions at some locations."""

    by_team: dict[str, list[Upload]] = field(default_factory=dict)
    """More than one for a team is a mistake."""
    runs: dict[str, Run] = field(default_factory=dict)
    """For those that a pattern found, what their paths say."""
    findings: list[Finding] = field(default_factory=list)


class _Match(NamedTuple):
    """A path that a folder or a pattern gives. `run` is None for a folder's entry."""

    location: str
    path: Path
    run: Run | None = None
    lang: str | None = None


def find_submissions(root: Path, locations: Sequence[str], others: Sequence[str] = ()) -> Found:
    """The submissions in each of `locations`, which are folders or patterns from `root` on.

    `others` are the locations of what is read for another purpose, such as the test set.
    """
    found, passed, matches = Found(), list[Path](), dict[Path, _Match]()
    for location in locations:
        whole = root / Path(location).expanduser()
        if placeholders_in(location) and not whole.is_dir():
            given = [
                _Match(location, path, _run_of(values), values.get("lang"))
                for path, values in _pattern_matches(root, location, passed)
            ]
        else:
            given = [_Match(location, path) for path in _uploads_in(whole, found.findings)]
        for match in given:
            # Where two locations give one file, the one that says more about it names it.
            earlier = matches.get(place_of(match.path), match)
            matches[place_of(match.path)] = max(earlier, match, key=_precision)
    for _, path, run, lang in matches.values():
        team = run.team if run else team_name(path)
        of_team = found.by_team.setdefault(team, [])
        # Only files of different languages join up. Any other second file is a rival.
        if not of_team or lang is None or {None, lang} & of_team[-1].paths.keys():
            of_team.append(Upload(team, {}))
        of_team[-1].paths[lang] = path
        if run:
            found.runs[team] = run
    elsewhere = {path for location in others for path in paths_at(root, location)}
    passed = [path for path in passed if place_of(path) not in elsewhere]
    found.findings += _left_out(root, set(matches), passed)
    return found


def upload_at(root: Path, location: str) -> Upload:
    """A test set or its references: one path, or a pattern with a file for each `{lang}`."""
    whole, names = root / Path(location).expanduser(), placeholders_in(location)
    if not names or whole.exists():
        return Upload(whole.name, {None: whole})
    if names != {"lang"}:
        raise InputError("missing_file", f"{location} may have no placeholder but {{lang}}.")
    passed: list[Path] = []
    matches = _pattern_matches(root, location, passed)
    by_language: dict[str | None, Path] = {}
    for path, values in matches:
        if language_code(values["lang"]) not in NAMES:
            raise InputError(
                "no_language",
                f"{location} matches {printable(str(path))}, and '{values['lang']}' is no known "
                "language. Move that file away, or name a folder in place of the pattern.",
            )
        by_language[values["lang"]] = path
    start = root / Path(split_pattern(location)[0]).expanduser()
    for path in passed:
        if any_language_of_file(path.relative_to(start).as_posix()) not in (None, *by_language):
            raise InputError(
                "missing_file",
                f"{printable(str(path))} names a language, and is no finished file that "
                f"{location} matches. Rename it, or move it away.",
            )
    return Upload(location, by_language)


def paths_at(root: Path, location: str) -> list[Path]:
    """The absolute paths that a location stands for, whether or not it is a pattern."""
    return [place_of(path) for path in matching_paths(root, location)]


def place_of(path: Path) -> Path:
    """One spelling of a path. Links are not followed, since two names may be two submissions."""
    return Path(os.path.normpath(path.absolute()))


def check_name(team: str, uploads: list[Upload]) -> None:
    """Refuse a submission whose name is the references', or another submission's too."""
    if team == REFERENCES:
        raise InputError("reserved_name", f"'{team}' is the references' own line. Rename the file.")
    if len(uploads) > 1:
        paths = [next(iter(upload.paths.values())) for upload in uploads]
        shared = os.path.commonpath([path.absolute().parent for path in paths])
        names = " and ".join(printable(os.path.relpath(path, shared)) for path in paths)
        raise InputError("two_files", f"{names} are all this team's. Keep the one that counts.")


def _entries(folder: Path, what: str = "the folder") -> list[Path]:
    """What a folder holds, without clutter. `what` names it in an error."""
    try:
        return sorted(path for path in folder.iterdir() if not is_clutter(path.name))
    except OSError as error:
        message = f"Cannot list {what} {printable(str(folder))}: {error.strerror}."
        raise InputError("missing_file", message) from error


def _uploads_in(folder: Path, findings: list[Finding]) -> list[Path]:
    """The entries of a submissions folder that are teams'. `findings` names the others."""
    uploads, unfinished, paperwork = [], [], []
    for path in _entries(folder, "the submissions folder"):
        if is_unfinished(path.name):
            unfinished.append(printable(path.name))
        elif is_paperwork(path.name) and not path.is_dir():
            paperwork.append(path.name)
        else:
            uploads.append(path)
    if unfinished:
        message = f"Not read, since their transfer is not over: {some(unfinished)}."
        findings.append(Finding("warning", "unfinished_upload", message))
    if paperwork:
        message = f"Not taken for submissions: {some(paperwork)}. If one is a team's, rename it."
        findings.append(Finding("note", "ignored_files", message))
    return uploads


def _run_of(values: Values) -> Run:
    return Run(values["method"], values.get("seed"), values.get("checkpoint"))


def _precision(match: _Match) -> tuple[int, int]:
    """How many placeholders its location has, and then how many other characters."""
    location = os.path.normpath(match.location)
    return len(placeholders_in(location)), len(PLACEHOLDER.sub("", location))


def _pattern_matches(root: Path, pattern: str, passed: list[Path]) -> list[tuple[Path, Values]]:
    start, parts = split_pattern(pattern)
    near: list[Path] = []
    matches = list(_matches(root / Path(start).expanduser(), parts, {}, near))
    if not matches:
        seen = f" There is {some([printable(str(path)) for path in near])}." if near else ""
        raise InputError("missing_file", f"No file matches the pattern {pattern}.{seen}")
    passed += near
    return matches


def _matches(
    folder: Path, parts: Sequence[str], values: Values, passed: list[Path]
) -> Iterator[tuple[Path, Values]]:
    """Each path under `folder` that `parts` match. `passed` gets those that may be meant to."""
    part, rest = parts[0], parts[1:]
    # In `{seed}` at the end of a pattern, as in a team's name, a file's suffix plays no part.
    is_bare = not rest and part.endswith(("}", ">"))
    matched: dict[Path, Values] = {}
    unmatched = []
    for path in _entries(folder):
        if is_paperwork(path.name) and not path.is_dir():
            continue
        more = _values_in(team_name(path) if is_bare else printable(path.name), part, values)
        if more is None:
            unmatched.append(path)
        elif is_unfinished(path.name) or _names_a_copy(more):
            passed.append(path)
        else:
            matched[path] = more
    passed += _near_misses(unmatched, matched, parts)
    for path, more in matched.items():
        if not rest:
            yield path, more
        elif path.is_dir():
            named = len(passed)
            below = list(_matches(path, rest, more, passed))
            yield from below
            if not below and more != values and len(passed) == named:
                passed.append(path)
        elif _is_out_of_place(path, parts[-1]):
            passed.append(path)


def _names_a_copy(values: Values) -> bool:
    """Whether a seed or a checkpoint ends as a browser or a file manager ends a copy's name."""
    repeats = (values.get(name, "") for name in ("seed", "checkpoint"))
    return any(re.search(r"(?i)\(\d+\)$|[ _-]copy( \d+)?$", value) for value in repeats)


def _values_in(name: str, part: str, known: Values) -> Values | None:
    """`known` with the placeholders that `name` fills in one part of a pattern, if it matches."""
    for seed in (".+", r"\d+"):  # In my_model_1, only a seed of digits leaves one reading.
        readings = [re.fullmatch(_expression(part, known, seed, lazy), name) for lazy in ("", "?")]
        longest, shortest = (reading and reading.groupdict() for reading in readings)
        if longest is None and seed == ".+":
            return None
        if longest is not None and longest == shortest:
            return {**known, **longest}
    raise InputError(
        "ambiguous_name",
        f"'{name}' can be read as {part} in several ways. Rename it, or add to the pattern the "
        "letters that stand between its parts.",
    )


def _expression(part: str, known: Values, seed: str, lazy: str) -> str:
    """One part of a pattern as a regular expression."""
    pieces, named = PLACEHOLDER.split(part), set()
    expression = re.escape(pieces[0])
    for name, literal in zip(pieces[1::2], pieces[2::2], strict=True):
        if name in known:
            expression += re.escape(known[name])
        elif name in named:
            expression += f"(?P={name})"
        else:
            expression += f"(?P<{name}>{seed if name == 'seed' else '.+'}{lazy})"
            named.add(name)
        expression += re.escape(literal)
    return expression


def _near_misses(unmatched: Sequence[Path], matched: Matched, parts: Sequence[str]) -> list[Path]:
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


def _is_out_of_place(path: Path, last_part: str) -> bool:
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


def _left_out(root: Path, read: set[Path], passed: list[Path]) -> list[Finding]:
    """A warning that names each of `passed` that nothing reads. `read` are absolute."""
    used = read | {parent for path in read for parent in path.parents}
    unread = []
    for path in sorted(set(passed)):
        place = place_of(path)
        if place not in used and read.isdisjoint(place.parents):
            name = printable(str(path.relative_to(root) if path.is_relative_to(root) else path))
            unread.append(name if path.exists() else f"{name} (a link to nothing)")
    message = (
        f"Not read, since no pattern finds a finished file there: {some(unread, most=50)}. "
        "`submissions` may be a list of patterns."
    )
    return [Finding("warning", "unmatched_paths", message)] if unread else []
