"""Files that people really sent."""

import zipfile

import polars as pl
import pytest
from support.reading import codes, outputs, refusal

from detoxeval.config.schema import Reading
from detoxeval.core.errors import InputError
from detoxeval.ingest.named_files import NamedFiles


@pytest.fixture
def check(shared):
    def run(submission, test_set="pan2025/test.tsv", **settings):
        data = shared / "data"
        _, (read,) = NamedFiles(Reading(**settings)).read(
            str(data / test_set), (), [data / submission]
        )
        return read

    return run


def counted(submission, code):
    own = [finding for finding in submission.findings if finding.code == code]
    return sum(int(finding.message.split()[0].replace(",", "")) for finding in own)


def test_renamed_columns_and_spaces(check, shared):
    submission = check("odd/renamed_columns_and_spaces.zip")

    with zipfile.ZipFile(shared / "data/odd/renamed_columns_and_spaces.zip") as archive:
        written = pl.read_csv(archive.read(archive.namelist()[0]), separator="\t")
    assert outputs(submission) == written["neutral_text"].fill_null("").to_list()
    assert counted(submission, "inexact_match") == 844


def test_one_file_per_language(check):
    submission = check("odd/one_file_per_language")
    assert outputs(submission).count(None) == 600
    assert [f.lang for f in submission.findings if f.code == "missing_language"] == ["en"]
    assert counted(submission, "wrong_language") == 2


def test_sources_that_lost_their_quotes(check):
    submission = check("odd/sources_lost_quotes.tsv", "multilingual_paradetox")
    assert submission.outputs.count() == 3_600 and counted(submission, "inexact_match") == 26


def test_own_column_names(check):
    files = ("odd/tatar/submission.tsv", "odd/tatar/test.tsv")
    with pytest.raises(InputError, match=r"tat_toxic.*--column.*--language"):
        check(*files)
    columns = {"toxic_sentence": "tat_toxic", "neutral_sentence": "tat_detox1"}
    assert check(*files, columns=columns, language="tt").outputs.count() == 600


def test_tira(check):
    files = ("odd/tira/output.jsonl", "odd/tira/input.jsonl")
    with pytest.raises(InputError, match="--language"):
        check(*files)
    assert check(*files, language="en").outputs.count() == 400


def test_the_development_file_in_the_test_phase(check):
    # 5,894 of its sources are test sources to the letter, and 6 more but for spacing or quotes.
    assert "5,900 of its 6,000 rows" in refusal(check("pan2025/dev.tsv"))


def test_the_audit_of_real_systems(check):
    assert counted(check("pan2025/submissions/gemma_paradetox.zip"), "copied_source") == 9_000
    english = check("pan2025/submissions/en_comms_1000.zip").findings
    assert len({finding.lang for finding in english if finding.code == "wrong_script"}) >= 8
    assert "wrong_script" not in codes(check("pan2025/submissions/baseline_delete_dev.zip"))
