"""The parts of the command that rebuilds lite2. The sentences are model-written."""

from random import Random

import numpy as np
import polars as pl
import pytest
import torch

from detoxeval.core.errors import InputError
from detoxeval.models.lite.heads import sigmoid
from detoxeval.models.lite2.scores import Evidence, mix_inputs
from detoxeval.models.lite2.weights import FAULTS
from recipes.lite import data as lite_data
from recipes.lite.building import fetch_encoder
from recipes.lite2 import corpora, mix
from recipes.lite2.edits import Editor, Example, Stock
from recipes.lite2.fine_tuning import Tuner
from recipes.lite2.vocabulary import Vocabulary

SOUND = Example(
    "en", "The stupid train is late on Monday, again.", "The train is late on Monday, again."
)


def editor(seed):
    common = " ".join(f"word{number}" for number in range(200))
    chance = np.random.default_rng(0)
    vocabulary = Vocabulary(
        "en", [common, common, "the is on"] * 2 + [SOUND.output, "rare"],
        lambda words: chance.normal(size=(len(words), 64)) / 8,
    )  # fmt: skip
    stock = Stock(
        vocabulary,
        polite_clauses=["as you may know"],
        rude_clauses=["you have no brain"],
        insults=[("stupid", "")],
        rudeness=lambda word: 1 if word == "stupid" else -1,
    )
    return Editor(stock, Random(seed))


@pytest.mark.parametrize("rule", ["negated", "with_rival"])
def test_an_edit_changes_the_meaning_unless_both_texts_get_it(rule):
    examples = [getattr(editor(seed), rule)(SOUND) for seed in range(40)]
    for example in examples:
        agree = example.source.replace("stupid ", "") == example.output
        assert example.faults["changed"] == (not agree)
    assert {example.faults["changed"] for example in examples} == {0, 1}


def test_the_edits_follow_from_the_seed():
    first, again, other = (
        [each.edited(SOUND) for _ in range(30)] for each in map(editor, (1, 1, 2))
    )
    assert first == again != other


def planted_rows(size):
    chance = np.random.default_rng(0)
    logits, evidence = (
        chance.normal(size=(size, width)).astype(np.float32) for width in (3, len(Evidence._fields))
    )
    inputs = mix_inputs(logits, evidence)
    planted = chance.normal(size=(inputs.shape[1], 3)) / 2
    labels = pl.DataFrame(sigmoid(inputs @ planted), ["sta", "sim", "fl"])
    sources = pl.Series([f"source {at // 4}" for at in range(size)])
    return labels.with_columns(lite=logits, evidence=evidence, source=sources), planted


def test_the_mix_recovers_planted_weights():
    rows, planted = planted_rows(20_000)
    assert mix.fit_mix(rows)["mix"] == pytest.approx(planted, abs=0.05)


def test_a_held_out_prediction_owes_nothing_to_its_own_sources_labels():
    rows, _ = planted_rows(400)
    is_first = pl.col("source") == "source 0"
    flipped = rows.with_columns(sim=pl.when(is_first).then(1 - pl.col("sim")).otherwise("sim"))
    before, after = mix.predictions(rows), mix.predictions(flipped)
    assert before.filter(is_first)["ours"].equals(after.filter(is_first)["ours"])
    assert not before["ours"].equals(after["ours"])


def test_no_source_on_which_the_model_is_measured_is_learnt_from(shared):
    data = shared / "data"
    tested = {
        *corpora.read_table(data, "pan2025/test")["toxic_sentence"],
        *corpora.read_table(data, "russe2022/test")["toxic_sentence"],
        *corpora.read_table(data, "jigsaw/human_labels")["original"],
        *lite_data.rewrites(data, held_out=True)["toxic_sentence"],
    }
    learnt = {
        *corpora.human_rewrites(data, 0)["source"],
        *corpora.toxicity_texts(data, 0)["text"],
        *(pair.source for pair in corpora.free_paraphrases(data, 0)),
    }
    assert len(learnt) > 50_000 and learnt & tested == set()


def test_missing_data_is_named(tmp_path):
    with pytest.raises(InputError, match=r"nli_snli_counterfactual\.tsv is missing"):
        next(corpora.meaning_examples(tmp_path, 0))


@pytest.mark.hub
def test_a_blank_critic_learns_to_tell_a_negation():
    states = ["late", "full", "warm", "old", "new", "slow"]
    examples = [
        Example("en", f"The bus is {state}.", f"The bus is {word}{state}.", {"changed": bool(word)})
        for state in states
        for word in ("", "not ")
    ]
    tuner = Tuner(fetch_encoder()["weights"])
    critic = tuner.blank_critic(0)
    tuner.fit(critic, examples[:-2] * 150, pace=1, seed=0)
    encoded = tuner._encode(examples[-2:])
    with torch.no_grad():
        logits, _ = critic([(encoded[pair.output], encoded[pair.source]) for pair in examples[-2:]])
    same, negated = logits[:, FAULTS.index("changed")]
    assert same < 0 < negated
