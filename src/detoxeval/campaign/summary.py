"""The last thing that a run prints: each assessment's part, and what failed."""

from detoxeval.campaign.plan import Plan
from detoxeval.report.terminal import console
from detoxeval.workspace import layout, records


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
