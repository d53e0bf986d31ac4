"""Values that an earlier release may have got wrong are neither used unchecked nor deleted."""

import json

import numpy as np
import pytest
from support import tiny_models
from support.chat_server import chat_server, completion
from support.in_process import draft
from transformers import AutoModelForCausalLM

from detoxeval.cache.store import ModelCache, input_key
from detoxeval.campaign.training import TrainingPlan
from detoxeval.scoring.inference import Demand, fill, fill_cache
from detoxeval.workspace.folder import Workspace, read_campaign

PROMPTS = {question: {"template": "prompt.txt"} for question in ("content", "toxicity")}


def parts_in(folder):
    return {path: path.read_bytes() for path in folder.glob("*/*.parquet")}


@pytest.fixture
def llama(scored):
    scored.write("prompt.txt", b"{text1} {text2}")
    return tiny_models.save_network(scored.root / "llama", AutoModelForCausalLM, "llama")


def test_geminis_verdicts_are_asked_for_again(scored, monkeypatch):
    with chat_server(lambda prompt: completion("none" if "toxic?" in prompt else "yes")) as server:
        scored.write("toxic.txt", b"toxic? {text1} {text2}")
        judge = {"name": "gemini-flash", "base_url": server.url}
        scored.configure(
            judges={"g": judge | {"toxicity": {"template": "toxic.txt"}}}, judge_rows=1
        )
        with monkeypatch.context() as earlier_release:
            earlier_release.setattr("detoxeval.models.resolved.is_gemini", lambda *_: False)
            scored.update("judge")
        asked, earlier = len(server.requests), parts_in(scored.root / "kept")
        scored.update()
        assert not (scored.results / "judge").exists()
        assert list(scored.root.glob("retired/*/judge/g/leaderboard.csv"))
        scored.update("judge")
    assert len(server.requests) == 2 * asked > 0
    assert earlier.items() < parts_in(scored.root / "kept").items()


@pytest.mark.parametrize(("spoilt", "asked_again"), [(0, 0), (1, 0), (5, 5)])
def test_of_the_earlier_default_request_only_what_it_spoilt_is_asked_again(
    scored, spoilt, asked_again
):
    def answer(prompt):
        return completion("none" if "more toxic" in prompt else "yes")

    def cut_off_at_first(prompt):
        asked = sum("more toxic" in each["messages"][0]["content"] for each in server.requests)
        is_spoilt = "more toxic" in prompt and asked <= spoilt
        return completion("", "length") if is_spoilt else answer(prompt)

    with chat_server(cut_off_at_first) as server:
        judge = {"name": "m", "base_url": server.url, "concurrency": 1}
        released = {"request": {"temperature": 0, "max_tokens": 16}}
        scored.configure(judges={"m": judge | released}, judge_rows=3)
        scored.update("judge")
        server.script, server.requests = answer, []
        scored.configure(judges={"m": judge})
        scored.update()
        assert not server.requests
        plan = draft(scored.root, "judge").plan
        assert sum(work.pending for work in plan.workloads.values()) == asked_again
        scored.update("judge")
    assert len(server.requests) == asked_again
    assert scored.table("judge/m/refusals.csv")["unparsable"].sum() == spoilt - asked_again


@pytest.mark.parametrize("error", [0, 0.01])
def test_a_local_judges_verdicts_are_taken_over_only_if_it_gives_them_again(scored, llama, error):
    scored.configure(judges={"own": {"name": "llama", "chat": False, **PROMPTS}}, judge_rows=1)
    made, cache = draft(scored.root, "judge"), scored.root / "cache"
    model = made.plan.boards[""].models["own.content"]
    (inputs,) = made.pending[model.signature]
    loaded = model.load(model.fetch(), "cpu")
    right = loaded.compute(loaded.tokenize(inputs))
    compute, earlier = loaded.compute, ModelCache(cache, model.predecessors[0].signature)
    loaded.compute = lambda batch: compute(batch) + np.float32(error)  # As in another arithmetic.
    fill(earlier, lambda: loaded, inputs, "earlier")
    stored = parts_in(cache)

    tally, _ = fill_cache(
        Demand(model, set(inputs)), cache, lambda _: model.load(model.fetch(), "cpu")
    )
    assert tally.computed == (len(inputs) if error else 0)
    now = ModelCache(cache, model.signature).read(list(map(input_key, inputs)))
    np.testing.assert_allclose(now, right, atol=1e-5)
    assert stored.items() < parts_in(cache).items()


@pytest.mark.parametrize(
    ("ending", "by_an_earlier_release", "is_wrong"),
    [("<think>", True, True), ("<think>", False, False), ("<think></think>", True, False)],
)
def test_an_adapter_that_was_trained_inside_a_think_block_is_not_used(
    scored, llama, ending, by_an_earlier_release, is_wrong
):
    (llama / "chat_template.jinja").write_text("{{ messages[0].content }}" + ending)
    recipe = {"kind": "judge", "base": "llama", "data": "test.tsv", "question": "content"}
    questions = PROMPTS | {"content": {"adapter": "trained/same", "template": "prompt.txt"}}
    scored.configure(training={"same": recipe}, judges={"own": {"name": "llama", **questions}})
    plan = TrainingPlan(Workspace(scored.root), read_campaign(scored.root))
    order = plan.orders["same"]
    base = order.base.uncorrected if by_an_earlier_release else order.base
    record = {"format": 1, "stamp": order.stamp, "recipe": {"chat": True}}
    scored.write(
        "trained/same/training.json", json.dumps(record | {"base": base.description()}).encode()
    )
    assert ("same" in plan.stale()) == is_wrong
    if is_wrong:
        assert "`detoxeval train` trains it anew" in scored.update("judge", code=1).text
    else:
        assert draft(scored.root, "judge").pending
