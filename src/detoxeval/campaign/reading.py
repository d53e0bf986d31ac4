"""Read a campaign's files into boards, and list what each board could publish."""

from detoxeval.assessments.base import Drawing
from detoxeval.campaign.assessments import offered_assessments
from detoxeval.campaign.intake import Intake
from detoxeval.campaign.teams_sheet import load_roster
from detoxeval.config.schema import Config
from detoxeval.scoring.bound_protocol import require_references
from detoxeval.workspace.board import Board, board_prefix
from detoxeval.workspace.folder import Workspace


class Campaign:
    """A campaign as its files stand now: a board for each test set under each protocol."""

    def __init__(self, workspace: Workspace, config: Config) -> None:
        self.workspace, self.config = workspace, config
        # A phase that chooses its checkpoints on another comes after that one.
        names = sorted(
            config.phases, key=lambda name: config.phases[name].choose_on not in (None, name)
        )
        self.intakes = {name: Intake(workspace, config, name) for name in names}
        phases = [intake.read() for intake in self.intakes.values()]
        protocols = [config.configured(name) for name in config.protocol_names]
        for phase in phases:
            for protocol in protocols:
                require_references(protocol, phase.test_set, phase.referenced, phase.languages)
        teams = sorted({entry.team for phase in phases for entry in phase.entries.values()})
        runs = {team: run for phase in phases for team, run in phase.runs.items()}
        sheet = load_roster(config, workspace.root, teams, runs)
        sheet.require_phase_of_late(
            {phase.name: [entry.team for entry in phase.scored.values()] for phase in phases}
        )
        side_metrics = config.side_metrics(workspace.root)
        self.boards = [
            Board(
                root=workspace.root,
                prefix=board_prefix(config, phase.name, protocol.name),
                config=config,
                phase=phase,
                protocol_name=protocol.name,
                choices=config.model_choices(protocol.name),
                side_metrics=side_metrics,
                models=workspace.resolver.resolve_all(protocol.models),
                roster=sheet.roster_in(phase.name),
                teams_sheet=sheet.digest,
                remarks=[*phase.findings, *sheet.findings, *config.unused_settings()],
            )
            for phase in phases
            for protocol in protocols
        ]
        for board in self.boards:
            board.remarks += board.scoring.language_warnings(board.phase.languages)
        self.offered = []
        """Every assessment that the config allows, whether or not a run makes it."""
        for at, board in enumerate(self.boards):
            for assessment in offered_assessments(config, config.phases[board.phase.name]):
                assessment.prefix = board.prefix
                assessment.file_names = list(assessment.files(board, self.boards[:at]))
                if isinstance(assessment, Drawing):
                    assessment.file_names.append(assessment.record_name)
                self.offered.append(assessment)
