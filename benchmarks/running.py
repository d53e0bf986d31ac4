"""Run a command or a campaign, and measure it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import polars as pl
import psutil

SHARED = Path(os.environ.get("DETOXEVAL_SHARED", Path(__file__).parents[2] / "shared")).resolve()
CLEF = SHARED / "data/clef2024"
PAN = SHARED / "data/pan2025"


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak of resident memory, summed over the process and its children."""
    cpu_seconds: float = 0
    """Another program on the machine moves these less."""

    def __str__(self):
        return f"{self.seconds:7.1f} s {self.gigabytes:5.2f} GB"


def _cpu_seconds_of_children():
    times = os.times()
    return times.children_user + times.children_system


def measure(*command):
    with tempfile.TemporaryFile() as log:
        start, spent, peak = time.monotonic(), _cpu_seconds_of_children(), 0
        process = psutil.Popen(list(map(str, command)), stdout=log, stderr=log)
        while process.returncode is None:
            with suppress(psutil.NoSuchProcess, psutil.ZombieProcess):  # It ended meanwhile.
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        if process.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(log.read().decode()[-4_000:])
    return Cost(time.monotonic() - start, peak / 1e9, _cpu_seconds_of_children() - spent)


def configure(folder, **config):
    (folder / "config").mkdir(parents=True, exist_ok=True)
    (folder / "config/config.yaml").write_text(json.dumps(config, default=str))


def campaign(folder, **config):
    """Write the config, if one is given, and run."""
    if config:
        configure(folder, **config)
    return measure(sys.executable, "-m", "detoxeval", "run", "-d", folder)


def clef_part(target, keep):
    """Write the 2024 test rows for which `keep` holds, with stand-in references."""
    rows = pl.read_csv(CLEF / "test_standin_references.tsv", separator="\t", infer_schema=False)
    rows.filter(keep).write_parquet(target)
    return target


def segments(folder):
    return pl.read_parquet(folder / "results/segments.parquet")


def seconds_in_models(folder):
    record = json.loads((folder / "results/run.json").read_text())
    return sum(model["seconds"] for model in record["models"].values())


def show(label, cost, remark=""):
    print(f"{label:<38}{cost}  {remark}", flush=True)
