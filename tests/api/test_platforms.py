import json
import re
import shlex
import shutil
import zipfile
from datetime import datetime

import polars as pl
import pytest
import yaml
from support.tables import answers, make_rows, tsv

from detoxeval.core.errors import DetoxevalError

ROWS = make_rows()


def unpacked(invoke, platform, tmp_path):
    invoke("bundle", "bundle.zip", "-d", "scored", "--platform", platform, config=())
    zipfile.ZipFile("bundle.zip").extractall("bundle")
    (tmp_path / "app/input/res").mkdir(parents=True)
    (tmp_path / "app/input/res/run.tsv").write_bytes(tsv(answers(ROWS[:8], "alpha")))
    (tmp_path / "app/output").mkdir()
    return yaml.safe_load((tmp_path / "bundle/competition.yaml").read_text())


def work(invoke, scored, tmp_path, command):
    """As on a worker, where the campaign is not. It returns what the workflow made of the run."""
    line = scored.table("leaderboard.csv").filter(team="alpha").row(0, named=True)
    shutil.rmtree(scored.root)
    program, *words = shlex.split(command)
    assert program == "detoxeval"
    invoke(*words, config=())
    details = (tmp_path / "app/output/detailed_results.html").read_text()
    assert "<td>AvgP (2 of 9 languages)" in details
    assert f"{line['AvgP']:.4f}" in details and "remark" not in details
    return {key: line[key] for key in ("AvgP", "de", "en")} | {"AvgNP": 0, "it": 0}


def test_a_codabench_worker_fills_every_column(invoke, scored, tmp_path):
    competition = unpacked(invoke, "codabench", tmp_path)
    (task,) = competition["tasks"]
    shutil.copytree(f"bundle/{task['scoring_program']}", "app/program")
    shutil.copytree(f"bundle/{task['reference_data']}", "app/input/ref")
    command = yaml.safe_load((tmp_path / "app/program/metadata.yaml").read_text())["command"]
    expected = work(invoke, scored, tmp_path, command.replace("/app", str(tmp_path / "app")))
    assert json.loads((tmp_path / "app/output/scores.json").read_text()) == expected
    assert {column["key"] for column in competition["leaderboards"][0]["columns"]} == set(expected)
    assert competition["leaderboards"][0]["columns"][0]["title"] == "AvgP (2 of 9 languages)"
    assert not (tmp_path / "app/output/metadata").exists()


def test_codabench_gets_its_queue_and_dates_that_it_does_not_cut(invoke, scored):
    phase = {"test_set": "test.tsv", "submissions": "submissions"}
    scored.configure(test_set=None, submissions=None, test_sets={"dev": phase, "final": phase})
    assert "600 s" in invoke("bundle", "default.zip", "-d", "scored", config=()).stderr
    own = ("bundle", "own.zip", "-d", "scored", "--queue", "0f0f-a1")
    with pytest.raises(DetoxevalError, match="is for Codabench"):
        invoke(*own, "--platform", "codalab", config=())
    assert "600 s" not in invoke(*own, config=()).stderr
    competition = yaml.safe_load(zipfile.ZipFile("own.zip").read("competition.yaml"))
    assert competition["queue"] == "0f0f-a1"
    dev, final = competition["phases"]  # It keeps the time only of a date that is text.
    gap = datetime.fromisoformat(final["start"]) - datetime.fromisoformat(dev["end"])
    assert gap.total_seconds() == 1


def test_a_codalab_worker_fills_every_column(invoke, scored, tmp_path):
    competition = unpacked(invoke, "codalab", tmp_path)
    phase = competition["phases"][1]
    zipfile.ZipFile(f"bundle/{phase['scoring_program']}").extractall("app/program")
    zipfile.ZipFile(f"bundle/{phase['reference_data']}").extractall("app/input/ref")
    (tmp_path / "app/input/res/metadata").write_text("submitted-by: someone")
    command = yaml.safe_load((tmp_path / "app/program/metadata").read_text())["command"]
    expected = work(invoke, scored, tmp_path, command.replace("$", f"{tmp_path}/app/"))
    assert yaml.safe_load((tmp_path / "app/output/scores.txt").read_text()) == pytest.approx(
        expected
    )
    assert set(competition["leaderboard"]["columns"]) == set(expected)


def test_a_bundle_pins_its_models_first(scored, tmp_path, monkeypatch):
    monkeypatch.setattr("detoxeval.models.hub.resolve", lambda name, revision: "a" * 40)
    scored.configure(models=scored.config["models"] | {"similarity": {"name": "org/embedder"}})
    scored.call("bundle", str(tmp_path / "bundle.zip"))
    lock = zipfile.ZipFile(tmp_path / "bundle.zip").read("test/scoring_program/config/models.lock")
    assert b"org/embedder@main: " + b"a" * 40 in lock
    assert lock == (scored.root / "config/models.lock").read_bytes()


def test_a_worker_does_not_say_that_outputs_equal_the_references(invoke, scored, tmp_path):
    for name in ("ref", "res"):
        scored.write(f"../given/{name}/file.tsv", (scored.root / "test.tsv").read_bytes())
    for _ in range(2):
        invoke("scoring-program", "given", "out")
    assert "references" not in (tmp_path / "out/detailed_results.html").read_text()


def test_tira_joins_on_ids_and_writes_prototext(invoke, scored, tmp_path):
    alpha = scored.table("segments.parquet").filter(team="alpha")
    for column in ("source", "reference", "output"):
        rows = alpha.select(id=pl.format("row-{}", "row"), text=column)
        rows.sample(fraction=1, shuffle=True, seed=len(column) + ord(column[0])).write_ndjson(
            f"{column}.jsonl"
        )
    files = (
        "--input",
        "source.jsonl",
        "--golden",
        "reference.jsonl",
        "--prediction",
        "output.jsonl",
    )
    printed = invoke("tira", *files, "--output", "out").stdout
    assert printed == (tmp_path / "out/evaluation.prototext").read_text()
    found = dict(re.findall(r'measure\{\n  key: "(\w+)"\n  value: "([\d.]+)"\n\}\n', printed))
    assert list(found) == ["STA", "SIM", "XCOMET", "J"]
    assert float(found["J"]) == pytest.approx(alpha["j"].mean())
    assert '"CHRF"' in invoke("tira", *files, "--protocol", "pan2024").stdout
    with pytest.raises(DetoxevalError, match="needs references"):
        invoke("tira", *files[:2], *files[4:], "--protocol", "pan2024")


def test_a_worker_knows_the_index_of_a_test_set_with_separate_references(invoke, scored, tmp_path):
    numbered = [(at * 5 % 12, source, lang) for at, (source, _, lang) in enumerate(ROWS)]
    scored.write("test.tsv", tsv(numbered, ("", "toxic_sentence", "lang")))
    scored.write("references.tsv", tsv(ROWS))
    scored.configure(references="references.tsv")
    (task,) = unpacked(invoke, "codabench", tmp_path)["tasks"]
    scored.write("run.tsv", tsv([(at, f"calm {at}") for at, _, _ in numbered], ("", "output")))
    test_set = f"bundle/{task['reference_data']}/test.jsonl"
    assert "refs:all" in invoke("score", "scored/run.tsv", "--test-set", test_set).output
