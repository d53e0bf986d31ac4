"""Which files are downloaded, and that they are held to the hashes that the hub gave."""

import hashlib

import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file
from support import tiny_models
from support.hub_server import COMMIT, hub_server

from detoxeval.core.errors import ModelError
from detoxeval.core.files import files_under
from detoxeval.models import folders, hub
from detoxeval.models.hub import describe_model
from detoxeval.models.kinds import KINDS
from detoxeval.models.resolved import ModelFiles, ResolvedModel

WEIGHTS, SETTINGS = bytes(range(256)) * 8, b"{}\n"
HASHES = {
    "model.safetensors": (WEIGHTS, hashlib.sha256(WEIGHTS).hexdigest()),
    "config.json": (SETTINGS, "0967ef424bce6791893e9a57bb952f80fd536e93"),  # As git gives it.
}
MODEL = ResolvedModel(kind="embedder", sources={"weights": ModelFiles(name="a/b", revision="c")})


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    """Laid out as the hub's client does it."""
    folder = tmp_path / "snapshot"
    folder.mkdir()
    for name, (data, hashed) in HASHES.items():
        (tmp_path / hashed).write_bytes(data)
        (folder / name).symlink_to(f"../{hashed}")
    monkeypatch.setattr(hub, "_listed_files", lambda *_: folder)
    monkeypatch.setattr(hub, "_listing", lambda *_: list(HASHES))
    monkeypatch.setattr(hub, "resolve", lambda *_: "c")
    monkeypatch.setattr(folders, "_SETTLED_NS", -1)
    return folder


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("model.safetensors", bytes(100) + WEIGHTS[100:]),
        ("model.safetensors", WEIGHTS[:-1]),
        ("config.json", b"[]\n"),
    ],
    ids=["zeroed", "cut", "settings"],
)
def test_a_damaged_file_is_named_by_a_run_and_by_doctor(snapshot, tmp_path, name, data):
    assert describe_model("a/b", None, tmp_path) == "downloaded"
    (snapshot / name).write_bytes(data)
    with pytest.raises(ModelError, match=f"{name} is damaged"):
        MODEL.fetch(tmp_path / "memos")
    assert f"{name} is damaged" in describe_model("a/b", None, tmp_path)


def test_a_file_is_read_once_until_it_changes(snapshot, tmp_path, monkeypatch):
    MODEL.fetch(tmp_path / "memos")
    with monkeypatch.context() as patched:
        patched.delattr(hashlib, "file_digest")
        assert MODEL.fetch(tmp_path / "memos") == {"weights": snapshot}
    (snapshot / "model.safetensors").write_bytes(WEIGHTS[:-1])
    with pytest.raises(ModelError, match="is damaged"):
        MODEL.fetch(tmp_path / "memos")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """The folder that a scripted hub serves as any model."""
    (folder := tmp_path / "repository").mkdir()
    with hub_server(folder) as address:
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        settings = {"ENDPOINT": address, "HUGGINGFACE_CO_URL_TEMPLATE": template}
        settings |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": False}
        for name, value in settings.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        monkeypatch.setattr(hub, "resolve", lambda *_: COMMIT)
        yield folder


def put(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


@pytest.mark.parametrize(
    ("kind", "needed", "others", "home"),
    [
        ("xcomet-lite", "pytorch_model.bin", "README.md", ""),
        ("xcomet-lite", "final/pytorch_model.bin", "README.md", "final"),
        ("classifier", "config.json a[1].safetensors", "pytorch_model.bin old/a.safetensors", ""),
        ("judge", "config.json model-1.safetensors", "consolidated.safetensors", ""),
        ("classifier", "best/config.json best/pytorch_model.bin", "best/training_args.bin", "best"),
        ("embedder", "modules.json 0_BERT/config.json 0_BERT/a.bin", "openvino/a.bin", ""),
        ("comet", "hparams.yaml checkpoints/model.ckpt", "checkpoints/other.ckpt", ""),
    ],
)
def test_the_hubs_list_decides_what_is_fetched(repository, tmp_path, kind, needed, others, home):
    put(repository, f"{needed} {others}")
    weights = KINDS[kind].weights
    assert describe_model("a/b", None, tmp_path, weights) == "reachable"
    folder, root = (
        hub.fetch("a/b", COMMIT, weights),
        tmp_path / "hub/models--a--b/snapshots" / COMMIT,
    )
    assert folder == root / home and set(files_under(root)) == set(needed.split())
    assert describe_model("a/b", None, tmp_path, weights) == "downloaded"
    huggingface_hub.constants.HF_HUB_OFFLINE = True
    assert hub.fetch("a/b", COMMIT, weights) == folder


@pytest.mark.parametrize(
    "files",
    [
        "model.gguf",
        "config.json onnx/model.onnx",
        "2_Dense/config.json 2_Dense/model.safetensors modules.json",
    ],
)
def test_a_repository_without_fitting_files_is_named_by_a_run_and_by_doctor(
    repository, tmp_path, files
):
    put(repository, files)
    weights, listed = KINDS["classifier"].weights, files.replace(" ", ", ")
    with pytest.raises(ModelError, match=rf"no \*.safetensors or \*.bin for .*'a/b'.*{listed}"):
        hub.fetch("a/b", COMMIT, weights)
    assert describe_model("a/b", None, tmp_path, weights).startswith("NOT usable. The hub gives no")


def test_an_embedder_whose_dense_layer_alone_is_a_pickle_loads(repository):
    safe = tiny_models.embedder(repository) / "2_Dense/model.safetensors"
    torch.save(load_file(safe), safe.with_name("pytorch_model.bin"))
    safe.unlink()
    files = ModelFiles(name="a/b", revision=COMMIT)
    resolved = ResolvedModel(kind="embedder", sources={"weights": files})
    model = resolved.load(resolved.fetch(), "cpu")
    assert model.compute(model.tokenize([("a",)])).shape == (1, 16)
