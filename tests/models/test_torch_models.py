"""Each kind of model gives its library's values, and refuses files that would give wrong ones."""

import json

import numpy as np
import pytest
import sentencepiece
import torch
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from support import tiny_models
from support.tiny_models import DEVICES, SINGLES, TEXTS
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from detoxeval.core.errors import ModelError
from detoxeval.models.encoders import xcomet
from detoxeval.models.encoders.packed import PackedLayer
from detoxeval.models.encoders.xcomet import join_passes, mqm
from detoxeval.models.kinds import load_model
from detoxeval.scoring.inference import compute_batches


def values(kind, folder, inputs, device="cpu"):
    model = load_model(kind, {"weights": folder}, device)
    return model.compute(model.tokenize(inputs))


def is_tuned(kind, folder):
    modules = load_model(kind, {"weights": folder}, "cpu").network.modules()
    return any(isinstance(module, PackedLayer) for module in modules)


def drop_weights(folder, word):
    state = load_file(folder / "model.safetensors")
    kept = {key: tensor.clone() for key, tensor in state.items() if word not in key}
    save_file(kept, folder / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model_type", ["xlm-roberta", "roberta", "bert", "electra"])
def test_a_classifier_gives_what_transformers_gives(tmp_path, model_type, device):
    folder = tiny_models.classifier(tmp_path, model_type)
    features = AutoTokenizer.from_pretrained(folder)(
        TEXTS, truncation=True, padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        logits = AutoModelForSequenceClassification.from_pretrained(folder)(**features).logits
    ours = values("classifier", folder, SINGLES, device)
    np.testing.assert_allclose(ours, logits.softmax(-1), atol=1e-5)
    assert is_tuned("classifier", folder) == (model_type != "electra")


def test_independent_labels_are_not_made_to_sum_to_one(tmp_path):
    folder = tiny_models.classifier(
        tmp_path, num_labels=6, problem_type="multi_label_classification"
    )
    assert values("classifier", folder, SINGLES).sum(1).min() > 1.5


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("pooling", ["cls", "mean", "max"])
def test_an_embedder_gives_what_sentence_transformers_gives(tmp_path, pooling, device):
    folder = tiny_models.embedder(tmp_path / "model", pooling)
    expected = SentenceTransformer(str(folder), device="cpu").encode(TEXTS)
    np.testing.assert_allclose(values("embedder", folder, SINGLES, device), expected, atol=1e-5)
    assert is_tuned("embedder", folder) == (pooling != "max")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("config.json", {"hidden_act": "relu"}),
        ("sentence_bert_config.json", {"do_lower_case": True}),
        ("sentence_bert_config.json", {"max_seq_length": 6}),
        ("2_Dense/config.json", {"activation_function": "torch.nn.modules.linear.Identity"}),
        ("config_sentence_transformers.json", {"truncate_dim": 4}),
    ],
)
def test_no_setting_of_an_embedder_is_passed_over(tmp_path, name, change):
    folder = tiny_models.embedder(tmp_path / "model")
    texts = [("You are quite wrong",)]
    before = values("embedder", folder, texts)
    (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | change))
    expected = SentenceTransformer(str(folder), device="cpu").encode(list(texts[0]))
    assert expected.shape != before.shape or np.abs(expected - before).max() > 1e-4
    np.testing.assert_allclose(values("embedder", folder, texts), expected, atol=1e-5)


@pytest.mark.parametrize("span_layer", [2, 3])
def test_tuned_fluency_equals_plain(tmp_path, monkeypatch, span_layer):
    folder = tiny_models.xcomet(tmp_path, num_hidden_layers=3, word_layer=span_layer)
    sequences = [np.arange(length, dtype=np.int32) % 50 + 2 for length in (510, 140, 9, 9, 2)]
    tuned = load_model("xcomet-lite", {"weights": folder}, "cpu").network(sequences)
    assert is_tuned("xcomet-lite", folder)
    monkeypatch.setattr(xcomet, "tuned_or_plain", lambda _, plain: plain())
    plain = load_model("xcomet-lite", {"weights": folder}, "cpu").network(sequences)
    torch.testing.assert_close(tuned, plain, atol=1e-5, rtol=0)


def test_a_batch_that_exhausts_memory_is_halved_and_later_ones_are_too(tmp_path):
    model = load_model("classifier", {"weights": tiny_models.classifier(tmp_path)}, "cpu")
    model.workers, tokens = 1, model.tokenize([(letter,) for letter in "abcdefgh"])
    expected, sizes = model.compute(tokens), []

    def exhaust(_, arguments):
        sizes.append(len(arguments[0]))
        if sizes[-1] > room:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.network.register_forward_pre_hook(exhaust)
    room = 2
    for _, found in compute_batches(model, [tokens, tokens], "tiny"):
        np.testing.assert_allclose(found, expected, atol=1e-6)
    assert sizes == [8, 4, *[2] * 8]
    room = 0
    with pytest.raises(ModelError, match="out of memory"):
        list(compute_batches(model, [tokens], "tiny"))


def test_threads_return_each_batch_with_its_position(tmp_path):
    model = load_model("classifier", {"weights": tiny_models.classifier(tmp_path)}, "cpu")
    model.workers, tokens = 3, model.tokenize(SINGLES * 3)
    ready = dict(compute_batches(model, [[each] for each in tokens], "tiny"))
    found = [ready[at] for at in range(len(tokens))]
    np.testing.assert_allclose(np.concatenate(found), model.compute(tokens), atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_fluency_does_not_depend_on_the_batch(tmp_path, device):
    model = load_model("xcomet-lite", {"weights": tiny_models.xcomet(tmp_path)}, device)
    tokens = model.tokenize([(o, "the source", r) for o in TEXTS for r in (None, "a reference")])
    alone = np.concatenate([model.compute([each]) for each in tokens])
    np.testing.assert_allclose(model.compute(tokens), alone, atol=1e-5)
    assert alone.std() > 1e-3


@pytest.mark.parametrize(
    ("kind", "build", "word"),
    [
        ("classifier", tiny_models.classifier, "classifier"),
        ("embedder", tiny_models.embedder, "layer.1.output"),
        ("xcomet-lite", tiny_models.xcomet, "hidden2tag"),
    ],
)
def test_missing_weights_are_an_error(tmp_path, kind, build, word):
    folder = build(tmp_path / "model")
    drop_weights(folder, word)
    with pytest.raises(ModelError, match=f"lacks the weights .*{word}"):
        values(kind, folder, SINGLES)


def test_unknown_weights_are_an_error_but_those_for_training_are_not(tmp_path):
    def adding(name):
        return tiny_models.xcomet(tmp_path / name, lambda state: state | {name: torch.ones(4)})

    assert values("xcomet-lite", adding("wordloss.weight"), [("a", "b", None)]).shape == (1, 1)
    with pytest.raises(ModelError, match=r"unknown weights: estimator\.extra"):
        values("xcomet-lite", adding("estimator.extra"), [])


def test_a_folder_without_a_tokenizer_is_an_error(tmp_path):
    folder = tiny_models.classifier(tmp_path, "bert")
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(ModelError, match="holds no tokenizer"):
        values("classifier", folder, SINGLES)


def test_a_sentencepiece_model_keeps_its_own_normalisation(tmp_path):
    """As mDeBERTa's does, this folder holds spm.model and no tokenizer.json."""
    folder = tiny_models.xcomet(tmp_path)
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer_config.json").write_text(json.dumps({"vocab_type": "spm"}))
    with (folder / "spm.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["the fine print... A fig is fit", "a big fish swam"] * 20),
            model_writer=file,
            vocab_size=40,
            hard_vocab_limit=False,
            minloglevel=2,
            **{"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3},
            **{"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]"},
            unk_piece="[UNK]",
        )
    model = load_model("xcomet-lite", {"weights": folder}, "cpu")
    ((compatible, plain),) = model.tokenize([("Ａ ﬁne ﬁg…", "A fine fig...", None)])
    assert compatible.tolist() == plain.tolist() and 3 not in plain


def test_passes_are_cut_with_no_closing_separator():
    output, source = np.array([0, *[7] * 400, 2]), np.array([0, *[8] * 400, 2])
    first, second, third = join_passes(output, source, np.array([0, 9, 2]))
    assert (len(first), first[-1]) == (len(third), third[-1]) == (510, 8)
    assert second.tolist() == [*output, 9, 2]


@pytest.mark.parametrize(
    ("labels", "penalty"),
    [
        ([0, 0, 0], 0),
        ([0, 1, 3, 0, 2, 0], 6),
        ([0, 2, 0, 3, 3], 5),
        ([3, 0, 3, 0, 3, 0], 25),
    ],
)
def test_a_span_costs_what_its_first_token_does(labels, penalty):
    assert mqm(np.array(labels)) == 1 - penalty / 25
