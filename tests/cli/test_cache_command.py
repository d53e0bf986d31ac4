import os
import shutil

import pytest
from typer.testing import CliRunner

from detoxeval.cli.app import app
from detoxeval.core.errors import DetoxevalError


def cache(campaign, *arguments):
    command = ["cache", "-d", str(campaign.root), *arguments]
    return CliRunner().invoke(app, command, catch_exceptions=False).output


def signature(campaign, role):
    return campaign.record()["models"][role]["signature"]


def test_each_model_is_listed_with_its_inputs(scored):
    (line,) = (line for line in cache(scored).splitlines() if "models/fluency" in line)
    assert line.split()[0] == signature(scored, "fluency")[:8] and line.split()[2] == "36"


def test_pruning_takes_damage_and_leftovers_and_nothing_else(scored):
    folder = f"cache/{signature(scored, 'toxicity')}"
    scored.write(f"{folder}/.{'1' * 32}.detoxeval-unfinished", b"x")
    scored.write("cache/notes/keep.damaged", b"x")
    kept = set((scored.root / "cache").rglob("*"))
    scored.write(f"{folder}/{'0' * 32}.parquet", b"x")
    os.utime(scored.write(f"{folder}/.{'2' * 32}.detoxeval-unfinished", b"x"), (0, 0))
    cache(scored, "prune")
    assert set((scored.root / "cache").rglob("*")) == kept


def test_models_are_pruned_by_name_or_as_unused(scored):
    scored.configure(protocol="pan2024")
    assert "models/fluency" not in cache(scored, "prune", "--unused")
    left = cache(scored, "prune", "--model", signature(scored, "toxicity")[:8])
    assert "models/toxicity" not in left and "models/similarity" in left
    with pytest.raises(DetoxevalError, match="0 signatures begin with 'xyz'"):
        cache(scored, "prune", "--model", "xyz")


def test_a_model_that_no_campaign_is_known_to_use_is_kept(scored):
    shutil.rmtree(scored.root / "cache/.detoxeval")
    scored.configure(protocol="pan2024")
    text = cache(scored, "prune", "--unused")
    assert "no record says who uses them" in text and "models/fluency" in text
