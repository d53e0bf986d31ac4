"""A downloaded model is held to the hashes with which the hub served it."""

import hashlib

import pytest

from detoxeval.core.errors import ModelError
from detoxeval.models import folders, hub
from detoxeval.models.hub import describe_model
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
    monkeypatch.setattr(hub, "fetch", lambda *_: folder)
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
