"""Score several files into the table of methods that a campaign would publish."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from detoxeval.api.session import Session
from detoxeval.campaign.teams_sheet import load_roster
from detoxeval.core.errors import ConfigError, Finding
from detoxeval.core.teams import REFERENCES, check_pattern, placeholders_in
from detoxeval.ingest.row_marks import with_row_columns
from detoxeval.ingest.trees import Found, Upload, check_name, find_submissions, place_of
from detoxeval.ingest.uploads import printable, team_name
from detoxeval.standings.audit import audit_segments
from detoxeval.standings.checkpoints import require_one_checkpoint
from detoxeval.standings.methods import Comparison, comparisons
from detoxeval.standings.standings import Standings, standings_of


@dataclass(frozen=True)
class Study:
    """The results of several systems on one test set."""

    segments: pl.DataFrame
    standings: Standings
    comparisons: list[Comparison]
    findings: list[tuple[str | None, Finding]]
    """Each with the system that it is about, if any."""


def study(
    session: Session, paths: Sequence[Path], test_set: str | None, references: Sequence[str]
) -> Study:
    """Score the files and patterns in `paths`. All are read before any model is loaded."""
    found, config = _find(paths, [*filter(None, [test_set]), *references]), session.config
    if found.runs and "rank_runs" not in config.model_fields_set:
        config = config.model_copy(update={"rank_runs": "mean"})
    if config.rank_runs == "mean":
        require_one_checkpoint(found.runs)
    for team, uploads in found.by_team.items():
        check_name(team, uploads)
    rows, read = session.read(test_set, references, [each for (each,) in found.by_team.values()])
    outputs = {system.name: system.outputs for system in read}
    if (written := rows["references"].list.first()).count():
        outputs[REFERENCES] = written
    sheet = load_roster(config, session.resolver.root, sorted(outputs), found.runs)
    segments = pl.concat(session.segments(rows, sorted(outputs.items(), key=lambda item: item[0])))
    standings = standings_of(
        session.origin(rows),
        segments,
        session.languages(rows),
        config.language_groups,
        sheet.roster,
        config.statistics,
    )
    # A campaign's sheet lists all its teams, of which a command may name any few.
    of_sheet = (finding for finding in sheet.findings if finding.code != "unknown_team")
    findings: list[tuple[str | None, Finding]] = [
        *((None, finding) for finding in (*found.findings, *of_sheet, *session.findings)),
        *((system.name, finding) for system in read for finding in system.findings),
        *audit_segments(segments),
    ]
    return Study(
        with_row_columns(segments, rows), standings, comparisons(standings, segments), findings
    )


def is_pattern(path: Path) -> bool:
    return bool(placeholders_in(str(path))) and not path.exists()


def _find(paths: Sequence[Path], test_files: Sequence[str]) -> Found:
    """What the patterns match, and each other path as one submission."""
    try:
        patterns = [check_pattern(str(path)) for path in paths if is_pattern(path)]
    except ValueError as error:
        raise ConfigError(f"A pattern cannot be used: {error}.".replace("?.", "?")) from None
    files = [path for path in paths if not is_pattern(path)]
    found = find_submissions(Path(), patterns, [*test_files, *map(str, files)])
    uploads = (upload for of_team in found.by_team.values() for upload in of_team)
    matched = {place_of(path) for upload in uploads for path in upload.paths.values()}
    files = [path for path in files if place_of(path) not in matched]
    for team, path in zip(_names(files), files, strict=True):
        found.by_team.setdefault(team, []).append(Upload(team, {None: path}))
    return found


def _names(files: Sequence[Path]) -> list[str]:
    """Each file's name, after as many of its folders as it takes to tell them all apart."""
    places = [place_of(path) for path in files]
    names = list(map(team_name, places))
    if len(set(names)) == len(names):
        return names
    shared = os.path.commonpath([place.parent for place in places])
    folders = (place.parent.relative_to(shared) for place in places)
    return [
        printable((folder / name).as_posix()) for folder, name in zip(folders, names, strict=True)
    ]
