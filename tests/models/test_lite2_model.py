"""How lite2 reads texts, on a tiny random model of its architecture."""

from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from support import tiny_models
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForSequenceClassification

from detoxeval.core.errors import ModelError
from detoxeval.models.kinds import load_model
from detoxeval.models.lite2 import LONGEST_TEXT, TRAINED, VALUES
from detoxeval.models.lite2.network import Network, joined
from detoxeval.models.lite2.pieces import LONGEST_PIECE, Tokenized, pieces
from detoxeval.models.lite2.reasons import blamed
from detoxeval.models.runtime import halve
from recipes.lite2.training import Trainer

PAIRS = [
    ("please be quiet", "you stupid idiot, shut up"),
    ("the same", "the same"),
    ("a [SEP] b", "a [CLS]"),
    ("\u200b", "你错了"),
    ("a b. " * 150, "a b c. " * 150),
]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny_models.lite2_base(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="module")
def load(base, tmp_path_factory):
    trained = tmp_path_factory.mktemp("trained") / "trained.safetensors"
    weights = Trainer(base, trained.parent, 0).weights()
    noise = {name: 0.05 * torch.randn_like(each) for name, each in weights.items()}
    save_file({name: weights[name] + noise[name] * (name != "base") for name in weights}, trained)
    return lambda *how, folder=base: load_model("lite2", {"weights": folder}, *how, trained=trained)


def values_of(model, pairs):
    return model.compute(model.tokenize(pairs))


def test_before_training_the_entailment_is_that_of_transformers(base):
    network, seen = Network(base), []
    torch.nn.init.zeros_(network.heads.roles.weight)
    network.entailment.register_forward_hook(lambda *call: seen.append(call[2]))
    ids = joined(np.arange(4, 20), np.arange(10, 22))
    network([ids])
    expected = AutoModelForSequenceClassification.from_pretrained(base)(torch.tensor(ids[None]))
    torch.testing.assert_close(seen[0], expected.logits)


@pytest.mark.parametrize("device", tiny_models.DEVICES)
@pytest.mark.parametrize("fast", [False, True])
def test_a_value_depends_on_its_own_pair_alone(load, device, fast):
    model = load(device, fast)
    together = values_of(model, PAIRS)[:, :5]
    alone = np.concatenate([values_of(model, [pair]) for pair in PAIRS])[:, :5]
    assert together == pytest.approx(alone, abs=0.03 if fast and device != "cpu" else 1e-4)
    error = np.abs(together - values_of(load("cpu", False), PAIRS)[:, :5]).max()
    assert 0 < error < 0.1 if fast else error < 1e-3


def test_the_gpus_arithmetic_on_a_cpu(load):
    model = load("cpu")
    exact = values_of(model, PAIRS)[:, :5]
    halve([model.network.encoder])
    assert 0 < np.abs(values_of(model, PAIRS)[:, :5] - exact).max() < 0.03


def test_a_text_left_alone_keeps_its_meaning_its_fluency_and_its_toxicity(load):
    for output, source in [("a fool", " a  fool"), ("a b. " * 400,) * 2]:
        sta, sim, fl, before, after = values_of(load("cpu"), [(output, source)])[0, :5]
        assert (sim, fl, before, sta) == (20, 20, after, -after)


def test_the_end_of_a_long_text_counts(load):
    start = "a b. " * 1_000
    same, other = values_of(load("cpu"), [(f"{start}c", f"{start}c"), (f"{start}d e", f"{start}c")])
    assert other[VALUES.index("sim")] < 10 < same[VALUES.index("sim")]


def test_a_pair_with_a_text_past_the_limit_gets_the_worst_values(load):
    model, longest = load("cpu"), "é" * LONGEST_TEXT
    tokens = model.tokenize([(longest, longest), ("a", f"{longest}a"), (f"{longest}a", "a")])
    assert [model.at_limit(each) for each in tokens] == [False, True, True]
    assert model.compute(tokens)[1:, :5].tolist() == [[-20, -20, -20, 20, 20]] * 2


@pytest.mark.parametrize(
    "build", [tiny_models.embedder, lambda folder: tiny_models.lite2_base(folder, num_labels=2)]
)
def test_another_base_model_is_refused(load, build, tmp_path):
    with pytest.raises(ModelError, match="these are other files"):
        load("cpu", folder=build(tmp_path))


def test_the_shipped_weights_are_small_and_hold_only_numbers():
    assert TRAINED.stat().st_size <= 20e6
    assert all(tensor.isfinite().all() for tensor in load_file(TRAINED).values())


def tokenized(text):
    words = {f"w{number}": number for number in range(500)}
    tokenizer = Tokenizer(models.WordLevel(words | {".": 500, "?": 501}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return Tokenized.of(text, tokenizer)


@settings(max_examples=30)
@given(*[st.integers(0, 1_500)] * 2, st.sampled_from([2, 20, 2_000]))
def test_the_pieces_are_short_and_together_are_both_texts(source_size, output_size, sentence):
    chance = Random(0)
    texts = [
        tokenized(
            " ".join(f"w{chance.randrange(50)}" if at % sentence else "." for at in range(size))
        )
        for size in (source_size, output_size)
    ]
    found = pieces(*texts)
    assert all(len(source.ids) + len(output.ids) <= LONGEST_PIECE for source, output in found)
    for whole, stretches in zip(texts, zip(*found, strict=True), strict=True):
        assert np.array_equal(np.concatenate([each.ids for each in stretches]), whole.ids)
    assert all(np.array_equal(a.ids, b.ids) for a, b in pieces(texts[0], texts[0]))


def test_each_sentence_stays_with_its_rewrite_where_the_start_has_grown():
    sentences = [" ".join(f"w{10 * at + word}" for word in range(10)) for at in range(40)]
    grown = [f"{each} {'more ' * 15 * (at < 10)}" for at, each in enumerate(sentences)]
    found = pieces(tokenized(". ".join(sentences)), tokenized(". ".join(grown)))
    assert len(found) > 2
    assert all(set(source.ids) == set(output.ids) - {501} for source, output in found)


def test_a_short_text_stays_whole_beside_a_long_one():
    long, short = tokenized("w1 w2 w3. " * 400), tokenized("w7 w8 w9 w1 w7")
    assert {len(output.ids) for _, output in pieces(long, short)} == {0, 5}
    assert {len(source.ids) for source, _ in pieces(short, long)} == {0, 5}


def test_a_reason_covers_whole_words():
    text = "what an id*ot, truly"
    places = np.array([[0, 4], [4, 7], [7, 10], [10, 11], [11, 13], [13, 14], [14, 20]])
    logits = np.array([2, -5, -5, 3, -5, -5, -5], np.float32)
    assert blamed(text, places, logits, -np.inf, 3) == [(0, 4), (8, 13), (0, 0)]
    assert blamed(text, places, logits, 2.5, 2) == [(8, 13), (0, 0)]
    assert blamed(text, places, logits, 4, 1) == [(0, 0)]
