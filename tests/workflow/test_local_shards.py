import os
import signal

import pytest
from support.campaigns import wait_until
from support.tables import answers, make_rows

pytestmark = [pytest.mark.workflow, pytest.mark.slow]

ROWS = make_rows()


def test_shards_compute_nothing_twice_and_never_share_a_gpu(campaign, scored_once):
    campaign.configure(shards=2)
    campaign.env["CUDA_VISIBLE_DEVICES"] = "4,7"
    campaign.behave(hang_after=0)
    # Snakemake would start four jobs here, so it is the claims that hold two back.
    process = campaign.start("--cores", "4", "--set-threads", "infer=1")
    wait_until(lambda: sum(call["event"] == "hang" for call in campaign.calls()) >= 2)
    assert sorted(call["gpu"] for call in campaign.calls() if "gpu" in call) == ["4", "7"]
    campaign.behave_well()
    outcome = campaign.finish(process)
    assert len(outcome.loads) == 6 and len(outcome.computed("embedder")) == 48
    assert campaign.record()["models"]["similarity"]["computed"] == 48
    assert campaign.published() == scored_once.published()


def test_watch_scores_a_new_submission_and_stops_when_told(scored):
    process = scored.start("--settle", "0.2", command="watch")
    try:
        wait_until(lambda: "Watching" in process.log.read_text())
        scored.submit("gamma", answers(ROWS, "alpha"))
        wait_until(lambda: process.log.read_text().count("Up to date. Watching") == 2)
    finally:
        os.kill(process.pid, signal.SIGTERM)
    scored.finish(process, 128 + signal.SIGTERM)
    assert "gamma" in scored.table("leaderboard.csv")["team"]
