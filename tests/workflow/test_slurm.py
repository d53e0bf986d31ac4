"""The SLURM profile on a real cluster of one node, which has no network."""

import subprocess
import tempfile
from pathlib import Path

import polars.testing
import pytest
import torch
from support import tiny_models
from support.campaigns import DETOXEVAL, Campaign, partitions
from support.optional import unavailable
from support.slurm import Cluster, why_not
from support.tables import HEADER, LANGUAGES, answers, make_rows, tsv
from transformers import AutoModelForCausalLM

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
    assert "mDeBERTa" in remote.run(command="fetch").text
    remote.configure(shards=2, cluster={"partition": "gpus"}, device="cpu")
    for path in (remote.root / "resources/submissions").rglob("*.tsv"):
        if path.stem != "careful":  # One team is enough, and saves a minute.
            path.unlink()
    (remote.root / "resources/submissions/patchy").rmdir()
    remote.launcher, earlier = cluster.launcher, cluster.jobs()
    remote.run(*PROFILE)
    tables = (each.table("segments.parquet").filter(team="careful") for each in (local, remote))
    polars.testing.assert_frame_equal(*tables, abs_tol=1e-5, rel_tol=0)
    jobs = submitted(cluster, earlier)
    assert [(job["Partition"], job["TresPerJob"]) for job in jobs] == [("gpus", "gres:gpu:1")] * 2
    assert all(job["Comment"].startswith("rule_infer") for job in jobs)
    pairs = remote.table("segments.parquet").n_unique(["source", "output"])
    assert remote.record()["models"]["lite2"]["computed"] == pairs


def test_a_job_that_cannot_use_its_gpu_fails_with_the_cause(cluster, scored):
    if torch.cuda.is_available():
        pytest.skip("This machine has a GPU that torch can use.")
    tiny_models.classifier(scored.root / "real")
    models = scored.config["models"] | {"toxicity": {"name": "real", "neutral_label": 0}}
    scored.with_real_models().configure(models=models, cluster={"gres": "gpu:stand-in:1"})
    scored.launcher, earlier = cluster.launcher, cluster.jobs()
    text = scored.run(*PROFILE, "--retries", "0", code=1).text
    assert "This job was given a GPU, which torch cannot use" in text
    assert [job["TresPerNode"] for job in submitted(cluster, earlier)] == ["gres:gpu:stand-in:1"]


def test_training_a_baseline_and_a_judge_each_run_as_a_job(cluster, scored):
    tiny_models.save_network(scored.root / "llama", AutoModelForCausalLM, "llama")
    pairs = enumerate(answers(ROWS, "a"))
    labelled = [("a", *row, at % 2, at % 3 / 2, 1) for at, row in pairs]
    header = ("team", *HEADER, "content_score", "toxic_pairwise_score", "fluency_score")
    scored.write("labels.tsv", tsv(labelled, header))
    scored.write("prompt.txt", b"{text1} {text2}")
    recipe = {"kind": "judge", "base": "llama", "data": "labels.tsv", "template": "prompt.txt"}
    recipe |= {"chat": False, "held_out": 0.5, "epochs": 30, "learning_rate": 0.01}
    questions = ("content", "toxicity")
    scored.configure(
        training={name: recipe | {"question": name} for name in questions}, cluster={"gpu": 0}
    )
    scored.launcher, earlier = cluster.launcher, cluster.jobs()
    scored.run(*PROFILE, command="train")
    assert [job["Comment"][:8] for job in submitted(cluster, earlier)] == ["rule_fit"] * 2

    adapters = {name: {"adapter": f"trained/{name}"} for name in questions}
    writer = {"kind": "llm", "name": "llama", "generation": {"max_new_tokens": 4}}
    scored.configure(
        judges={"tuned": {"name": "llama", "chat": False, **adapters}}, baselines={"writer": writer}
    )
    earlier = cluster.jobs()
    scored.run("judge", *PROFILE)
    states = [job["JobState"] for job in submitted(cluster, earlier)]
    assert states == ["COMPLETED"] * 6  # The baseline, the protocol's three, and two questions.
    judged = scored.table("judge/tuned/segments.parquet")
    assert "baseline_writer" in judged["team"] and "ok" in judged["content_state"]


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
