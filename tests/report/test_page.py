"""The report in a browser."""

import re

import polars as pl
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from support.pages import ARABIC, MARKUP, MARKUP_NAME
from support.tables import answers, make_rows

from detoxeval.config.schema import Statistics
from detoxeval.core.languages import GROUPS_2025
from detoxeval.core.teams import slug
from detoxeval.protocols.registry import get_protocol
from detoxeval.standings.difference import difference

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("page")]


def names(page):
    return page.locator("#leaderboards table").first.locator("bdi").all_text_contents()


def total(page):
    return page.locator("#rows p[role=status]")


def choose(page, section, **choices):
    for label, text in choices.items():
        control = page.locator(f"#{section}").get_by_role("combobox", name=re.compile(f"^{label}"))
        control.select_option(label=text)


def cells(table):
    return [row.locator("th, td").all_inner_texts() for row in table.locator("tbody tr").all()]


def test_a_column_sorts_both_ways_with_empty_cells_last(visit, reported):
    page, board = visit(), reported.table("leaderboard.csv")
    shown = board.with_columns(pl.col("team").replace({"odd": MARKUP_NAME}))
    assert names(page) == list(shown["team"])
    table = page.locator("#leaderboards table").first
    for descending in (True, False):
        table.get_by_role("button", name="ZH").click()
        assert names(page) == list(shown.sort("zh", descending=descending, nulls_last=True)["team"])
    table.get_by_role("button", name="Rank range").dblclick()
    ranges = [[int(end) for end in row[4].split("–")] for row in cells(table)[:-1]]
    middles = [ends[0] + ends[-1] for ends in ranges]
    assert middles == sorted(middles, reverse=True) and len(set(middles)) > 1
    assert table.locator(".shaded").count() == 5 * 9 - 4 and not page.locator("#languages").count()


def test_the_rows_are_searched_filtered_and_sorted(visit, reported):
    page, segments = visit(), reported.table("segments.parquet")
    expect(total(page)).to_have_text("300 outputs for 60 sources")
    assert "remark 1" not in page.locator("main").inner_text()
    page.locator("#rows").get_by_role("button", name="Show the texts").click()
    page.get_by_role("searchbox").fill("BETA de")
    expect(total(page)).to_have_text("4 outputs for 4 sources")
    page.get_by_role("searchbox").fill("kind de remark 1")
    expect(total(page)).to_have_text("5 outputs for 1 source")
    page.get_by_role("searchbox").fill("")
    choose(page, "rows", Team="half", Output="Missing")
    expect(total(page)).to_have_text("40 outputs for 40 sources")
    choose(page, "rows", Team="alpha", Output="All", domain="chat", Order="SIM, highest first")
    expected = segments.filter(team="alpha", domain="chat").sort("sim", descending=True)["sim"]
    shown = re.findall(r"^J .* SIM ([\d.]+)", page.locator("#rows").inner_text(), re.MULTILINE)
    assert list(map(float, shown)) == pytest.approx(list(expected[:20]), abs=5e-4)
    page.locator("#rows").get_by_role("button", name="Next").click()
    expect(page.locator("#rows .example")).to_have_count(10)
    choose(page, "rows", Language="Hinglish")
    expect(page.locator("#rows .example")).to_have_count(2)


def test_the_list_of_violations_is_as_long_as_their_table_says(visit, reported):
    page = visit("by=half")
    counts = reported.table("metamorphic/violations.csv").filter(team="half")
    for relation in ("sim", "joint"):
        choose(page, "rows", Violates=relation.upper())
        expect(total(page)).to_contain_text(f"{counts[relation].sum()} outputs")
    expect(page.locator("#metamorphic-relations")).to_contain_text("violates ACC if")


def test_a_source_opens_to_every_rewrite_with_its_labels(visit, reported):
    row = reported.table("judge/mini/segments.parquet").filter(lang="en")["row"][0]
    page = visit(f"texts=1&by=beta&q=rude en remark {row % 4}")
    card = page.locator("#rows .example")
    assert card.locator("del, ins").all_text_contents() == ["rude", "beta", "kind"]
    expect(card).to_contain_text("Judge mini: STA 1.000 · SIM 1.000")
    expect(card).to_contain_text(f"People: STA 1.000 · SIM {row % 2}.000")
    card.get_by_role("button", name="Every system's rewrite").click()
    everyone = reported.table("segments.parquet").filter(row=row).sort("j", descending=True)
    assert card.locator(".rewrites .texts > :last-child p").all_text_contents() == list(
        everyone["output"]
    )


def test_two_systems_differ_as_compare_says(visit, reported):
    page, segments = visit("texts=1"), reported.table("segments.parquet")
    choose(page, "compare", **{"System A": "alpha", "System B": "half"})
    a, b = (segments.filter(team=team) for team in ("alpha", "half"))
    found = difference(a, b, get_protocol("pan2025"), GROUPS_2025, Statistics(trials=1_000))
    shown = {row[0]: row for row in cells(page.locator("#compare table"))}
    for title, column in (("AvgP", "AvgP"), ("German", "de")):
        lines = found.metrics.filter(column=column).select("difference", "p").rows()
        for cell, expected in zip(shown[title][3:], lines, strict=False):
            numbers = re.findall(r"[+-]?\d[\d.]*", cell.replace("−", "-"))
            assert list(map(float, numbers)) == pytest.approx(expected, abs=5e-4)
    expect(page.locator("#compare")).to_contain_text("In AvgNP, they did not both enter")
    first = page.locator("#compare .example").first
    expect(first).to_contain_text(f"Row {found.rows['row'][0]} ")
    assert first.locator("small").all_text_contents() == ["Source", "A: alpha", "B: half"]
    choose(page, "compare", Languages="German", **{"Rows won by": "B"})
    won = a.filter(lang="de")["j"] < b.filter(lang="de")["j"]
    expect(page.locator("#compare .example")).to_have_count(won.sum())


def test_a_team_is_told_where_it_loses_and_which_rows_all_fail(visit, reported):
    page = visit("team=half&texts=1&status=missing")
    costs = page.locator("#teams .grid", has_text="What costs most")
    assert {row[0]: row[1] for row in cells(costs)}["French"] == "No output"
    expect(page.locator("#teams")).to_contain_text("The longest quarter")
    page.locator("#teams dd").get_by_role("link", name="rude").first.click()
    expect(total(page)).to_have_text("4 outputs for 4 sources")
    systems = reported.table("segments.parquet").filter(pl.col("team") != "Human References")
    hard = systems.group_by("row").agg(pl.col("j").max() < 0.25)["j"].sum()
    choose(visit(), "rows", Sources="Those that every system fails")
    expect(total(page)).to_have_text(f"{5 * hard} outputs for {hard} sources")


def test_the_address_holds_the_view_and_back_undoes_one_step(visit):
    page = visit()
    page.locator("#leaderboards table").first.get_by_role("button", name="DE", exact=True).click()
    page.locator("#leaderboards").get_by_role("link", name="beta").first.click()
    page.locator("#rows").get_by_role("button", name="Show the texts").click()
    choose(page, "rows", Language="German")
    page.get_by_role("searchbox").press_sequentially("alpha")
    page.get_by_role("button", name="Every system's rewrite").nth(1).click()
    seen = page.locator("main").inner_text()
    page.reload()
    expect(page.locator("#rows .rewrites > div")).to_have_count(5)
    assert page.locator("main").inner_text() == seen
    expect(page.locator("#rows h2")).to_be_in_viewport()
    page.go_back()
    expect(page.locator("#rows .rewrites > div")).to_have_count(0)
    expect(total(page)).to_have_text("4 outputs for 4 sources")
    page.go_back()
    expect(total(page)).to_have_text("20 outputs for 4 sources")
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(page.locator("#teams h3")).to_have_text("beta")


@pytest.mark.parametrize(
    ("team", "word"),
    [("nobody", "“nobody”, which is not on"), (slug("turned away"), "turned away was refused")],
)
def test_a_team_that_is_not_there_gets_a_word(visit, team, word):
    page = visit(f"team={team}")
    expect(page.locator("#teams")).to_contain_text(word)
    assert page.locator("#teams table").count() == 0


def test_the_keyboard_reaches_everything_and_never_goes_under_the_bar(visit):
    page = visit()
    page.locator("#leaderboards").get_by_role("link", name="beta").first.press("Enter")
    page.keyboard.press("Tab")
    expect(page.locator("#teams select")).to_be_focused()
    for _ in range(60):
        page.keyboard.press("Shift+Tab")
        hidden = """() => { const box = document.activeElement.getBoundingClientRect();
            return box.bottom - 8 < document.querySelector('nav').offsetHeight; }"""
        assert not page.evaluate(hidden)
    interval = page.locator("#leaderboards .interval").first
    expect(interval).to_be_hidden()
    page.get_by_role("button", name="Show every interval").first.press("Enter")
    expect(interval).to_be_visible()
    matrix = page.locator("#who-beats-whom figure").first
    matrix.get_by_role("group").press("ArrowRight")
    expect(matrix.locator(".readout")).to_contain_text(re.compile(r"difference [\d.]+, p = "))
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#compare h2")).to_be_focused()


def test_users_texts_stay_text_and_arabic_reads_from_the_right(visit):
    page = visit("texts=1&team=odd&by=odd&lang=ar&a=odd&b=beta&won=a")
    source, output = page.locator("#rows .example").first.locator(".texts p").all()[:2]
    expect(source).to_contain_text(ARABIC)
    expect(source).to_have_css("direction", "rtl")
    expect(output).to_contain_text(MARKUP)
    page.get_by_role("button", name="Every system's rewrite").first.click()
    expect(page.locator("#teams h3")).to_have_text(MARKUP_NAME)
    page.get_by_role("searchbox").fill(MARKUP)
    expect(total(page)).to_have_text("4 outputs for 4 sources")
    assert page.title() == "Detoxification results: test" and page.locator("img").count() == 0


def test_it_fits_a_phone(visit, page):
    page.set_viewport_size({"width": 360, "height": 700})
    visit("texts=1&team=odd&open=0:odd")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    message = page.locator("#refused td").last.bounding_box()
    assert message["width"] > 300 and message["x"] + message["width"] <= 360
    people = page.locator("#human-labels .scroll").first
    people.evaluate("(box) => { box.scrollLeft = 9999; }")
    assert 0 < people.locator("bdi").first.bounding_box()["x"] < 60


def test_feedback_has_a_teams_own_rows_its_places_and_what_they_mean(visit, reported):
    page = visit("texts=1", "feedback/beta.html")
    expect(total(page)).to_have_text("60 outputs for 60 sources")
    assert page.locator(".example").first.locator("small").all_text_contents() == [
        "Source",
        "Output",
    ]
    board = reported.table("leaderboard.csv").filter(kind="team")
    german = next(
        row for row in cells(page.locator(".grid", has_text="By language")) if row[0] == "German"
    )
    assert german[7:9] == [
        str(list(board.sort("de", descending=True)["team"]).index("beta") + 1),
        "4",
    ]
    terms = page.locator("#legend dt").all_text_contents()
    assert terms[:7] == ["STA", "SIM", "FL", "chrF", "J", "AvgP", "AvgNP"]
    expect(visit("team=alpha", "feedback/beta.html").locator("#teams")).to_contain_text(
        "not on this page"
    )


@pytest.mark.parametrize(
    ("name", "scheme", "width"),
    [
        ("report.html", "light", 1280),
        ("report.html", "dark", 360),
        ("public/report.html", "dark", 1280),
        ("feedback/odd.html", "light", 360),
    ],
)
def test_axe_finds_nothing(visit, page, name, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    visit("texts=1&intervals=1&team=odd&open=0:odd&by=odd&lang=am", name)
    found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
    assert found.violations_count == 0, found.generate_report()
    assert found.response["passes"]
    colour = {"light": "rgb(255, 255, 255)", "dark": "rgb(18, 22, 27)"}[scheme]
    expect(page.locator("body")).to_have_css("background-color", colour)


def test_past_its_limit_a_page_holds_some_rows_and_says_so(visit, campaign, monkeypatch):
    monkeypatch.setattr("detoxeval.report.web.rows.MOST_SEGMENTS", 24)
    campaign.submit("gamma", answers(make_rows(), "gamma"))
    campaign.write("teams.csv", b"team,run_of\nalpha,Greek\nbeta,Greek\n")
    campaign.configure(teams="teams.csv", rank_runs="mean")
    campaign.update()
    page = visit(f"texts=1&a={slug('Greek')}&b=gamma", folder=campaign.results)
    expect(page.locator("#rows")).to_contain_text("only 6 of the 12 test rows")
    expect(total(page)).to_have_text("24 outputs for 6 sources")
    titles = page.locator("#compare .example").first.locator("small").all_text_contents()
    assert titles == ["Source", "A: Greek (alpha)", "A: Greek (beta)", "B: gamma"]


def test_a_judge_people_and_subsets_each_have_one_section_that_unfolds(visit):
    page = visit()
    for section in ("judge-mini", "human-labels"):
        movement = page.locator(f"#{section} details", has_text="Movement")
        assert page.locator(f"#{section} > .grid").count() and not movement.locator("table").count()
        movement.get_by_text("Movement", exact=True).click()
        expect(movement.locator("table").first).to_contain_text("Moved")
    news = page.locator("#subsets > details", has_text="domain: news")
    news.get_by_text("domain: news").press("Enter")
    expect(news.locator("table").first).to_contain_text("Rank range")
    news.get_by_text("Who beats whom").click()
    expect(news.locator("figure").first).to_be_visible()
    page.reload()
    expect(news.locator("figure").first).to_be_visible()
    assert page.locator("details[open]").count() == 4
    news.get_by_text("domain: news").click()
    expect(news.locator("table").first).to_be_hidden()
