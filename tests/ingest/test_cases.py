"""Model-written files that once gave a wrong score or a needless refusal, through the commands.

Where a refusal gives advice, the test follows it.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest
from support.campaigns import Campaign
from support.tables import tsv
from typer.testing import CliRunner

from detoxeval.api.settings import load_settings
from detoxeval.cli.app import app
from detoxeval.config.schema import Reading
from detoxeval.core.errors import DetoxevalError
from detoxeval.ingest.named_files import NamedFiles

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
        ("all_in_one.tsv --column toxic_sentence=mine --column output=mine", "'mine' is named as"),
        (f"--submission outputs.txt --reference references.txt {LINES}", "There are no sources"),
        ("unfinished --test-set test.tsv", "transfer of run.tsv.part is not over"),
        ("pairs_no_header.tsv", "has no header"),
        (f"out.txt --test-set test_source_is_site.csv {LINES}", "'source' holds labels"),
        (f"out.txt --test-set test_toxic_is_flag.csv {LINES}", "'toxic' holds labels"),
        (f"reversed_order.txt --test-set src.txt {LINES}", "not in the test set's order"),
        (f"out.txt --test-set src.txt --reference reversed_order.txt {LINES}", "test set's order"),
        (f"out.txt --test-set test_prompt_lines.csv {LINES}", "no column 'toxic_sentence'. Its"),
        (f"generate-test.txt --test-set src.txt {LINES}", "is a log of fairseq-generate"),
        ("out.txt --test-set src.txt --language jp", "Did you mean 'ja'?"),
        ("clean.tsv --reference test.ref --column reference=none", "switches references off"),
    ],
)
def test_a_refusal_names_its_cause(score, line, message):
    assert message in score(line)


@pytest.mark.parametrize(
    ("line", "leftover"),
    [
        ("list_cells.tsv --test-set test.tsv", "12 outputs hold the brackets of a list"),
        ("numbered_lines.txt --test-set test.tsv", "12 outputs hold a line's number"),
        (f"bpe_some_rows.txt --test-set src.txt {LINES}", "6 of the 12 outputs hold a tokenizer"),
        (
            "generated_predictions.jsonl --column output=predict --column toxic_sentence=prompt "
            "--language en",
            "12 sources hold a chat template",
        ),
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
    assert score(f"{both} --column neutral_sentence=mine")[0] == score("clean.tsv")[0]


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
    assert "'nosuch'" in command("prepare raw_en.tsv -o made.tsv --column toxic_sentence=nosuch")


@pytest.mark.parametrize(
    ("line", "warnings"),
    [
        ("out.txt --test-set test_target_is_category.csv", "unused_columns"),
        ("out.txt --test-set test_target_is_category.csv --column reference=none", ""),
        ("out.txt --test-set test_two_refs.tsv --column reference=none", ""),
        (
            "out.txt --test-set test_toxic_is_flag.csv --column toxic_sentence=comment_text",
            "unused_columns",
        ),
        (
            "generated_predictions.jsonl --test-set src.txt --column output=predict",
            "unused_columns",
        ),
    ],
)
def test_the_scores_of_the_bare_lines(score, line, warnings):
    scores, found = score(f"{line} {LINES}")
    assert scores == score(f"out.txt --test-set src.txt {LINES}")[0]
    assert set(found) == set(warnings.split())


def test_references_that_are_missing_values_are_none(score):
    scores, warnings = score("clean.tsv --test-set test_na_references.tsv")
    assert scores == score("clean.tsv")[0] and "count as none" in warnings["saving_leftovers"]


def test_naming_the_outputs_leaves_the_test_set_its_own_column(score):
    common = f"--test-set test_two_refs.tsv --metric bleu {LINES}"
    scores, _ = score(f"run_neutral2.tsv --column output=neutral2 {common}")
    assert scores == score(f"run_output.tsv {common}")[0]
    assert scores["en"]["bleu"] == pytest.approx(78.48, abs=0.005)


def test_one_writer_is_scored_against_the_other(score):
    rows = [line.split("\t") for line in _lines("test_two_refs.tsv")]
    Path("one.tsv").write_bytes(tsv([row[:2] for row in rows], None))
    common = f"test_two_refs.tsv --column output=neutral2 --metric bleu {LINES} --test-set"
    assert score(f"{common} test_two_refs.tsv")[0] == score(f"{common} one.tsv")[0]


def test_a_log_that_is_its_own_test_set_has_no_references(score):
    scores, warnings = score("log_old.jsonl --test-set log_old.jsonl")
    assert scores == score("log_old.jsonl --test-set log_sources.jsonl")[0]
    assert list(warnings) == ["unused_columns"]


@pytest.mark.parametrize("test_set", ["log_old.jsonl", "log_new.jsonl", "copy.jsonl"])
def test_a_compared_files_outputs_are_never_the_references(command, test_set):
    shutil.copy("log_old.jsonl", "copy.jsonl")
    compare = "compare log_new.jsonl log_old.jsonl --json --test-set"
    refused = command(f"{compare} {test_set} --fail-if-worse")
    assert refused.exit_code == 2 and "would be the references" in refused.stderr
    advice = re.search(r"`(--column \S+)`", refused.stderr)[1]
    followed = json.loads(command(f"{compare} {test_set} {advice}").stdout)
    assert followed["means"] == json.loads(command(f"{compare} log_sources.jsonl").stdout)["means"]


def test_a_scored_file_is_not_the_others_references(score):
    files = f"out.txt bmw_outputs.txt --test-set src.txt --reference out.txt {LINES}"
    assert "out.txt would be the references" in score(files)


def test_score_names_a_seed_that_it_does_not_read(command):
    for name in ("bold_seed1.txt", "bold_seed2.txt", "bold_seed3.txt.part"):
        shutil.copy("out.txt", name)
    files = "{method}_seed{seed}.txt bold_seed1.txt"
    done = command(f"score {files} --test-set src.txt {LINES} --json")
    assert "there: bold_seed3.txt.part." in done.stderr
    teams = {line["team"] for line in json.loads(done.stdout)["summary"]}
    assert teams == {"bold/1", "bold/2"}


@pytest.mark.parametrize("start", ["BMW", "MZ", "ID3", "OTTO", "PK", "PAR1"])
def test_a_text_may_begin_like_a_binary_file(command, start):
    Path("mine.txt").write_text(Path("bmw_outputs.txt").read_text().replace("BMW", start))
    done = command(f"validate mine.txt --test-set bmw_sources.txt {LINES}")
    assert "Will be scored: 12 rows." in done.stdout


def test_half_an_emoji_is_a_lost_character(command):
    _, (read,) = NamedFiles(Reading(language="en")).read("src.txt", (), [Path("half_emoji.jsonl")])
    assert read.outputs.count() == 12 and read.outputs[3] == "Please send me the file. \ufffd"
    assert [finding.code for finding in read.findings] == ["broken_characters"]


def test_the_line_for_a_fairseq_log_gives_its_outputs(score):
    line = re.search("`(.*)`", score(f"generate-test.txt --test-set src.txt {LINES}"))[1]
    subprocess.run(line, shell=True, check=True)
    assert Path("outputs.txt").read_text().splitlines() == _lines("out.txt")


def test_a_config_may_be_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, b"device: cpu\ncache: kept\n")
    os.close(writing)
    settings = load_settings(Path(f"/dev/fd/{reading}"), {})
    os.close(reading)
    assert (settings.config.device, settings.cache) == ("cpu", Path("kept"))


def _lines(name):
    return (CASES / name).read_text().splitlines()
