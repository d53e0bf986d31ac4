"""Other files of the kinds that test_cases.py has one of each."""

import json

import polars as pl
import pytest
from support.reading import AWKWARD, codes, outputs, refusal, submit
from support.tables import HEADER, answers, make_rows, tsv
from support.writers import jsonl, parquet, zipped

from detoxeval.config.schema import Reading
from detoxeval.ingest.testsets import read_test_set
from detoxeval.ingest.uploads import File
from detoxeval.scoring.measuring import STATUS

ROWS = make_rows(("en", "de"), size=6)
GIVEN = answers(ROWS, "nice, calm")
OUTPUTS = [output for _, output, _ in GIVEN]
AS_TEXT = sorted(range(12), key=str)


def lines(texts, end="\n"):
    return "".join(f"{text}{end}" for text in texts).encode()


def as_json(value):
    return json.dumps(value).encode()


def write_table(rows, sep):
    """As R does by default: row names, everything quoted, and a backslash before a quote."""
    body = [HEADER, *((str(at), *row) for at, row in enumerate(rows, start=1))]
    return lines(sep.join('"' + cell.replace('"', '\\"') + '"' for cell in row) for row in body)


INDEXED = {
    "a.csv": lambda order: tsv([(at, OUTPUTS[at]) for at in order], ("Unnamed: 0", "pred"), ","),
    "a.parquet": lambda order: parquet(
        [(OUTPUTS[at], at) for at in order], ("pred", "__index_level_0__")
    ),
    "a.jsonl": lambda order: jsonl([(at, OUTPUTS[at]) for at in order], ("idx", "pred")),
    "series.json": lambda order: as_json({at: OUTPUTS[at] for at in order}),
    "columns.json": lambda order: as_json({"pred": {at: OUTPUTS[at] for at in order}}),
    "split.json": lambda order: as_json(
        {"columns": ["pred"], "index": list(order), "data": [[OUTPUTS[at]] for at in order]}
    ),
}


@pytest.mark.parametrize("name", INDEXED)
def test_an_index_must_be_in_order(name):
    assert outputs(submit(INDEXED[name](range(12)), name, ROWS)) == OUTPUTS
    assert refusal(submit(INDEXED[name](AS_TEXT), name, ROWS)).startswith("reordered")


def test_an_index_may_restart_or_follow_the_test_sets_own():
    restarting = tsv([(at % 6, output) for at, output in enumerate(OUTPUTS)], ("", "pred"))
    assert outputs(submit(restarting, rows=ROWS)) == OUTPUTS
    test_set = File("test.tsv", tsv([(at, *ROWS[at]) for at in AS_TEXT], ("", *HEADER)))
    alike = submit(INDEXED["a.csv"](AS_TEXT), "a.csv", test_set=test_set)
    assert outputs(alike) == [OUTPUTS[at] for at in AS_TEXT]
    assert "reordered" in codes(submit(lines(OUTPUTS), "a.txt", test_set=test_set))
    resorted = submit(INDEXED["a.csv"](range(12)), "a.csv", test_set=test_set)
    assert "the index is 2 here and 10 in the test set" in refusal(resorted)
    numbered = lines(f"{at}. {OUTPUTS[at]}" for at in AS_TEXT)
    assert refusal(submit(numbered, "a.txt", ROWS)).startswith("reordered")


@pytest.mark.parametrize(
    "files",
    [
        {"run.out": lines(OUTPUTS)},
        {"predictions": lines(OUTPUTS, "\r\n")},
        {"mac.txt": lines(OUTPUTS, "\r")},
        {"doubled.txt": lines(OUTPUTS, "\r\r\n")},
        {"headed.txt": lines(["prediction", *OUTPUTS])},
        {"raw.csv": lines(OUTPUTS[:1] + [f'"{text}"' for text in OUTPUTS[1:]])},
        {"pandas.csv": tsv(zip(OUTPUTS), None, ",")},
        {"pairs.csv": tsv([row[:2] for row in GIVEN[::-1]], None, ",")},
        {"swapped.txt": tsv([row[1::-1] for row in GIVEN], None)},
        {"texts.jsonl": lines(map(json.dumps, OUTPUTS))},
        {"test.en": lines(OUTPUTS[:6]), "test.de": lines(OUTPUTS[6:]), "train.py": b"import os\n"},
        {"model.hyp": lines(OUTPUTS), "source.txt": lines(row[0] for row in ROWS)},
        {"model.hyp": lines(OUTPUTS), "test.tsv": tsv(ROWS)},
        {"run.hyp": lines(OUTPUTS), "notes.txt": b"We tried hard.\n", "model.bin": bytes(99)},
        {
            "en/out.txt": lines(OUTPUTS[:6]),
            "de/out.txt": lines(OUTPUTS[6:]),
            "en/args.json": b'{"n": 1}',
        },
        {"run.tsv": tsv(GIVEN), "scores.csv": b"step,loss\n1,0.5\n", "en.log": b"done\n"},
        {"run.tsv": tsv(GIVEN), "args.json": b'{"input": "test.tsv", "output": "run.tsv"}'},
    ],
    ids=" ".join,
)
def test_plain_texts_under_any_name_and_beside_other_files(files):
    assert outputs(submit(files, rows=ROWS)) == OUTPUTS


def test_a_faulty_table_is_never_taken_for_a_side_file():
    misnamed = tsv(GIVEN[6:], ("before", "after", "tongue"))
    files = zipped({"one.tsv": tsv(GIVEN[:6]), "two.tsv": misnamed})
    assert "two.tsv has no column" in refusal(submit(files, "a.zip", ROWS))
    short = {"en.txt": lines(OUTPUTS[:6]), "de.txt": lines(OUTPUTS[7:])}
    assert refusal(submit(short, rows=ROWS)).startswith("row_count")


@pytest.mark.parametrize("first", ["reference", "source", "nothing"])
def test_outputs_of_an_unknown_name_beside_a_copied_column(first):
    cells = [{"reference": r, "source": s, "nothing": ""}[first] for s, r, _ in ROWS]
    rows = [(s, cell, lang, o) for (s, o, lang), cell in zip(GIVEN, cells, strict=True)]
    message = refusal(submit(tsv(rows, (*HEADER, "t5")), rows=ROWS))
    assert message.startswith("ambiguous_columns") and "'neutral_sentence', 't5'" in message


def test_the_official_column_wins_if_it_is_known_not_to_be_the_references():
    data = tsv([(*row, f"Sure: {row[1]}") for row in GIVEN], (*HEADER, "generated"))
    assert outputs(submit(data, rows=ROWS)) == OUTPUTS
    hidden = [(source, "", lang) for source, _, lang in ROWS]
    assert refusal(submit(data, rows=hidden)).startswith("ambiguous_columns")


@pytest.mark.parametrize("sep", ["\t", ",", " "])
def test_rs_write_table(sep):
    rows = [*AWKWARD, ("a back\\slash, fool", 'a back\\slash and "more"', "en")]
    assert outputs(submit(write_table(rows, sep), "r.txt", rows)) == [row[1] for row in rows]


@pytest.mark.parametrize("header", [", ".join(HEADER), ",".join(HEADER)])
def test_a_space_after_each_comma_beside_quoted_cells(header):
    data = lines([header, *(f'{source}, "{output}", {lang}' for source, output, lang in GIVEN)])
    assert outputs(submit(data, "a.csv", ROWS)) == OUTPUTS


def test_a_lone_carriage_return_stays_in_its_cell():
    data = tsv(GIVEN, delimiter=",").replace(b"rude en remark 1", b"rude\ren remark 1")
    assert outputs(submit(data, "a.csv", ROWS)) == OUTPUTS


@pytest.mark.parametrize(
    ("code", "form"),
    [
        ("saving_leftovers", "b'{1}'"),
        ("saving_leftovers", "[{{'generated_text': '{1}'}}]"),
        ("saving_leftovers", '"{1}",'),
        ("saving_leftovers", "{1};;"),
        ("saving_leftovers", "nan"),
        ("echoed_source", "{0} => {1}"),
    ],
)
def test_a_leftover_counts_only_if_it_runs_through_the_column(code, form):
    marked = [form.format(*row) for row in GIVEN]
    assert code in codes(submit(lines(marked), "a.txt", ROWS))
    assert code not in codes(submit(lines([*marked[:2], *OUTPUTS[2:]]), "a.txt", ROWS))


@pytest.mark.parametrize("form", ["{}\\n", "▁{}", "un@@ {}", "it &apos;s {}", "so ##me {}"])
def test_a_sure_leftover_counts_in_a_few_rows_unless_the_source_has_it(form):
    marked = lines([*map(form.format, OUTPUTS[:2]), *OUTPUTS[2:]])
    assert "saving_leftovers" in codes(submit(marked, "a.txt", ROWS))
    rows = [(form.format(source), *rest) for source, *rest in ROWS]
    assert "saving_leftovers" not in codes(submit(marked, "a.txt", rows))


def test_several_references_from_lists_and_from_files():
    expected = [
        [reference, output] for (_, reference, _), output in zip(ROWS, OUTPUTS, strict=True)
    ]
    listed = [(s, both, lang) for (s, _, lang), both in zip(ROWS, expected, strict=True)]
    sources = [File("t.tsv", tsv([(s, lang) for s, _, lang in ROWS], ("src", "lang")))]
    beside = [[File("a.ref", lines(row[1] for row in ROWS))], [File("b.tsv", tsv(GIVEN[::-1]))]]
    for test_set in (
        read_test_set([File("t.parquet", parquet(listed))], Reading()),
        read_test_set(sources, Reading(), beside),
    ):
        assert test_set.rows["references"].to_list() == expected


@pytest.mark.parametrize("columns", [{"reference": "ref1"}, {"output": "ref2"}])
def test_a_named_column_is_not_joined_by_its_numbered_neighbour(columns):
    table = tsv([(s, r, "other", lang) for s, r, lang in ROWS], ("src", "ref1", "ref2", "lang"))
    rows = read_test_set([File("t.tsv", table)], Reading(columns=columns)).rows
    assert rows["references"].to_list() == [[reference] for _, reference, _ in ROWS]


def test_a_refusal_names_the_guessed_encoding():
    rows = [("замолчи уже, зануда", "помолчи, пожалуйста", "ru")]
    assert "read as cp1251" in refusal(submit(tsv(rows).decode().encode("cp1251"), rows=ROWS))


def test_an_output_that_nobody_can_see_is_empty():
    texts = ["\u200b", " \ufeff\u2060\xad", "\u3164\ufe0f", "\u200b.", "\U0001f600"]
    status = pl.DataFrame({"output": texts}).select(STATUS)["status"].to_list()
    assert status == ["empty"] * 3 + ["ok"] * 2
    findings = submit(lines([*texts, *OUTPUTS[5:]]), "a.txt", ROWS).findings
    assert [f.message[:6] for f in findings if f.code == "empty_outputs"] == ["3 rows"]


def test_pairs_without_a_header_may_end_each_line_with_a_separator():
    data = lines((f"{source}\t{output}" for source, output, _ in GIVEN), end="\t\n")
    assert outputs(submit(data, rows=ROWS)) == OUTPUTS
