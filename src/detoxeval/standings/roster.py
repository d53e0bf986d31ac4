"""Who is shown under which name, and which runs and checkpoints are ranked.

Without a teams sheet, names decide.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal

import polars as pl
from pydantic import BaseModel

from detoxeval.config.schema import RankRuns
from detoxeval.core.errors import ConfigError, Finding, some
from detoxeval.core.teams import Run, kind
from detoxeval.standings.leaderboard import TIE_DECIMALS, mean, ranked, ranks, values_in

OTHER_RUN = "other_run"
REPEAT = "repeat"
"""Why a run is not ranked whose method is, by the mean of its runs."""


class Entrant(BaseModel, frozen=True):
    """One row of the teams sheet."""

    name: str | None = None
    kind: Literal["team", "baseline", "reference"] | None = None
    status: Literal["late", "disqualified"] | None = None
    run_of: str | None = None
    declared: bool = False


class Choice(BaseModel, frozen=True):
    """The outcome of choosing one checkpoint for each seed."""

    passed_over: list[str]
    made_on: str | None
    """The test set on which they were chosen, or None if it is the one that they are shown on."""


_UNLISTED = Entrant()


class Roster(BaseModel, frozen=True):
    """The teams sheet's entrants by submission or method, and which of a team's runs are ranked."""

    entrants: dict[str, Entrant] = {}
    rank_runs: RankRuns = "all"
    runs: dict[str, Run] = {}
    """By submission, what its path says, if a pattern found it."""
    choice: Choice | None = None
    is_study: bool = False
    """The config's: whether the entrants are one's own methods."""

    @property
    def subject(self) -> str:
        """The heading of the entrants' names."""
        return "Method" if self.is_study else "Team"

    def kind(self, team: str) -> str:
        """'team', 'baseline' or 'reference': as the sheet says, or else as the name implies."""
        return self._entrant(team).kind or self._method_of(team).kind or kind(team)

    def status(self, team: str) -> str | None:
        """'late' or 'disqualified', if it is either."""
        return self._entrant(team).status or self._method_of(team).status

    def name(self, team: str) -> str:
        """The name that a submission is shown under."""
        entrant = self._entrant(team)
        title = entrant.run_of or self._method_of(team).name
        return entrant.name or (team if title in (None, team) else f"{title} ({team})")

    def owner(self, team: str) -> str:
        """The team or method of which a submission is a run, or else its own name."""
        method = self.runs[team].method if team in self.runs else team
        return self._entrant(team).run_of or self._method_of(team).run_of or method

    def identity(self, team: str) -> str:
        """What a ranked submission stands for, though another may do so under another protocol."""
        if self.rank_runs == "best":
            return self.owner(team)
        is_chosen = self.choice and team in self.runs
        return self.runs[team]._replace(checkpoint=None).team if is_chosen else team

    @property
    def owners(self) -> set[str]:
        """The teams and methods that are said to have runs."""
        named = {entrant.run_of for entrant in self.entrants.values() if entrant.run_of}
        return named | {self.owner(team) for team in self.runs if self.owner(team) != team}

    def with_kinds(self, frame: pl.DataFrame) -> pl.DataFrame:
        """`frame` with a column of each team's `kind`."""
        return frame.with_columns(pl.Series("kind", list(map(self.kind, frame["team"])), pl.String))

    def lineup(self, leaderboard: pl.DataFrame, column: str) -> pl.DataFrame:
        """The lines in the order of `column`, with `name`, and `unranked`: a reason, or null."""
        lines, owners = ranked(self.with_kinds(leaderboard), [column]), self.owners
        represented: set[str] = set()
        names, reasons = [], []
        for team in lines["team"]:
            entrant, owner, name = self._entrant(team), self.owner(team), self.name(team)
            reason = OTHER_RUN if self.is_passed_over(team) else self.status(team)
            if self.rank_runs == "mean":
                reason = reason or REPEAT
            elif self.rank_runs != "all" and owner in owners and not reason:
                first = owner not in represented
                stands_for_team = entrant.declared if self.rank_runs == "declared" else first
                if stands_for_team:
                    represented.add(owner)
                    name = entrant.name or self._method_of(team).name or owner
                else:
                    reason = OTHER_RUN
            names.append(name)
            reasons.append(reason)
        return lines.with_columns(
            pl.Series("name", names, pl.String), pl.Series("unranked", reasons, pl.String)
        )

    def with_their_repeats(self, teams: Collection[str], among: Iterable[str]) -> list[str]:
        """Some teams, and the others that share a line with one. Such a line is whole or absent."""
        if self.rank_runs not in ("mean", "best"):
            return sorted(teams)
        owners = set(map(self.owner, teams))
        return sorted(team for team in among if self.owner(team) in owners)

    def repeats(self, teams: Iterable[str]) -> dict[str, list[str]]:
        """By method, those of `teams` whose mean it is.

        A late or disqualified run is no part of it, unless the method has no other.
        """
        by_method: dict[str, list[str]] = {}
        for team in sorted(team for team in teams if not self.is_passed_over(team)):
            by_method.setdefault(self.owner(team), []).append(team)
        return {
            method: [team for team in runs if not self.status(team)] or runs
            for method, runs in by_method.items()
        }

    def of_methods(self, repeats: dict[str, list[str]]) -> "Roster":
        """The roster of a leaderboard that has a line for each method."""
        entrants = {}
        for method, runs in repeats.items():
            kinds = set(map(self.kind, runs))
            is_one_run = method in runs and len(runs) > 1
            entrants[method] = Entrant.model_validate(
                {
                    "name": None if is_one_run else self._entrant(method).name,
                    "kind": kinds.pop() if len(kinds) == 1 else None,
                    "status": self.status(runs[0]),
                }
            )
        return Roster(entrants=entrants, is_study=self.is_study)

    def _entrant(self, team: str) -> Entrant:
        return self.entrants.get(team, _UNLISTED)

    def _method_of(self, team: str) -> Entrant:
        """The sheet's row for the method in a submission's path, which holds for all its runs."""
        return self._entrant(self.runs[team].method) if team in self.runs else _UNLISTED

    def is_passed_over(self, team: str) -> bool:
        """Whether a submission is a checkpoint that was not chosen."""
        return self.choice is not None and team in self.choice.passed_over


def competitors(lineup: pl.DataFrame) -> set[str]:
    """The lines that compete for a rank, which the references never do."""
    lines = lineup.iter_rows(named=True)
    return {line["team"] for line in lines if line["kind"] != "reference" and not line["unranked"]}


def places(lineup: pl.DataFrame, column: str) -> dict[str, int]:
    """The rank in `column` of each line that competes."""
    return ranks(values_in(lineup, column), competitors(lineup))


_CHOICES = pl.Schema(
    dict.fromkeys(("team", *Run._fields), pl.String) | {"j": pl.Float64, "chosen": pl.Boolean}
)


def by_seed(runs: Mapping[str, Run]) -> dict[str, list[str]]:
    """The checkpoints of each seed that has any, with 500 before 1000."""
    seeds: dict[str, list[str]] = {}
    for team in sorted(runs, key=lambda team: (len(team), team)):
        if runs[team].checkpoint:
            seeds.setdefault(runs[team]._replace(checkpoint=None).team, []).append(team)
    return dict(sorted(seeds.items()))


def require_one_checkpoint(runs: Mapping[str, Run]) -> None:
    """Refuse to take a seed's checkpoints for repeats, or to pick among them unasked."""
    for seed, teams in by_seed(runs).items():
        if len(teams) > 1:
            raise ConfigError(
                f"{seed} has {len(teams)} checkpoints, which are no repeats of a method. Choose "
                "among them on a dev set with `choose_on` (docs/methods.md), or write one "
                "checkpoint's name in the pattern."
            )


def require_seeds_throughout(runs: Mapping[str, Run]) -> None:
    """Refuse to take a file without a seed for one more seed of a method that has some."""
    seeded = {run.method for run in runs.values() if run.seed}
    unseeded = [team for team, run in runs.items() if run.method in seeded and not run.seed]
    if unseeded:
        raise ConfigError(
            f"The submission {unseeded[0]} has no seed, and others of its method have. Rename it, "
            "or move it among them."
        )


def choose_checkpoints(
    runs: Mapping[str, Run], judged: Mapping[str, Run], summary: pl.DataFrame, test_set: str
) -> tuple[pl.DataFrame, list[Finding]]:
    """A line for each checkpoint of `runs`, with its mean `j` on `test_set`, and if it is `chosen`.

    `judged` are the runs of that test set, and `summary` their scores. The earliest wins a tie.
    """
    j = {team: mean(lines["j"].to_list()) for (team,), lines in summary.group_by("team")}
    rivals, lines, unjudged = by_seed(judged), [], []
    seeds, methods = by_seed(runs), {run.method for run in runs.values() if run.checkpoint}
    # A seed that has no outputs here would drop out of its method's mean unseen.
    absent: dict[str, list[str]] = {
        seed: [] for seed, teams in rivals.items() if judged[teams[0]].method in methods
    }
    for seed, teams in (absent | seeds).items():
        scored = [team for team in rivals.get(seed, ()) if team in j]
        if not scored:
            raise ConfigError(
                f"No checkpoint of {seed} is scored on {test_set}, so none can be chosen."
            )
        chosen = max(scored, key=lambda team: round(j[team], TIE_DECIMALS))
        if chosen not in teams:
            raise ConfigError(
                f"{chosen} is the best checkpoint on {test_set}, and has no file here. Add its "
                "outputs, since no other is taken in its place."
            )
        lines += [(team, *runs[team], j.get(team), team == chosen) for team in teams]
        unjudged += [team for team in teams if team not in j]
    message = f"Not scored on {test_set}, and so not compared there: {some(unjudged)}."
    findings = [Finding("warning", "unjudged_checkpoints", message)] if unjudged else []
    return pl.DataFrame(lines, _CHOICES, orient="row"), findings
