"""However a table was saved, it gives the clean file's texts or a message that names the cause."""

import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.fuzz import attempt
from support.reading import AWKWARD, codes, outputs, refusal, submit
from support.tables import HEADER, tsv
from support.writers import WRITERS, jsonl, zipped

from detoxeval.config.schema import Reading
from detoxeval.core.errors import InputError
from detoxeval.ingest.labels import read_labels
from detoxeval.ingest.testsets import read_test_set
from detoxeval.ingest.uploads import File

EXPECTED = [output for _, output, _ in AWKWARD]
LABELS = ("team", *HEADER, "content_score", "toxic_pairwise_score", "fluency_score")

texts = st.text(st.sampled_from("ab \t\n\",;'\\é你\u2028"), max_size=12)


@pytest.mark.parametrize("name", WRITERS)
def test_a_submission_and_a_test_set_in_each_form(name):
    data = WRITERS[name](AWKWARD)
    assert outputs(submit(data, name)) == EXPECTED
    rows = read_test_set([File(name, data)], Reading()).rows
    found = rows.select("source", "references", "lang").rows()
    assert sorted(found) == sorted((source, [text], lang) for source, text, lang in AWKWARD)


@settings(max_examples=300)
@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=5), st.sampled_from(list(WRITERS)))
def test_what_is_written_is_read(pairs, name):
    rows = [(f"{a}{at}x", b, "en") for at, (a, b) in enumerate(pairs)]
    test_set = File("test.jsonl", jsonl([(source, "", "en") for source, *_ in rows]))
    assert outputs(submit(WRITERS[name](rows), name, test_set=test_set)) == [b for _, b in pairs]


def test_an_unquoted_file_keeps_its_quotation_marks():
    rows = [('"well" you fool', '"Well" then', "en"), ('a 5" idiot', '"all of it"', "en")]
    data = "".join("\t".join(row) + "\n" for row in [HEADER, *rows]).encode()
    submission = submit(data, rows=rows)
    assert outputs(submission) == ['"Well" then', '"all of it"']
    assert codes(submission) == {"unquoted"}


@pytest.mark.parametrize(
    ("encoding", "row"),
    [
        ("cp1252", ("du Ärgernis, geh weg", "bitte geh, schön", "de")),
        ("cp1251", ("замолчи уже, зануда", "помолчи, пожалуйста", "ru")),
        ("gb18030", ("你真烦人", "请安静一点", "zh")),
    ],
)
def test_a_legacy_encoding_is_read_and_reported(encoding, row):
    submission = submit(tsv([row]).decode().encode(encoding), rows=[row])
    assert outputs(submission) == [row[1]]
    assert encoding in submission.findings[0].message


def test_a_space_after_every_separator_is_not_text():
    rows = [("you fool", "you there", "en"), ("go away", " please go", "en")]
    submission = submit(
        "".join(", ".join(row) + "\n" for row in [HEADER, *rows]).encode(), rows=rows
    )
    assert outputs(submission) == ["you there", " please go"]
    assert codes(submission) == {"padded_cells"}


def test_plain_lines_pair_in_order_only_if_their_number_is_right():
    rows = AWKWARD[:3]
    assert outputs(submit(b'"one\n\nthree\n', "team.txt", rows)) == ['"one', "", "three"]
    assert refusal(submit(b"one\ntwo\n", "team.txt", rows)).startswith("row_count")


def test_languages_by_their_english_names():
    files = {
        "German.tsv": tsv([AWKWARD[5][:2]], HEADER[:2]),
        "x.tsv": tsv([(*AWKWARD[7][:2], "Chinese")]),
    }
    assert outputs(submit(files))[5:] == ["NA", None, "007"]


def test_other_column_names_can_be_given():
    data = tsv(AWKWARD, ("mine", "ours", "lang"))
    assert "columns: {output: NAME" in refusal(submit(data))
    columns = {"toxic_sentence": "mine", "neutral_sentence": "ours"}
    assert outputs(submit(data, columns=columns)) == EXPECTED


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.tsv", b"", "no_rows"),
        ("a.tsv", tsv([]), "no_rows"),
        ("a.tsv", tsv(AWKWARD)[:-7], "line 12: the file ends inside a character|line 11"),
        ("a.tsv", tsv(AWKWARD[:5])[:-8], "line 6: a quotation mark opens a cell"),
        ("a.tsv", tsv(AWKWARD) + b"a\tb\tc\td\n", "line 12: 4 cells where the header has 3"),
        ("a.tsv", tsv(AWKWARD) + b"\0" * 99, "is not text, or is unfinished"),
        ("a.zip", zipped({"a.tsv": tsv(AWKWARD)})[:-30], "damaged or unfinished archive"),
        ("a.parquet", WRITERS["table.parquet"](AWKWARD)[:-9], "damaged or unfinished Parquet"),
        ("a.jsonl", jsonl(AWKWARD)[:-9], "line 8: not valid JSON"),
        ("a.jsonl", jsonl([("a", ["b"], "en")]), "'neutral_sentence' must be one text"),
        ("a.pkl", b"\x80\x04N.", "a format that is not read"),
        ("a.tsv", tsv([("a", "b", "c")], ("source", "output", "pred")), "ambiguous_columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_with_its_cause(name, data, message):
    assert re.search(message, refusal(submit(data, name)))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a", "b", "en"), ("c", " ", "en")], r"1 have none \(test.tsv, line 3\)"),
        ([("a", "b", "")], "line 2: no language is given"),
        ([("a", "b", "../en")], "is not a language code"),
        ([("", "b", "en")], "line 2: the source is empty"),
    ],
)
def test_an_unusable_test_set(rows, message):
    with pytest.raises(InputError, match=message):
        read_test_set([File("test.tsv", tsv(rows))], Reading())


def test_labels_go_through_the_same_reader():
    def read(*scores):
        data = tsv([("one", "rude", "nan", "English", *scores)], LABELS, delimiter=";")
        labels = read_labels([File("labels.csv", data)], Reading(), [])
        return labels.select("team", "lang", "source", "output", pl.col(pl.Float64)).rows()

    assert read("1", "0,5", "") == [("one", "en", "rude", "nan", 0.5, 1.0, None, None, None)]
    assert read("1", "0,5", "NaN") == read("1", "0,5", "")
    with pytest.raises(InputError, match="line 2: 'fluency_score' must be from 0 to 1"):
        read("1", "1", "good")
    with pytest.raises(InputError, match="has no column 'team'"):
        read_labels([File("labels.tsv", tsv(AWKWARD))], Reading(), [])


def test_a_damaged_file_is_read_or_refused_and_never_crashes():
    assert {attempt(seed) for seed in range(300)} == {True, False}


def test_a_space_after_only_some_separators_is_kept_with_a_warning():
    data = b'lang, toxic_sentence\nen,"so, so rude"\nen, very rude\n'
    read = read_test_set([File("test.csv", data)], Reading())
    assert read.rows["source"].to_list() == ["so, so rude", " very rude"]
    (finding,) = read.findings
    assert finding.code == "padded_cells" and "line 3" in finding.message
    assert not read_test_set(
        [File("test.csv", data.replace(b" very", b"very"))], Reading()
    ).findings
