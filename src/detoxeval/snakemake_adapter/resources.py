"""Where and how the heavy jobs run: cores, GPU, memory, time and environment."""

import json
import math
import re
import shlex
import sys
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from detoxeval.campaign.plan import Plan, Workload
from detoxeval.config.schema import Config
from detoxeval.core.files import writing
from detoxeval.core.process import find_gpus
from detoxeval.models.comet import VARIABLE
from detoxeval.models.resolved import WEIGHTLESS
from detoxeval.snakemake_adapter.internals import Snakemake
from detoxeval.workspace import layout

_WEIGHTS = (".safetensors", ".bin", ".ckpt")

# Well below any current device, since a job that is out of time must queue again.
_OPERATIONS_A_SECOND = {"gpu": 2e12, "cpu": 4e10}
_PASSES = 3  # A fluency model reads each text up to three times.
_START_MINUTES = 10
_BASE_MB = 3_000


def weights_mb(folders: Iterable[Path]) -> float:
    files = (path for folder in folders for path in folder.rglob("*") if path.suffix in _WEIGHTS)
    return sum(path.stat().st_size for path in files) / 1e6


def memory_mb(weights: float, tokens: int, attempt: int) -> int:
    """Loading may hold the weights twice, and the inputs stay in memory as texts and as ids."""
    return math.ceil((_BASE_MB + 2 * weights + tokens / 5_000) * 1.5 ** (attempt - 1))


def runtime_minutes(weights: float, tokens: int, attempt: int, *, gpu: bool) -> int:
    """A token costs two operations for each weight, and a weight is four bytes."""
    operations = _PASSES * tokens * weights * 1e6 / 2
    computing = operations / _OPERATIONS_A_SECOND["gpu" if gpu else "cpu"] / 60
    return math.ceil((_START_MINUTES + weights / 2_000 + computing) * 2.0 ** (attempt - 1))


_CLUSTER_THREADS = 2  # One feeds the GPU while the other tokenises or writes.
_PLAIN_GRES = re.compile(r"\w+(:[\w.]+)?(:\d+[TGM]?)?")  # Not such as gpu:a100-80gb:1.


class Site:
    """What any heavy job gets on this machine or this cluster."""

    def __init__(self, snakemake: Snakemake, config: Config) -> None:
        self.snakemake, self._config = snakemake, config

    @property
    def resources(self) -> dict[str, int | str]:
        """The config's `cluster`, as the SLURM executor's resources."""
        cluster = self._config.cluster
        resources: dict[str, int | str | None] = {
            "slurm_partition": cluster.partition,
            "slurm_account": cluster.account,
            "gres": cluster.gres,
            "gpu": None if cluster.gres else cluster.gpu,
        }
        if cluster.gres and not _PLAIN_GRES.fullmatch(cluster.gres):
            # The executor refuses these, in `slurm_extra` too unless the option is quoted.
            resources |= {"gres": None, "slurm_extra": f"'--gres'={shlex.quote(cluster.gres)}"}
        return {name: value for name, value in resources.items() if value}

    @property
    def has_gpu(self) -> bool:
        return self._config.cluster.gpu == 1 and self._config.device != "cpu"

    @property
    def cluster_device(self) -> str | None:
        """What the jobs get on the cluster. None if they run here."""
        if self.snakemake.runs_jobs_here:
            return None
        return "cuda" if self.has_gpu else "cpu"

    @cached_property
    def gpus(self) -> list[str]:
        """Those that this machine's jobs share out among themselves."""
        return find_gpus(self._config.device) if self.snakemake.runs_jobs_here else []

    def threads(self, _: Any) -> int:
        if not self.snakemake.runs_jobs_here:
            return _CLUSTER_THREADS
        return max(1, self.snakemake.cores // max(1, len(self.gpus)))

    def link_package(self, plan: Plan) -> None:
        """Give a conda environment this package by a link, without the libraries beside it."""
        if self.snakemake.uses_conda:
            with writing(folder := plan.root / layout.IMPORTS.format(run=plan.run)):
                folder.mkdir(parents=True)
                (folder / "detoxeval").symlink_to(layout.PACKAGE)


class InferenceJobs:
    """The directives of the rule `infer`. `plan` is called only once the DAG is being built."""

    def __init__(self, site: Site, plan: Callable[[], Plan]) -> None:
        self.site, self._plan = site, plan

    def memory_mb(self, wildcards: Any, input: Any, attempt: int) -> int:
        return memory_mb(*self._size(wildcards, input), attempt)

    def runtime(self, wildcards: Any, input: Any, attempt: int) -> int:
        return runtime_minutes(*self._size(wildcards, input), attempt, gpu=self.site.has_gpu)

    def conda_file(self, wildcards: Any) -> str:
        name = "comet" if self._workload(wildcards).model.kind == "comet" else "main"
        return str(layout.WORKFLOW / f"envs/{name}.yaml")

    def python(self, wildcards: Any) -> str:
        """The start of a shell command that can import this very package."""
        ours = shlex.quote(sys.executable)
        if not self.site.snakemake.uses_conda:
            return ours
        if self._workload(wildcards).model.kind == "comet":
            return f'{VARIABLE}="$CONDA_PREFIX/bin/python" {ours}'
        return f'PYTHONPATH={layout.IMPORTS.format(run=wildcards.run)} "$CONDA_PREFIX/bin/python"'

    def _workload(self, wildcards: Any) -> Workload:
        return self._plan().workloads[wildcards.model]

    def _size(self, wildcards: Any, input: Any) -> tuple[float, int]:
        """The megabytes of weights and the tokens. Snakemake asks again once the model is there."""
        folders = json.loads(Path(input[0]).read_bytes())
        weights = weights_mb(Path(folders[part]) for part in folders.keys() - WEIGHTLESS)
        return weights, self._workload(wildcards).shards[int(wildcards.shard)]
