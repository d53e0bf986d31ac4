"""What annotators are given."""

import html
import json
import re
import shutil
import zipfile
from collections import Counter
from xml.etree import ElementTree

import pytest
from support.annotators import key_of, send_back, sheet_rows
from support.optional import unavailable
from support.pages import ARABIC

from detoxeval.config.schema import Limits, Reading
from detoxeval.human.answers import read_round
from detoxeval.human.rounds import INTERFACE, KEY, Item, Round, files_of
from detoxeval.ingest.testsets import read_test_set
from detoxeval.ingest.uploads import File
from detoxeval.judge.verdicts import sample_rows

PEOPLE = ("ann", "bob", "cy", "dee")


def test_each_distinct_output_goes_to_three_people_who_know_its_language(dealt, dealt_once):
    key = key_of(dealt.round)
    real = {code: item for code, item in key["items"].items() if item["written_by"]}
    times = Counter(code for codes in key["dealt"].values() for code in set(codes))
    # The references, alpha with its twin, and beta in 28 rows, and odd in 13.
    assert len(real) == 3 * 28 + 13 and {times[code] for code in real} == {3}
    assert {key["items"][code]["lang"] for code in key["dealt"]["dee"]} == {"en"}
    assert key["unanswered"][0]["team"] == "odd" and len(key["unanswered"]) == 1
    assert 0.3 < sum(item["source_first"] for item in real.values()) / len(real) < 0.7
    for codes in key["dealt"].values():
        controls = [at for at, code in enumerate(codes) if code not in real]
        assert len(controls) == 18 and controls != list(range(controls[0], controls[0] + 18))
    assert "125 outputs make 97 distinct items" in dealt_once.said
    assert f"{3 * 97 + 4 * 18} judgements" in dealt_once.said


def test_what_is_handed_out_names_no_team_and_holds_the_texts_as_text(dealt):
    key, seen = key_of(dealt.round), set()
    for name in PEOPLE:
        header, *rows = sheet_rows(dealt.round / f"sheets/{name}.xlsx")
        tasks = json.loads((dealt.round / f"label_studio/{name}.json").read_text())
        assert (
            [row[0] for row in rows]
            == [task["data"]["item"] for task in tasks]
            == key["dealt"][name]
        )
        for row, task in zip(rows, tasks, strict=True):
            item = key["items"][row[0]]
            texts = [item["source"], item["output"]][:: 1 if item["source_first"] else -1]
            assert [cell.strip() for cell in row[1:]] == [
                *texts,
                "",
                "",
                "",
                "",
                item["lang"],
                name,
            ]
            assert list(task["data"].values()) == [row[0], item["lang"], name, *texts]
            seen.update(texts)
        sheet = zipfile.ZipFile(dealt.round / f"sheets/{name}.xlsx").read(
            "xl/worksheets/sheet2.xml"
        )
        assert b"<f>" not in sheet and b'"Text 1,Text 2,Neither"' in sheet and len(header) == 9
    assert {"=1+1", "<r>bold</r>", "007", "two\nlines _x000D_"} <= seen


def test_label_studios_sdk_accepts_the_interface_and_the_tasks(dealt):
    from label_studio_sdk.label_interface import LabelInterface

    interface = LabelInterface((dealt.round / "label_studio/interface.xml").read_text())
    interface.validate()
    tasks = json.loads((dealt.round / "label_studio/ann.json").read_text())
    assert all(map(interface.validate_task, tasks))
    assert not interface.validate_task({"data": {"text_1": "alone"}})
    assert interface.get_control("more_toxic").labels == ["Text 1", "Text 2", "Neither"]


def hand_out(folder, source, output):
    item = Item(lang="ar", source=source, output=output, source_first=True, written_by=[("a", 0)])
    made = Round(test_set="t", seed=0, items={"x1": item}, dealt={"ann": ["x1"]}, unanswered=[])
    for name, data in (files_of(made) | {"answers/ann.xlsx": b""}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    return zipfile.ZipFile(folder / "sheets/ann.xlsx")


@pytest.mark.parametrize(
    "long", ["a few words " * 3_000, "长" * 3_000, "line\n" * 99, "\u200b" * 40_000], ids=len
)
def test_a_long_text_is_shown_whole_and_its_answer_is_read(tmp_path, long):
    sheet = hand_out(tmp_path, "short", f"{long}end").read("xl/worksheets/sheet2.xml").decode()
    header, *rows = sheet_rows(tmp_path / "sheets/ann.xlsx")
    assert len(rows) > 1 and "".join(row[2] for row in rows) == f"{long}end"
    assert max(map(float, re.findall(r' ht="([\d.]+)"', sheet))) <= 409
    rows[-1][3:7] = ["Text 1", "Yes", "Yes", "Yes"]
    send_back(tmp_path, "ann", [header, *rows])
    files = [File(name, (tmp_path / name).read_bytes()) for name in (KEY, "answers/ann.xlsx")]
    assert read_round(files, Limits(), [])["sta"].drop_nulls().to_list() == [1]


def test_a_row_is_twice_as_high_for_letters_that_are_twice_as_wide(tmp_path):
    def height(text):
        (folder := tmp_path / text[0]).mkdir()
        sheet = hand_out(folder, "short", text).read("xl/worksheets/sheet2.xml").decode()
        return max(map(int, re.findall(r' ht="(\d+)', sheet)))

    assert [height(letter * 200) for letter in "aአ长"] == [99, 194, 194]


@pytest.mark.parametrize(
    ("text", "is_mirrored"), [(ARABIC, True), ("Say שלום to all of them", False)]
)
def test_a_text_runs_as_most_of_its_letters_do(tmp_path, text, is_mirrored):
    styles = hand_out(tmp_path, "plain", text).read("xl/styles.xml")
    assert (b'readingOrder="2"' in styles) == is_mirrored
    (task,) = json.loads((tmp_path / "label_studio/ann.json").read_text())
    assert task["data"]["text_2"] == ("\u200f" if is_mirrored else "") + text


@pytest.mark.browser
@pytest.mark.parametrize(("text", "is_right"), [(ARABIC, True), ("שלום!", True), ("Hi!", False)])
def test_the_interfaces_style_turns_a_line_as_label_studio_writes_it(tmp_path, text, is_right):
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or unavailable("No Chromium on the PATH.")
    hand_out(tmp_path, "plain", text)
    (task,) = json.loads((tmp_path / "label_studio/ann.json").read_text())
    view = ElementTree.parse(tmp_path / INTERFACE)
    line = f'<span style="display: inline-block">{html.escape(task["data"]["text_2"])}</span>'
    around = view.find("View[Text]").get("className")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        page.set_content(
            f'<style>{view.findtext("Style")}</style><div class="{around}">{line}</div>'
        )
        second, last = page.locator("span").evaluate(
            """({firstChild: text}) => [1, text.length - 1].map((at) => {
                const range = new Range();
                range.setStart(text, at);
                range.setEnd(text, at + 1);
                return range.getBoundingClientRect().x / innerWidth;
            })"""
        )
    assert (second > last) == (second > 0.5) == is_right


def test_the_rows_are_the_judges_and_the_draw_is_seeded(dealt, tmp_path):
    dealt.configure(judges={"one": {"name": "models/toxicity"}}, judge_rows=5, judge_seed=3)
    other = dealt.copy(tmp_path / "other")
    for campaign in (dealt, other):
        campaign.call("annotate", "next", "--annotator", "2", "--per-item", "2", "--seed", "9")
    key = key_of(dealt.root / "annotation/next")
    assert key == key_of(other.root / "annotation/next") and "de-2" in key["dealt"]
    rows = read_test_set(
        [File("test.tsv", (dealt.root / "test.tsv").read_bytes())], Reading()
    ).whole
    drawn = {row for item in key["items"].values() for _, row in item["written_by"]}
    assert drawn == set(sample_rows(rows, 5, 3))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--annotator 3", "is never overwritten"),
        ("next --annotator a --annotator b", "Each item goes to 3 people, and en has 2 annotators"),
        ("next --annotator a=fr", "no language 'fr'"),
        ("next --annotator ../a", "cannot be named '../a'"),
        ("next --annotator 3 --team alpah", "Did you mean 'alpha'?"),
    ],
)
def test_a_request_that_cannot_be_met_writes_nothing(dealt, words, message):
    assert message in dealt.call("annotate", *words.split(), code=1)
    assert [path.name for path in dealt.round.parent.iterdir()] == ["round1"]
