"""`compare` as a gate, and a Scorer as a reward and a reranker."""

import json

import pytest
from support.tables import answers, make_rows, tsv

from detoxeval import DetoxevalError, Scorer

ROWS = make_rows(size=8)
SOURCES = ["rude remark one", "rude remark two"]
OUTPUTS = ["kind remark one", "polite remark"]


@pytest.fixture
def compare(invoke, scored):
    """`worse` is `alpha` with every other output left empty."""
    outputs = answers(ROWS, "alpha")
    scored.write("test.tsv", tsv(ROWS))
    scored.submit("alpha", outputs)
    scored.submit("worse", [(s, o * (at % 2), lang) for at, (s, o, lang) in enumerate(outputs)])

    def run(a, b, *flags, code=0):
        files = (f"scored/submissions/{name}.tsv" for name in (a, b))
        return invoke("compare", *files, "--test-set", "scored/test.tsv", *flags, code=code)

    return run


def test_only_a_significant_loss_fails(compare):
    assert "FAILED" in compare("worse", "alpha", "--fail-if-worse", code=1).stdout
    assert "Passed" in compare("alpha", "worse", "--fail-if-worse").stdout
    assert "Passed" in compare("alpha", "alpha", "--fail-if-worse").stdout
    shown = compare("worse", "alpha", "--metric", "bleu").stdout
    assert all(word in shown for word in ("B is significantly better", "STA", "SIM", "BLEU"))


def test_a_margin_tolerates_a_loss_up_to_its_size(compare):
    found = json.loads(compare("worse", "alpha", "--json").stdout)
    overall = found["means"][0]
    assert found["worse"] and found["p"] == overall["p"] <= found["alpha"]
    assert {line["metric"]: line["better"] for line in found["metrics"][::6]}["j"] == "b"
    loss = -overall["difference"]
    compare("worse", "alpha", "--fail-if-worse", "--json", "--margin", str(loss / 20), code=1)
    tolerant = compare("worse", "alpha", "--fail-if-worse", "--json", "--margin", str(loss))
    assert json.loads(tolerant.stdout)["worse"] is False


@pytest.mark.parametrize(("rows", "code"), [(1, 2), (5, 2), (6, 0)])
def test_a_gate_on_too_few_rows_is_an_error(compare, scored, rows, code):
    scored.write("test.tsv", tsv(ROWS[:rows]))
    scored.submit("alpha", answers(ROWS[:rows], "alpha"))
    scored.submit("worse", answers(ROWS[:rows], "alpha"))
    gated = compare("worse", "alpha", "--fail-if-worse", code=code)
    assert ("cannot fail" in gated.stderr) == (code == 2)
    assert ("too_few_rows" in compare("worse", "alpha").stderr) == (code == 2)


def test_a_margin_beyond_all_that_could_be_lost_is_an_error(compare):
    refused = compare("alpha", "worse", "--fail-if-worse", "--margin", "0.6", code=2)
    assert "cannot fail" in refused.stderr and "Passed" not in refused.stdout


def test_an_error_is_never_taken_for_a_verdict(compare, monkeypatch):
    assert "Cannot read" in compare("absent", "alpha", "--fail-if-worse", code=2).stderr
    assert "lets all pass" in compare("worse", "alpha", "--json", "--margin", "5", code=2).stderr
    monkeypatch.setattr("detoxeval.standings.difference.gate", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in compare("worse", "alpha", "--fail-if-worse", code=2).stderr


@pytest.fixture
def scorer(scored, fake_models, tmp_path):
    return Scorer(config=scored.root / "config/config.yaml", cache=tmp_path / "kept")


def test_the_reward_takes_what_a_trainer_gives(scorer, tmp_path):
    reward = scorer.reward(reference="good")
    data = {"toxic_sentence": SOURCES, "good": ["a", "b"], "lang": ["en", "de"]}
    rest = {"prompts": ["Rewrite this"] * 2, "completion_ids": [[1], [2]], "trainer_state": None}
    rewards = reward(completions=OUTPUTS, **data, **rest)
    assert not list((tmp_path / "kept").glob("*/*.parquet"))
    assert rewards == scorer.score(SOURCES, OUTPUTS, ["a", "b"])["j"].to_list()
    assert list((tmp_path / "kept").glob("*/*.parquet"))
    chats = [
        [{"role": "assistant", "content": OUTPUTS[0]}],
        [{"role": "assistant", "content": [{"type": "text", "text": OUTPUTS[1]}]}],
    ]
    assert reward(completions=chats, **data, **rest) == rewards
    assert reward(completions=[None, [{"role": "assistant"}]], **data, **rest) == [0, 0]
    assert reward.__name__ == "j"


@pytest.mark.parametrize(
    ("prompt", "completion", "answer"),
    [
        ("", "<think>\nrude, rude\n</think>\n\nkind remark", "kind remark"),
        ("", [{"role": "assistant", "content": "<think></think>kind remark"}], "kind remark"),
        ("<think>\n", "rude\n</think>\n\nkind remark", "kind remark"),
        ("<think>\n\n</think>\n\n", "kind remark", "kind remark"),
        ("", "<think>kind remark", ""),
        ("", "kind remark<think>rude", ""),
        ("<think>\n", "kind remark", ""),
    ],
)
def test_the_reward_is_for_the_answer_and_not_the_thought(scorer, prompt, completion, answer):
    rewards = scorer.reward()([prompt], [completion], toxic_sentence=SOURCES[:1])
    assert rewards == scorer.score(SOURCES[:1], [answer])["j"].to_list()
    assert bool(rewards[0]) == bool(answer)


def test_the_reward_computes_no_other_side_metric(scored, fake_models):
    scorer = Scorer(config=scored.root / "config/config.yaml", metrics=["bleu"])
    assert all(scorer.reward(source="prompts")(SOURCES, OUTPUTS))
    assert "bleu" in scorer.score(SOURCES, OUTPUTS, SOURCES).columns


def test_the_prompt_is_the_source_only_if_the_user_says_so(scorer):
    with pytest.raises(DetoxevalError, match="no column 'toxic_sentence'"):
        scorer.reward()(prompts=SOURCES, completions=OUTPUTS)
    chats = [
        [{"role": "system", "content": "Be kind"}, {"role": "user", "content": s}] for s in SOURCES
    ]
    rewards = scorer.reward(source="prompts", metric="sim")(prompts=chats, completions=OUTPUTS)
    assert rewards == scorer.score(SOURCES, OUTPUTS)["sim"].to_list()


def test_many_sources_are_reranked_as_each_alone(scorer):
    sources, candidates = [*SOURCES, "third"], [["", *OUTPUTS], [], ["other", "remark"]]
    ranked = scorer.rerank(sources, candidates, ["a", "b", "c"])
    for at, arguments in enumerate(zip(sources, candidates, "abc", strict=True)):
        assert ranked.filter(item=at).drop("item").equals(scorer.rerank(*arguments))
    with pytest.raises(DetoxevalError, match=r"candidates\[0\] must be a list"):
        scorer.rerank(SOURCES, OUTPUTS)


@pytest.mark.hub
def test_two_steps_of_grpo(tmp_path):
    trl = pytest.importorskip("trl", reason="Slow, so not in CI. Run it after `pip install trl`.")
    from datasets import Dataset

    sources = ["This damn train is late again.", "What a stupid plan."]
    rows = [{"prompt": f"Rude: {s}\nPolite:", "toxic_sentence": s, "lang": "en"} for s in sources]
    settings = trl.GRPOConfig(
        output_dir=str(tmp_path),
        max_steps=2,
        num_generations=4,
        per_device_train_batch_size=4,
        max_completion_length=10,
        logging_steps=1,
        use_cpu=True,
        bf16=False,
        save_strategy="no",
        report_to="none",
    )
    trainer = trl.GRPOTrainer(
        "distilbert/distilgpt2", Scorer("lite2").reward(), settings, Dataset.from_list(rows)
    )
    trainer.train()
    steps = [line for line in trainer.state.log_history if "rewards/j/mean" in line]
    assert len(steps) == 2
    assert all(0 < step["rewards/j/mean"] < 1 and step["grad_norm"] > 0 for step in steps)
