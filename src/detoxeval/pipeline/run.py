"""One run as the Snakefile sees it: what each rule needs, and the call that it makes.

Snakemake schedules the jobs, but does not decide which are due: its modification times and its
records both miss changes. The plan lists the stale files, only those enter the DAG, and all hang
from the rule `begin`, which is forced whenever there are any.
"""

import atexit
import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from snakemake.exceptions import WorkflowError
from snakemake.logging import logger

from detoxeval.config.files import check_config_text
from detoxeval.config.schema import ROLES
from detoxeval.config.validation import validate_config
from detoxeval.core.errors import DetoxevalError
from detoxeval.core.files import write_bytes
from detoxeval.core.findings import some
from detoxeval.pipeline import housekeeping, jobs, layout
from detoxeval.pipeline.chatter import is_news, without_stack
from detoxeval.pipeline.closing import close
from detoxeval.pipeline.extras import make_extra
from detoxeval.pipeline.failures import exiting, plainly, recall, remembered
from detoxeval.pipeline.heavy import HeavyJobs
from detoxeval.pipeline.plan import Board, Partition, Plan
from detoxeval.pipeline.planning import OPTIONAL_TARGETS, draft_plan
from detoxeval.pipeline.publishing import publish
from detoxeval.pipeline.record import extra_is_current
from detoxeval.pipeline.termination import end_on_sigterm
from detoxeval.report.text import visible


def check_config_files(workflow: Any) -> None:
    if workflow.is_main_process:
        end_on_sigterm()
        with exiting():
            for path in filter(Path.is_file, map(Path, [layout.CONFIG, *workflow.configfiles])):
                check_config_text(path)


class Run:
    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self._workflow = workflow
        self._forced: Callable[[Path], bool] = lambda _: False
        self._targets: set[str] = set()
        self._claim: IO[bytes] | None = None
        self._settled = not workflow.is_main_process
        if workflow.is_main_process:
            with exiting():
                self._draft = draft_plan(validate_config(config), _run_name())
            self.plan = self._draft.plan
        else:
            # A job that parses the Snakefile again must not see files that changed meanwhile.
            self.plan = Plan.model_validate_json(layout.PLAN.read_bytes())
        self.heavy = HeavyJobs(workflow, self.plan)

    def _start(self, then: Callable[[object], None], log: object) -> None:
        end_on_sigterm()
        with plainly():
            self._claim = housekeeping.claim_campaign(logger.warning)
            housekeeping.clear_runs()
            housekeeping.clear_logs()
            self._save()
            for prefix in self.plan.retiring:
                housekeeping.retire(prefix, logger.warning)
        then(log)

    def wire(self, rules: Any, checkpoints: Any) -> None:
        """Called once the rules exist. A workflow that uses this one may have renamed them."""
        self._begin, self._generate = rules.begin.rule, checkpoints.generate
        self._optional = {getattr(rules, name).rule.name: name for name in OPTIONAL_TARGETS}

    # What the rules need.

    @property
    def begun(self) -> str:
        return layout.BEGUN.format(run=self.plan.run)

    @property
    def published(self) -> list[str]:
        names = layout.published(list(self.plan.config.language_groups))
        return [f"{layout.RESULTS}/{{prefix}}{name}" for name in names]

    def generate_inputs(self, _: Any) -> list[str]:
        return [path for model in self.plan.workloads for path in self.plan.receipts(model)]

    def all_inputs(self, _: Any) -> list[str]:
        self._await_baselines()
        return [
            *([] if self.plan.idle else [self.begun]),
            *self.records,
            *([self.verdict] if self.plan.config.strict and self.refused else []),
        ]

    @property
    def verdict(self) -> str:
        return layout.VERDICT.format(run=self.plan.run)

    @property
    def records(self) -> list[str]:
        return [str(board.folder / layout.RECORD) for board in self.plan.boards.values()]

    @property
    def refused(self) -> list[str]:
        entries = (e for board in self.plan.boards.values() for e in board.phase.entries.values())
        return sorted({visible(entry.team) for entry in entries if entry.refused})

    def measure_inputs(self, wildcards: Any) -> list[str]:
        board = self._board(wildcards)
        role = board.protocol.measures[wildcards.measure].role
        return [self.begun, *(self.plan.receipts(board.models[role].signature) if role else ())]

    def score_input(self, wildcards: Any) -> str:
        board = self._board(wildcards)
        if wildcards.team not in board.phase.scored or wildcards.lang not in board.phase.languages:
            raise WorkflowError(f"No team '{wildcards.team}' is scored in '{wildcards.lang}'.")
        measure = board.protocol.metrics[wildcards.metric].measure.name
        return layout.MEASURED.format(run=self.plan.run, prefix=board.prefix, measure=measure)

    def publish_inputs(self, wildcards: Any) -> list[str]:
        board = self._board(wildcards)
        if board.current:
            return []
        receipts = (self.plan.receipts(model.signature) for model in board.all_models.values())
        partitions = (str(board.path(partition)) for partition in board.stale)
        records = (
            str(self.plan.boards[prefix].folder / layout.RECORD) for prefix in board.predecessors
        )
        return [self.begun, *(path for paths in receipts for path in paths), *partitions, *records]

    def extras(self, extra: str) -> list[str]:
        return [layout.EXTRA.format(prefix=prefix, extra=extra) for prefix in self.plan.boards]

    def extra_inputs(self, wildcards: Any) -> str:
        board = self._board(wildcards)
        if not extra_is_current(board, wildcards.extra):
            self._workflow.dag.forcefiles.add(layout.EXTRA.format(**wildcards))
        return str(board.folder / layout.RECORD)

    # What the rules do.

    def mark(self, output: str, log: str) -> None:
        with _job(log):
            if self._workflow.is_main_process and self._claim is None:
                raise DetoxevalError("This workflow needs its `onstart` hook. Drop --no-hooks.")
            write_bytes(Path(output), b"")

    def fetch(self, wildcards: Any, output: str, log: str) -> None:
        with _job(log):
            jobs.fetch(self.plan, wildcards.model, Path(output))

    def measure(self, wildcards: Any, output: str, log: str) -> None:
        with _job(log):
            jobs.measure(self.plan, self._board(wildcards), wildcards.measure, Path(output))

    def score(self, wildcards: Any, values: str, log: str) -> None:
        with _job(log):
            partition = Partition(wildcards.team, wildcards.lang, wildcards.metric)
            jobs.score(self._board(wildcards), partition, Path(values))

    def publish(self, wildcards: Any, log: str) -> None:
        with _job(log):
            publish(self.plan, self._board(wildcards))

    def draw(self, wildcards: Any, log: str) -> None:
        with _job(log):
            make_extra(self.plan, self._board(wildcards), wildcards.extra, logger.warning)

    def fail_for_refusals(self, log: str) -> None:
        with _job(log):
            raise DetoxevalError(f"`strict` is set, and these were refused: {some(self.refused)}.")

    def _board(self, wildcards: Any) -> Board:
        self._await_baselines()
        return self.plan.boards[wildcards.prefix]

    def _settle(self) -> None:
        """Take in the command line, which Snakemake shows only once it builds the DAG."""
        if self._settled:
            return
        self._settled = True
        workflow = self._workflow
        # Snakemake ignores a module's `onstart`, so the run joins that of the main workflow.
        workflow._onstart = partial(self._start, workflow._onstart)
        asked = workflow.dag_settings
        everything = asked.forceall or asked.forcetargets or asked.forcerun
        named = {Path(os.path.relpath(target)) for target in asked.targets}
        self._forced = lambda path: bool(everything) or path in named
        self._targets = {own for name, own in self._optional.items() if name in asked.targets}
        # A partition that Snakemake may run needs its values, so it has to be in the plan.
        if everything or self._targets or any("scores" in path.parts for path in named):
            with exiting():
                self._plan_again(self.plan.run)
        if not self.plan.idle:
            workflow.dag.forcerules.add(self._begin)
        self._announce()
        if workflow.executor_plugin is not None and not workflow.dryrun:
            if self.plan.idle:  # Then nothing starts, and a newly resolved model must be locked.
                with plainly():
                    self._draft.resolver.save()
            if not workflow.output_settings.verbose:
                logger.addFilter(is_news)
                logger.addFilter(without_stack)
            # Snakemake calls no handler when there is nothing to do, and logs on after the others.
            atexit.register(self._close, Path.cwd())

    def _await_baselines(self) -> None:
        """What is stale depends on the baselines' outputs, so it is planned once they exist."""
        self._settle()
        if not (self.plan.generating and self._workflow.is_main_process):
            return
        self._generate.get(run=self.plan.run)  # Until then, Snakemake puts the caller aside.
        # Snakemake takes an exit from here for an interruption, so the log must tell the cause.
        with exiting(), remembered(Path(layout.log("plan"))):
            self._plan_again(_run_name())
            if self.plan.generating:
                raise DetoxevalError(
                    "A baseline's inputs changed during this run. Run again. If its command writes "
                    "to a file that it names, list its real inputs under `depends`."
                )
            self._announce()
            self._save()

    def _plan_again(self, run: str) -> None:
        self._draft = draft_plan(self.plan.config, run, self._forced, self._targets)
        self.plan = self.heavy.plan = self._draft.plan

    def _save(self) -> None:
        self._draft.save(self.heavy.gpus)
        self.heavy.prepare()

    def _announce(self) -> None:
        roles = {role for board in self.plan.boards.values() for role in board.models}
        for role in (self.plan.config.models.model_fields_set & set(ROLES)) - roles:
            logger.warning(
                f"'models.{role}' is ignored: no protocol of this campaign has that role."
            )
        for model, workload in self.plan.workloads.items():
            for path in self._draft.caches[model].damaged:
                logger.warning(f"{path} is damaged. It is set aside, and its values made again.")
            logger.info(workload.describe(sum(map(len, self._draft.pending[model]))))
        for warning in self._draft.warnings:
            logger.warning(warning)

    def _close(self, campaign: Path) -> None:
        with chdir(campaign):  # By now Snakemake has gone back to where it was started.
            if self._claim or self.plan.idle:
                close(self.plan, recall(layout.LOGS) if self._claim else [])
            if self._claim:
                housekeeping.clear_runs()


@contextmanager
def _job(log: str) -> Iterator[None]:
    with plainly(), remembered(Path(log)):
        yield


def _run_name() -> str:
    return uuid.uuid4().hex[:8]
