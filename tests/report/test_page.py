"""The report in a browser."""

import re

import polars as pl
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from support.pages import ARABIC, MARKUP, MARKUP_NAME, choose
from support.tables import answers, make_rows, tsv

from detoxeval import Scorer
from detoxeval.config.schema import Statistics
from detoxeval.core.languages import GROUPS_2025
from detoxeval.core.teams import slug
from detoxeval.protocols.registry import get_protocol
from detoxeval.standings.difference import difference

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("page")]


def names(page):
    return page.locator("#automatic-metrics table").first.locator("bdi").all_text_contents()


def total(page):
    return page.locator("#rows p[role=status]")


def assert_accessible(page):
    found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
    assert found.violations_count == 0, found.generate_report()
    assert found.response["passes"]


def cells(table):
    return [row.locator("th, td").all_inner_texts() for row in table.locator("tbody tr").all()]


def test_a_column_sorts_both_ways_with_empty_cells_last(visit, reported):
    page, board = visit(), reported.table("leaderboard.csv")
    shown = board.with_columns(pl.col("team").replace({"odd": MARKUP_NAME}))
    assert names(page) == list(shown["team"])
    table = page.locator("#automatic-metrics table").first
    for descending in (True, False):
        table.get_by_role("button", name="ZH").click()
        assert names(page) == list(shown.sort("zh", descending=descending, nulls_last=True)["team"])
    table.get_by_role("button", name="Rank range").dblclick()
    ranges = [[int(end) for end in row[4].split("–")] for row in cells(table)[:-1]]
    middles = [ends[0] + ends[-1] for ends in ranges]
    assert middles == sorted(middles, reverse=True) and len(set(middles)) > 1
    assert table.locator(".shaded").count() == 5 * 9 - 4
    assert table.get_by_text("did not enter").count() == 4
    expect(table.locator("thead")).to_contain_text("ZHChinese")


def test_the_rows_are_searched_filtered_and_sorted(visit, reported):
    page, segments = visit("view=rows"), reported.table("segments.parquet")
    expect(total(page)).to_have_text("260 outputs for 60 sources")
    expect(page.locator("#rows")).to_contain_text("leaves out 40 rows in languages that a system")
    assert "remark 1" not in page.locator("main").inner_text()
    page.locator("#rows").get_by_role("button", name="Show the texts").click()
    page.get_by_role("searchbox").fill("BETA de")
    expect(total(page)).to_have_text("4 outputs for 4 sources")
    page.get_by_role("searchbox").fill("kind de remark 1")
    expect(total(page)).to_have_text("5 outputs for 1 source")
    page.get_by_role("searchbox").fill("")
    choose(page, System="half", Output="Did not enter")
    expect(total(page)).to_have_text("40 outputs for 40 sources")
    choose(
        page, System="alpha", Output="All", domain="chat", Order="Highest SIM (Automatic metrics)"
    )
    expected = segments.filter(team="alpha", domain="chat").sort("sim", descending=True)["sim"]
    shown = re.findall(
        r"^Automatic.* SIM ([\d.]+)", page.locator("#rows").inner_text(), re.MULTILINE
    )
    assert list(map(float, shown)) == pytest.approx(list(expected[:20]), abs=5e-4)
    page.locator("#rows").get_by_role("button", name="Next").last.click()
    expect(page.locator("#rows .example")).to_have_count(10)
    choose(page, Language="Hinglish")
    expect(page.locator("#rows .example")).to_have_count(2)


def test_a_source_opens_to_every_rewrite_with_its_labels(visit, reported):
    row = reported.table("judge/mini/segments.parquet").filter(lang="en")["row"][0]
    page = visit(f"view=rows&texts=1&by=beta&rows={row}")
    card = page.locator("#rows .example")
    assert card.locator("del, ins").all_text_contents() == ["rude", "beta", "kind"]
    scores = reported.table("segments.parquet").filter(team="beta", row=row).row(0, named=True)
    weakest = min(("sta", "sim", "fl"), key=scores.get)
    expect(card.locator(".why")).to_contain_text(f"It loses most on {weakest.upper()} (")
    expect(card).to_contain_text("Judge mini: STA 1.000 · SIM 1.000")
    expect(card).to_contain_text(f"People: STA 1.000 · SIM {row % 2}.000")
    card.get_by_role("button", name="Every system's rewrite").click()
    everyone = reported.table("segments.parquet").filter(row=row).sort("j", descending=True)
    assert card.locator(".rewrites .texts > :last-child p").all_text_contents() == list(
        everyone["output"]
    )


def test_two_systems_differ_as_compare_says(visit, reported):
    page, segments = visit("view=compare&texts=1"), reported.table("segments.parquet")
    choose(page, **{"System A": "alpha", "System B": "half"})
    a, b = (segments.filter(team=team) for team in ("alpha", "half"))
    found = difference(a, b, get_protocol("pan2025"), GROUPS_2025, Statistics(trials=1_000))
    shown = {row[0]: row for row in cells(page.locator("#compare table"))}
    for title, column in (("AvgP", "AvgP"), ("German", "de")):
        lines = found.metrics.filter(column=column).select("difference", "p").rows()
        for cell, expected in zip([*shown[title][4:7], shown[title][1]], lines, strict=False):
            numbers = re.findall(r"[+-]?\d[\d.]*", cell.replace("−", "-"))
            assert list(map(float, numbers)) == pytest.approx(expected, abs=5e-4)
    expect(page.locator("#compare")).to_contain_text("In AvgNP, half did not enter")
    expect(page.locator("#compare")).to_contain_text("half did not enter Hindi, Russian, Ukrainian")
    gaps = a.select("row", gap=a["j"] - b["j"]).filter(b["status"] == "ok")
    first = page.locator("#compare .example").first
    expect(first).to_contain_text(f"Row {gaps.sort('gap')['row'][-1]} ")
    assert "(missing)" not in page.locator("#compare").inner_text()
    assert first.locator("small").all_text_contents() == ["Source", "A: alpha", "B: half"]
    choose(page, Languages="German", **{"Rows won by": "B"})
    won = a.filter(lang="de")["j"] < b.filter(lang="de")["j"]
    expect(page.locator("#compare .example")).to_have_count(won.sum())
    choose(page, Languages="AvgNP", **{"System A": "half"})
    expect(page.get_by_role("combobox", name="System B")).to_have_value("alpha")
    expect(page.locator("#compare")).to_contain_text("They did not both enter there.")


@pytest.mark.parametrize(
    ("team", "word"),
    [("nobody", "“nobody”, which is not on"), (slug("turned away"), "turned away was refused")],
)
def test_a_team_that_is_not_there_gets_a_word(visit, team, word):
    page = visit(f"team={team}")
    expect(page.locator("#teams")).to_contain_text(word)
    assert page.locator("#teams table").count() == 0


def test_users_texts_stay_text_and_arabic_reads_from_the_right(visit):
    page = visit("view=rows&texts=1&team=odd&by=odd&lang=ar")
    source, output = page.locator("#rows .example").first.locator(".texts p").all()[:2]
    expect(source).to_contain_text(ARABIC)
    expect(source).to_have_css("direction", "rtl")
    expect(output).to_contain_text(MARKUP)
    page.get_by_role("button", name="Every system's rewrite").first.click()
    page.get_by_role("searchbox").fill(MARKUP)
    expect(total(page)).to_have_text("4 outputs for 4 sources")
    for tab in page.locator("nav a").all():
        tab.click()
        expect(tab).to_have_attribute("aria-current", "page")
        if tab.inner_text() != "About":
            expect(page.locator("main")).to_contain_text(MARKUP_NAME)
        assert page.title() == "Detoxification results: test" and page.locator("img").count() == 0


def test_feedback_has_a_teams_own_rows_its_places_and_what_they_mean(visit, reported):
    page = visit("view=rows&texts=1", "feedback/beta.html")
    expect(total(page)).to_have_text("60 outputs for 60 sources")
    assert page.locator(".example").first.locator("small").all_text_contents() == [
        "Source",
        "Output",
    ]
    assert page.locator("nav a").all_inner_texts() == ["System", "Rows", "About"]
    expect(visit("", "feedback/beta.html").locator("#summary")).to_contain_text("joint score, J")
    board = reported.table("leaderboard.csv").filter(kind="team")
    german = next(
        row for row in cells(page.locator(".grid", has_text="By language")) if row[0] == "German"
    )
    assert german[2:4] == [
        str(list(board.sort("de", descending=True)["team"]).index("beta") + 1),
        "4",
    ]
    page.get_by_role("link", name="About").click()
    terms = page.locator("#legend dt").all_text_contents()
    assert terms[:7] == ["J", "STA", "SIM", "FL", "chrF", "AvgP", "AvgNP"]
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
    visit("texts=1&intervals=1&team=odd&open=0:odd&by=odd&lang=am&q=remark", name)
    for tab in page.locator("nav a").all():
        tab.click()
        page.wait_for_selector("h2")
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth") == width
    colour = {"light": "rgb(255, 255, 255)", "dark": "rgb(18, 22, 27)"}[scheme]
    expect(page.locator("body")).to_have_css("background-color", colour)


def test_past_its_limit_a_page_holds_some_rows_and_says_so(visit, campaign, monkeypatch):
    monkeypatch.setattr("detoxeval.report.web.rows.MOST_SEGMENTS", 24)
    campaign.submit("gamma", answers(make_rows(), "gamma"))
    campaign.write("teams.csv", b"team,run_of\nalpha,Greek\nbeta,Greek\n")
    campaign.configure(teams="teams.csv", rank_runs="mean")
    campaign.update()
    page = visit(f"view=rows&texts=1&a={slug('Greek')}&b=gamma", folder=campaign.results)
    expect(page.locator("#rows")).to_contain_text("only 6 of the 12 test rows")
    expect(total(page)).to_have_text("24 outputs for 6 sources")
    page.get_by_role("link", name="Compare").click()
    page.wait_for_selector("#compare")
    titles = page.locator("#compare .example").first.locator("small").all_text_contents()
    assert titles == ["Source", "A: Greek (alpha)", "A: Greek (beta)", "B: gamma"]


def test_the_relations_count_and_order_the_rows_of_the_languages_entered(visit, reported):
    page = visit("view=evidence")
    segments = reported.table("metamorphic/segments.parquet").filter(team="half", status="ok")
    line = next(row for row in cells(page.locator("#metamorphic-relations")) if row[0] == "half")
    assert line[1].split() == ["20", "did", "not", "enter", "10", "languages"]
    assert line[2:6] == [str(segments[name].sum()) for name in ("acc", "sim", "fl", "joint")]
    visit("view=rows&by=beta&texts=1")
    segments = reported.table("metamorphic/segments.parquet").filter(team="beta")
    assert not segments["joint"].all()
    choose(page, Order="Highest similarity (Relations)")
    shown = re.findall(r" similarity ([\d.]+)", page.locator("#rows").inner_text())
    highest = segments["similarity"].sort(descending=True)[:20]
    assert list(map(float, shown)) == pytest.approx(list(highest), abs=5e-4)
    for label, relation in (("meaning changed", "sim"), ("Any", "joint")):
        choose(page, Fails=label)
        expect(total(page)).to_contain_text(f"{segments[relation].sum()} outputs")
    choose(page, Fails="All", Order="Lowest J (Judge mini)")
    expect(page.locator("#rows")).to_contain_text("The last 45 have no such value.")


def test_a_teams_worst_rows_are_rewrites_and_not_languages_that_it_skipped(visit, reported):
    page = visit("team=half&texts=1&status=empty")
    costs = page.locator("#teams .grid", has_text="what costs most")
    assert [row[0] for row in cells(costs)] == ["Amharic", "Arabic", "German", "English", "Spanish"]
    averages = cells(page.locator("#teams .grid", has_text="Automatic metrics: averages"))
    assert [cell.strip() for cell in averages[1][:3]] == ["AvgNP", "did not enter", "–"]
    page.get_by_role("link", name="the worst first").click()
    expect(total(page)).to_have_text("20 outputs for 20 sources")
    worst = reported.table("segments.parquet").filter(team="half", status="ok").sort("j")["row"][0]
    expect(page.locator(".example").first).to_contain_text(f"Row {worst} ")
    systems = reported.table("segments.parquet").filter(pl.col("team") != "Human References")
    hard = systems.group_by("row").agg(pl.col("j").max() < 0.25)["j"].sum()
    choose(visit("view=rows"), Sources="Those that every system fails")
    expect(total(page)).to_contain_text(f"for {hard} sources")


def test_a_finding_leads_to_its_rows(visit):
    page = visit("team=odd&texts=1&q=nothing")
    page.locator("tr", has_text="empty_output").get_by_role("link", name="0").click()
    expect(total(page)).to_have_text("1 output for 1 source")
    expect(page.locator(".example")).to_contain_text("Without an output, a row scores 0.")
    page.get_by_role("link", name="Show the others").click()
    expect(total(page)).to_have_text("60 outputs for 60 sources")


def test_a_search_forgives_marks_and_spacing_and_shows_its_matches(visit, campaign):
    sources = ["أنتَ غبيٌّ جداً", "what   a  Café", "שָׁלוֹם רע", "number 1 again"]
    rows = [(source, "kind", "en") for source in sources]
    campaign.write("test.tsv", tsv(rows))
    for team in ("alpha", "beta"):
        campaign.submit(team, [(source, team, "en") for source in sources])
    campaign.update()
    page = visit("view=rows&texts=1&by=alpha", folder=campaign.results)
    searches = {"غبي": "غبيٌّ", "انت ": "أنتَ", "WHAT a cafe ": sources[1], "שלום": "שָׁלוֹם"}
    for query, marked in searches.items():
        page.get_by_role("searchbox").fill(query)
        expect(total(page)).to_have_text("1 output for 1 source")
        assert "".join(page.locator(".match").all_text_contents()) == marked
        expect(page.get_by_role("searchbox")).to_have_css(
            "direction", "ltr" if query.isascii() else "rtl"
        )
    for query, found in {"1": ["1", "3"], "row 2": ["2"]}.items():
        page.get_by_role("searchbox").fill(query)
        assert re.findall(r"^Row (\d+)", page.locator("#rows").inner_text(), re.MULTILINE) == found


def test_a_name_on_the_human_leaderboard_leads_to_scores_that_say_whose_they_are(visit, pooled):
    page = visit(folder=pooled.results)
    expect(page.locator("#judge-mini")).to_contain_text("Judge mini: rows with no verdict")
    expect(page.locator("#judge-mini thead").first).to_contain_text("German, 2 rows")
    expect(page.locator("#human-evaluation tbody tr", has_text="english").first).to_contain_text(
        "not rated"
    )
    page.locator("#human-evaluation").get_by_role("link", name="other").click()
    for source, folder in {
        "Automatic metrics": "",
        "Judge mini": "judge/mini/",
        "Human evaluation": "human/",
    }.items():
        (line,) = cells(page.locator(".grid", has_text=f"{source}: averages"))
        value = pooled.table(f"{folder}leaderboard.csv").filter(team="other")["AvgP"].item()
        assert line[1] == f"{value:.3f}"
    choose(page, Show="ours")
    page.get_by_role("link", name="ours (seed2)").click()
    expect(page.locator("#teams")).to_contain_text("averages of ours, as ranked")
    page.get_by_role("link", name="the worst first").click()
    page.get_by_role("button", name="Show the texts").click()
    titles = page.locator(".example").first.locator("small").all_text_contents()
    assert titles == ["Source", "Output", "Reference", "Reference"]
    choose(page, System="All", **{"No verdict": "Any"})
    expect(total(page)).to_have_text("2 outputs for 2 sources")
    expect(page.locator(".example").first).to_contain_text("no verdict of mini: content, toxicity")


def test_a_subset_shows_its_size_its_ranks_and_what_weighs_too_much(visit, pooled):
    page = visit(folder=pooled.results)
    overview = page.locator("#subsets > .grid")
    expect(overview.locator("thead")).to_contain_text("rare13 rows, 3 languages")
    expect(overview).to_contain_text("rare: Every language weighs the same, also Hindi (1 row).")
    line = pooled.table("subsets/domain/rare/statistics/ranking.csv").filter(team="other")
    hint = "rank {}, [{:.3f}, {:.3f}]".format(*line.select("rank", "low", "high").row(0))
    expect(overview.locator("tr", has_text="other")).to_contain_text(hint)
    rare = page.locator("#subsets > details", has_text="domain: rare (13 rows)")
    rare.locator("summary").press("Enter")
    expect(rare.locator("thead").first).to_contain_text("Hindi, 1 row")
    rare.get_by_text("Who beats whom").click()
    page.reload()
    expect(rare.locator("figure")).to_contain_text("Automatic metrics, rare")
    assert_accessible(page)


@pytest.mark.hub
@pytest.mark.parametrize(
    "name", ["report.html", "feedback/evasive.html", "feedback/baseline_duplicate.html"]
)
def test_a_card_marks_the_words_that_lite2_blames(visit, example, name):
    team = "evasive" if "evasive" in name else "baseline_duplicate"
    rows = pl.read_parquet(example / "results/segments.parquet").filter(team=team, lang="en")
    scorer = Scorer("lite2", cache=example / "cache")
    why = scorer.explain(list(rows["source"]), list(rows["output"]))
    page = visit(f"view=rows&texts=1&by={team}&lang=en&order=row", name, example / "results")
    marks = 0
    for card, line in zip(page.locator(".example").all(), why.rows(named=True), strict=True):
        source, output = card.locator(".texts p").all()[:2]
        assert set(output.locator(".toxic").all_text_contents()) == set(line["toxic_words"])
        for text, span in ((source, "changed_from"), (output, "changed_to")):
            assert "".join(text.locator(".changed").all_text_contents()) == (line[span] or "")
        marks += card.locator("mark").count()
    assert marks
    assert_accessible(page)
