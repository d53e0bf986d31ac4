"""`pack`, held to the task's own scorer, which reads with pandas' defaults."""

import json
import zipfile

import pandas as pd
import pytest
from pandas._libs.parsers import STR_NA_VALUES
from support.tables import answers, make_rows, tsv
from typer.testing import CliRunner

from detoxeval.cli.app import app

AWKWARD = [
    '"rude" and  spaced ',
    " rude\nover two lines",
    "=rude\tformula",
    "ｒｕｄｅ, rude\r\nend",
]
ROWS = [
    *((source, "", "en") for source in AWKWARD),
    *((s, "", "de") for s, *_ in make_rows(["de"])),
]


@pytest.fixture
def pack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "test.tsv").write_bytes(tsv(ROWS))

    def run(name, *flags, test_set="test.tsv", output="run.zip", code=0):
        words = ["pack", str(name), "--test-set", str(test_set), "--output", output, *flags]
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == code, done.output
        return done.output

    return run


def as_the_scorer_reads(path):
    return pd.read_csv(path, sep="\t").to_numpy().tolist()


def test_sources_are_restored_and_ordered_and_outputs_are_untouched(pack, tmp_path):
    outputs = ['"so" ', "a\rb", "=1+1", "None ", "none", " ", "two\nlines", "a\\"]
    given = [
        {"in": " ".join(source.replace('"', "").split()), "out": output}
        for (source, *_), output in zip(ROWS, outputs, strict=True)
    ]
    (tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, reversed(given))))
    said = pack("mine.jsonl", "--column", "toxic_sentence=in", "--column", "output=out")
    assert "Wrote 8 rows to run.zip" in said
    expected = [[s, output, lang] for (s, _, lang), output in zip(ROWS, outputs, strict=True)]
    assert as_the_scorer_reads("run.zip") == expected
    (table,) = zipfile.Path("run.zip").iterdir()
    assert table.suffix == ".tsv"
    assert table.read_bytes().startswith(b"toxic_sentence\tneutral_sentence\tlang\n")


def test_each_output_that_pandas_takes_for_no_value_is_named(pack, tmp_path):
    rows, words = make_rows(["en"], 60), sorted(STR_NA_VALUES)
    given = [(s, word, lang) for (s, _, lang), word in zip(rows, words, strict=False)]
    (tmp_path / "test.tsv").write_bytes(tsv(rows))
    (tmp_path / "mine.tsv").write_bytes(tsv([*given, *answers(rows[len(words) :], "nice")]))
    errors = [line for line in pack("mine.tsv", code=1).splitlines() if line.startswith("error")]
    assert len(errors) == len(words) and not (tmp_path / "run.zip").exists()
    for row, (error, word) in enumerate(zip(errors, words, strict=True)):
        assert f"mine.tsv, line {row + 2} (test row {row})" in error
        assert (repr(word) if word else "an empty output") in error


def test_each_missing_row_is_named_even_if_a_campaign_excludes_it(pack, tmp_path):
    rows = make_rows(["en", "de"])
    marked = [(*row, "yes" if at == 3 else "") for at, row in enumerate(rows)]
    header = ("toxic_sentence", "neutral_sentence", "lang", "skip")
    (tmp_path / "test.tsv").write_bytes(tsv(marked, header))
    (tmp_path / "config.yaml").write_text("exclude: skip")
    (tmp_path / "mine.tsv").write_bytes(tsv(answers(rows[1:2], "nice")))
    said = pack("mine.tsv", "--config", "config.yaml", code=1)
    assert "[en]: 3 rows missing (test rows 0, 2-3," in said
    assert "[de]: 4 rows missing (test rows 4-7," in said
    assert "scored 0" not in said and not (tmp_path / "run.zip").exists()


def test_only_an_earlier_zip_of_ours_is_replaced(pack, tmp_path):
    (tmp_path / "mine.tsv").write_bytes(tsv(answers(ROWS, "nice")))
    pack("mine.tsv")
    first = (tmp_path / "run.zip").read_bytes()
    pack("mine.tsv")
    assert "is an input" in pack("run.zip", code=2)
    (tmp_path / "broken.tsv").write_bytes(b"")
    assert "Did not write run.zip" in pack("broken.tsv", code=1)
    assert (tmp_path / "run.zip").read_bytes() == first
    with zipfile.ZipFile("own.zip", "w") as archive:
        archive.write("mine.tsv")
    assert "would replace own.zip" in pack("mine.tsv", output="own.zip", code=2)
    assert "should end in .zip" in pack("mine.tsv", output="run.tsv", code=2)


def test_a_real_run_with_renamed_columns_and_changed_spaces_comes_out_right(pack, shared):
    run, test_set = shared / "data/odd/renamed_columns_and_spaces.zip", shared / "data/pan2025"
    pack(run, test_set=test_set / "test.tsv")
    pairs = zip(as_the_scorer_reads(test_set / "test.tsv"), as_the_scorer_reads(run), strict=True)
    expected = [[source, output, lang] for (source, _, lang), (_, output, _) in pairs]
    assert len(expected) == 9_000 and as_the_scorer_reads("run.zip") == expected
