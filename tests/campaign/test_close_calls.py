"""Under `precision: fast`, STA has no jump that 32 bits would not have."""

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
from detoxeval.scoring import close_calls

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


def test_no_row_jumps_and_only_close_texts_are_computed_twice(real, monkeypatch):
    fast, copies = sta(real, "mad"), sta(real, "bad")
    record = real.copy(real.root.parent / "copy").record()
    assert "fast" in record["protocol"]
    effort = record["models"]["toxicity"]
    assert 0 < effort["close_calls"] < 0.9 * effort["computed"]
    assert "Removed" not in real.call("cache", "prune", "--unused")
    real.configure(precision="exact")
    exact = sta(real, "mad")
    assert 0 < np.abs(fast - exact).max() < 0.01 and copies.min() >= 0.5

    # Without the second look, some rows do jump.
    monkeypatch.setattr(close_calls, "_is_close", lambda values: np.zeros(len(values), bool))
    real.configure(precision="fast")
    assert (np.abs(sta(real, "mad") - exact) > 0.2).sum() > 1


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
def test_a_lost_exact_value_is_computed_again(real):
    before = sta(real, "mad")
    fast = real.record()["models"]["toxicity"]["signature"]
    for folder in (real.root / "cache").glob("[!.]*"):
        if folder.name != fast and "toxicity" in (folder / "model.json").read_text():
            real.call("cache", "prune", "--model", folder.name)
    real.submit("again", answers("mad"))
    np.testing.assert_allclose(sta(real, "again"), before, atol=1e-6)
    effort = real.record()["models"]["toxicity"]
    assert effort["computed"] == 0 < effort["close_calls"]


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


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["pan2025-paper", "pan2024"])
def test_other_protocols_with_two_references(real, protocol):
    real.write("more.tsv", tsv(answers("fad")))
    real.configure(protocol=protocol, references=["test.tsv", "more.tsv"], shards=2)
    real.write("sources.tsv", tsv([(row[0], row[2]) for row in ROWS], ("toxic_sentence", "lang")))
    real.configure(test_set="sources.tsv")
    fast = sta(real, "mad")
    real.configure(precision="exact")
    assert np.abs(fast - sta(real, "mad")).max() < 0.01


@pytest.mark.parametrize(
    ("odds", "is_close"),
    [
        ((4.0, -3.0, 5.0), False),
        ((4.0, 4.1, 5.0), True),
        ((4.0, -3.0, 3.9), True),
        ((4.0, 4.0, 4.0), False),  # Equal tokens.
        ((4.0, 4.0, 4.1), True),
        ((1.0, -3.0, 5.0), False),
        ((8.0, -3.0, 8.1), False),  # Either way it scores 0.9998 or more.
        ((8.0, 9.0, 8.1), True),
        ((14.0, 17.0, None), True),  # In 32 bits, both probabilities may be 1.
    ],
)
def test_a_close_row_takes_all_its_values_from_32_bits(tmp_path, odds, is_close):
    known = {name: value for name, value in zip("osr", odds, strict=True) if value is not None}
    keys = [input_key((name,)) for name in known]
    fast, exact = ModelCache(tmp_path, "fast"), ModelCache(tmp_path, "exact")
    values = np.array([[0.5, 0.5, value, 0.1] for value in known.values()], np.float32)
    fast.write(keys, keys, values, [False] * len(keys))
    exact.write(keys, keys, np.full((len(keys), 2), 0.25, np.float32), [False] * len(keys))
    settled = close_calls.settled([tuple(n if n in known else None for n in "osr")], fast, exact)
    chances = [settled[text][0, 0] for text in close_calls.TEXTS[: len(known)]]
    assert chances == [0.25 if is_close else 0.5] * len(known)
