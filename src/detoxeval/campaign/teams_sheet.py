"""The organisers' teams sheet: display names, kinds, unranked entries and runs of one team."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from detoxeval.config.schema import Columns, Config, Limits, RankRuns
from detoxeval.core.errors import ConfigError, Finding, InputError, some, suggest
from detoxeval.core.signatures import digest
from detoxeval.core.teams import Run
from detoxeval.ingest.binary_tables import read_sheets
from detoxeval.ingest.delimited import Delimited
from detoxeval.ingest.grids import CellGrid, Row, check_text_size, decode, is_blank
from detoxeval.ingest.headers import Headings, TableKind
from detoxeval.ingest.uploads import File, is_workbook, read_upload, team_name
from detoxeval.standings.analysis import require_baseline
from detoxeval.standings.roster import Entrant, Roster, require_seeds_throughout

COLUMNS = ("team", "name", "kind", "status", "run_of", "declared", "phase")

_SPELLINGS = {column.replace("_", ""): column for column in COLUMNS} | {"displayname": "name"}
_HEADINGS = Headings(
    TableKind({column: column for column in COLUMNS} | {"name": "name display_name"}, ("team",)),
    Columns(),
)
_CHOICES: dict[str, dict[str, object]] = {
    "kind": {kind: kind for kind in ("team", "baseline", "reference")},
    "status": {"ranked": None, "late": "late", "disqualified": "disqualified"},
    "declared": dict.fromkeys(("yes", "true", "1", "x"), True)
    | dict.fromkeys(("no", "false", "0"), False),
}


@dataclass(frozen=True)
class TeamsSheet:
    """A teams sheet as it was read: its roster, the digest of its file, and any warnings."""

    roster: Roster
    digest: str | None
    findings: list[Finding]
    by_phase: dict[str, Roster] = field(default_factory=dict)
    """The roster of each phase that has rows of its own."""

    def roster_in(self, phase: str) -> Roster:
        return self.by_phase.get(phase, self.roster)

    def require_phase_of_late(self, entered: Mapping[str, Collection[str]]) -> None:
        """Refuse a `late` that names no phase, of a team that has `entered` several."""
        late_in: dict[str, list[str]] = {}
        for phase, teams in entered.items():
            for team in teams:
                if self.roster.status(team) == self.roster_in(phase).status(team) == "late":
                    late_in.setdefault(team, []).append(phase)
        for team, phases in late_in.items():
            if len(phases) > 1:
                raise InputError(
                    "teams_sheet",
                    f"The teams sheet says that {team} is late, but not whether in "
                    f"{' or '.join(phases)}. Say which in a column 'phase', with a row for each.",
                )


def load_roster(config: Config, root: Path, teams: list[str], runs: dict[str, Run]) -> TeamsSheet:
    """The roster of the submissions `teams`, from any teams sheet and the `runs` of any pattern."""
    if config.rank_runs == "mean":
        require_seeds_throughout(runs)
    if config.teams:
        path = root / Path(config.teams).expanduser()
        try:
            sheet = read_teams_sheet(
                path, teams, config.rank_runs, config.limits, runs, list(config.test_sets or ())
            )
        except InputError as error:
            message = f"The teams sheet {config.teams} cannot be used. {error}"
            raise InputError(error.code, message, error.line) from error
    elif config.rank_runs == "all" or (runs and config.rank_runs != "declared"):
        sheet = TeamsSheet(Roster(rank_runs=config.rank_runs, runs=runs), None, [])
    else:
        advice = "Name one under `teams`"
        if config.rank_runs != "declared":
            advice += ", or give `submissions` a pattern such as out/{method}/{seed}.txt"
        raise ConfigError(
            f"`rank_runs: {config.rank_runs}` needs a teams sheet that says whose runs are whose. "
            f"{advice}."
        )
    require_baseline(config.statistics.baseline, sheet.roster, teams)
    return sheet


def read_teams_sheet(
    path: Path,
    teams: Collection[str],
    rank_runs: RankRuns,
    limits: Limits,
    runs: dict[str, Run] | None = None,
    phases: Sequence[str] = (),
) -> TeamsSheet:
    """Read and check the teams sheet. `teams` are the names of the submissions, in any phase.

    A row may also name the method of some `runs`, and hold in only one of the `phases`.
    """
    methods = {run.method for run in (runs or {}).values()} - set(teams)
    teams = {*teams, *methods}
    if path.is_dir():
        raise InputError("teams_sheet", f"{path} is a folder. Name a CSV, TSV or xlsx file.")
    (file,) = read_upload(path, limits)
    findings: list[Finding] = []
    grid = _grid(file, teams, limits, findings)
    header = _HEADINGS.find(grid).position
    _refuse_teams_above(grid, header, teams)
    columns = _columns(grid, header, phases, findings)
    # macOS stores a file's name decomposed, and a spreadsheet does not.
    known = {_composed(team): team for team in sorted(teams)}
    given: dict[tuple[str, str | None], dict[str, Any]] = {}
    places: dict[tuple[str, str | None], str] = {}
    for row in grid.rows[header + 1 :]:
        if is_blank(row) or row.cells == grid.rows[header].cells:
            continue
        place = f"{grid.name}, {grid.unit} {row.line}"
        if not is_blank(Row(row.line, row.cells[len(columns) :])):
            message = f"{place}: {len(row.cells)} cells where the header has {len(columns)}."
            raise InputError("teams_sheet", message)
        fields = _fields(place, dict(zip(columns, row.cells, strict=False)))
        if "run_of" in fields:
            fields["run_of"] = known.get(fields["run_of"], fields["run_of"])
        team, phase = fields.pop("team"), fields.pop("phase", None)
        team = known.get(team, team)
        if phase and phase not in phases:
            message = f"{place}: 'phase' cannot be {phase!r}. {suggest(phase, phases)}"
            raise InputError("teams_sheet", message)
        if (team, phase) in given:
            message = f"{place}: '{team}' is listed already ({places[team, phase]})."
            raise InputError("teams_sheet", message)
        given[team, phase], places[team, phase] = fields, place
    findings += _unmatched(
        {team: place for (team, _), place in places.items()},
        teams,
        once=not any(phase for _, phase in given),
    )

    def roster_in(phase: str | None) -> Roster:
        entrants = {
            team: Entrant(**given.get((team, None), {}) | given.get((team, phase), {}))
            for team, its_phase in given
            if its_phase in (None, phase)
        }
        return Roster(entrants=entrants, rank_runs=rank_runs, runs=runs or {})

    by_phase = {phase: roster_in(phase) for _, phase in given if phase}
    sheet = TeamsSheet(roster_in(None), digest(file.data), findings, by_phase)
    for roster in [*map(sheet.roster_in, phases)] if by_phase else [sheet.roster]:
        everyone = sorted({*teams, *roster.entrants})
        _check_names(grid.name, roster, everyone)
        if rank_runs == "declared":
            _check_declared(grid.name, roster, everyone)
    return sheet


def _grid(file: File, teams: Collection[str], limits: Limits, findings: list[Finding]) -> CellGrid:
    """The file's cells. Of a workbook, those of the one sheet that has the headings."""
    if not is_workbook(file):
        check_text_size(file, limits)
        # A spreadsheet always quotes, so unlike in a submission a quotation mark is never text.
        return Delimited(file.name, decode(file, findings), _HEADINGS, teams, limits).read_quoted()
    sheets = read_sheets(file, limits)
    tables = [sheet for sheet in sheets if _HEADINGS.best_row(sheet.rows)[1] > 1]
    if len(tables) > 1:
        names = " and ".join(sheet.name for sheet in tables)
        raise InputError("teams_sheet", f"{names} could each be the teams sheet. Keep one.")
    return (tables or sheets)[0]


def _refuse_teams_above(grid: CellGrid, position: int, teams: Collection[str]) -> None:
    """Refuse a sheet that was sorted with its header, whose first rows would pass for a title."""
    names = {_loosely(_composed(team)) for team in teams}
    for row in grid.rows[:position]:
        if len(row.cells) > 1 and any(_loosely(_composed(cell)) in names for cell in row.cells):
            place = f"{grid.name}, {grid.unit} {row.line}"
            message = f"{place}: a team stands above the header. Move the header to the top."
            raise InputError("teams_sheet", message)


def _column(heading: str) -> str | None:
    return _SPELLINGS.get(_loosely(heading))


def _columns(
    grid: CellGrid, position: int, phases: Sequence[str], findings: list[Finding]
) -> list[str | None]:
    """Which of `COLUMNS` each cell of the header names, or None for one that is not read."""
    header = grid.rows[position]
    columns = list(map(_column, header.cells))
    if "phase" in columns:
        at = columns.index("phase")
        cells = {
            _loosely(cell) for row in grid.rows[position + 1 :] for cell in row.cells[at : at + 1]
        }
        if cells - {""} and cells.isdisjoint(map(_loosely, phases)):  # Then it is someone's own.
            columns[at] = None
    place = f"{grid.name}, {grid.unit} {header.line}"
    if twice := [column for column in COLUMNS if columns.count(column) > 1]:
        raise InputError("teams_sheet", f"{place}: two columns are '{twice[0]}'. Keep one.")
    unread = (cell for cell, column in zip(header.cells, columns, strict=True) if not column)
    others = [cell.strip() for cell in unread if cell.strip()]
    absent = [column for column in COLUMNS if column not in (*columns, "phase")]
    for heading in others:
        # Read as someone's own column, a misspelt 'status' would rank a disqualified team.
        if near := difflib.get_close_matches(heading.lower(), absent, 1, 0.8):
            message = f"{place}: there is no column '{heading}'. Did you mean '{near[0]}'?"
            raise InputError("teams_sheet", message)
    if others:
        message = f"{place}: not read: {some(others)}. The columns are {', '.join(COLUMNS)}."
        if "phase" in map(_column, others):
            message += " A phase is a name under `test_sets`."
        findings.append(Finding("warning", "unused_columns", message))
    return columns


def _fields(place: str, cells: dict[str | None, str]) -> dict[str, Any]:
    """One row's filled cells, as `team` and the fields of an `Entrant`."""
    fields: dict[str, Any] = {
        column: _composed(text) for column, text in cells.items() if column and text.strip()
    }
    if "team" not in fields:
        raise InputError("teams_sheet", f"{place}: 'team' is empty. Give the submission's name.")
    for column, choices in _CHOICES.items():
        if column in fields:
            given = fields[column]
            if given.lower() not in choices:
                message = f"{place}: '{column}' cannot be {given!r}. {suggest(given, choices)}"
                raise InputError("teams_sheet", message)
            fields[column] = choices[given.lower()]
    return fields


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _loosely(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold() or name


def _unmatched(places: dict[str, str], teams: Collection[str], *, once: bool) -> list[Finding]:
    """A warning for each row that names no submission, since a row may wait for its file.

    A row that all but names a file is an error, because it would leave that file ranked. If each
    team is listed only `once`, one that has its row cannot be meant.
    """
    unlisted = {_loosely(team): team for team in sorted(teams) if not (once and team in places)}
    findings = []
    for team, place in places.items():
        if team in teams:
            continue
        message = f"{place}: no submission is named '{team}'."
        if meant := unlisted.get(_loosely(team)) or unlisted.get(_loosely(team_name(Path(team)))):
            raise InputError("teams_sheet", f"{message} Did you mean '{meant}'?")
        near = difflib.get_close_matches(team, unlisted.values(), 1)
        hint = f" Did you mean '{near[0]}'?" if near else ""
        findings.append(Finding("warning", "unknown_team", message + hint))
    return findings


def _check_names(sheet: str, roster: Roster, teams: Sequence[str]) -> None:
    """Refuse two spellings of one team, and two lines that would be shown under one name."""
    owners: dict[str, str] = {}
    for owner in sorted({entrant.run_of for entrant in roster.entrants.values() if entrant.run_of}):
        # Two spellings of one team would give it two ranked runs.
        if (other := owners.setdefault(_loosely(owner), owner)) != owner:
            message = f"{sheet}: 'run_of' has both '{other}' and '{owner}'. Spell one team one way."
            raise InputError("teams_sheet", message)
    seen: dict[str, str] = {}
    for team in teams:
        other = seen.setdefault(roster.name(team), team)
        one_line = roster.rank_runs != "all" and roster.owner(team) == roster.owner(other)
        if other != team and not one_line:
            message = (
                f"{sheet}: '{other}' and '{team}' would both be shown as '{roster.name(team)}'."
            )
            raise InputError("teams_sheet", message)


def _check_declared(sheet: str, roster: Roster, teams: Sequence[str]) -> None:
    """Refuse a team with runs that has not declared exactly one of them."""
    for owner in sorted(roster.owners):
        runs = [team for team in teams if roster.owner(team) == owner]
        declared = sum(roster.entrants[run].declared for run in runs if run in roster.entrants)
        if declared != 1:
            raise InputError(
                "teams_sheet",
                f"{sheet}: '{owner}' has {declared} declared runs among {some(runs)}. With "
                "`rank_runs: declared`, put 'yes' under 'declared' for exactly one.",
            )
