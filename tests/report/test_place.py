"""What is on the screen after each kind of step, on a wide screen and on a phone."""

import pytest
from playwright.sync_api import expect
from support.pages import choose

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("page")]

# The text and the position of each heading, cell and paragraph that can be seen.
SCREEN = """() => [...document.querySelectorAll("h2, h3, th, td, p, summary")].flatMap((node) => {
    const { top, bottom, left, right, height } = node.getBoundingClientRect();
    const isSeen = height && bottom > 50 && top < innerHeight - 5 && right > 0 && left < innerWidth;
    return isSeen ? [[node.textContent, top]] : [];
})"""


@pytest.fixture(params=[1280, 360], ids=["wide", "narrow"])
def page(request, page):
    page.set_viewport_size({"width": request.param, "height": 640})
    return page


def screen(page):
    page.wait_for_selector("h2")
    page.wait_for_timeout(100)  # The address follows a scroll once it has ended.
    return page.evaluate(SCREEN)


def assert_same(page, seen):
    now = screen(page)
    assert [text for text, _ in now] == [text for text, _ in seen]
    assert [top for _, top in now] == pytest.approx([top for _, top in seen], abs=2)


def assert_kept(page):
    """A reload, and the address in a fresh page, show what is there now."""
    seen, address = screen(page), page.url
    assert page.evaluate("scrollY") > 300
    page.reload()
    assert_same(page, seen)
    page.goto("about:blank")
    page.goto(address)
    assert_same(page, seen)


def steps(page):
    return page.evaluate("history.length")


@pytest.mark.parametrize("by_key", [False, True])
def test_back_returns_from_a_team_to_its_name(visit, by_key):
    page = visit()
    name = page.locator("#judge-mini").get_by_role("link", name="alpha").last
    name.focus()
    name.evaluate("(node) => node.scrollIntoView({ block: 'center' })")
    name.evaluate("(node) => node.closest('.scroll').scrollBy(150, 0)")
    seen = screen(page)
    box = name.bounding_box()
    page.keyboard.press("Enter") if by_key else page.mouse.click(box["x"] + 5, box["y"] + 5)
    expect(page.locator("#teams h3")).to_have_text("alpha")
    expect(page.locator("#teams h3")).to_be_in_viewport()
    expect(page.locator("nav [aria-current=page]")).to_have_text("System")
    page.go_back()
    assert_same(page, seen)
    expect(name).to_be_focused()
    page.go_forward()
    expect(page.locator("#teams h3")).to_be_in_viewport()


def test_back_returns_to_the_top_of_a_page_that_was_just_opened(visit):
    seen = screen(page := visit())
    page.locator("#summary").get_by_role("link").first.click()
    page.mouse.wheel(0, 900)
    screen(page)
    page.go_back()
    assert_same(page, seen)


def test_a_sorted_column_stays_in_view(visit):
    page = visit()
    heading = page.locator("#automatic-metrics table").last.get_by_role("button", name="HIN")
    heading.click()
    seen = screen(page)
    page.reload()
    expect(heading).to_be_in_viewport(ratio=1)
    assert dict(screen(page))["HINHinglish"] == pytest.approx(dict(seen)["HINHinglish"], abs=2)
    assert_kept(page)


def test_scrolling_moves_the_address_and_is_no_step(visit):
    page = visit("view=evidence")
    before = steps(page)
    page.mouse.wheel(0, 1_700)
    screen(page)
    assert steps(page) == before
    assert_kept(page)


def test_another_screen_shows_the_same_table(visit):
    page = visit()
    table = page.locator("#human-evaluation .grid").first
    table.evaluate("(node) => node.scrollIntoView()")
    page.mouse.wheel(0, 40)
    screen(page)
    address, width = page.url, page.viewport_size["width"]
    page.set_viewport_size({"width": 1640 - width, "height": 640})
    expect(table.locator("table")).to_be_in_viewport(ratio=0.1)
    page.goto("about:blank")
    page.goto(address)
    expect(table.locator("table")).to_be_in_viewport(ratio=0.1)


def test_the_buttons_under_the_cards_lead_to_the_top_of_the_next_page(visit):
    page = visit("view=compare&texts=1&a=alpha&b=beta&in=all")
    page.get_by_role("button", name="Next").last.scroll_into_view_if_needed()
    seen = screen(page)
    page.get_by_role("button", name="Next").last.click()
    expect(page.get_by_text("Page 2 of").first).to_be_in_viewport()
    expect(page.locator(".example").first).to_be_in_viewport()
    page.go_back()
    assert_same(page, seen)
    page.go_forward()
    assert_kept(page)


def test_a_sources_rewrites_stay_open_and_in_view(visit):
    page = visit("view=rows&texts=1")
    page.get_by_role("button", name="Every system's rewrite").nth(6).click()
    page.locator(".rewrites > div").nth(2).scroll_into_view_if_needed()
    assert_kept(page)


def test_a_chosen_pair_outlasts_the_pointer_and_a_reload(visit):
    page = visit("view=evidence")
    figure = page.locator("figure", has_text="Who beats whom").last
    figure.locator("svg").click(position={"x": 45, "y": 30})
    said = figure.locator(".readout").inner_text()
    assert "difference" in said
    expect(figure.locator(".readout")).to_be_in_viewport()
    figure.locator("svg").hover(position={"x": 15, "y": 90})
    assert figure.locator(".readout").inner_text() == said
    assert_kept(page)
    assert figure.locator(".readout").inner_text() == said
    before = page.url
    for key in ("ArrowRight", "ArrowDown"):
        figure.get_by_role("group").press(key)
    pair = figure.locator(".readout bdi").all_text_contents()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_selector("#compare")
    assert page.locator("option:checked").all_text_contents()[:3] == [*pair, "AvgNP"]
    page.go_back()
    page.go_back()
    assert page.url == before


def test_arrowing_through_a_list_or_typing_is_one_step(visit):
    page = visit("view=rows")
    total, languages = (
        page.locator("#rows p[role=status]"),
        page.get_by_role("combobox", name="Language"),
    )
    for _ in range(3):
        languages.press("ArrowDown")
    expect(languages).to_have_value("zh")
    page.get_by_role("searchbox").press_sequentially("alpha")
    choose(page, System="beta")
    page.go_back()
    expect(total).to_have_text("4 outputs for 4 sources")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(languages).to_have_value("zh")
    page.go_back()
    expect(languages).to_have_value("")


def test_the_bar_shows_every_view_and_hides_nothing_with_the_focus(visit):
    page = visit("team=beta")
    page.get_by_role("button", name="Sources").focus()
    for tab in page.locator("nav a").all():
        expect(tab).to_be_in_viewport(ratio=1)
    is_hidden = """() => !document.activeElement.closest("nav") &&
        document.activeElement.getBoundingClientRect().bottom - 8 < barHeight()"""
    for _ in range(30):
        page.keyboard.press("Shift+Tab")
        assert not page.evaluate(is_hidden)


def test_the_first_screen_says_who_leads(visit):
    for paragraph in visit().locator("#summary p").all()[:3]:
        expect(paragraph).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize(
    ("address", "table", "heading"),
    [
        ("", "Automatic metrics: AvgP", "AvgP"),
        ("view=evidence", "Automatic metrics: AvgP", "J"),
        ("view=compare", "A against B", "Δ J"),
        ("team=odd", "by language", "J"),
    ],
)
def test_the_main_column_is_on_the_screen_and_a_wide_table_says_so(visit, address, table, heading):
    grid = visit(address).locator(".grid", has_text=table).first
    grid.locator("thead").evaluate("(node) => scrollBy(0, node.getBoundingClientRect().top - 200)")
    expect(grid.get_by_role("button", name=heading, exact=True)).to_be_in_viewport(ratio=1)
    is_wide = grid.locator(".scroll").evaluate("(box) => box.scrollWidth > box.clientWidth + 1")
    assert grid.get_by_text("Scroll sideways").is_visible() == is_wide


def test_a_finger_reads_a_chart_and_goes_back(browser, reported):
    context = browser.new_context(
        viewport={"width": 360, "height": 640}, has_touch=True, is_mobile=True
    )
    page = context.new_page()
    page.goto((reported.results / "report.html").as_uri())
    page.get_by_role("link", name="Evidence").tap()
    heights = page.locator("svg text").evaluate_all(
        "(all) => all.map((each) => each.getBoundingClientRect().height)"
    )
    assert min(heights) >= 12
    figure = page.locator("figure", has=page.locator(".scatter")).first
    figure.locator(".scatter").scroll_into_view_if_needed()
    dot = figure.locator(".dot.reference").bounding_box()
    page.touchscreen.tap(dot["x"] - 10, dot["y"] + 10)
    expect(figure.locator(".readout")).to_contain_text("Human References: STA")
    name = figure.get_by_role("link", name="beta")
    name.focus()
    seen = screen(page)
    name.tap()
    page.go_back()
    assert_same(page, seen)
    page.get_by_role("link", name="Standings").tap()
    message = page.locator("#refused td").last.bounding_box()
    assert message["width"] > 300 and message["x"] + message["width"] <= 360
    context.close()
