"""Evaluate one file or many as a campaign would, without one.

The commands `score`, `compare` and `check`, and the platforms' programs, all call `evaluate`.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from detoxeval.api.session import Session
from detoxeval.campaign.teams_sheet import load_roster
from detoxeval.core.errors import ConfigError, Finding, InputError
from detoxeval.core.files import RESULTS_FORMAT
from detoxeval.core.teams import REFERENCES, check_pattern, placeholders_in
from detoxeval.ingest.records import Record
from detoxeval.ingest.testsets import with_row_columns
from detoxeval.ingest.trees import Found, Upload, check_name, find_submissions, place_of
from detoxeval.ingest.uploads import printable, team_name
from detoxeval.report.files import figures_frame
from detoxeval.standings.analysis import Comparison, comparisons
from detoxeval.standings.audit import audit_segments, truncations
from detoxeval.standings.leaderboard import leaderboard, summarise
from detoxeval.standings.roster import Roster, require_one_checkpoint
from detoxeval.standings.standings import Origin, Standings, standings_of, system_intervals


@dataclass(frozen=True)
class SystemScores:
    """One system's means. The frames have the columns of a campaign's files of those names."""

    team: str
    summary: pl.DataFrame
    averages: dict[str, float]
    intervals: pl.DataFrame


@dataclass(frozen=True)
class Evaluation:
    """Some systems' outputs for one test set, and their results.

    Each result is computed when it is first asked for, so a command loads only the models that it
    needs. Computing may add findings, so read `findings` last.
    """

    session: Session
    rows: pl.DataFrame
    outputs: dict[str, pl.Series]
    """By system, in the order in which the systems were given."""
    roster: Roster | None
    """Which systems are runs of one method. None unless the systems form a table of methods."""
    has_test_set: bool
    """False if the sources were taken from the first system's own file."""
    records: dict[str, Mapping[int, Record]]
    """By system and test row, the part of its file that answers the row."""
    _system_findings: list[tuple[str | None, Finding]]

    @property
    def findings(self) -> list[tuple[str | None, Finding]]:
        """Each finding so far, with the system that it is about, if any."""
        return [*((None, finding) for finding in self.session.findings), *self._system_findings]

    def findings_of(self, team: str | None) -> list[Finding]:
        """The findings on one system or, for None, those that concern no one system."""
        return [finding for about, finding in self.findings if about == team]

    @cached_property
    def origin(self) -> Origin:
        return self.session.origin(self.rows)

    @cached_property
    def segments(self) -> pl.DataFrame:
        """Every system's scored rows, with the protocol's `working_columns`."""
        outputs = self.outputs
        if self.roster:
            outputs = outputs | _references_line(self.rows)
        scored = pl.concat(self.session.segments(self.rows, sorted(outputs.items())))
        # Two versions of one system are expected to be alike, and two lines of a table are not.
        self._system_findings.extend(audit_segments(scored) if self.roster else truncations(scored))
        return with_row_columns(scored, self.rows)

    def scores_of(self, team: str) -> SystemScores:
        """One system's means by language, its averages, and their intervals."""
        config, protocol = self.session.config, self.session.protocol
        groups, languages = config.language_groups, self.session.languages(self.rows)
        segments = self.segments.filter(team=team)
        summary = summarise(segments, languages, protocol.scores, protocol.metrics)
        line = leaderboard(summary, languages, groups).row(0, named=True)
        averages = {name: line[name] for name in groups if line[name] is not None}
        if not self.has_test_set:
            # The file decides its own languages, and a mean over some of a group's is no average.
            averages = {
                name: mean for name, mean in averages.items() if set(groups[name]) <= set(languages)
            }
        intervals = system_intervals(segments, groups, config.statistics)
        intervals = intervals.filter(pl.col("column").is_in([*averages, *languages]))
        return SystemScores(team, summary, averages, intervals)

    @cached_property
    def standings(self) -> Standings:
        config = self.session.config
        statistics = config.statistics
        if not self.roster:  # A config's baseline is a line of its table, and need not be here.
            statistics = statistics.model_copy(update={"baseline": None})
        return standings_of(
            self.origin,
            self.segments,
            self.session.languages(self.rows),
            config.language_groups,
            self.roster or Roster(),
            statistics,
        )

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """The figures of the table of methods, for each average."""
        return comparisons(self.standings, self.segments)

    def as_json(self) -> dict[str, Any]:
        """What `--json` prints. The keys are the same for one system and for many."""
        systems = [_system_as_json(self.scores_of(team)) for team in self.outputs]
        return {
            "format": RESULTS_FORMAT,
            "protocol": self.origin.label,
            "signature": self.origin.signature,
            "metric_signatures": self.origin.side_signatures,
            **systems[0],  # So that a program which scores one file need not look into a list.
            "systems": systems,
            "methods": figures_frame(self.comparisons).rows(named=True),
            "summary": self.standings.submissions.summary.rows(named=True),
            "findings": [{"team": team, **asdict(finding)} for team, finding in self.findings],
        }


def evaluate(
    session: Session,
    paths: Sequence[Path],
    test_set: str | None,
    references: Sequence[str] | None = None,
    *,
    names: Sequence[str] | None = None,
) -> Evaluation:
    """Read and check the systems' files. No model is loaded until a result is asked for.

    Several paths, or a pattern, form a table of methods: it has a line for the references, and
    follows the config's teams sheet and baseline. One path, or paths with `names`, do not.
    """
    is_table = names is None and (len(paths) > 1 or _is_pattern(paths[0]))
    if is_table:
        found = _find(paths, test_set, references or ())
        session.findings += found.findings
        uploads = [upload for (upload,) in found.by_team.values()]
    else:
        named = zip(names or _names(paths), paths, strict=True)
        uploads = [Upload(name, {None: path}) for name, path in named]
    rows, submissions = session.read(test_set, references, uploads)
    outputs: dict[str, pl.Series] = {}
    findings: list[tuple[str | None, Finding]] = []
    for upload, submission in zip(uploads, submissions, strict=True):
        if submission.outputs is None:
            errors = [finding for finding in submission.findings if finding.severity == "error"]
            reasons = " ".join(finding.message for finding in errors)
            raise InputError(errors[0].code, f"{upload} is refused. {reasons}", errors[0].line)
        outputs[upload.team] = submission.outputs
        findings += [(upload.team, finding) for finding in submission.findings]
    roster = _roster(session, found, [*outputs, *_references_line(rows)]) if is_table else None
    records = {upload.team: each.records for upload, each in zip(uploads, submissions, strict=True)}
    has_test_set = bool(test_set or references)
    return Evaluation(session, rows, outputs, roster, has_test_set, records, findings)


def evaluate_two(
    session: Session, a: Path, b: Path, test_set: str | None, references: Sequence[str] | None
) -> list[Evaluation]:
    """The systems 'a' and 'b': in one evaluation if they have the same sources, or else in two."""
    session.named.log_paths = ()
    if test_set or references:
        return [evaluate(session, [a, b], test_set, references, names=["a", "b"])]
    first = evaluate(session, [a], None, names=["a"])
    second = evaluate(session, [b], None, names=["b"])
    ours, theirs = (each.rows.sort("source", "lang", "row") for each in (first, second))
    if not ours["source"].equals(theirs["source"]):
        return [first, second]
    outputs = first.outputs | {"b": second.outputs["b"][theirs["row"][ours["row"].arg_sort()]]}
    findings = [*first._system_findings, *second._system_findings]
    return [replace(first, outputs=outputs, _system_findings=findings)]


def _system_as_json(scores: SystemScores) -> dict[str, Any]:
    by_language = scores.summary.drop("team").rows_by_key("lang", named=True, unique=True)
    intervals = scores.intervals.select("column", "low", "high").rows()
    return {
        "team": scores.team,
        "averages": scores.averages,
        "languages": by_language,
        "intervals": {column: [low, high] for column, low, high in intervals},
    }


def _references_line(rows: pl.DataFrame) -> dict[str, pl.Series]:
    """The first references as one more system's outputs, if there are any."""
    written = rows["references"].list.first()
    return {REFERENCES: written} if written.count() else {}


def _roster(session: Session, found: Found, teams: list[str]) -> Roster:
    """Whose runs are whose. A pattern's seeds are averaged, unless the config says otherwise."""
    config = session.config
    if found.runs and "rank_runs" not in config.model_fields_set:
        config = config.model_copy(update={"rank_runs": "mean"})
    if config.rank_runs == "mean":
        require_one_checkpoint(found.runs)
    sheet = load_roster(config, session.resolver.root, sorted(teams), found.runs)
    # A campaign's sheet lists all its teams, of which a command may name any few.
    session.findings += [finding for finding in sheet.findings if finding.code != "unknown_team"]
    return sheet.roster


def _is_pattern(path: Path) -> bool:
    return bool(placeholders_in(str(path))) and not path.exists()


def _find(paths: Sequence[Path], test_set: str | None, references: Sequence[str]) -> Found:
    """What the patterns match, and each other path as one submission."""
    try:
        patterns = [check_pattern(str(path)) for path in paths if _is_pattern(path)]
    except ValueError as error:
        raise ConfigError(f"A pattern cannot be used: {error}.".replace("?.", "?")) from None
    files = [path for path in paths if not _is_pattern(path)]
    read_otherwise = [str(location) for location in (test_set, *references, *files) if location]
    found = find_submissions(Path(), patterns, read_otherwise)
    uploads = (upload for of_team in found.by_team.values() for upload in of_team)
    matched = {place_of(path) for upload in uploads for path in upload.paths.values()}
    files = [path for path in files if place_of(path) not in matched]
    for team, path in zip(_names(files), files, strict=True):
        found.by_team.setdefault(team, []).append(Upload(team, {None: path}))
    for team, of_team in found.by_team.items():
        check_name(team, of_team)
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
