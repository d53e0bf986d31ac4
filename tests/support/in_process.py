"""The jobs of a plan, run one after another in this process, in the order of the workflow's DAG."""

from unittest import mock

from detoxeval.assessments.base import Drawing
from detoxeval.campaign import housekeeping, inference_job, jobs, publishing
from detoxeval.campaign.plan import Plan
from detoxeval.campaign.planning import Planner, RunRequest
from detoxeval.campaign.reading import Campaign
from detoxeval.campaign.summary import require_success, show_summary
from detoxeval.models.kinds import load_model
from detoxeval.workspace import layout
from detoxeval.workspace.folder import Workspace, read_campaign
from support.fakes.fake_models import FAKED, FakeModel


def load_fake(kind, folders, *rest, **options):
    """A fake model, unless the folder holds a real one."""
    is_fake = kind in FAKED and not (folders["weights"] / "config.json").exists()
    return (FakeModel if is_fake else load_model)(kind, folders, *rest, **options)


def draft(root, *targets, **request):
    made = Planner(Campaign(Workspace(root), read_campaign(root)), RunRequest(targets, **request))
    for line in (*(work.describe() for work in made.plan.workloads.values()), *made.warnings):
        print(line)
    return made


def run(root, *targets):
    plan = _infer(draft(root, *targets))
    if plan.generating:
        plan = _infer(draft(root, *targets, has_generated=True))
    for prefix in plan.retiring:
        housekeeping.retire(root, prefix, plan.inputs, print)
    for prefix, planned in plan.boards.items():
        folder, protocol = root / layout.RUNS / plan.run / prefix, planned.board.protocol
        for name in protocol.measures:
            jobs.measure(planned, name, folder / name)
        for partition in planned.stale:
            jobs.score(planned, partition, folder / protocol.metrics[partition.metric].measure.name)
        if not planned.current:
            publishing.publish(plan, prefix, print)
    for drawing in plan.offered:
        board = plan.boards[drawing.prefix].board
        if (
            isinstance(drawing, Drawing)
            and drawing.key in targets
            and not drawing.is_current(board)
        ):
            publishing.draw(plan, drawing.prefix, drawing, print)
    show_summary(plan, [])
    housekeeping.clear_scratch(root / layout.RUNS)
    require_success(plan)


def _infer(made):
    """Gives the plan as a job on a cluster reads it."""
    made.save(gpus=[], warn=print)
    plan = Plan.model_validate_json((made.plan.root / layout.PLAN).read_bytes())
    for model, workload in plan.workloads.items():
        fetched = plan.root / layout.FETCHED.format(run=plan.run, model=model)
        for shard, tally in enumerate(plan.tallies(workload.model)):
            jobs.fetch(plan, model, fetched)
            order = plan.root / layout.ORDER.format(run=plan.run, model=model, shard=shard)
            with (
                mock.patch("detoxeval.models.resolved.load_model", load_fake),
                mock.patch.object(FakeModel, "campaign", plan.root),
            ):
                inference_job.infer(order, fetched, plan.root / tally)
    return plan
