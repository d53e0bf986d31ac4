"""A GPU that cannot be used, and memory that runs out. There is no real GPU in these."""

import pytest
import torch
from support import tiny_models

from detoxeval.config.schema import Config
from detoxeval.core.errors import ModelError
from detoxeval.models.kinds import load_model
from detoxeval.models.runtime import describe_device, find_device
from detoxeval.scoring.inference import compute_batches

TOO_OLD = "The NVIDIA driver on your system is too old (found version 12020)"


@pytest.fixture
def old_driver(monkeypatch):
    """As torch behaves on one: it reports no GPU, and says why only when told to use it."""

    def refuse(*_, **__):
        raise RuntimeError(f"{TOO_OLD}.\nMore advice.")

    for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SLURM_GPUS_ON_NODE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch, "ones", refuse)


@pytest.mark.parametrize("variable", ["CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS"])
def test_a_job_that_was_given_a_gpu_does_not_settle_for_the_cpu(old_driver, monkeypatch, variable):
    monkeypatch.setenv(variable, "0")
    with pytest.raises(ModelError, match=r"was given a GPU.*too old.*device: cpu"):
        find_device("auto")
    assert TOO_OLD in describe_device("auto")
    assert find_device("cpu") == "cpu"


@pytest.mark.parametrize("hidden", ["", "-1", "NoDevFiles"])
def test_a_job_that_was_given_none_takes_the_cpu(old_driver, monkeypatch, hidden):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", hidden)
    assert find_device("auto") == "cpu"


def test_a_machines_idle_gpu_is_pointed_out(old_driver, monkeypatch, tmp_path, caplog):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-1\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_device("auto") == "cpu" and TOO_OLD in caplog.text
    assert f"CANNOT use it: {TOO_OLD}" in describe_device("auto")


def test_fast_precision_on_a_mac_is_planned_for_its_gpu(monkeypatch):
    config = Config(protocol="pan2025", test_set="t", submissions="s", precision="fast")
    on_cpu = config.model_copy(update={"device": "cpu"})
    on_mps = config.model_copy(update={"device": "mps"})
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    chosen = [each.arithmetic("embedder") for each in (config, on_mps, on_cpu)]
    assert chosen[0] == chosen[1] != chosen[2]


def exhaust_the_cpu():
    torch.empty(2**60, dtype=torch.uint8)


def exhaust_mps():
    raise RuntimeError("MPS backend out of memory (MPS allocated: 9.00 GB)")


def break_otherwise():
    raise RuntimeError("shapes cannot be multiplied")


@pytest.mark.parametrize("fail", [exhaust_the_cpu, exhaust_mps, break_otherwise])
def test_only_a_lack_of_memory_halves_the_batch(tmp_path, fail):
    model = load_model("classifier", {"weights": tiny_models.classifier(tmp_path)}, "cpu")
    tokens = model.tokenize([(letter,) for letter in "abcd"])
    model.network.register_forward_pre_hook(lambda _, given: fail() if given[0][2:] else None)
    if fail is break_otherwise:
        with pytest.raises(ModelError, match="batch of 4 inputs"):
            list(compute_batches(model, [tokens], "tiny"))
    else:
        assert len(dict(compute_batches(model, [tokens], "tiny"))[0]) == 4
