"""All that we use of Snakemake's `workflow` object, which is no documented interface.

tests/workflow/test_snakemake_contract.py names each attribute, and runs this module against the
installed Snakemake. Raise the bound in pyproject.toml only once that test passes.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from snakemake.settings.types import DeploymentMethod


class Snakemake:
    """The running Snakemake."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow

    @property
    def is_main_process(self) -> bool:
        """False in a job that parses the Snakefile again, as one on a cluster does."""
        return bool(self._workflow.is_main_process)

    @property
    def config_files(self) -> list[Path]:
        return list(map(Path, self._workflow.configfiles))

    @property
    def cores(self) -> int:
        return int(self._workflow.resource_settings.cores or 1)

    @property
    def is_verbose(self) -> bool:
        return bool(self._workflow.output_settings.verbose)

    @property
    def uses_conda(self) -> bool:
        return DeploymentMethod.CONDA in self._workflow.deployment_settings.deployment_method

    # The rest is known only once Snakemake has begun to build the DAG.

    @property
    def will_run_jobs(self) -> bool:
        """False for a dry run, a report, a summary and the like."""
        return self._workflow.executor_plugin is not None and not self._workflow.dryrun

    @property
    def is_a_run(self) -> bool:
        """True for a dry run too, but not for a report, a summary and the like."""
        return self._workflow.executor_plugin is not None

    @property
    def runs_jobs_here(self) -> bool:
        """Whether this is the main process, and its jobs go to no cluster."""
        plugin = self._workflow.executor_plugin
        return self.is_main_process and (plugin is None or plugin.common_settings.local_exec)

    @property
    def is_forcing(self) -> bool:
        asked = self._workflow.dag_settings
        return bool(asked.forceall or asked.forcetargets or asked.forcerun)

    def targets(self) -> set[str]:
        """The rules and files on the command line, and the files that they need by a fixed name."""
        rules = list(self._workflow.rules)
        names = {rule.name for rule in rules}
        asked = self._workflow.dag_settings.targets or [self._workflow.default_target]
        found = {name if name in names else os.path.relpath(name) for name in map(str, asked)}
        waiting = list(found)
        while waiting:
            target = waiting.pop()
            for rule in (r for r in rules if r.name == target or r.is_producer(target)):
                fixed = (path for path in rule.input if not (callable(path) or path.is_callable()))
                needed = {str(path) for path in fixed if not path.contains_wildcard()}
                waiting += needed - found
                found |= needed
        return found

    def force(self, rule: Any) -> None:
        """Run a rule's job whenever it is in the DAG. `rule` is an attribute of `rules`."""
        self._workflow.dag.forcerules.add(rule.rule)

    def drop_rate_limit(self, jobs_a_second: float) -> None:
        """Have no limit on how fast jobs start, if the limit allows this many anyway.

        Under any limit, each round of scheduling starts a timer's thread, and the process cannot
        end before the last has run out. Snakemake has these settings only if it `will_run_jobs`.
        """
        settings = self._workflow.scheduling_settings
        limit = settings.max_jobs_per_timespan
        if limit and limit.max_jobs >= jobs_a_second * limit.timespan:
            settings.max_jobs_per_timespan = None

    def on_start(self, hook: Callable[[], None]) -> None:
        """Call `hook` before the main workflow's `onstart`, since a module's own is ignored."""
        theirs = self._workflow._onstart

        def both(log: object) -> None:
            hook()
            theirs(log)

        self._workflow._onstart = both


def rule_name(rule: Any) -> str:
    """The name of an attribute of `rules` on the command line, where a module's may differ."""
    return str(rule.rule.name)
