"""The `unbabel-comet` back end, and that library as a check of the native XCOMET-lite."""

import json
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import tiny_models
from support.campaigns import Campaign
from support.optional import unavailable
from support.tables import tsv
from transformers import AutoModel

from detoxeval.core.errors import ModelError
from detoxeval.models.comet import VARIABLE, find_python
from detoxeval.models.kinds import load_model

pytestmark = [pytest.mark.comet, pytest.mark.xdist_group("comet")]

TESTS = Path(__file__).parents[1]
TRIPLES = [
    ("please stop", "stop it you fool", "kindly stop"),
    ("that is wrong", "that is rubbish", "that is not right"),
    ("so " * 400, "be quiet", "hush"),
]


@pytest.fixture(scope="module")
def python():
    try:
        return find_python()
    except ModelError:
        unavailable("COMET is not tested: run `detoxeval setup-comet` first.")


@pytest.fixture(scope="module")
def built(python, tmp_path_factory):
    root = tmp_path_factory.mktemp("comet")
    tiny_models.save_network(root / "encoder", AutoModel, "xlm-roberta")
    special = tiny_models.SPECIAL | {
        "bos_token": "[CLS]",
        "eos_token": "[SEP]",
        "mask_token": "[UNK]",
    }
    (root / "encoder/tokenizer_config.json").write_text(json.dumps(special))
    (root / "triples.json").write_text(json.dumps(TRIPLES))
    subprocess.run([python, "-I", TESTS / "support/comet_checkpoints.py", root], check=True)
    return root


def expected(built, case):
    return json.loads((built / "expected.json").read_text())[case]


def load(built, name):
    return load_model("comet", {"weights": built / name, "encoder": built / "encoder"}, "cpu")


@pytest.mark.workflow
def test_a_campaign_takes_its_fluency_from_a_checkpoint_and_caches_it(built, tmp_path):
    rows = [(source, reference, "en") for _, source, reference in TRIPLES]
    rows += [(source, "", "de") for _, source, _ in TRIPLES]
    campaign = Campaign.create(tmp_path / "campaign", rows, teams=())
    outputs = [output for output, *_ in TRIPLES] * 2
    campaign.submit("one", [(s, o, lang) for (s, _, lang), o in zip(rows, outputs, strict=True)])
    fluency = {"name": str(built / "xcomet"), "kind": "comet"}
    campaign.configure(models=campaign.config["models"] | {"fluency": fluency})
    assert "9 inputs on cpu: 100%" in campaign.run().text
    scores = campaign.table("segments.parquet").filter(team="one")["fl"]
    library = expected(built, "xcomet mt src ref") + expected(built, "xcomet mt src")
    np.testing.assert_allclose(scores, library, atol=1e-5)
    campaign.env[VARIABLE] = "/absent"
    campaign.write("submissions/two.tsv", (campaign.root / "submissions/one.tsv").read_bytes())
    campaign.update()
    campaign.write("submissions/three.tsv", tsv([(s, "new", lang) for s, _, lang in rows]))
    assert f"{VARIABLE} is /absent" in campaign.update(code=1).text


def test_a_regression_model_gives_the_librarys_scores_and_needs_references(built):
    model = load(built, "regression")
    tokens = model.tokenize(TRIPLES)
    library = expected(built, "regression mt src ref")
    np.testing.assert_allclose(model.compute(tokens)[:, 0], library, atol=1e-5)
    assert list(map(model.at_limit, tokens)) == [False, False, True]
    with pytest.raises(ModelError, match="needs references"):
        model.compute(model.tokenize([("a", "b", None)]))


def test_missing_weights_are_an_error(built):
    with pytest.raises(ModelError, match=r"lacks the weights \['hidden2tag"):
        load(built, "incomplete")


@pytest.mark.parametrize("references", [True, False])
def test_native_xcomet_lite_equals_the_library(python, shared, tmp_path, references):
    folder, campaign = shared / "golden/xcomet_standin", shared / "golden/standin"
    test_set, system = (
        pl.read_csv(campaign / name, separator="\t", infer_schema=False)[-40:]
        for name in ("test.tsv", "submissions/system.tsv")
    )
    given = test_set["neutral_sentence"] if references else [None] * 40
    triples = list(zip(system["neutral_sentence"], test_set["toxic_sentence"], given, strict=True))
    files = (tmp_path / "triples.json", tmp_path / "scores.json")
    files[0].write_text(json.dumps(triples))
    script = TESTS.parent / "benchmarks/library_xcomet.py"
    subprocess.run([python, "-I", script, folder, files[0], "4", files[1]], check=True)
    model = load_model("xcomet-lite", {"weights": folder}, "cpu")
    gaps = abs(
        model.compute(model.tokenize(triples))[:, 0] - json.loads(files[1].read_text())["fl"]
    )
    assert np.sort(gaps)[-2] < 1e-5  # One span label wins by only 2e-6.
