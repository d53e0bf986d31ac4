"""Kills, damage, full disks, rival runs and awkward names."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support.campaigns import Campaign, wait_until
from support.optional import unavailable
from support.tables import answers, make_rows
from support.writers import parquet

pytestmark = [pytest.mark.workflow, pytest.mark.slow]

ROWS = make_rows()


def kill(campaign, process):
    os.killpg(process.pid, signal.SIGKILL)
    return campaign.finish(process, -signal.SIGKILL)


def test_a_run_killed_in_inference_resumes_from_its_last_flush(campaign, scored_once):
    campaign.behave(hang_after=2, flush_seconds=0)
    process = campaign.start()
    kind = campaign.wait_for("hang", process)["kind"]
    before = kill(campaign, process).computed(kind)
    campaign.behave_well()
    after = campaign.run().computed(kind)
    assert before and after and not set(before) & set(after)
    assert campaign.published() == scored_once.published()


def test_a_run_killed_at_each_other_stage_in_turn_still_ends_right(campaign, scored_once):
    stages = (
        ".detoxeval/plan.json",
        "cache/*/*.parquet",
        "results/scores/*/*/*.parquet",
        "results/*.csv",
    )
    for stage in stages:
        process = campaign.start()
        wait_until(lambda stage=stage: any(campaign.root.glob(stage)), pause=0.002)
        kill(campaign, process)
    campaign.run()
    assert campaign.published() == scored_once.published()


def test_sigterm_ends_inference_and_the_small_jobs_and_the_next_run_resumes(campaign, scored_once):
    def terminate(process):
        process.terminate()
        # Left alone, the hanging job would go on for two minutes.
        assert process.wait(60) != 0
        return campaign.finish(process, process.returncode)

    campaign.behave(hang_after=2)
    process = campaign.start()
    kind = campaign.wait_for("hang", process)["kind"]
    before = terminate(process).computed(kind)
    campaign.behave_well()
    process = campaign.start()
    wait_until(lambda: any(campaign.root.glob("results/scores/*/*/*.parquet")), pause=0.002)
    assert before and not set(before) & set(terminate(process).computed(kind))
    campaign.run()
    assert campaign.published() == scored_once.published()


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=4m", "none", folder]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        unavailable("A full disk is tested on a small tmpfs, which only root can mount.")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("full", ["cache", "results", "."])
def test_a_full_disk_is_a_clear_error_and_damages_nothing(scored, small_disk, full):
    if full == ".":
        scored = scored.copy(small_disk / "campaign")
    else:
        (scored.root / full).symlink_to(shutil.move(scored.root / full, small_disk))
    scored.submit("gamma", answers(ROWS, "gamma"))
    before = (scored.results / "leaderboard.csv").read_bytes()
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(5 << 20))
    assert "No space left on device" in scored.run(code=1).text
    assert (scored.results / "leaderboard.csv").read_bytes() == before
    (small_disk / "filler").unlink()
    outcome = scored.update()
    assert len(outcome.computed("embedder")) == (0 if full == "results" else 12)
    assert "gamma" in scored.table("leaderboard.csv")["team"]


def test_a_second_run_is_refused_and_a_file_changed_meanwhile_waits_for_the_next(scored):
    scored.submit("gamma", answers(ROWS, "first"))
    scored.behave(hang_after=0)
    first = scored.start()
    scored.wait_for("hang", first)
    scored.submit("gamma", answers(ROWS, "second"))
    assert "Another run is already working" in scored.run(code=1).text
    scored.behave_well()
    scored.finish(first)
    assert (
        scored.table("segments.parquet").filter(team="gamma")["output"].str.contains("first").all()
    )
    scored.update()
    scored.assert_as_from_scratch()


def test_two_campaigns_share_one_cache_at_once(tmp_path, scored_once):
    campaigns = [Campaign.create(tmp_path / name) for name in ("one", "two")]
    for campaign in campaigns:
        campaign.configure(cache="../cache")
        campaign.behave(hang_after=1, flush_seconds=0)
    processes = [campaign.start() for campaign in campaigns]
    for campaign, process in zip(campaigns, processes, strict=True):
        campaign.wait_for("hang", process)
    for campaign in campaigns:
        campaign.behave_well()
    campaigns[0].call("cache", "compact")
    for campaign, process in zip(campaigns, processes, strict=True):
        campaign.finish(process)
        assert campaign.published() == scored_once.published()


def test_any_name_works_for_a_team_and_for_the_campaign(scored_once, tmp_path):
    campaign = scored_once.copy(tmp_path / "it's [a] {b} $c")
    names = ["Alpha", "-rf", "{b}", "[1]*", "a 'b' \"c\"", "$(touch x)", "команда", "=1+1"]
    names += ["\x1b[31mred", "[bold]x", "x" * 240]
    for name in names:
        campaign.submit(name, answers(ROWS, "alpha"))
    campaign.submit("new", answers(ROWS, "new"))
    text = campaign.run().text
    assert "\x1b" not in text and "[bold]x" in text
    slugs = campaign.record()["slugs"]
    assert set(campaign.table("segments.parquet")["team"]) == set(slugs) >= set(names)
    assert len({slug.lower() for slug in slugs.values()}) == len(slugs)
    assert {"'=1+1", "'-rf"} <= set(campaign.table("leaderboard.csv")["team"])


def test_a_test_set_on_the_hub_is_pinned_to_its_first_revision(scored, tmp_path, monkeypatch):
    """The hub's own client reads a local cache in its layout, laid out as the task's data is."""
    repository = tmp_path / "hub/datasets--task--test"

    def publish(commit, rows):
        folder = repository / "snapshots" / commit
        (folder / "data").mkdir(parents=True)
        (folder / "README.md").write_text("A data set.")
        for lang in {lang for *_, lang in rows}:
            own = [row[:1] for row in rows if row[2] == lang]
            (folder / f"data/{lang}-00000-of-00001.parquet").write_bytes(parquet(own, ["text"]))
        (repository / "refs").mkdir(exist_ok=True)
        Path(repository, "refs/main").write_text(commit)

    scored.env |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    scored.configure(test_set="hf://datasets/task/test")
    assert "Cannot fetch the data set task/test" in scored.update(code=1).text
    publish("a" * 40, ROWS)
    scored.update()
    assert scored.table("summary.csv")["rows"].to_list() == [4] * 6
    publish("b" * 40, ROWS[:4])
    assert not scored.update().rewritten
    (scored.root / "config/models.lock").unlink()
    Path(repository, "refs/main").write_text("a" * 40)
    assert "Nothing to be done" in scored.run().text
    assert "a" * 40 in (scored.root / "config/models.lock").read_text()
