import json

import pytest
from support.tables import answers, make_rows, tsv
from typer.testing import CliRunner

from detoxeval.cli.app import app

ROWS = make_rows()


@pytest.fixture
def validate(tmp_path):
    (tmp_path / "test.tsv").write_bytes(tsv(ROWS))

    def run(data, *flags):
        (tmp_path / "mine.tsv").write_bytes(data)
        files = [str(tmp_path / "mine.tsv"), "--test-set", str(tmp_path / "test.tsv")]
        return CliRunner().invoke(app, ["validate", *files, *flags], catch_exceptions=False)

    return run


def test_a_warning_is_exit_0_and_names_its_line(validate):
    done = validate(tsv([*answers(ROWS[:-1], "nice"), (ROWS[-1][0], "", "it")]))
    assert done.exit_code == 0
    assert "mine.tsv, line 13" in done.output and "12 rows, with 1 warning" in done.output


def test_a_refusal_is_exit_1_also_as_json(validate):
    done = validate(tsv([*ROWS, *answers(ROWS[:1], "other")]), "--json")
    verdict = json.loads(done.output)
    assert (done.exit_code, verdict["accepted"]) == (1, False)
    assert [(f["code"], f["line"]) for f in verdict["findings"]] == [("conflicting_rows", 14)]


def test_columns_from_flags_or_from_a_config(validate, tmp_path):
    data = tsv(ROWS, ("toxic_sentence", "\x1b[2Jours", "lang"))
    refused = validate(data)
    assert refused.exit_code == 1 and "\x1b" not in refused.output
    assert validate(data, "--column", "neutral_sentence=2Jours").exit_code == 0
    (tmp_path / "config.yaml").write_text("protocols: [lite2]\ncolumns: {neutral_sentence: 2Jours}")
    assert validate(data, "--config", str(tmp_path / "config.yaml")).exit_code == 0
    phase = "{test_set: test.tsv, submissions: x, columns: {output: 2Jours}}"
    (tmp_path / "config.yaml").write_text(f"test_sets: {{one: {phase}}}")
    assert validate(data, "--config", str(tmp_path / "config.yaml")).exit_code == 0
    assert "Did you mean 'neutral_sentence'" in validate(data, "--column", "neutral=x").output


def test_a_broken_test_set_is_not_blamed_on_the_submission(validate, tmp_path):
    (tmp_path / "test.tsv").unlink()
    done = validate(tsv(ROWS))
    assert done.exit_code == 2 and "test.tsv cannot be used" in done.output


def test_a_crash_while_printing_does_not_pass_for_a_refusal(validate, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("detoxeval.report.terminal.show_findings", full_disk)
    assert validate(tsv(answers(ROWS, "nice"))).exit_code == 2
