"""One run as the Snakefile sees it: what each rule needs, and the call that it makes.

Snakemake schedules the jobs, but does not decide which are due: its modification times and its
records both miss changes. The plan lists what is stale, and only that gets inputs, which all hang
from the forced rule `begin`. docs/architecture.md has the shapes that do not work.
"""

import atexit
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from snakemake.exceptions import WorkflowError
from snakemake.io import report
from snakemake.logging import logger

from detoxeval.assessments.base import Assessment, Drawing
from detoxeval.campaign import housekeeping, jobs, publishing
from detoxeval.campaign.assessments import TARGETS
from detoxeval.campaign.inference_job import logged_errors, logging_errors
from detoxeval.campaign.partitions import Partition, Partitions
from detoxeval.campaign.plan import BoardPlan, Plan
from detoxeval.campaign.planning import Planner, RunRequest
from detoxeval.campaign.reading import Campaign
from detoxeval.campaign.summary import may_fail, require_success, show_summary
from detoxeval.config.files import validate_config
from detoxeval.core.errors import DetoxevalError
from detoxeval.core.files import write_bytes
from detoxeval.snakemake_adapter.internals import Snakemake, rule_name
from detoxeval.snakemake_adapter.process import (
    end_on_sigterm,
    ending_the_run,
    failing_the_job,
    is_news,
    without_stack,
)
from detoxeval.snakemake_adapter.resources import InferenceJobs, Site
from detoxeval.workspace import layout
from detoxeval.workspace.folder import Workspace

_CAPTIONS = {
    "leaderboard.csv": "leaderboard.rst",
    "statistics/ranking.csv": "ranking.rst",
    "public/report.html": "public.rst",
}
"""The files that go into Snakemake's `--report`."""


_UNLIMITED_JOBS_A_SECOND = 100_000
"""The default profile's rate, since a profile cannot say that there is no limit."""


class CampaignRun:
    """The campaign's files are read while the Snakefile is parsed, since they decide its rules.

    The plan follows at the first call for it, because only then does Snakemake show the targets.
    """

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self.snakemake = snakemake = Snakemake(workflow)
        self._claim: IO[bytes] | None = None
        self._plan: Plan | None = None
        read: Campaign | Plan
        if snakemake.is_main_process:
            with ending_the_run():
                read = self._campaign = Campaign(Workspace(Path()), validate_config(config))
        else:
            # A job that parses the Snakefile again must not see files that changed meanwhile.
            read = self._plan = Plan.model_validate_json(layout.PLAN.read_bytes())
        self.offered, self.site = read.offered, Site(snakemake, read.config)
        self.inference = InferenceJobs(self.site, lambda: self.plan)
        self.prefixes = list(dict.fromkeys(each.prefix for each in self.offered))

    def wire(self, rules: Any, checkpoints: Any) -> None:
        """Take note of the rules, once they exist."""
        self._begin, self._generate = rules.begin, checkpoints.generate
        self._targets = {rule_name(getattr(rules, name)): name for name in TARGETS}

    @property
    def plan(self) -> Plan:
        if self._plan is None:
            with ending_the_run():
                self._plan = self._make_plan()
            self._hook_in()
        return self._plan

    def final_plan(self) -> Plan:
        """The plan of the scoring, which can be made only once the baselines have written."""
        if self.plan.generating and self.snakemake.is_main_process:
            self._generate.get(run=self.plan.run)  # Until then, Snakemake puts the caller aside.
            # Snakemake takes an exit from here for an interruption, so the log must tell the cause.
            with ending_the_run(), logging_errors(Path(layout.log("plan"))):
                self._campaign = Campaign(Workspace(Path()), self.plan.config)
                if any(reader.unwritten for reader in self._campaign.readers.values()):
                    raise DetoxevalError(
                        "A baseline's inputs changed during this run. Run again. A command must "
                        "not write to what it lists under `depends`."
                    )
                self._plan = self._make_plan()
                self._save()
        return self.plan

    # The rules' outputs and inputs.

    def file_rules(self) -> Iterator[tuple[str, Assessment[Any], list[Any]]]:
        """For each assessment, the name and the outputs of the rule that declares its files."""
        for number, assessment in enumerate(self.offered):
            outputs = [
                report(path, caption=f"../report/{_CAPTIONS[name]}", category="Results")
                if name in _CAPTIONS
                else path
                for name, path in zip(assessment.file_names, assessment.paths, strict=True)
            ]
            if outputs:
                yield f"files_{number}_{type(assessment).__name__.lower()}", assessment, outputs

    def all_inputs(self, _: Any, target: str = "all") -> list[str]:
        """Every published file, and those of the drawing that `target` may name."""
        plan = self.final_plan()
        paths = [] if plan.idle else [self._marker(layout.BEGUN)]
        for assessment in self.offered:
            if assessment.key in (target, *plan.boards[assessment.prefix].board.assessed):
                paths += assessment.paths
        paths += self.record_inputs(None)
        return [*paths, self._marker(layout.CONCLUDED)] if may_fail(plan) else paths

    def record_inputs(self, _: Any) -> list[str]:
        return [layout.RECORD.format(prefix=prefix) for prefix in self.prefixes]

    def generate_inputs(self, _: Any) -> list[str]:
        plan = self.plan
        return [path for work in plan.workloads.values() for path in plan.tallies(work.model)]

    def measure_inputs(self, wildcards: Any) -> list[str]:
        model = self._board(wildcards).board.models.get(wildcards.measure)
        return [self._marker(layout.BEGUN), *(self.plan.tallies(model) if model else ())]

    def score_inputs(self, wildcards: Any) -> list[str]:
        planned, partition = self._board(wildcards), _partition(wildcards)
        phase, metrics = planned.board.phase, planned.board.protocol.metrics
        if not (
            partition.team in phase.scored
            and partition.lang in phase.languages
            and partition.metric in metrics
        ):
            raise WorkflowError("No team '{}' is scored in '{}' under '{}'.".format(*partition))
        if partition not in planned.stale_set:
            return []
        measure = metrics[partition.metric].measure.name
        return [self._marker(layout.MEASURED, prefix=wildcards.prefix, measure=measure)]

    def publish_inputs(self, wildcards: Any) -> list[str]:
        planned, plan = self._board(wildcards), self.plan
        board, earlier = planned.board, plan.earlier(wildcards.prefix)
        before = (
            other for each in planned.assessments for other in each.predecessors(board, earlier)
        )
        return [
            self._marker(layout.BEGUN),
            *(path for model in planned.models.values() for path in plan.tallies(model)),
            *map(Partitions(board).target, planned.stale),
            *(path for other in before for path in self._publishing(other.prefix)),
        ]

    def board_inputs(self, wildcards: Any) -> list[str]:
        return self._publishing(wildcards.prefix)

    def draw_inputs(self, wildcards: Any) -> list[str]:
        return [*self._publishing(wildcards.prefix), self._marker(layout.BEGUN)]

    def files_inputs(self, assessment: Assessment[Any], _: Any) -> list[str]:
        planned = self.final_plan().boards[assessment.prefix]
        if isinstance(assessment, Drawing):
            if planned.current and assessment.is_current(planned.board):
                return []
            return [self._marker(layout.DRAWN, prefix=assessment.prefix, drawing=assessment.key)]
        if assessment.key not in planned.board.assessed:
            raise WorkflowError(
                f"A rule reads a file of {layout.RESULTS / assessment.prefix / assessment.key} "
                "through a wildcard or a function, which planning cannot see. Name the target "
                f"`{assessment.targets[0]}` too."
            )
        return self._publishing(assessment.prefix)

    # The rules' bodies.

    def mark(self, output: str, log: str) -> None:
        with self._job(log, output):
            if self.snakemake.is_main_process and self._claim is None:
                raise DetoxevalError("This workflow needs its `onstart` hook. Drop --no-hooks.")

    def fetch(self, wildcards: Any, output: str, log: str) -> None:
        with self._job(log):
            jobs.fetch(self.plan, wildcards.model, Path(output))

    def measure(self, wildcards: Any, output: str, log: str) -> None:
        with self._job(log):
            jobs.measure(self._board(wildcards), wildcards.measure, Path(output))

    def score(self, wildcards: Any, measured: list[str], log: str) -> None:
        with self._job(log):
            folder = Path(measured[0]) if measured else None
            jobs.score(self._board(wildcards), _partition(wildcards), folder)

    def publish(self, wildcards: Any, output: str, log: str) -> None:
        with self._job(log, output):
            publishing.publish(self.plan, wildcards.prefix, logger.warning)

    def draw(self, wildcards: Any, output: str, log: str) -> None:
        with self._job(log, output):
            drawings = (each for each in self.offered if isinstance(each, Drawing))
            drawing = next(each for each in drawings if each.key == wildcards.drawing)
            publishing.draw(self.plan, wildcards.prefix, drawing, logger.warning)

    def conclude(self, output: str, log: str) -> None:
        with self._job(log, output):
            require_success(self.plan)

    def _board(self, wildcards: Any) -> BoardPlan:
        return self.final_plan().boards[wildcards.prefix]

    def _publishing(self, prefix: str) -> list[str]:
        """What to wait for before a board's files are read: nothing, if they are current."""
        current = self.final_plan().boards[prefix].current
        return [] if current else [self._marker(layout.PUBLISHED, prefix=prefix)]

    def _marker(self, pattern: str, **wildcards: str) -> str:
        return pattern.format(run=self.plan.run, **wildcards)

    @contextmanager
    def _job(self, log: str, marker: str | None = None) -> Iterator[None]:
        """A job's body. `marker` is an empty output, which only says that the job is done."""
        with failing_the_job(), logging_errors(Path(log)):
            yield
            if marker:
                write_bytes(Path(marker), b"")

    # Planning, and the start and the end of the run.

    def _make_plan(self) -> Plan:
        # A workflow that uses this one may have renamed our targets, and have a `judge` of its own.
        theirs = set(TARGETS) - self._targets.keys()
        targets = {self._targets.get(name, name) for name in self.snakemake.targets() - theirs}
        request = RunRequest(
            targets,
            force=self.snakemake.is_forcing,
            afresh=self.snakemake.is_a_run,
            has_generated=self._plan is not None,
            cluster_device=self.site.cluster_device,
        )
        self._planner = Planner(self._campaign, request)
        for workload in self._planner.plan.workloads.values():
            logger.info(workload.describe())
        for warning in self._planner.warnings:
            logger.warning(warning)
        return self._planner.plan

    def _hook_in(self) -> None:
        self.snakemake.force(self._begin)
        self.snakemake.on_start(self._start)
        if self.snakemake.will_run_jobs:
            self.snakemake.drop_rate_limit(_UNLIMITED_JOBS_A_SECOND)
            if self.plan.idle:  # Then nothing starts, and a newly resolved model must be locked.
                with ending_the_run():
                    self._campaign.workspace.resolver.save()
            if not self.snakemake.is_verbose:
                logger.addFilter(is_news)
                logger.addFilter(without_stack)
            # Snakemake calls no handler when there is nothing to do, and logs on after the others.
            atexit.register(self._end)

    def _start(self) -> None:
        end_on_sigterm()
        root = self.plan.root
        with failing_the_job():
            self._claim = housekeeping.claim_campaign(root, logger.warning)
            housekeeping.clear_scratch(root / layout.RUNS, root / layout.LOGS)
            self._save()
            for prefix in self.plan.retiring:
                housekeeping.retire(root, prefix, self.plan.inputs, logger.warning)

    def _save(self) -> None:
        self._planner.save(self.site.gpus, logger.warning)
        self.site.link_package(self.plan)

    def _end(self) -> None:
        root = self.plan.root
        if self._claim or self.plan.idle:
            show_summary(self.plan, logged_errors(root / layout.LOGS) if self._claim else [])
        if self._claim:
            housekeeping.clear_scratch(root / layout.RUNS)


def _partition(wildcards: Any) -> Partition:
    return Partition(wildcards.team, wildcards.lang, wildcards.metric)
