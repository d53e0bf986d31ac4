"""Model-written files that once gave a wrong score or a needless refusal, through the commands.

Where a refusal gives advice, the test follows it.
"""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest
from support.campaigns import Campaign
from support.tables import tsv
from typer.testing import CliRunner

from detoxeval.cli.app import app
from detoxeval.core.errors import DetoxevalError

CASES = Path(__file__).with_name("cases")
LINES = "--language en"


@pytest.fixture
def command(tmp_path, monkeypatch, fake_models):
    """Runs a command line among the cases. An error is returned as its message."""
    campaign = Campaign.create(tmp_path / "campaign")
    monkeypatch.chdir(shutil.copytree(CASES, tmp_path / "cases"))

    def run(line):
        words = [*shlex.split(line), "--config", str(campaign.root / "config/config.yaml")]
        try:
            return CliRunner().invoke(app, words, catch_exceptions=False)
        except DetoxevalError as error:
            return str(error)

    run.campaign = campaign
    return run


@pytest.fixture
def score(command):
    def run(line):
        done = command(f"score {line} --json")
        if isinstance(done, str):
            return done
        found = json.loads(done.stdout)
        warnings = [each for each in found["findings"] if each["severity"] == "warning"]
        return found["languages"], {each["code"]: each["message"] for each in warnings}

    return run


@pytest.fixture
def clean(score):
    scores, warnings = score("clean.tsv --test-set test.tsv")
    assert scores["en"]["rows"] == 12 and not warnings
    return scores


@pytest.mark.parametrize(
    ("line", "warnings"),
    [
        (f"--submission outputs.txt --test-set sources.txt --reference references.txt {LINES}", ""),
        (f"run.hyp --test-set test.src --reference test.ref {LINES}", ""),
        ("clean.tsv --reference references.txt", ""),
        ("--submission clean.tsv --reference test.tsv", ""),
        ("clean.tsv --test-set test.tsv --reference test.tsv", ""),
        ("clean.tsv --test-set test_reference_lists.jsonl", ""),
        ("all_in_one.tsv --test-set all_in_one.tsv --column output=mine", "unused_columns"),
        ("empty_plus_prediction.tsv --test-set test.tsv", "unused_columns"),
        (
            "test_plus_prediction.tsv --test-set test.tsv --column output=prediction",
            "unused_columns",
        ),
        ("with_side_files.zip --test-set test.tsv", "ignored_files"),
        ("pairs_no_header.tsv --test-set test.tsv", ""),
        ("strings.json --test-set test.tsv", ""),
        ("id_twice.tsv --test-set test.tsv", ""),
    ],
)
def test_the_clean_files_scores(score, clean, line, warnings):
    scores, found = score(line)
    assert scores == clean and set(found) == set(warnings.split())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sorted_index.tsv --test-set test.tsv", "line 4: the index is 8 here"),
        ("sorted_keys.json --test-set test.tsv", "record 5: the index is 2 here"),
        ("clean.tsv --test-set test.tsv --column output=nosuch", "column 'nosuch'"),
        ("clean.tsv --test-set test.tsv --column reference=nosuch", "column 'nosuch'"),
        ("clean.tsv --test-set test.tsv --column lang=nosuch", "column 'nosuch'"),
        ("clean.tsv --column id=nosuch", "column 'nosuch'"),
        ("outputs.txt --test-set test.tsv --column output=nosuch", "column 'nosuch'"),
        ("clean.tsv --column output=a --column output=b", "names output twice"),
        ("test_plus_prediction.tsv --test-set test.tsv", "'neutral_sentence', 'prediction' could"),
        ("test_plus_prediction.tsv", "'neutral_sentence', 'prediction' could"),
        ("all_in_one.tsv --column text=mine --column output=mine", "'mine' is named as"),
        (f"--submission outputs.txt --reference references.txt {LINES}", "There are no sources"),
        ("unfinished --test-set test.tsv", "transfer of run.tsv.part is not over"),
        ("pairs_no_header.tsv", "has no header"),
    ],
)
def test_a_refusal_names_its_cause(score, line, message):
    assert message in score(line)


@pytest.mark.parametrize(
    ("line", "leftover"),
    [
        ("list_cells.tsv --test-set test.tsv", "12 outputs hold the brackets of a list"),
        ("numbered_lines.txt --test-set test.tsv", "12 outputs hold a line's number"),
        ("clean.tsv --test-set test_na_references.tsv", "references hold a word for a missing"),
    ],
)
def test_a_leftover_is_named(score, line, leftover):
    assert leftover in score(line)[1]["saving_leftovers"]


def test_a_lone_carriage_return_ends_no_line(command):
    command(
        f"score stray_cr_outputs.txt --test-set stray_cr_sources.txt {LINES} --output o.parquet"
    )
    rows = pl.read_parquet("o.parquet")
    assert rows["source"].str.replace("\r", " ").to_list() == _lines("sources.txt")
    assert rows["output"].str.replace("\r", " ").to_list() == _lines("outputs.txt")


def test_one_file_as_both_is_advised_to_name_its_outputs(score, clean):
    both = "all_in_one.tsv --test-set all_in_one.tsv"
    advice = re.search(r"`(--column \w+)=NAME`", score(both))[1]
    assert score(f"{both} {advice}=mine")[0] == clean
    assert "copied_reference" in score(f"{both} --column neutral_sentence=mine")[1]


def test_a_test_sets_unused_column_is_reported_and_its_advice_works(command, score, clean):
    files = "clean.tsv --test-set test_unused_column.tsv"
    advice = re.search(r"`(--column \w+)=NAME`", command(f"validate {files}").stdout)[1]
    assert "'trg' went unused" in score(files)[1]["unused_columns"]
    assert score(f"{files} {advice}=trg") == (clean, {})


def test_a_lone_file_is_in_the_language_of_its_name(score):
    assert score("model_en.csv")[0] == score("clean.tsv")[0]


def test_sources_may_still_come_through_the_official_flag(score):
    official = score(f"--submission clean.tsv --reference sources.txt {LINES}")
    assert official[0] == score("clean.tsv")[0]


@pytest.mark.parametrize("test_set", ["", "--test-set test.tsv"])
def test_a_pipe_is_read_once(score, test_set):
    reading, writing = os.pipe()
    os.write(writing, Path("clean.tsv").read_bytes())
    os.close(writing)
    assert score(f"/dev/fd/{reading} {test_set}") == score(f"clean.tsv {test_set}")
    os.close(reading)


def test_a_configs_name_that_no_file_has_is_a_warning(command, score, clean):
    command.campaign.configure(columns={"output": "nosuch"})
    scores, warnings = score("clean.tsv --test-set test.tsv")
    assert scores == clean and "'nosuch'" in warnings["unused_setting"]


def test_a_configs_references_serve_its_own_test_set(command, score, clean):
    files = {"test_set": str(Path("test.src").absolute()), "language": "en"}
    command.campaign.configure(**files, references=str(Path("test.ref").absolute()))
    assert score("run.hyp --test-set test.src") == (clean, {})
    assert score("run.hyp --test-set sources.txt")[0] != clean


def test_a_file_of_references_replaces_the_test_sets_own_with_a_word(score, clean):
    scores, warnings = score("clean.tsv --test-set test_na_references.tsv --reference test.ref")
    assert (
        scores == clean and "own references are not used in 12 rows" in warnings["unused_columns"]
    )
    Path("short.ref").write_text("\n".join(_lines("test.ref")[1:]))
    assert "short.ref has 11 texts" in score("clean.tsv --test-set test.tsv --reference short.ref")


def test_other_settings_without_effect_are_named(command, score):
    assert "`language` is 'de'" in score("clean.tsv --language de")[1]["unused_setting"]
    _, warnings = score("clean.tsv --test-set test.tsv --protocol pan2024")
    assert "'models.fluency' is not used" in warnings["unused_setting"]


def test_the_official_table_names_the_fluency_that_it_shows(command):
    text = command("score --submission clean.tsv --reference test.tsv --protocol pan2024").stdout
    assert "CHRF" in text and "XCOMET" not in text


def test_prepare_objects_to_a_column_that_is_not_there(command):
    Path("raw_en.tsv").write_bytes(tsv([("a rude remark",)], ["text"]))
    assert "'nosuch'" in command("prepare raw_en.tsv -o made.tsv --column text=nosuch")


def _lines(name):
    return (CASES / name).read_text().splitlines()
