"""The package of docs/extending.md, installed as that page says."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest
import yaml
from support.campaigns import DETOXEVAL
from support.tables import HEADER, answers, make_rows, tsv

pytestmark = [pytest.mark.slow, pytest.mark.workflow, pytest.mark.xdist_group("extending")]

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text()
FENCED = re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
BLOCKS = dict(reversed(FENCED))  # The first of each language.
ROWS = make_rows()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extension")
    (folder / "wordcheck").mkdir()
    for text in (BLOCKS["toml"], BLOCKS["python"]):
        (folder / text.splitlines()[0].removeprefix("# ")).write_text(text)
    pip = [sys.executable, "-m", "pip", "--quiet", "install", "--target", "site", "./wordcheck"]
    subprocess.run(pip, cwd=folder, check=True)
    return folder / "site"


@pytest.fixture
def extended(campaign, site):
    campaign.env["PYTHONPATH"] += f"{os.pathsep}{site}"
    campaign.write("words/words.txt", b"rude\nbeta\n")
    campaign.configure(**yaml.safe_load(BLOCKS["yaml"]), models=None)
    return campaign


def test_its_protocol_reaches_the_tables_the_report_and_the_commands(extended, site):
    extended.submit("silent", [(ROWS[0][0], "", "en"), *answers(ROWS[1:], "alpha")])
    extended.run("figures")
    assert (extended.results / "summary.csv").read_text().startswith(BLOCKS["text"])
    segments = extended.table("segments.parquet")
    first = (
        segments.filter(row=0).select("team", "clean", "kept", "j", "length").rows_by_key("team")
    )
    # "rude en remark 0" and "beta en remark 0" have 13 of their 16 letters in common.
    assert first["beta"] == [pytest.approx((0.5, 13 / 16, (13 / 32) ** 0.5, 1))]
    assert first["silent"] == [(0, 0, 0, 10)]
    assert extended.table("scores/beta/en/kept.parquet")["kept"][0] == 13 / 16
    for name in ("tables/appendix.tex", "report.html", "feedback/alpha.html", "public/report.html"):
        text = (extended.results / name).read_text()
        assert all(word in text for word in ("wordcheck", "CLEAN", "KEPT")), name
        assert not re.search(r"\b(STA|SIM|FL)\b", text), name
    assert "LENGTH (lower is better)" in (extended.results / "tables/appendix.tex").read_text()

    score = (
        "score submissions/beta.tsv --test-set test.tsv --protocol wordcheck --metric length --json"
    )
    env = extended.env | {"XDG_CACHE_HOME": str(extended.root / "user")}
    printed = subprocess.check_output([*DETOXEVAL, *score.split()], cwd=extended.root, env=env)
    summary = extended.table("summary.csv").filter(team="beta", lang="en")
    assert json.loads(printed)["languages"]["en"] == summary.drop("team", "lang", "protocol").row(
        0, named=True
    )

    labels = [("alpha", *row, at % 2, 1, 1) for at, row in enumerate(answers(ROWS, "alpha"))]
    header = ("team", *HEADER, "content_score", "toxic_pairwise_score", "fluency_score")
    extended.write("labels.tsv", tsv(labels, header))
    extended.configure(human_labels="labels.tsv")
    source = site / "wordcheck.py"
    source.write_text(source.read_text().replace('pl.col("overlap")', 'pl.col("overlap") / 2'))
    extended.run("meta_eval")
    assert "sim" in (extended.results / "meta_eval/correlations.csv").read_text()
    assert extended.table("segments.parquet")["kept"].equals(
        segments.select(pl.col("kept") / 2)["kept"]
    )


def test_a_bundle_holds_its_default_model(extended):
    extended.run(str(extended.root / "bundle.zip"), command="bundle")
    names = zipfile.ZipFile(extended.root / "bundle.zip").namelist()
    assert any(name.endswith("scoring_program/models/0/words.txt") for name in names)
