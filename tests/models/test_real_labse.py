"""The one official model that could be had. These skip where it is out of reach."""

import huggingface_hub
import polars as pl
import pytest

from detoxeval.core.errors import ModelError
from detoxeval.models import hub
from detoxeval.models.kinds import KINDS, load_model
from detoxeval.protocols.measures import cosine
from detoxeval.protocols.published import LABSE

pytestmark = [pytest.mark.hub, pytest.mark.xdist_group("labse")]


@pytest.fixture(scope="module")
def labse():
    try:
        return hub.fetch(LABSE.name, hub.resolve(LABSE.name, None), KINDS["embedder"].weights)
    except ModelError as error:
        pytest.skip(str(error).splitlines()[0])


@pytest.fixture(scope="module")
def recorded(shared):
    """Some of the rows that the organisers scored, with their outputs and references."""

    def table(path):
        return pl.read_csv(path, separator="\t").unique("toxic_sentence", keep="none")

    folder, team = shared / "data/russe2022", "anton_alexandrovich"
    values = pl.read_csv(shared / "golden/russe2022_official.tsv", separator="\t")
    outputs = table(folder / f"submissions/{team}.tsv").select(
        "toxic_sentence", output="neutral_sentence"
    )
    rows = values.filter(team=team).join(outputs, "toxic_sentence")
    return rows.join(table(folder / "test.tsv"), "toxic_sentence").sort("toxic_sentence").head(60)


def similarities(model, rows):
    source, output, reference = (
        model.compute(model.tokenize([(text,) for text in rows[column]]))
        for column in ("toxic_sentence", "output", "neutral_sentence")
    )
    return 0.4 * cosine(source, output) + 0.6 * cosine(reference, output)


def test_similarity_equals_the_organisers_record(labse, recorded):
    ours = similarities(load_model("embedder", {"weights": labse}, "cpu"), recorded)
    assert len(ours) == 60 and (recorded["SIM"] - ours).abs().max() < 1e-6


def test_fast_similarity_is_all_but_unbiased(labse, recorded):
    ours = similarities(load_model("embedder", {"weights": labse}, "cpu", fast=True), recorded)
    assert 0 < abs((recorded["SIM"] - ours).mean()) < 0.001


def test_a_hub_that_cannot_list_a_model_is_asked_file_by_file(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise huggingface_hub.errors.OfflineModeIsEnabled("no listing")

    name = "sentence-transformers/all-MiniLM-L6-v2"
    commit, weights = hub.resolve(name, None), KINDS["embedder"].weights
    listed = hub.fetch(name, commit, weights)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.HfApi, "list_repo_tree", refuse)
    assert not (hub.fetch(name, commit) / "model.safetensors").exists()
    by_name = hub.fetch(name, commit, weights)
    assert by_name.is_relative_to(tmp_path)
    models = [load_model("embedder", {"weights": folder}, "cpu") for folder in (listed, by_name)]
    first, second = (model.compute(model.tokenize([("Fine " * 400,)])) for model in models)
    assert (first == second).all()
