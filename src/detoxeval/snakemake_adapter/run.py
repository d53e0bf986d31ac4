"""One run as the Snakefile sees it: what each rule needs, and the call that it makes.

Snakemake schedules the jobs, but does not decide which are due: its modification times and its
records both miss changes. The plan lists what is stale, and only that gets inputs, which all hang
from the forced rule `begin`. docs/architecture.md has the shapes that do not work.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.io import report
from snakemake.logging import logger

from detoxeval.assessments.base import Assessment, Drawing
from detoxeval.campaign import jobs, publishing
from detoxeval.campaign.inference_job import logging_errors
from detoxeval.campaign.partitions import Partition, Partitions
from detoxeval.campaign.plan import BoardPlan
from detoxeval.campaign.summary import may_fail, require_success
from detoxeval.core.files import write_bytes
from detoxeval.snakemake_adapter.internals import Snakemake
from detoxeval.snakemake_adapter.lifecycle import Lifecycle
from detoxeval.snakemake_adapter.messages import failing_the_job
from detoxeval.snakemake_adapter.resources import InferenceJobs
from detoxeval.workspace import layout

_CAPTIONS = {
    "leaderboard.csv": "leaderboard.rst",
    "statistics/ranking.csv": "ranking.rst",
    "public/report.html": "public.rst",
}
"""The files that go into Snakemake's `--report`."""


class Run:
    """The rules' inputs are its methods that end in `_inputs`, and their bodies are the others."""

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self.life = life = Lifecycle(Snakemake(workflow), config)
        self.inference = InferenceJobs(life.site, lambda: life.plan)
        self.prefixes = list(dict.fromkeys(each.prefix for each in life.offered))

    def file_rules(self) -> Iterator[tuple[str, Assessment[Any], list[Any]]]:
        """For each assessment, the name and the outputs of the rule that declares its files."""
        for number, assessment in enumerate(self.life.offered):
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
        plan = self.life.final_plan()
        paths = [] if plan.idle else [self._marker(layout.BEGUN)]
        for assessment in self.life.offered:
            if assessment.key in (target, *plan.boards[assessment.prefix].board.assessed):
                paths += assessment.paths
        paths += self.record_inputs(None)
        return [*paths, self._marker(layout.CONCLUDED)] if may_fail(plan) else paths

    def record_inputs(self, _: Any) -> list[str]:
        return [layout.RECORD.format(prefix=prefix) for prefix in self.prefixes]

    def generate_inputs(self, _: Any) -> list[str]:
        plan = self.life.plan
        return [path for work in plan.workloads.values() for path in plan.tallies(work.model)]

    def measure_inputs(self, wildcards: Any) -> list[str]:
        model = self._board(wildcards).board.models.get(wildcards.measure)
        return [self._marker(layout.BEGUN), *(self.life.plan.tallies(model) if model else ())]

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
        planned, plan = self._board(wildcards), self.life.plan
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
        planned = self.life.final_plan().boards[assessment.prefix]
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

    def mark(self, output: str, log: str) -> None:
        with self._job(log, output):
            self.life.require_start()

    def fetch(self, wildcards: Any, output: str, log: str) -> None:
        with self._job(log):
            jobs.fetch(self.life.plan, wildcards.model, Path(output))

    def measure(self, wildcards: Any, output: str, log: str) -> None:
        with self._job(log):
            jobs.measure(self._board(wildcards), wildcards.measure, Path(output))

    def score(self, wildcards: Any, measured: list[str], log: str) -> None:
        with self._job(log):
            folder = Path(measured[0]) if measured else None
            jobs.score(self._board(wildcards), _partition(wildcards), folder)

    def publish(self, wildcards: Any, output: str, log: str) -> None:
        with self._job(log, output):
            publishing.publish(self.life.plan, wildcards.prefix, logger.warning)

    def draw(self, wildcards: Any, output: str, log: str) -> None:
        with self._job(log, output):
            drawings = (each for each in self.life.offered if isinstance(each, Drawing))
            drawing = next(each for each in drawings if each.key == wildcards.drawing)
            publishing.draw(self.life.plan, wildcards.prefix, drawing, logger.warning)

    def conclude(self, output: str, log: str) -> None:
        with self._job(log, output):
            require_success(self.life.plan)

    def _board(self, wildcards: Any) -> BoardPlan:
        return self.life.final_plan().boards[wildcards.prefix]

    def _publishing(self, prefix: str) -> list[str]:
        """What to wait for before a board's files are read: nothing, if they are current."""
        current = self.life.final_plan().boards[prefix].current
        return [] if current else [self._marker(layout.PUBLISHED, prefix=prefix)]

    def _marker(self, pattern: str, **wildcards: str) -> str:
        return pattern.format(run=self.life.plan.run, **wildcards)

    @contextmanager
    def _job(self, log: str, marker: str | None = None) -> Iterator[None]:
        """A job's body. `marker` is an empty output, which only says that the job is done."""
        with failing_the_job(), logging_errors(Path(log)):
            yield
            if marker:
                write_bytes(Path(marker), b"")


def _partition(wildcards: Any) -> Partition:
    return Partition(wildcards.team, wildcards.lang, wildcards.metric)
