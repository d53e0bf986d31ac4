import subprocess
import sys

import pytest
from support.tables import answers, make_rows

from detoxeval import WORKFLOW

pytestmark = [pytest.mark.workflow, pytest.mark.slow]

SNAKEFILE = """\
from detoxeval import WORKFLOW

configfile: "config/config.yaml"

onstart:
    print("their own hook")

module detox:
    snakefile: str(WORKFLOW / "Snakefile")
    config: config["detox"]

use rule * from detox as detox_*

rule winner:
    input: "results/leaderboard.csv"
    output: "winner.txt"
    shell: "sed -n 2p {input} > {output}"

rule paper:
    input: "copied.tex", "results/figures/heat_map.svg"

rule copy:
    input: "results/tables/bare/metamorphic.tex"
    output: "copied.tex"
    shell: "cp {input} {output}"

rule unforeseen:
    input: lambda _: "results/metamorphic/sweep.csv"
"""


def as_module(campaign, **keys):
    keys = campaign.with_relations().config | keys
    campaign.configure(**dict.fromkeys(keys), detox=keys)
    campaign.write("Snakefile", SNAKEFILE.encode())

    def run(target, code=0):
        profile = ("--workflow-profile", WORKFLOW / "profiles/default")
        command = [sys.executable, "-m", "snakemake", target, "--cores", "2", *profile]
        done = subprocess.run(
            command, cwd=campaign.root, env=campaign.env, capture_output=True, text=True
        )
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    return run


def test_another_workflow_uses_it_as_a_module_under_other_names(scored):
    run = as_module(scored, baselines=["duplicate"])
    assert "their own hook" in run("winner")
    winner = scored.table("leaderboard.csv")["team"][0]
    assert (scored.root / "winner.txt").read_text().startswith(f"{winner},")
    assert "Name the target `metamorphic` too" in run("unforeseen", code=1)
    (scored.root / "submissions/beta.tsv").unlink()
    run("detox_metamorphic")
    teams = set(scored.table("metamorphic/violations.csv")["team"])
    assert teams == {"alpha", "baseline_duplicate", "Human References"}


def test_any_file_is_made_and_remade_before_that_workflow_reads_it(scored):
    entry = scored.submit("withdrawn", answers(make_rows(), "alpha"))
    run = as_module(scored)
    read = (scored.root / "copied.tex", scored.results / "figures/heat_map.svg")
    run("paper")
    assert all("withdrawn" in path.read_text() for path in read)
    entry.unlink()
    run("paper")
    assert all("Human" in path.read_text() and "withdrawn" not in path.read_text() for path in read)
