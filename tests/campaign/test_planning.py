"""Planning as a function of a workspace and a config, called from outside the campaign."""

from support import in_process
from support.chat_server import chat_server, completion
from support.tables import answers, make_rows

ROWS = make_rows()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_plan_holds_what_is_stale_and_writes_nothing(scored):
    scored.submit("gamma", answers(ROWS[:4], "gamma") + answers(ROWS[4:], "alpha"))
    before = contents(scored.root)
    plan = in_process.draft(scored.root).plan
    assert {partition.team for partition in plan.boards[""].stale} == {"gamma"}
    assert [workload.pending for workload in plan.workloads.values()] == [4, 4, 4]
    assert not plan.idle and contents(scored.root) == before


def test_a_campaign_stays_current_when_it_is_moved_or_run_elsewhere(scored, tmp_path):
    scored.with_relations().update("metamorphic")
    moved = scored.copy(tmp_path / "moved")
    moved.configure(shards=3, device="cpu", cluster={"partition": "gpus"})
    plan = in_process.draft(moved.root).plan
    assert plan.idle and "metamorphic" in plan.boards[""].board.assessed


def test_a_target_that_the_config_does_not_allow_says_what_it_needs(scored):
    assert "The target `judge` needs `judges`" in scored.update("judge", code=1).text
    assert "`meta_eval` needs `human_labels`" in scored.update("meta_eval", code=1).text


def test_a_judges_files_are_found_from_elsewhere_and_its_verdicts_are_never_pruned(
    scored, tmp_path, monkeypatch
):
    scored.write("prompt.txt", b"Do {text1} and {text2} agree?")
    monkeypatch.chdir(tmp_path)
    with chat_server(
        lambda prompt: completion("none" if "more toxic" in prompt else "yes")
    ) as server:
        judge = {"name": "m", "base_url": server.url, "content": {"template": "prompt.txt"}}
        scored.configure(judges={"mini": judge}, judge_rows=1)
        scored.with_relations().update("judge", "metamorphic")
    assert "models/toxicity" in scored.call("fetch")
    # A file of the same name here would give the judge another signature.
    (tmp_path / "prompt.txt").write_text("Is {text2} like {text1}?")
    before = contents(scored.root / "cache")
    scored.call("cache", "prune", "--unused")
    assert contents(scored.root / "cache") == before
    scored.configure(judges=None)
    kept = contents(scored.root / "kept")
    scored.call("cache", "prune", "--unused")
    assert contents(scored.root / "kept") == kept != {}


def test_a_judge_that_needs_its_own_prompts_does_not_stop_pruning(scored):
    scored.write("prompt.txt", b"Do {text1} and {text2} agree?")
    prompts = {question: {"template": "prompt.txt"} for question in ("content", "toxicity")}
    judge = {"name": "textdetox/llama-pairwise-x", "base_url": "http://127.0.0.1:9", **prompts}
    scored.configure(judges={"tuned": judge})
    assert "models/toxicity" in scored.call("cache", "prune", "--unused")


def test_an_adapter_is_found_from_elsewhere(campaign, tmp_path, monkeypatch):
    for name in ("llama/weights", "tuned/adapter"):
        campaign.write(name, b"weights")
    campaign.write("prompt.txt", b"Do {text1} and {text2} agree?")
    tuned = {"adapter": "tuned", "template": "prompt.txt"}
    campaign.configure(judges={"local": {"name": "llama", "content": tuned}})
    monkeypatch.chdir(tmp_path)
    assert f"is in {campaign.root / 'tuned'}" in campaign.call("fetch")
