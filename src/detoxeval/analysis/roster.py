"""Who is shown under which name, and who is ranked. Without a teams sheet, names decide."""

from typing import Literal

import polars as pl
from pydantic import BaseModel

from detoxeval.analysis.leaderboard import ranked, ranks
from detoxeval.config.publishing import RankRuns
from detoxeval.core.teams import kind

OTHER_RUN = "other_run"


class Entrant(BaseModel, frozen=True):
    """One row of the teams sheet."""

    name: str | None = None
    kind: Literal["team", "baseline", "reference"] | None = None
    status: Literal["late", "disqualified"] | None = None
    run_of: str | None = None
    declared: bool = False


_UNLISTED = Entrant()


class Roster(BaseModel, frozen=True):
    """The teams sheet's entrants by submission, and which of a team's runs are ranked."""

    entrants: dict[str, Entrant] = {}
    rank_runs: RankRuns = "all"

    def kind(self, team: str) -> str:
        """'team', 'baseline' or 'reference': as the sheet says, or else as the name implies."""
        return self._entrant(team).kind or kind(team)

    def name(self, team: str) -> str:
        """The name that a submission is shown under."""
        entrant = self._entrant(team)
        return entrant.name or (team if self.owner(team) == team else f"{entrant.run_of} ({team})")

    def owner(self, team: str) -> str:
        """The team of which a submission is a run, or else the submission's own name."""
        return self._entrant(team).run_of or team

    def with_kinds(self, frame: pl.DataFrame) -> pl.DataFrame:
        """`frame` with a column of each team's `kind`."""
        return frame.with_columns(pl.Series("kind", list(map(self.kind, frame["team"])), pl.String))

    def lineup(self, board: pl.DataFrame, column: str) -> pl.DataFrame:
        """`board` in the order of `column`, with `name`, and `unranked`: a reason, or null."""
        board = ranked(self.with_kinds(board), [column])
        owners = {entrant.run_of for entrant in self.entrants.values()}
        represented: set[str] = set()
        names, reasons = [], []
        for team in board["team"]:
            entrant, owner, name = self._entrant(team), self.owner(team), self.name(team)
            reason: str | None = entrant.status
            if self.rank_runs != "all" and owner in owners and not reason:
                first = owner not in represented
                stands_for_team = entrant.declared if self.rank_runs == "declared" else first
                if stands_for_team:
                    represented.add(owner)
                    name = entrant.name or owner
                else:
                    reason = OTHER_RUN
            names.append(name)
            reasons.append(reason)
        return board.with_columns(
            pl.Series("name", names, pl.String), pl.Series("unranked", reasons, pl.String)
        )

    def _entrant(self, team: str) -> Entrant:
        return self.entrants.get(team, _UNLISTED)


def places(lineup: pl.DataFrame, column: str) -> dict[str, int]:
    """The rank in `column` of each line that competes."""
    return ranks(lineup.filter(pl.col("unranked").is_null()), column)
