"""The cheaper arithmetics stay close to 32 bits, on any processor and in any batch."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support import tiny_models
from support.tiny_models import DEVICES, SINGLES, TEXTS

from detoxeval.cache.store import ModelCache, input_key
from detoxeval.models import linear, runtime
from detoxeval.models.encoders.packed import PackedLayer
from detoxeval.models.kinds import load_model
from detoxeval.models.linear import round_weights
from detoxeval.scoring import inference

TRIPLES = [(text, "the source", "a") for text in TEXTS]
MODELS = {
    "tuned embedder": ("embedder", tiny_models.embedder, SINGLES),
    "plain embedder": ("embedder", lambda folder: tiny_models.embedder(folder, "max"), SINGLES),
    "tuned classifier": ("classifier", tiny_models.classifier, SINGLES),
    "plain classifier": (
        "classifier",
        lambda folder: tiny_models.classifier(folder, "electra"),
        SINGLES,
    ),
    "fluency": (
        "xcomet-lite",
        lambda folder: tiny_models.xcomet(folder, num_hidden_layers=3, word_layer=2),
        TRIPLES,
    ),
}


@pytest.fixture(params=MODELS)
def case(request, tmp_path):
    """A function that loads the model, its tokens and their exact values."""
    kind, build, inputs = MODELS[request.param]
    folders = {"weights": build(tmp_path / "model")}
    exact = load_model(kind, folders, "cpu")
    tokens = exact.tokenize(inputs)
    return lambda *how: load_model(kind, folders, *how), tokens, exact.compute(tokens)


def error(values, exact):
    return np.median(np.abs(values - exact)) / np.abs(exact).mean()


@pytest.mark.parametrize("device", DEVICES)
def test_fast_values_are_close_and_do_not_depend_on_the_batch(case, device):
    load, tokens, exact = case
    model = load(device, True)
    together = model.compute(tokens)
    assert 1e-6 < error(together, exact) < 0.03
    alone = np.concatenate([model.compute([each]) for each in tokens])
    np.testing.assert_allclose(alone, together, atol=1e-5 if device == "cpu" else 2e-2)


@pytest.mark.parametrize("model_type", ["xlm-roberta", "electra"])
def test_no_rounding_turns_with_the_batch(tmp_path, model_type):
    folder = tiny_models.classifier(tmp_path, model_type)
    model = load_model("classifier", {"weights": folder}, "cpu", fast=True)
    chance = np.random.default_rng(0)
    texts = [" ".join(chance.choice(list("abcdefgh"), 3 + at // 8)) for at in range(200)]
    tokens = model.tokenize([(text,) for text in texts])
    alone = np.concatenate([model.compute([each]) for each in tokens])
    np.testing.assert_allclose(model.compute(tokens), alone, atol=1e-5)


@pytest.mark.parametrize("model_type", ["xlm-roberta", "electra"])
def test_emulated_bfloat16_gives_torchs_own_values(tmp_path, monkeypatch, caplog, model_type):
    folders = {"weights": tiny_models.classifier(tmp_path, model_type)}

    def values(fast, is_native):
        monkeypatch.setattr(linear, "has_bfloat16", lambda: is_native)
        model = load_model("classifier", folders, "cpu", fast)
        return model.compute(model.tokenize(SINGLES))

    exact, native = values(False, False), values(True, True)
    assert "emulates" not in caplog.text
    emulated = values(True, False)
    assert "emulates" in caplog.text
    assert error(emulated, native) < error(emulated, exact) / 4 < 0.002


@pytest.mark.parametrize("is_zip", [True, False])
def test_pickled_weights_of_either_format_give_the_same_values(tmp_path, is_zip):
    folders = {"weights": tiny_models.classifier(tmp_path)}

    def values():
        models = (load_model("classifier", folders, "cpu", fast) for fast in (False, True))
        return [model.compute(model.tokenize(SINGLES)) for model in models]

    expected, state = values(), load_file(tmp_path / "model.safetensors")
    torch.save(state, tmp_path / "pytorch_model.bin", _use_new_zipfile_serialization=is_zip)
    (tmp_path / "model.safetensors").unlink()
    np.testing.assert_array_equal(values(), expected)


def test_the_gpus_arithmetic_on_a_cpu(case, monkeypatch):
    load, tokens, exact = case
    model, types = load("cpu"), set()
    attend = torch.nn.functional.scaled_dot_product_attention

    def watched(query, *rest, **options):
        types.add(query.dtype)
        return attend(query, *rest, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    runtime.halve([model.network.encoder])
    values = model.compute(tokens)
    assert values.dtype == np.float32 and 1e-7 < error(values, exact) < 0.005
    is_tuned = any(isinstance(module, PackedLayer) for module in model.network.modules())
    assert (torch.float16 in types) == is_tuned


def test_batches_of_any_size_give_the_kernel_few_shapes(monkeypatch):
    heights = set()

    def kernel(weights, scales):
        return lambda rows: heights.add(len(rows)) or linear.by_floats(weights, scales)(rows)

    monkeypatch.setattr(linear, "best_kernel", lambda: kernel)
    layer, rows = torch.nn.Linear(8, 8).requires_grad_(False), torch.randn(96, 8)
    linear.convert_to_int8([layer], lambda: layer(rows))
    assert all(len(layer(rows[:count])) == count for count in range(1, 97))
    assert heights == {32, 64, 96}


def test_a_few_huge_channels_cost_little_precision():
    torch.manual_seed(0)
    layer, rows = torch.nn.Linear(256, 64).requires_grad_(False), torch.randn(400, 256)
    rows[:, 7] += 60
    rows[:, 9] *= 20
    layer.weight[:, 9] /= 20
    exact = layer(rows[200:])
    linear.convert_to_int8([layer], lambda: layer(rows[:200]))
    assert 0 < (layer(rows[200:]) - exact).std() / (exact - exact.mean(0)).std() < 0.02


def test_rounding_the_weights_errs_little_along_a_direction_that_texts_share():
    torch.manual_seed(0)
    weights, shared = torch.randn(200, 512), torch.randn(512)
    usual = torch.randn(300, 512) + torch.randn(300, 1) * shared
    (integers,), steps = round_weights(weights, usual, spare_bits=0)
    errors = integers * steps[:, None] - weights
    assert (errors @ shared).std() < 0.4 * (errors @ torch.randn(512)).std()


def test_the_mean_of_four_roundings_errs_a_quarter_as_much_as_one():
    torch.manual_seed(0)
    weights, usual = torch.randn(200, 512), torch.randn(300, 512)
    (single,), steps = round_weights(weights, usual, spare_bits=0)
    roundings = torch.stack(round_weights(weights, usual, spare_bits=2)[0]).float()
    levels = weights / steps[:, None]
    assert (roundings.mean(0) - levels).std() < 0.27 * (single - levels).std()
    # No rounding leans one way, and none is a level further off than another.
    assert (roundings - levels).mean((1, 2)).abs().max() < 0.01
    assert (roundings.amax(0) - roundings.amin(0)).max() == 1


def test_dithering_takes_away_most_of_the_error_that_like_texts_share(tmp_path, monkeypatch):
    folders = {"weights": tiny_models.classifier(tmp_path)}
    chance = np.random.default_rng(0)
    letters = list("abcdefgh")
    groups = [
        [(" ".join([letter] * 12 + list(chance.choice(letters, 4))),) for _ in range(200)]
        for letter in letters
    ]

    def mean_odds(fast):
        model = load_model("classifier", folders, "cpu")
        if fast:  # As XCOMET-lite is converted, whose scores jump too much to show this.
            usual = model.tokenize(runtime.calibration_texts())
            encoders = [model.network.encoder]
            model._runtime.make_fast(encoders, lambda: model.compute(usual), dithered=True)
        chances = [model.compute(model.tokenize(texts)) for texts in groups]
        return np.array([np.log(each[:, 0] / each[:, 1]).mean() for each in chances])

    exact, dithered = mean_odds(False), mean_odds(True)
    monkeypatch.setattr(runtime, "_SPARE_BITS", 0)
    assert np.linalg.norm(dithered - exact) < 0.6 * np.linalg.norm(mean_odds(True) - exact)


SATURATING = """
import torch
from detoxeval.models import linear
torch.manual_seed(0)
weights, rows = torch.rand(64, 256) + 1, torch.full((32, 256), 127.0)
assert linear.best_kernel() is linear.by_one_dnn
for spare_bits in (0, 2):
    roundings, scales = linear.round_weights(weights, torch.randn(100, 256), spare_bits)
    for integers in roundings:
        ways = (kernel(integers, scales) for kernel in (linear.by_one_dnn, linear.by_floats))
        torch.testing.assert_close(*(way(rows.clone()) for way in ways), rtol=1e-5, atol=0)
"""


@pytest.mark.skipif(not linear._has_one_dnn(), reason="No x86 processor.")
def test_the_largest_sums_do_not_saturate_under_avx2():
    held = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
    done = subprocess.run([sys.executable, "-c", SATURATING], env=held, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_every_kernel_gives_the_same_sums():
    torch.manual_seed(0)
    weights, scales = torch.randint(-63, 64, (24, 64), dtype=torch.int8), torch.rand(24) / 100
    rows = torch.rand(20, 64) * 254 - 127
    expected = (rows.round().double() @ weights.T.double() * scales).float()
    for kernel in (
        linear.best_kernel(),
        linear.by_torch,
        linear.by_floats,
    ):
        torch.testing.assert_close(
            kernel(weights, scales)(rows.clone()), expected, atol=1e-3, rtol=0
        )


def test_without_torchs_private_operators_the_plain_ones_are_taken(tmp_path, monkeypatch, caplog):
    folders = {"weights": tiny_models.embedder(tmp_path / "model")}

    def values():
        for choice in (linear._has_one_dnn, linear.best_kernel):
            choice.cache_clear()
        models = [load_model("embedder", folders, "cpu", fast) for fast in (False, True)]
        return [model.compute(model.tokenize(SINGLES)) for model in models]

    with monkeypatch.context() as later_torch:
        for library in ("mkldnn", "onednn", "aten"):
            later_torch.setattr(torch.ops, library, object(), raising=False)
        later_torch.delattr(torch, "_int_mm")
        exact, fast = values()
    assert "saves no time" in caplog.text
    usual_exact, usual_fast = values()
    np.testing.assert_allclose(exact, usual_exact, atol=1e-5)
    assert error(fast, usual_fast) < error(fast, exact)


def test_tokenizing_ahead_computes_equal_tokens_once_and_loses_nothing(tmp_path, monkeypatch):
    model = load_model("classifier", {"weights": tiny_models.classifier(tmp_path / "m")}, "cpu")
    inputs = [(letter + " " * spaces,) for letter in "abcdefg" for spaces in range(3)]
    model.tokenizes_ahead, cache = True, ModelCache(tmp_path, "cache")
    monkeypatch.setattr(inference, "PORTION", 4)
    assert inference.fill(cache, lambda: model, inputs, "tiny", quiet=True).computed == 7
    expected = model.compute(model.tokenize(inputs))
    np.testing.assert_allclose(cache.read(list(map(input_key, inputs))), expected, atol=1e-5)
