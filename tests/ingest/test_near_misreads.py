"""Files that could pass for something else."""

import csv

import pytest
from support.reading import codes, outputs, refusal, submit
from support.tables import HEADER, answers, make_rows, tsv
from support.writers import jsonl

from detoxeval.config.schema import Limits, Reading
from detoxeval.core.errors import InputError
from detoxeval.ingest.labels import read_scores
from detoxeval.ingest.reader import read_lexicon
from detoxeval.ingest.testsets import read_test_set
from detoxeval.ingest.uploads import File

ROWS = make_rows(["en"], size=20)
GIVEN = answers(ROWS, "nice")
OUTPUTS = [output for _, output, _ in GIVEN]


def sources(files, **settings):
    rows = read_test_set([File(*item) for item in files.items()], Reading(**settings)).rows
    return rows.select("lang", "source").rows()


@pytest.mark.parametrize("header", [b"", b"toxic_sentence\tneutral_sentence\n"])
def test_a_quoted_file_with_one_slip_is_not_read_literally(header):
    data = tsv([row[:2] for row in GIVEN], None if header else HEADER[:2], quoting=csv.QUOTE_ALL)
    for damaged in (data.replace(b"nice en remark 3", b'a "b" c'), data[:-4]):
        assert refusal(submit(header + damaged, "en.tsv", ROWS)).startswith("malformed")


def test_a_quoted_comma_before_an_empty_last_cell():
    data = b'lang,toxic_sentence,neutral_sentence\nen,"rude, remark",\nen,other,\n'
    assert sources({"test.csv": data}) == [("en", "rude, remark"), ("en", "other")]


def test_one_column_keeps_its_line_breaks_and_its_empty_outputs():
    assert sources({"en.tsv": tsv([["a\nb"], ["c"]], HEADER[:1])}) == [("en", "a\nb"), ("en", "c")]
    texts = ["two\nlines", "", *OUTPUTS[2:]]
    assert outputs(submit(tsv([[text] for text in texts], HEADER[1:2]), rows=ROWS)) == texts


def test_the_name_of_the_references_does_not_make_them_a_teams_outputs():
    test_set = File("test.tsv", tsv(ROWS, ("toxic_sentence", "human", "lang")))
    rows = [(*row, output) for row, output in zip(ROWS, OUTPUTS, strict=True)]
    data = tsv(rows, ("toxic_sentence", "human", "lang", "neutral_sentence"))
    assert outputs(submit(data, test_set=test_set, columns={"reference": "human"})) == OUTPUTS
    either = submit(data, test_set=test_set, columns={"neutral_sentence": "human"})
    assert refusal(either).startswith("ambiguous_columns")


def test_a_column_of_an_unknown_name_is_never_dropped_in_silence():
    spare = submit(tsv([(*row, "x") for row in GIVEN], (*HEADER, "model_output")), rows=ROWS)
    assert codes(spare) == {"unused_columns"}
    assert outputs(submit(tsv(GIVEN[::-1], ("before", *HEADER[1:])), rows=ROWS)) == OUTPUTS
    assert "has no column" in refusal(submit(tsv(GIVEN, ("text", "result", "lang")), rows=ROWS))


def test_a_files_language_may_not_contradict_the_config():
    files = {f"{lang}.txt": b"rude\n" for lang in ("en", "de")}
    with pytest.raises(InputError, match="names the language 'de', and `language` says 'en'"):
        sources(files, language="en")
    assert sources({"pt.txt": b"rude\n"}, language_groups={"Mine": ["pt"]}) == [("pt", "rude")]


def test_a_teams_name_is_no_language():
    rows = make_rows(("en", "de"), size=1)
    assert outputs(submit(b"one\neins\n", "de-tox.txt", rows)) == ["one", "eins"]
    assert refusal(submit(b"one\n", "de-tox.txt", rows)).startswith("row_count")
    assert outputs(submit(b"eins\n", "de.txt", rows)) == [None, "eins"]


def test_rows_that_may_be_shifted_by_one():
    numbered = [(at, source) for at, (source, *_) in enumerate(ROWS)]
    test_set = File("en.jsonl", jsonl(numbered, ("id", "text")))
    from_one = jsonl(list(enumerate(OUTPUTS, start=1)), ("id", "text"))
    assert "may be shifted" in refusal(submit(from_one, "a.jsonl", test_set=test_set))
    assert "trailing_lines" in codes(submit(b"one\nand more\n\n", "a.txt", ROWS[:2]))


def test_an_empty_output_in_an_unknown_language():
    assert refusal(submit(b"neutral_sentence\tlang\n\teng\n", rows=ROWS)).startswith("row_count")


def test_a_quoted_line_break_before_the_scores_is_not_two_trimmed_rows():
    data = b'team\tlang\ttoxic_sentence\tsta\tj\na\ten\t"one\ntwo"\t0.5\t0.25\n'
    assert read_scores([File("s.tsv", data)], Reading(), []).rows() == [
        ("a", "en", "one\ntwo", 0.5, 0.25)
    ]


def test_a_typed_lexicon_loses_its_stray_spaces():
    assert read_lexicon([File("words.txt", b"darn \n\n shut up\n")], Limits()) == {
        "darn",
        "shut up",
    }
