"""Choose one checkpoint of each method's seed, by its mean J on some test set."""

from collections.abc import Mapping

import polars as pl

from detoxeval.core.errors import ConfigError, Finding, some
from detoxeval.core.teams import Run
from detoxeval.standings.leaderboard import TIE_DECIMALS, mean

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
    for team in (team for team, run in runs.items() if run.method in seeded and not run.seed):
        raise ConfigError(
            f"The submission {team} has no seed, and others of its method have. Rename it, or move "
            "it among them."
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
