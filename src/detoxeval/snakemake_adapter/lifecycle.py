"""When a run is planned, when it claims the campaign, and how it ends."""

import atexit
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from snakemake.logging import logger

from detoxeval.campaign import housekeeping
from detoxeval.campaign.assessments import TARGETS
from detoxeval.campaign.inference_job import logged_errors, logging_errors
from detoxeval.campaign.plan import Plan
from detoxeval.campaign.planning import Planner, RunRequest
from detoxeval.campaign.reading import Campaign
from detoxeval.campaign.summary import show_summary
from detoxeval.config.files import check_config_text, validate_config
from detoxeval.core.errors import DetoxevalError
from detoxeval.snakemake_adapter.internals import Snakemake, rule_name
from detoxeval.snakemake_adapter.messages import (
    ending_the_run,
    failing_the_job,
    is_news,
    without_stack,
)
from detoxeval.snakemake_adapter.resources import Site
from detoxeval.snakemake_adapter.termination import end_on_sigterm
from detoxeval.workspace import layout
from detoxeval.workspace.folder import Workspace

_UNLIMITED_JOBS_A_SECOND = 100_000
"""The default profile's rate, since a profile cannot say that there is no limit."""


def check_config_files(workflow: Any) -> None:
    """Refuse a config that Snakemake would misread, such as one with a key given twice."""
    snakemake = Snakemake(workflow)
    if snakemake.is_main_process:
        end_on_sigterm()
        with ending_the_run():
            for path in filter(Path.is_file, [layout.CONFIG, *snakemake.config_files]):
                check_config_text(path)


class Lifecycle:
    """The campaign's files are read while the Snakefile is parsed, since they decide its rules.

    The plan follows at the first call for it, because only then does Snakemake show the targets.
    """

    def __init__(self, snakemake: Snakemake, config: Mapping[str, Any]) -> None:
        self.snakemake = snakemake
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

    def require_start(self) -> None:
        if self.snakemake.is_main_process and self._claim is None:
            raise DetoxevalError("This workflow needs its `onstart` hook. Drop --no-hooks.")

    def _make_plan(self) -> Plan:
        # A workflow that uses this one may have renamed our targets, and have a `judge` of its own.
        named = (
            name
            for name in self.snakemake.targets()
            if name in self._targets or name not in TARGETS
        )
        targets = {self._targets.get(name, name) for name in named}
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
