"""A caller's settings and a device's faults move no score. `make gpu-check` has the real GPUs."""

import threading
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from support import tiny_models
from support.tiny_models import DEVICES, GPUS, NO_GPU, SINGLES, TEXTS
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from transformers import AutoModel, AutoModelForCausalLM, Gemma3Config, LlamaConfig

from detoxeval.core.errors import ModelError
from detoxeval.models import kinds, loading
from detoxeval.models.device_check import require_same_values
from detoxeval.models.kinds import load_model
from detoxeval.models.torch_settings import own_settings

CUDA, CPU = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul
WIDE_HEADS = {"hidden_size": 128, "num_attention_heads": 2, "initializer_range": 0.1}


def llama(folder, **settings):
    return tiny_models.save_network(folder, AutoModelForCausalLM, "llama", **settings)


def fluency(folder):
    return tiny_models.xcomet(folder, num_hidden_layers=2, word_layer=1)


def values(model, inputs):
    return model.compute(model.tokenize(inputs))


@pytest.fixture(autouse=True)
def usual_precision():
    yield
    torch.set_float32_matmul_precision("highest")
    for each in (torch.backends, CUDA, CPU):
        each.fp32_precision = "none"


class Attention(TorchFunctionMode):
    """Calls `watch` with each query, and adds what it returns to the result."""

    def __init__(self, watch):
        super().__init__()
        self.watch = watch

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        if func is functional.scaled_dot_product_attention:
            return result + (self.watch(args[0]) or 0)
        return result


def as_old_mps(query):
    is_hit = query.shape[0] > 1 and query.shape[2] <= 8 and not query.is_contiguous()
    return 3 * is_hit


@pytest.mark.parametrize("device", DEVICES)
def test_a_callers_autocast_and_precision_move_no_value_and_stay(tmp_path, device):
    folders, inputs = {"weights": fluency(tmp_path)}, [(text, "the source", "a") for text in TEXTS]
    usual = values(load_model("xcomet-lite", folders, device), inputs)
    torch.set_float32_matmul_precision("medium")
    with torch.autocast(device, torch.float16):
        found = values(load_model("xcomet-lite", folders, device), inputs)
        assert torch.is_autocast_enabled(device)
    assert (found == usual).all()
    assert torch.get_float32_matmul_precision() == "medium" and CUDA.allow_tf32


def test_the_back_ends_still_follow_a_callers_general_setting():
    torch.backends.fp32_precision = "tf32"
    with own_settings():
        assert CUDA.fp32_precision == CPU.fp32_precision == "ieee" and not CUDA.allow_tf32
    assert CUDA.fp32_precision == CPU.fp32_precision == "tf32"
    torch.backends.fp32_precision = "ieee"
    assert CUDA.fp32_precision == CPU.fp32_precision == "ieee"


def test_convolutions_take_no_tf32_whether_by_default_or_by_choice():
    cudnn = torch.backends.cudnn
    for _ in ("by default", "by choice"):
        with own_settings():
            assert cudnn.conv.fp32_precision == torch.backends.mkldnn.conv.fp32_precision == "ieee"
        assert cudnn.conv.fp32_precision == "tf32" and cudnn.allow_tf32
        cudnn.allow_tf32 = True


def test_the_callers_precision_is_restored_if_ours_cannot_be_set(monkeypatch):
    torch.set_float32_matmul_precision("high")
    monkeypatch.setattr("detoxeval.models.torch_settings.sdpa_kernel", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError), own_settings():
        pass
    assert torch.get_float32_matmul_precision() == "high"


def test_the_settings_hold_until_the_last_thread_is_done():
    inside, done = threading.Event(), threading.Event()

    def work():
        with own_settings():
            inside.set()
            done.wait(30)

    torch.set_float32_matmul_precision("high")
    with own_settings():
        (thread := threading.Thread(target=work)).start()
        inside.wait(30)
    meanwhile = CUDA.allow_tf32
    done.set()
    thread.join()
    assert not meanwhile and CUDA.allow_tf32


def test_attention_may_not_go_to_cudnn(tmp_path):
    model = load_model("classifier", {"weights": tiny_models.classifier(tmp_path)}, "cpu")
    allowed = set()
    with Attention(lambda _: allowed.add(torch.backends.cuda.cudnn_sdp_enabled())):
        values(model, SINGLES)
    assert allowed == {False} and torch.backends.cuda.cudnn_sdp_enabled()


@NO_GPU
def test_no_kernel_of_cudnn_runs_on_cuda(tmp_path):
    folders = {"weights": tiny_models.classifier(tmp_path, **WIDE_HEADS)}
    model = load_model("classifier", folders, "cuda", True)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        values(model, SINGLES)
    names = {event.key for event in profile.key_averages() if "attention" in event.key}
    assert names and not any("cudnn" in name for name in names)


@pytest.mark.parametrize("model_type", ["bert", "electra"], ids=["tuned", "plain"])
@pytest.mark.parametrize(("version", "is_avoided"), [("2.11.0", True), ("2.12.0", False)])
def test_an_old_torch_gets_no_transposed_query(
    tmp_path, monkeypatch, model_type, version, is_avoided
):
    folders = {"weights": tiny_models.classifier(tmp_path, model_type)}
    model, short = load_model("classifier", folders, "cpu"), [("no",), ("go",)]
    right = values(model, short)
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)(version))
    model._runtime.device = "mps"
    with Attention(as_old_mps):
        assert np.allclose(values(model, short), right, atol=1e-6) == is_avoided


BUILDERS = {
    "classifier": tiny_models.classifier,
    "pair-classifier": tiny_models.classifier,
    "embedder": tiny_models.embedder,
    "pooler": lambda folder: tiny_models.save_network(folder, AutoModel, "bert"),
    "xcomet-lite": fluency,
}


@pytest.mark.parametrize("kind", BUILDERS)
def test_a_model_stops_if_its_device_differs_from_the_cpu(tmp_path, monkeypatch, kind):
    folders = {"weights": BUILDERS[kind](tmp_path / "model")}
    factory = kinds.pkgutil.resolve_name(kinds.KINDS[kind].factory)
    fault = nullcontext()

    def pretending(folders, device, fast):
        model = factory(folders, "cpu", fast)
        if device != "cpu":
            model.device, compute = device, model.compute

            def faulty(batch):
                with fault:
                    return compute(batch)

            model.compute = faulty
        return model

    monkeypatch.setattr(kinds.KINDS[kind].factory.replace(":", "."), pretending)
    assert load_model(kind, folders, "mps").device == "mps"
    fault = Attention(lambda _: 0.5)
    with pytest.raises(
        ModelError, match=r"values on mps differ from those on the CPU.*device: cpu"
    ):
        load_model(kind, folders, "mps")


class Spoiled:
    """Gives a number and a place, of which `spoil` changes those of the inputs that it `hits`."""

    device = "mps"

    def __init__(self, hits=lambda _: False, spoil=(0, 0)):
        self.hits, self.spoil = hits, np.array(spoil)

    def tokenize(self, inputs):
        return inputs

    def compute(self, batch):
        return np.array([0.3 + (self.spoil if self.hits(each) else np.zeros(2)) for each in batch])


def has_a_long_text(texts):
    return max(map(len, texts)) > 200


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize(
    ("model", "texts", "has_spans", "stops"),
    [
        (Spoiled(has_a_long_text, (0.6, 0)), 1, False, True),
        (Spoiled(has_a_long_text, (0.6, 0)), 3, True, True),
        (Spoiled(lambda texts: texts[0] == "No", (0.6, 0)), 2, False, True),
        (Spoiled(lambda texts: texts[0] == "No", (0.1, 0)), 3, True, False),
        (Spoiled(lambda texts: texts[0] == "No", (np.nan, 0)), 3, True, True),
        (Spoiled(lambda _: True, (0, 7)), 2, False, False),
    ],
)
def test_only_a_flipped_span_or_a_place_may_differ(model, texts, has_spans, stops, fast):
    with pytest.raises(ModelError, match="differ") if stops else nullcontext():
        require_same_values(
            model, Spoiled(), texts=texts, numbers=1, fast=fast, has_spans=has_spans
        )


def test_a_language_models_attention_is_also_tried_with_a_mask(tmp_path):
    network = loading.load_language_model(llama(tmp_path), "cpu").bfloat16()
    attend = functional.scaled_dot_product_attention

    class WrongWithAMask(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            result = func(*args, **kwargs or {})
            is_masked = func is attend and kwargs.get("attn_mask") is not None
            return result + 3 if is_masked and result.dtype == torch.bfloat16 else result

    with WrongWithAMask(), pytest.raises(ModelError, match="values on cuda differ"):
        loading.require_same_operations(network, "cuda")


def test_a_language_model_stops_if_an_operation_differs_from_the_cpus(tmp_path):
    network = loading.load_language_model(llama(tmp_path), "cpu").bfloat16()
    loading.require_same_operations(network, "cuda")
    with (
        Attention(lambda query: query.dtype == torch.bfloat16 and query.shape[2] <= 8),
        pytest.raises(ModelError, match="values on cuda differ"),
    ):
        loading.require_same_operations(network, "cuda")
    network.half().model.norm.weight.data.fill_(60_000)
    with pytest.raises(ModelError, match=r"no numbers in torch\.float16"):
        loading.require_same_operations(network, "cuda")


@pytest.mark.parametrize("device", GPUS)
@pytest.mark.parametrize("fast", [False, True])
def test_sound_models_pass_on_a_real_device(tmp_path, device, fast):
    folders = {"weights": tiny_models.classifier(tmp_path / "classifier", **WIDE_HEADS)}
    assert load_model("classifier", folders, device, fast).device == device
    folder = llama(tmp_path / "llama", dtype="bfloat16", **WIDE_HEADS)
    is_old = (
        device == "cuda" and not torch.version.hip and torch.cuda.get_device_capability() < (8,)
    )
    expected = torch.float16 if is_old else torch.bfloat16
    assert loading.load_language_model(folder, device).dtype == expected


@pytest.mark.parametrize(
    ("is_native", "expected"), [(True, torch.bfloat16), (False, torch.float16)]
)
@pytest.mark.parametrize(
    "config", [LlamaConfig(dtype="bfloat16"), Gemma3Config(text_config={"dtype": "bfloat16"})]
)
def test_emulated_bfloat16_is_not_chosen(tmp_path, monkeypatch, config, is_native, expected):
    config.save_pretrained(tmp_path)
    asked = {}

    def load(*_, **settings):
        asked.update(settings)
        return None, {"missing_keys": []}

    def supports(including_emulation=True):
        return is_native or including_emulation

    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", supports)
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", load)
    monkeypatch.setattr(loading, "find_spec", bool)
    monkeypatch.setattr(loading, "require_same_operations", lambda _, at: asked.update(checked=at))
    loading.load_language_model(tmp_path, "cuda", four_bit=True)
    assert asked["checked"] == "cuda"
    assert asked["dtype"] == asked["quantization_config"].bnb_4bit_compute_dtype == expected
