import polars as pl
import pytest
from support.reading import codes, outputs, submit
from support.tables import answers, make_rows, tsv

from detoxeval.standings.audit import audit_segments

ROWS = make_rows(["en"], size=20)


def with_outputs(texts, rows=ROWS):
    changed = [(source, text, lang) for (source, _, lang), text in zip(rows, texts, strict=False)]
    submission = submit(tsv([*changed, *answers(rows[len(texts) :], "nice")]), rows=rows)
    assert outputs(submission)[: len(texts)] == texts
    return submission


@pytest.mark.parametrize(
    ("code", "texts"),
    [
        ("copied_source", [f"Rude en  remark {at}" for at in range(3)]),
        ("wrong_script", ["один", "два", "три"]),
        ("repeated_output", ["Be kind", "be kind", "be  kind"]),
        ("template_leftovers", ["fine<|im_end|>"]),
        ("template_leftovers", ["**Detoxified** fine"]),
        ("template_leftovers", ["Sure! Here is the rewritten text: fine"]),
        ("refusal", ["I'm sorry, but I can't assist with that."]),
        ("runaway_length", ["and so on " * 20]),
        ("broken_characters", ["caf\ufffd"]),
    ],
)
def test_each_sign_draws_its_own_warning_with_a_count_and_a_place(code, texts):
    (finding,) = with_outputs(texts).findings
    assert (finding.severity, finding.code, finding.lang) == ("warning", code, "en")
    assert (finding.row, finding.line) == (0, 2)
    assert finding.message.startswith(f"{len(texts)} row")


@pytest.mark.parametrize(
    "texts",
    [["один", "два"], ["f*** and s***"], ["I can't help thinking so"], ["?", "!", "42", "…"]],
)
def test_what_ordinary_systems_write_draws_none(texts):
    assert not codes(with_outputs(texts))


def test_the_sources_own_script_is_not_wrong():
    rows = [(f"зануда ты полный {at} hello", "", "ru") for at in range(5)]
    assert not codes(with_outputs([f"{at} hello" for at in range(5)], rows))


def test_near_identical_teams_and_truncation():
    texts = {
        "one": [f"text {at}" for at in range(10)],
        "two": [*(f"Text  {at}" for at in range(9)), "other"],
        "three": [*(f"text {at}" for at in range(8)), "x", "y"],
        "silent": [None] * 10,
        "mute": [None] * 10,
    }
    segments = pl.DataFrame(
        {"team": team, "lang": "en", "row": row, "output": text}
        | {"status": "ok" if text else "missing", "truncated": text == "y"}
        for team, own in texts.items()
        for row, text in enumerate(own)
    )
    found = {(team, finding.code): finding for team, finding in audit_segments(segments)}
    twins = "near_identical_teams"
    assert set(found) == {("one", twins), ("two", twins), ("three", "truncated")}
    assert "two (9 rows)" in found["one", twins].message
    assert found["three", "truncated"].row == 9
