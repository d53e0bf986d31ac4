"""Read a campaign's files into boards, and list what each board could publish."""

from collections.abc import Collection

from detoxeval.analysis.roster import Roster
from detoxeval.assessments.registry import offered_assessments
from detoxeval.campaign.intake import Intake
from detoxeval.campaign.plan import Offer
from detoxeval.campaign.teams_sheet import Sheet, read_teams_sheet
from detoxeval.config.schema import Config
from detoxeval.core.errors import ConfigError, InputError
from detoxeval.scoring.bound_protocol import require_references
from detoxeval.workspace.board import Board, board_prefix
from detoxeval.workspace.folder import Workspace


class Boards:
    """A campaign as its files stand now: a board for each test set under each protocol."""

    def __init__(self, workspace: Workspace, config: Config) -> None:
        self.workspace, self.config = workspace, config
        self.intakes = {name: Intake(workspace, config, name) for name in config.phases}
        phases = [intake.read() for intake in self.intakes.values()]
        protocols = [config.configured(name) for name in config.protocol_names]
        for phase in phases:
            for protocol in protocols:
                require_references(protocol, phase.test_set, phase.referenced, phase.languages)
        sheet = self._teams_sheet({e.team for phase in phases for e in phase.entries.values()})
        self.boards = [
            Board(
                root=workspace.root,
                prefix=board_prefix(config, phase.name, protocol.name),
                config=config,
                phase=phase,
                protocol_name=protocol.name,
                choices=config.model_choices(protocol.name),
                models=workspace.resolver.resolve_all(protocol.models),
                roster=sheet.roster,
                teams_sheet=sheet.digest,
                remarks=[
                    *phase.findings,
                    *sheet.findings,
                    *config.unused_settings(),
                    *protocol.untrained(phase.languages),
                ],
            )
            for phase in phases
            for protocol in protocols
        ]
        self.offers = [
            Offer(
                prefix=board.prefix,
                assessment=each,
                files=each.target_files(board, self.boards[:at]),
            )
            for at, board in enumerate(self.boards)
            for each in offered_assessments(config, config.phases[board.phase.name])
        ]

    def _teams_sheet(self, teams: Collection[str]) -> Sheet:
        config = self.config
        if config.teams is None:
            if config.rank_runs != "all":
                raise ConfigError(
                    f"`rank_runs: {config.rank_runs}` needs a teams sheet that says whose runs are "
                    "whose. Name one under `teams`."
                )
            return Sheet(Roster(), None, [])
        try:
            path = self.workspace.path(config.teams)
            return read_teams_sheet(path, teams, config.rank_runs, config.limits)
        except InputError as error:
            message = f"The teams sheet {config.teams} cannot be used. {error}"
            raise InputError(error.code, message, error.line) from error
