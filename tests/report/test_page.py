"""The report in headless Chromium, which CI installs."""

import shutil

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from support.optional import unavailable
from support.synthetic import JUDGE, noisy, segments, standings

from detoxeval.analysis.roster import Roster
from detoxeval.assessments.metamorphic.relations import VALUES, severity
from detoxeval.assessments.metamorphic.sections import rows_section
from detoxeval.assessments.metamorphic.violations import judged
from detoxeval.core.findings import Finding
from detoxeval.core.teams import slug
from detoxeval.report.web.audiences import Report
from detoxeval.report.web.parts import Section
from detoxeval.report.web.sections import facts, standings_sections

MARKUP = '</script><img src="missing.png" onerror="document.title=1"><b>bold</b><!--'
ARABIC = "@user هذا الكلام سخيف جدا"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    scores = noisy({"Human References": 0.9, "zed": 0.7, MARKUP: 0.5}, ("en", "ar"), rows=20)
    scores["half"] = {"en": [0.8] * 20}
    scores["zed"]["en"][3] = 0.0
    arabic = pl.col("lang") == "ar"
    frame = segments(scores).with_columns(
        source=pl.when(arabic).then(pl.lit(ARABIC)).otherwise("source"),
        output=pl.when(team=MARKUP).then(pl.lit(MARKUP)).otherwise("output"),
    )
    found, judge = standings(frame), standings(noisy({"zed": 0.2, "half": 0.4}), source=JUDGE)
    values = dict.fromkeys((name for own in VALUES.values() for name in own), 0.5)
    violating = judged(frame.with_columns(**values), 0.6, 0.4)
    report = Report(
        title=MARKUP,
        standings=found,
        sections=[*standings_sections(found), *standings_sections(judge, "Judge: ")],
        private=[rows_section(violating, severity(0.6, 0.4), Roster())],
        about=Section("About", [facts("Versions", {"detoxeval": "1.2.3"})]),
        segments=frame,
        references=frame.select(pl.concat_list("reference")).to_series(),
        findings={team: [Finding("warning", "odd", f"Seen in {team}")] for team in scores},
        refused={"turned away": [Finding("error", "no_rows", MARKUP)]},
        remarks=[],
    )
    root = tmp_path_factory.mktemp("report")
    for name, data in report.files():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(data)
    return root


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        unavailable("No Chromium on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, folder):
    """Whatever a test does, the page must log no error and ask for nothing."""
    page, problems = browser.new_page(), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda asked: asked.is_navigation_request() or problems.append(asked.url))
    page.goto((folder / "report.html").as_uri())
    yield page
    page.close()
    assert problems == []


def names(page):
    return page.locator("#leaderboards td.who bdi").all_text_contents()


def reveal(page, team, language):
    page.locator(f'#leaderboards a[href="#team={slug(team)}"]').click()
    expect(page.locator(".dossiers h3 bdi")).to_have_text(team)
    page.get_by_label("Language", exact=True).select_option(language)
    page.get_by_role("button", name="Show the texts").click()
    return page.locator(".example").first


def test_a_column_sorts_both_ways_with_empty_cells_last(page):
    assert names(page) == ["Human References", "zed", MARKUP, "half"]
    board = page.locator("#leaderboards")
    board.get_by_role("button", name="EN", exact=True).click()
    assert names(page) == ["Human References", "half", "zed", MARKUP]
    expect(board.locator("table")).to_have_class("resorted")
    board.get_by_role("button", name="AR", exact=True).dblclick()
    assert names(page) == [MARKUP, "zed", "Human References", "half"]


def test_texts_stay_hidden_until_asked_for_and_then_show_the_edit(page):
    assert "remark" not in page.locator("main").inner_text()
    worst = reveal(page, "zed", "en")
    expect(page.locator(".dossiers")).to_contain_text("Seen in zed")
    expect(worst).to_contain_text("Row 3 · J 0.000")
    texts = worst.locator(".texts p").all_text_contents()
    assert texts == ["rude remark 3", "output1x remark 3", "secret remark 3"]
    assert worst.locator("del, ins").all_text_contents() == ["rude", "output1x", "secret"]
    page.get_by_role("button", name="Hide the texts").click()
    assert "remark" not in page.locator("main").inner_text()


def test_arabic_reads_from_the_right_even_after_a_latin_name(page):
    source, output = reveal(page, "zed", "ar").locator(".texts p").all()[:2]
    expect(source).to_have_text(ARABIC)
    expect(source).to_have_css("direction", "rtl")
    expect(output).to_have_css("direction", "ltr")


def test_markup_in_a_name_an_output_or_a_finding_stays_text(page):
    expect(reveal(page, MARKUP, "en").locator(".texts p").nth(1)).to_have_text(MARKUP)
    expect(page.locator("#refused")).to_contain_text(MARKUP)
    assert page.title() == MARKUP and page.locator("img").count() == 0


def test_a_square_says_who_beats_whom(page):
    grid = page.locator("#who-beats-whom svg")
    box = grid.bounding_box()
    grid.hover(position={"x": box["width"] - 5, "y": box["height"] * 0.25})
    expect(page.locator("#who-beats-whom .readout")).to_contain_text(
        "zed is significantly better than half: difference 0.3"
    )


def test_a_second_source_of_scores_adds_its_own_sections(page):
    assert page.locator("#judge-leaderboards td.who bdi").all_text_contents() == ["half", "zed"]


def test_it_fits_a_phone_and_follows_the_dark_setting(page):
    page.set_viewport_size({"width": 360, "height": 700})
    reveal(page, MARKUP, "ar")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 27)")


def test_the_public_and_feedback_pages_open(page, folder):
    page.goto((folder / "public/report.html").as_uri())
    assert len(names(page)) == 4 and not page.get_by_text("Show the texts").is_visible()
    page.goto((folder / "feedback/zed.html").as_uri())
    page.get_by_role("button", name="Show the texts").click()
    assert page.locator(".example").first.locator("small").all_text_contents() == [
        "Source",
        "Output",
    ]


def test_violating_rows_are_filtered_and_shown_a_page_at_a_time(page):
    section = page.locator("#violating-rows")
    section.get_by_label("All teams").select_option(MARKUP)
    assert section.locator(".example").count() == 0
    section.get_by_role("button", name="Show 20 of 40 (they may offend)").click()
    section.get_by_role("button", name="Show 20 of 20 more").click()
    expect(section.locator(".example")).to_have_count(40)
    expect(section.locator(".example").first).to_contain_text("violates ACC, SIM")
    section.get_by_label("All languages").select_option("ar")
    expect(section.locator(".example")).to_have_count(20)
    assert page.locator("img").count() == 0
