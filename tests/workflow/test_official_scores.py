"""End to end with real models, against values from the official evaluator's own classes."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.campaigns import Campaign

pytestmark = [pytest.mark.workflow, pytest.mark.hub]

CHECKOUT = Path(__file__).parents[2]


def test_the_stand_in_campaign_with_and_without_references(shared, tmp_path):
    golden, xcomet = shared / "golden/standin", str(shared / "golden/xcomet_standin")
    campaign = Campaign(tmp_path / "campaign").with_real_models()
    test_set = pl.read_csv(golden / "test.tsv", separator="\t", infer_schema=False)
    campaign.write("bare.csv", test_set.drop("neutral_sentence").write_csv().encode())
    files = {"with": str(golden / "test.tsv"), "without": "bare.csv"}
    campaign.configure(
        protocol="pan2025",
        test_sets={
            name: {"test_set": path, "submissions": str(golden / "submissions")}
            for name, path in files.items()
        },
        models={
            "toxicity": {
                "name": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
                "neutral_label": 1,
            },
            "similarity": {"name": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"},
            "fluency": {"name": xcomet, "encoder": xcomet},
        },
    )
    campaign.update()
    expected = pl.read_csv(golden / "expected.tsv", separator="\t")
    decided = (expected["near_tie"] == 0).to_numpy()
    for name, suffix in (("with", ""), ("without", "_noref")):
        ours = campaign.table(f"{name}/pan2025/segments.parquet").filter(team="system")
        gap = {
            metric: np.abs(ours[metric] - expected[metric.upper() + suffix]).to_numpy()
            for metric in ("sta", "sim", "fl", "j")
        }
        # In one row a span's label wins by only 2e-6, so another processor may decide it otherwise.
        agreed = gap["fl"] < 1e-5
        assert (~agreed).sum() <= 1
        assert gap["sim"].max() < 1e-5
        assert gap["sta"][decided].max() < 1e-5
        assert gap["j"][decided & agreed].max() < 1e-5
    assert "distilbert" in (campaign.root / "config/models.lock").read_text()


def test_the_checkout_scores_the_example_under_lite2(example, tmp_path):
    shutil.copytree(example / "cache", tmp_path / "cache")
    for name in ("workflow", "config", "resources"):
        shutil.copytree(CHECKOUT / name, tmp_path / name)
    for name in ("Snakefile", "profiles"):
        shutil.copy(CHECKOUT / name, tmp_path / name, follow_symlinks=False)
    command = [sys.executable, "-m", "snakemake", "--cores", "all"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "not comparable with official scores" in done.stdout
    board = pl.read_csv(tmp_path / "results/leaderboard.csv")
    j = dict(board.select("team", "AvgP").rows())
    assert board.width == 4 + 15 + 1
    assert j["Human References"] > j["careful"] > j["baseline_duplicate"]
    assert j["careful"] > 2 * max(j["anglophone"], j["evasive"])
