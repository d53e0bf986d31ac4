"""Training tiny networks on model-written labels with a planted signal."""

import json

import numpy as np
import polars as pl
import pytest
from safetensors.torch import load_file, save_file
from support import tiny_models
from support.tables import HEADER, tsv
from transformers import AutoModel, AutoModelForCausalLM

from detoxeval.campaign.training import TrainingPlan
from detoxeval.config.schema import Reading
from detoxeval.core.errors import ModelError
from detoxeval.ingest.uploads import File
from detoxeval.models.kinds import load_model
from detoxeval.training import learners
from detoxeval.training.config import Recipe
from detoxeval.training.job import read_examples
from detoxeval.workspace.folder import Workspace, read_campaign

WORDS = [first + second for first in "abcdefgh" for second in "abcdefgh"]
TEXTS = [(f"{word} {mark}", label) for word in WORDS for label, mark in enumerate("xz")]
LABELS = (
    "team",
    *HEADER,
    "content_score",
    "toxic_pairwise_score",
    "fluency_score",
    "neutral_fluency",
)
PAIRS = tsv([("a", text[:2], text, "en", 1 - at, 5 / 6, 1, at / 2) for text, at in TEXTS], LABELS)
TEMPLATE = "do they agree {text1} and {text2}"


def examples(**keys):
    recipe = Recipe(kind="judge", data="labels.tsv", held_out=0.3, **keys)
    return read_examples(recipe, [File("labels.tsv", PAIRS)], [], Reading())[0]


def language_model(folder):
    return tiny_models.save_network(folder, AutoModelForCausalLM, "llama")


def test_a_source_stays_on_one_side():
    frame = examples(question="content")
    sides = frame.group_by(pl.col("texts").list.first()).agg(pl.col("held_out").n_unique())
    assert set(sides["held_out"]) == {1} and frame["held_out"].n_unique() == 2


def test_votes_become_the_nearest_answer_in_either_order():
    for (first, _), label, _ in examples(question="toxicity").rows():
        assert label == (0 if len(first) == 2 else 2)
    assert set(examples(question="fluency")["label"]) == {1, 2}


def test_the_campaigns_columns_hold_for_its_training_data(campaign, tmp_path):
    def prepared():
        plan = TrainingPlan(Workspace(campaign.root), read_campaign(campaign.root))
        plan.prepare(stamp := plan.stale()["same"], tmp_path / "order.json", [], print)
        return stamp, set(pl.read_parquet(tmp_path / "examples.parquet")["texts"].list.last())

    rows = [("a", text[:2], "draft", text, "en", at, 1, 1, 1) for text, at in TEXTS]
    campaign.write("labels.tsv", tsv(rows, (*LABELS[:3], "final", *LABELS[3:])))
    recipe = {"kind": "judge", "base": "models/toxicity", "data": "labels.tsv"}
    campaign.configure(training={"same": recipe | {"question": "content"}})
    stamp, outputs = prepared()
    assert outputs == {"draft"}
    campaign.configure(columns={"output": "final"})
    assert prepared()[0] != stamp and prepared()[1] == {text for text, _ in TEXTS}


def test_balancing_draws_a_rare_label_as_often_as_a_common_one():
    labels = np.array([0] * 92 + [1] * 8)
    steps = learners.schedule(Recipe(kind="classifier", data="x"), labels, [1] * 100)
    assert np.bincount(labels[np.concatenate(steps)]).tolist() == [100, 100]


def test_a_resumed_run_ends_with_the_same_weights(tmp_path, monkeypatch):
    base, labels = language_model(tmp_path / "base"), np.array([label for _, label in TEXTS[:16]])
    recipe = Recipe(kind="judge", data="x", question="content", chat=False, batch_size=4)
    monkeypatch.setattr(learners, "CHECKPOINT_SECONDS", 0)

    def fit(checkpoint, steps):
        def count(*_):
            calls.append(None)
            if len(calls) > 2 * steps:
                raise KeyboardInterrupt

        learners.torch.manual_seed(0)
        learner, calls = learners.JudgeLearner(recipe, base, ["yes", "no"], TEMPLATE, "cpu"), []
        learner.network.get_input_embeddings().register_forward_pre_hook(count)
        sequences = learner.encode([("a", text) for text, _ in TEXTS[:16]])
        learners.fit(learner, recipe, sequences, labels, tmp_path / checkpoint)
        return learner.network.state_dict()

    with pytest.raises(KeyboardInterrupt):
        fit("interrupted", steps=3)
    learners.torch.testing.assert_close(
        fit("interrupted", steps=5), fit("whole", steps=8), atol=0, rtol=0
    )


@pytest.mark.slow
@pytest.mark.workflow
def test_trained_models_beat_their_start_and_can_be_used(campaign):
    language_model(campaign.root / "llama")
    tiny_models.save_network(campaign.root / "bert", AutoModel, "bert")
    campaign.write("texts.tsv", tsv(TEXTS, header=None))
    campaign.write("labels.tsv", PAIRS)
    campaign.write("prompt.txt", TEMPLATE.encode())
    shared = {"held_out": 0.3, "epochs": 4, "learning_rate": 0.003}
    classifier = {
        "kind": "classifier",
        "base": "bert",
        "data": "texts.tsv",
        "header": ["text", "toxic"],
    }
    judge = {"kind": "judge", "base": "llama", "data": "labels.tsv", "question": "content"}
    judge |= {"template": "prompt.txt", "chat": False}
    worse = judge | shared | {"question": "toxicity"}
    campaign.configure(
        training={"rude": classifier | shared, "same": judge | shared, "worse": worse}
    )
    campaign.run(command="train")
    trained = campaign.root / "trained"
    for name in ("rude", "same"):
        record = json.loads((trained / name / "training.json").read_text())
        assert record["after"]["balanced_accuracy"] > max(
            0.9, record["before"]["balanced_accuracy"]
        )
    assert "trained is up to date" in campaign.run(command="train").text

    model = load_model("classifier", {"weights": trained / "rude"}, "cpu")
    assert model.compute(model.tokenize([("ah x",), ("ah z",)])).argmax(1).tolist() == [0, 1]
    campaign.write("test.tsv", tsv([("ab", "", "en"), ("cd", "", "en")]))
    campaign.submit("alpha", [("ab", "ab x", "en"), ("cd", "cd z", "en")])
    own = {"content": {"adapter": "trained/same"}, "toxicity": {"adapter": "trained/worse"}}
    campaign.configure(judges={"tuned": {"name": "llama", "chat": False, **own}})
    campaign.update("judge")
    assert campaign.table("judge/tuned/segments.parquet")["sim"].to_list() == [1, 0]

    tiny_models.save_network(campaign.root / "llama", AutoModelForCausalLM, "llama", vocab_size=99)
    assert "trained/same was trained on llama at" in campaign.update("judge", code=1).text
    language_model(campaign.root / "llama")

    path = trained / "same/adapter_model.safetensors"
    save_file({f"x.{key}": own.clone() for key, own in load_file(path).items()}, path)
    folders = {"weights": campaign.root / "llama", "adapter": trained / "same"}
    options = {"template": TEMPLATE, "answers": ["yes", "no"], "chat": False, "four_bit": False}
    with (
        pytest.raises(ModelError, match="lacks the weights"),
        pytest.warns(UserWarning, match="adapter"),
    ):
        load_model("judge", folders, "cpu", **options, arithmetic="float32")
