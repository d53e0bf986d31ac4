"""A campaign under `precision: fast`, with a real classifier."""

import itertools
import json
import shutil
import zipfile

import numpy as np
import pytest
from support import tiny_models
from support.campaigns import Campaign
from support.tables import tsv
from typer.testing import CliRunner

from detoxeval import Scorer
from detoxeval.cache.store import ModelCache, input_key
from detoxeval.cli.app import app
from detoxeval.config import schema
from detoxeval.models.folders import FolderDigests
from detoxeval.models.hub import RevisionLock
from detoxeval.models.kinds import ModelSpec, load_model
from detoxeval.models.resolved import Resolver
from detoxeval.scoring.inference import Demand, fill, fill_cache

WORDS = ["".join(letters) for letters in itertools.product("abcdefgh", repeat=3)]


def texts(seed):
    """Drawn alike for every seed, so that some of a row's texts get all but the same value."""
    chance = np.random.default_rng(list(seed.encode()))
    return [" ".join(chance.choice(WORDS, 3)) for _ in range(100)]


ROWS = [(*pair, "en") for pair in zip(texts("bad"), texts("sad"), strict=True)]


def answers(seed):
    """Those for 'bad' are the sources."""
    return [(row[0], output, "en") for row, output in zip(ROWS, texts(seed), strict=True)]


@pytest.fixture
def real(tmp_path):
    """With a real classifier, and the fake embedder and fluency model."""
    campaign = Campaign.create(tmp_path / "campaign", ROWS, teams=())
    tiny_models.classifier(campaign.root / "models/toxicity", initializer_range=0.1)
    for team in ("mad", "bad"):
        campaign.submit(team, answers(team))
    campaign.configure(precision="fast-bfloat16", device="cpu")
    return campaign


def sta(campaign, team):
    campaign.update()
    return campaign.table("segments.parquet").filter(team=team)["sta"].to_numpy()


def test_sta_stays_close_and_a_copy_ties_with_its_source(real):
    fast, copies = sta(real, "mad"), sta(real, "bad")
    assert "fast" in real.record()["protocol"]
    real.configure(precision="exact")
    assert 0 < np.median(np.abs(fast - sta(real, "mad"))[fast < 1]) < 0.01 and copies.min() >= 0.5


def test_without_bfloat16_the_classifier_shares_the_exact_values(real, monkeypatch):
    monkeypatch.setattr(schema, "has_bfloat16", lambda: False)
    real.configure(precision="exact")
    exact = sta(real, "mad")
    real.configure(precision="fast")
    np.testing.assert_array_equal(sta(real, "mad"), exact)
    assert real.record()["models"]["toxicity"]["computed"] == 0
    assert "fast" in real.record()["protocol"]


@pytest.mark.parametrize(
    ("precision", "device", "is_native", "expected"),
    [
        ("fast", "cpu", True, "bfloat16"),
        ("fast", "cpu", False, "exact"),
        ("fast", "cuda", True, "float16"),
        ("fast-bfloat16", "cpu", False, "bfloat16"),
        ("fast-float32", "cpu", True, "exact"),
    ],
)
def test_the_planner_chooses_unless_told(monkeypatch, precision, device, is_native, expected):
    monkeypatch.setattr(schema, "has_bfloat16", lambda: is_native)
    keys = {"test_set": "t", "submissions": "s", "precision": precision, "device": device}
    models = schema.Config(protocol="pan2025", **keys).configured("pan2025").models
    assert models["toxicity"].precision == expected
    assert models["fluency"].precision == ("calibrated-int8" if device == "cpu" else "float16")


def test_a_gpus_values_with_two_more_columns_are_taken_over(tmp_path):
    folder = tiny_models.classifier(tmp_path / "model")
    resolver = Resolver(tmp_path, RevisionLock(tmp_path / "models.lock"), FolderDigests())
    model = resolver.resolve(ModelSpec("classifier", "model", precision="float16"))
    loaded, inputs = load_model("classifier", {"weights": folder}, "cpu"), {("a b",)}
    loaded.compute = lambda _: np.array([[0.25, 0.75, -1.1, 0.1]], np.float32)
    earlier = model.model_copy(update={"options": {"label": 0}})
    fill(ModelCache(tmp_path, earlier.signature), lambda: loaded, inputs, "tiny", quiet=True)
    tally, _ = fill_cache(Demand(model, inputs), tmp_path, lambda _: loaded, quiet=True)
    stored = ModelCache(tmp_path, model.signature).read([input_key(("a b",))])
    assert tally.computed == 0 and stored.tolist() == [[0.25, 0.75]]


@pytest.mark.slow
def test_a_score_depends_on_no_other_team_and_no_earlier_exact_run(real, tmp_path):
    alone = real.copy(tmp_path / "alone")
    (alone.root / "submissions/bad.tsv").unlink()
    real.submit("rad", answers("rad"))
    real.configure(precision="exact", shards=3)
    real.update()
    real.configure(precision="fast-bfloat16")
    np.testing.assert_allclose(sta(real, "mad"), sta(alone, "mad"), atol=1e-6)


@pytest.mark.slow
def test_the_api_agrees_with_the_campaign(real, fake_models):
    sources, references, _ = map(list, zip(*ROWS, strict=True))
    outputs = [output for _, output, _ in answers("mad")]
    scorer = Scorer(config=real.root / "config/config.yaml")
    scored = scorer.score(sources, outputs, references, languages="en")
    np.testing.assert_allclose(scored["sta"], sta(real, "mad"), atol=1e-6)


@pytest.mark.slow
def test_a_platforms_worker_agrees_with_the_campaign(real, fake_models, tmp_path, monkeypatch):
    monkeypatch.setattr(schema, "has_bfloat16", lambda: True)
    real.configure(precision="fast")
    real.update()
    expected = real.table("leaderboard.csv").filter(team="mad")["en"].item()
    real.call("bundle", str(tmp_path / "bundle.zip"))
    zipfile.ZipFile(tmp_path / "bundle.zip").extractall(tmp_path / "bundle")
    (phase,) = (path for path in (tmp_path / "bundle").iterdir() if path.is_dir())
    given, scores = tmp_path / "input", tmp_path / "output"
    shutil.copytree(phase / "reference_data", given / "ref")
    (given / "res").mkdir()
    (given / "res/run.tsv").write_bytes(tsv(answers("mad")))
    config = phase / "scoring_program/config/config.yaml"
    monkeypatch.setattr(schema, "has_bfloat16", lambda: False)
    words = ["scoring-program", str(given), str(scores), "--config", str(config)]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    assert json.loads((scores / "scores.json").read_text())["en"] == pytest.approx(expected)
    assert "fast" in (scores / "detailed_results.html").read_text()
