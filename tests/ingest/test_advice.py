"""Each refusal's advice, followed, gives the right outputs."""

import gzip

import pytest
from support.reading import outputs, refusal, submit
from support.tables import HEADER, answers, make_rows, tsv
from support.writers import jsonl, zipped

from detoxeval.core.errors import InputError, ModelError
from detoxeval.ingest.uploads import File
from detoxeval.models import hub
from detoxeval.models.lite2 import BASE

ROWS = make_rows(("en", "de"), size=10)
GIVEN = answers(ROWS, "nice")
OUTPUTS = [output for _, output, _ in GIVEN]
CLEAN = {"data": tsv(GIVEN)}
NUMBERED = list(enumerate(OUTPUTS))
WITH_IDS = File("t.tsv", tsv([(at % 10, *row) for at, row in enumerate(ROWS)], ("id", *HEADER)))


def lines(texts):
    return "".join(f"{text}\n" for text in texts).encode()


def table(rows, *header):
    return {"data": tsv(rows, header)}


@pytest.mark.parametrize(
    ("before", "advice", "change"),
    [
        (table(GIVEN, "src", "mine", "lang"), "output=NAME", {"columns": {"output": "mine"}}),
        (table(GIVEN, "text", "mine", "lang"), "output=NAME", {"columns": {"output": "mine"}}),
        (table([[o] for o in OUTPUTS], "mine"), "output=NAME", {"columns": {"output": "mine"}}),
        (
            table([(*row, o) for row, o in zip(ROWS, OUTPUTS, strict=True)], *HEADER, "mine"),
            "output=NAME",
            {"columns": {"output": "mine"}},
        ),
        (
            table(
                [(s, o, f"Mend {s}", lang) for s, o, lang in GIVEN], "src", "pred", "input", "lang"
            ),
            "toxic_sentence=NAME",
            {"columns": {"toxic_sentence": "src"}},
        ),
        (
            table([(o, 1) for o in OUTPUTS], "output", "seed"),
            "Remove that",
            table(zip(OUTPUTS), "output"),
        ),
        (table(GIVEN), "Add a first line that names each column", CLEAN),
        (
            table(NUMBERED[::-1], "", "output"),
            "Sort them by the index",
            table(NUMBERED, "", "output"),
        ),
        (table(NUMBERED, "id", "output"), "remove the ids", table(zip(OUTPUTS), "output")),
        (
            table([(at % 10, o) for at, o in NUMBERED], "id", "output") | {"test_set": WITH_IDS},
            "Add the column 'lang'",
            table([(at % 10, *row[1:]) for at, row in enumerate(GIVEN)], "id", "output", "lang"),
        ),
        (
            {"data": lines(["My run", *OUTPUTS]), "name": "a.txt"},
            "If its first line is a header, remove that",
            {"data": lines(OUTPUTS)},
        ),
        ({"data": lines(OUTPUTS[3:]), "name": "a.txt"}, "a table with the columns", CLEAN),
        (table([*GIVEN, ROWS[0]], *HEADER), "Keep one output for each source", CLEAN),
        (
            CLEAN
            | {
                "limits": {"rows": 20, "columns": 3},
                "data": tsv([(*r, 1) for r in GIVEN], (*HEADER, "x")),
            },
            "limits: {columns: N}",
            {"limits": {"columns": 4}},
        ),
        (
            {"name": "a.7z"} | CLEAN,
            "or a zip of one",
            {"name": "a.zip", "data": zipped({"a.tsv": tsv(GIVEN)})},
        ),
        (
            {"data": gzip.compress(gzip.compress(gzip.compress(gzip.compress(tsv(GIVEN)))))},
            "Pack it once",
            {"data": gzip.compress(tsv(GIVEN))},
        ),
        ({"data": b"\x89PNG\r\n\x1a\n" + bytes(99)}, "Send a TSV with a header", CLEAN),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_advice_works(before, advice, change):
    assert advice in refusal(submit(rows=ROWS, **before))
    assert outputs(submit(rows=ROWS, **before | change)) == OUTPUTS


def test_one_languages_lines_are_advised_to_name_it():
    assert "as in en.txt" in refusal(submit(lines(OUTPUTS[:10]), "mine.txt", ROWS))
    assert outputs(submit(lines(OUTPUTS[:10]), "en.txt", ROWS))[:10] == OUTPUTS[:10]


def test_a_language_may_be_left_out_whole():
    assert "or leave it out" in refusal(submit(tsv(GIVEN[:12]), rows=ROWS))
    assert outputs(submit(tsv(GIVEN[:10]), rows=ROWS)) == [*OUTPUTS[:10], *[None] * 10]


@pytest.mark.parametrize("name", ["t.tsv", "t.jsonl"])
def test_the_language_setting_fills_an_empty_column(name):
    unnamed = [(source, reference, "") for source, reference, _ in ROWS[:10]]
    test_set = File(name, (jsonl if name.endswith("l") else tsv)(unnamed))
    with pytest.raises(InputError, match="--language CODE"):
        submit(tsv(GIVEN[:10]), test_set=test_set)
    assert outputs(submit(tsv(GIVEN[:10]), test_set=test_set, language="en")) == OUTPUTS[:10]


def test_lite_is_not_recommended_to_someone_who_cannot_fetch_it(monkeypatch):
    def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.resolve_revision", offline)
    for name, advised in ((BASE, False), ("org/large", True)):
        with pytest.raises(ModelError) as raised:
            hub.resolve(name, None)
        assert ("use `protocol: lite2`" in str(raised.value)) == advised
