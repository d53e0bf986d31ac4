"""The last thing that a run prints: each assessment's part, and what failed."""

from detoxeval.campaign.plan import Plan
from detoxeval.core.errors import DetoxevalError, some
from detoxeval.report.terminal import console
from detoxeval.report.text import read_csv, visible
from detoxeval.workspace import layout, records


def require_success(plan: Plan) -> None:
    """Fail a run for what did not stop its results: a refusal, or a judge with no leaderboard."""
    if plan.config.strict and (refused := refused_teams(plan)):
        raise DetoxevalError(f"`strict` is set, and these were refused: {some(refused)}.")
    for planned in plan.boards.values() if "judge" in plan.targets else ():
        findings = read_csv(records.read_published(planned.board, layout.FINDINGS))
        if errors := findings.filter(severity="error", code="no_verdict")["message"].to_list():
            raise DetoxevalError(" ".join(errors))


def may_fail(plan: Plan) -> bool:
    """Whether `require_success` has anything to look at."""
    return "judge" in plan.targets or (plan.config.strict and bool(refused_teams(plan)))


def refused_teams(plan: Plan) -> list[str]:
    phases = (planned.board.phase for planned in plan.boards.values())
    entries = (entry for phase in phases for entry in phase.entries.values())
    return sorted({visible(entry.team) for entry in entries if entry.refused})


def show_summary(plan: Plan, failures: list[str]) -> None:
    out, errors, behind = console(), console(stderr=True), []
    for prefix, planned in plan.boards.items():
        if records.is_published(planned.board):
            for assessment in planned.assessments:
                assessment.show(out, planned.board)
        else:
            behind.append(str(layout.RESULTS / prefix))
    if behind:
        errors.print(f"\nNot brought up to date: {', '.join(behind)}", style="bold red")
    for message in failures:
        errors.print(f"\n{message}", soft_wrap=True)
