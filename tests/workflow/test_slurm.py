"""The SLURM profile on a real cluster of one node, which has no network."""

import subprocess
import tempfile
from pathlib import Path

import polars.testing
import pytest
from support.campaigns import DETOXEVAL, Campaign, partitions
from support.optional import unavailable
from support.slurm import Cluster, why_not
from support.tables import LANGUAGES, answers, make_rows

pytestmark = [pytest.mark.workflow, pytest.mark.slurm, pytest.mark.xdist_group("slurm")]

PROFILE = ("--profile", "slurm", "--slurm-init-seconds-before-status-checks", "1")
ROWS = make_rows()


@pytest.fixture(scope="module")
def cluster():
    if reason := why_not():
        unavailable(reason)
    # A socket's path must be short, and pytest's folders are not.
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)).running() as started:
        yield started


def submitted(cluster, earlier):
    return [job for number, job in cluster.jobs().items() if number not in earlier]


@pytest.mark.hub
def test_a_real_model_in_two_shards_equals_the_local_result(cluster, example, tmp_path):
    local, remote = Campaign(example), Campaign(tmp_path / "remote").with_real_models()
    subprocess.run([*DETOXEVAL, "init", remote.root, "--example"], check=True)
    assert "MiniLM" in remote.run(command="fetch").text
    remote.configure(shards=2, cluster={"partition": "gpus"})
    remote.launcher, earlier = cluster.launcher, cluster.jobs()
    remote.run(*PROFILE)
    tables = (campaign.table("segments.parquet") for campaign in (local, remote))
    polars.testing.assert_frame_equal(*tables, abs_tol=1e-5, rel_tol=0)
    jobs = submitted(cluster, earlier)
    assert [(job["Partition"], job["TresPerJob"]) for job in jobs] == [("gpus", "gres:gpu:1")] * 2
    assert all(job["Comment"].startswith("rule_infer") for job in jobs)
    efforts = [campaign.record()["models"]["lite2"]["computed"] for campaign in (local, remote)]
    assert efforts[0] == efforts[1]


def test_a_cancelled_job_is_retried_and_a_later_team_submits_only_its_own_work(cluster, scored):
    scored.configure(protocol="pan2024", shards=4, cluster={"gres": "gpu:1"})
    scored.submit("gamma", answers(ROWS, "gamma"))
    scored.behave(hang_after=1)
    scored.launcher, earlier = cluster.launcher, cluster.jobs()
    process = scored.start(*PROFILE)
    kind = scored.wait_for("hang", process)["kind"]
    # The other model's job is still queued, behind the one GPU.
    scored.submit("gamma", answers(ROWS, "changed"))
    (running,) = (job for job in submitted(cluster, earlier) if job["JobState"] == "RUNNING")
    scored.behave()
    cluster.call("scancel", running["JobId"])
    outcome = scored.finish(process)
    assert len(outcome.computed(kind)) == len(set(outcome.computed(kind))) == 12
    assert scored.table("segments.parquet").filter(team="gamma")["output"].str.contains("gam").all()
    jobs = submitted(cluster, earlier)
    assert sorted(job["JobState"] for job in jobs) == ["CANCELLED", "COMPLETED", "COMPLETED"]
    assert {job["TresPerNode"] for job in jobs} == {"gres:gpu:1"}
    first, retry = (job for job in jobs if job["Comment"] == running["Comment"])
    assert first["TimeLimit"] < retry["TimeLimit"]
    assert first["MinMemoryNode"] < retry["MinMemoryNode"]

    earlier = cluster.jobs()
    scored.submit("gamma", answers(ROWS, "gamma"))
    scored.submit("late", [(ROWS[0][0], "never seen", "en"), *answers(ROWS[1:], "gamma")])
    outcome = scored.run(*PROFILE)
    assert len(submitted(cluster, earlier)) == 2
    assert outcome.computed("classifier") == outcome.computed("embedder") == [("never seen",)]
    assert outcome.partitions == partitions(["late"], LANGUAGES)
    scored.assert_as_from_scratch()
