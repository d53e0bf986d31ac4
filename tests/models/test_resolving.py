"""From a model's name to a signature, through the lock file."""

import huggingface_hub
import pytest

from detoxeval.core.errors import ConfigError, ModelError, StorageError
from detoxeval.models import hub
from detoxeval.models.folders import FolderDigests
from detoxeval.models.hub import RevisionLock
from detoxeval.models.kinds import BFLOAT16, EXACT, ON_A_CPU, ON_A_GPU, ModelSpec
from detoxeval.models.resolved import Resolver


@pytest.fixture(autouse=True)
def no_settings_on_the_hub(monkeypatch, tmp_path):
    monkeypatch.setattr(hub, "fetch", lambda *_: tmp_path)


def resolve(root, name="org/model", **keys):
    resolver = Resolver(root, RevisionLock(root / "models.lock"), FolderDigests())
    model = resolver.resolve(ModelSpec("classifier", name, **keys))
    resolver.save()
    return model


def test_a_locked_model_does_not_follow_the_hub(tmp_path, monkeypatch):
    monkeypatch.setattr(hub, "resolve", lambda *_: "a" * 40)
    first = resolve(tmp_path)
    monkeypatch.setattr(hub, "resolve", lambda *_: "b" * 40)
    assert resolve(tmp_path) == first
    (tmp_path / "models.lock").unlink()
    assert resolve(tmp_path).signature != first.signature


def test_name_revision_and_tokenizer_each_change_the_signature(tmp_path, monkeypatch):
    monkeypatch.setattr(hub, "resolve", lambda _, revision: ("b" if revision else "a") * 40)
    variants = [{}, {"revision": "v2"}, {"revision": "c" * 40}, {"tokenizer": "org/other"}]
    signatures = {resolve(tmp_path, **keys).signature for keys in [*variants, {"name": "a/b"}]}
    assert len(signatures) == 5


def test_a_corrected_model_keeps_its_signature_once_its_files_are_gone(tmp_path, monkeypatch):
    def refuse(*_):
        raise ModelError("offline")

    (tmp_path / "config.json").write_text('{"model_type": "xlm-roberta"}')
    first = resolve(tmp_path, revision="a" * 40)
    monkeypatch.setattr(hub, "fetch", refuse)
    assert resolve(tmp_path, revision="a" * 40).signature == first.signature
    assert first.signature != first.uncorrected.signature


def test_a_folder_is_known_by_its_content_and_not_by_its_place(tmp_path):
    for name, content in (("one", "x"), ("two", "x"), ("three", "y")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "weights").write_text(content)
    one, two, three = (resolve(tmp_path, name).signature for name in ("one", "two", "three"))
    assert one == two != three


def test_a_model_that_cannot_be_fetched_is_named_with_the_ways_out(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError("403 Forbidden")

    monkeypatch.setattr(huggingface_hub, "resolve_revision", refuse)
    with pytest.raises(
        ModelError, match=r"(?s)'org/model'.*403 Forbidden.*folder.*protocol: lite2"
    ):
        resolve(tmp_path)


def test_a_mistyped_folder_is_not_looked_for_on_the_hub(tmp_path):
    with pytest.raises(ModelError, match="is not a folder"):
        resolve(tmp_path, "./absent")


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("{", ConfigError),
        ('{"format": 1, "revisions": {"org/model@main": "main"}}', ConfigError),
        ('{"format": 2, "revisions": {}}', StorageError),
    ],
)
def test_an_unusable_lock_file_is_an_error_and_is_kept(tmp_path, content, error):
    (tmp_path / "models.lock").write_text(content)
    with pytest.raises(error, match=r"models\.lock"):
        resolve(tmp_path)
    assert (tmp_path / "models.lock").read_text() == content


def test_each_precision_has_its_own_signature_and_none_has_that_of_format_1(tmp_path):
    def signatures(kind):
        resolver = Resolver(tmp_path, RevisionLock(tmp_path / "models.lock"), FolderDigests())
        specs = (
            ModelSpec(kind, ".", precision=each)
            for each in (EXACT, BFLOAT16, ON_A_CPU, ON_A_GPU, "int8", "half")
        )
        return {resolver.resolve(spec).signature for spec in specs}

    assert [len(signatures(kind)) for kind in ("embedder", "classifier", "pooler")] == [6, 6, 1]
