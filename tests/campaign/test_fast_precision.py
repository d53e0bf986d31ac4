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
from detoxeval.cli.app import app

WORDS = ["".join(letters) for letters in itertools.product("abcdefgh", repeat=3)]


def texts(seed):
    """Drawn alike for every seed, so that some of a row's texts get all but the same value."""
    chance = np.random.default_rng(list(seed.encode()))
    return [" ".join(chance.choice(WORDS, 3)) for _ in range(400)]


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
    campaign.configure(precision="fast", device="cpu")
    return campaign


def sta(campaign, team):
    campaign.update()
    return campaign.table("segments.parquet").filter(team=team)["sta"].to_numpy()


def test_sta_stays_close_and_a_copy_ties_with_its_source(real):
    fast, copies = sta(real, "mad"), sta(real, "bad")
    assert "fast" in real.record()["protocol"]
    real.configure(precision="exact")
    assert 0 < np.median(np.abs(fast - sta(real, "mad"))[fast < 1]) < 0.01 and copies.min() >= 0.5


@pytest.mark.slow
def test_a_score_depends_on_no_other_team_and_no_earlier_exact_run(real, tmp_path):
    alone = real.copy(tmp_path / "alone")
    (alone.root / "submissions/bad.tsv").unlink()
    real.submit("rad", answers("rad"))
    real.configure(precision="exact", shards=3)
    real.update()
    real.configure(precision="fast")
    np.testing.assert_allclose(sta(real, "mad"), sta(alone, "mad"), atol=1e-6)


@pytest.mark.slow
def test_the_api_agrees_with_the_campaign(real, fake_models):
    sources, references, _ = map(list, zip(*ROWS, strict=True))
    outputs = [output for _, output, _ in answers("mad")]
    scorer = Scorer(config=real.root / "config/config.yaml")
    scored = scorer.score(sources, outputs, references, languages="en")
    np.testing.assert_allclose(scored["sta"], sta(real, "mad"), atol=1e-6)


@pytest.mark.slow
def test_a_platforms_worker_agrees_with_the_campaign(real, fake_models, tmp_path):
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
    words = ["scoring-program", str(given), str(scores), "--config", str(config)]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    assert json.loads((scores / "scores.json").read_text())["en"] == pytest.approx(expected)
    assert "fast" in (scores / "detailed_results.html").read_text()
