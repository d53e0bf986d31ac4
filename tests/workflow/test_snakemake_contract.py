"""What we rely on in Snakemake beyond its manual. A version that fails this is not allowed."""

import json
import re
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest

from detoxeval.workspace import layout

ADAPTER = layout.PACKAGE / "snakemake_adapter"

WORKFLOW_ATTRIBUTES = [
    "_onstart",
    "configfiles",
    "dag.forcerules",
    "dag_settings.forceall",
    "dag_settings.forcerun",
    "dag_settings.forcetargets",
    "dag_settings.targets",
    "default_target",
    "deployment_settings.deployment_method",
    "dryrun",
    "executor_plugin.common_settings.local_exec",
    "is_main_process",
    "output_settings.verbose",
    "resource_settings.cores",
    "rules",
    "scheduling_settings.max_jobs_per_timespan",
]
# Of `rules.NAME`, of its rule, and of that rule's first input.
RULE_ATTRIBUTES = ["rule.name", "rule.is_producer", "rule.input"]
FILE_ATTRIBUTES = ["is_callable", "contains_wildcard"]

SNAKEFILE = f"""\
import json
from operator import attrgetter
from detoxeval.snakemake_adapter.internals import Snakemake, rule_name

configfile: "config.yaml"

ours = Snakemake(workflow)

def observe(_):
    attrgetter(*{WORKFLOW_ATTRIBUTES})(workflow)
    attrgetter(*{RULE_ATTRIBUTES})(rules.all)
    attrgetter(*{FILE_ATTRIBUTES})(rules.all.rule.input[0])
    ours.force(rules.begin)
    ours.drop_rate_limit(1_000)
    ours.on_start(lambda: print("our hook"))
    flags = "is_main_process is_verbose uses_conda will_run_jobs runs_jobs_here is_forcing cores"
    seen = dict(zip(flags.split(), attrgetter(*flags.split())(ours)))
    seen.update(targets=sorted(ours.targets()), begin=rule_name(rules.begin))
    seen.update(config=[path.name for path in ours.config_files])
    Path("seen.json").write_text(json.dumps(seen))
    return "begun"

onstart:
    print("their hook")
    print("limited:", workflow.scheduler.job_rate_limiter is not None)

rule all:
    input: "declared"

rule declare:
    input: observe, "fixed"
    output: "declared"

rule begin:
    output: "begun"
    shell: "echo anew > begun"
"""


@pytest.mark.workflow
def test_each_attribute_is_there_and_means_what_we_take_it_to(tmp_path):
    files = {
        "Snakefile": SNAKEFILE,
        "config.yaml": "a: 1",
        "begun": "",
        "fixed": "",
        "declared": "kept",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def run(*arguments):
        command = [sys.executable, "-m", "snakemake", "--cores", "2", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout, json.loads((tmp_path / "seen.json").read_text())

    printed, seen = run()
    assert printed.split("\n")[:3] == ["our hook", "their hook", "limited: True"]
    assert seen == {
        **dict.fromkeys(("is_main_process", "will_run_jobs", "runs_jobs_here"), True),
        **dict.fromkeys(("is_verbose", "uses_conda", "is_forcing"), False),
        **{"cores": 2, "begin": "begin", "config": ["config.yaml"]},
        "targets": ["all", "declared", "fixed"],
    }
    # The forced job ran, and the rule without a body did not delete its output.
    assert [(tmp_path / name).read_text() for name in ("begun", "declared")] == ["anew\n", "kept"]
    assert "limited: False" in run("--max-jobs-per-timespan", "1000/1s")[0]
    _, seen = run("./declared", "--dry-run", "--forceall", "--verbose")
    assert seen["is_forcing"] and seen["is_verbose"] and not seen["will_run_jobs"]
    assert seen["targets"] == ["declared", "fixed"]


def test_one_module_touches_the_workflow_and_only_those_attributes():
    source = (ADAPTER / "internals.py").read_text()
    for used in re.findall(r"_workflow\.([\w.]+)", source):
        assert any(
            f"{name}.".startswith(f"{used}.") or used.startswith(f"{name}.")
            for name in WORKFLOW_ATTRIBUTES
        )
    others = {*ADAPTER.glob("*.py"), *layout.WORKFLOW.rglob("*.smk"), layout.WORKFLOW / "Snakefile"}
    for path in others - {ADAPTER / "internals.py"}:
        assert not re.search(r"workflow\.(?!rst)\w|\.rule\b", path.read_text()), path


def test_the_allowed_range_ends_at_the_minor_version_that_is_tested():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (allowed,) = (line for line in project["dependencies"] if line.startswith("snakemake>"))
    major, minor = version("snakemake").split(".")[:2]
    assert allowed.endswith(f",<{major}.{int(minor) + 1}")
