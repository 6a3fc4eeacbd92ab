import re

import pytest
from playwright.sync_api import expect

from attention_assets.engine.database import open_published
from attention_assets_tests.browser import browser  # noqa: F401
from attention_assets_tests.report.warehouses import empty_warehouse, insert, small_warehouse, written

VIEWS = ["Topics", "WordNet clusters", "Rising", "Unmet demand"]
PATIENCE = 120_000
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def watched(browser):  # noqa: F811
    """One page for all tests, as a new one costs seconds, and its console errors, dialogs and requests."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(PATIENCE)
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.endswith("/report.html") or faults.append(request.url))
    return page, faults


@pytest.fixture
def explore(watched, tmp_path):
    """Opens a warehouse's explorer. Any fault of the page fails the test."""
    page, faults = watched
    faults.clear()

    def open_report(db, width=1300):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(written(db, tmp_path).as_uri())
        return page

    yield open_report
    assert faults == []


def search(page, text):
    page.keyboard.press("/")
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def show(page, view):
    tab = page.get_by_role("navigation", name="Views").get_by_role("link", name=view)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")


def test_zooms_by_mouse_and_back_out_by_keyboard(explore):
    page = explore(small_warehouse())
    page.locator(".map text", has_text="Water").click(force=True)
    expect(page.locator("h1")).to_have_text("Water")
    page.locator(".map text", has_text="Ferries").click(force=True)
    expect(page.locator(".crumbs a")).to_have_text(["All topics", "Water", "Ferries"])
    page.keyboard.press("Escape")
    expect(page.locator("h1")).to_have_text("Water")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Ferries")
    page.go_back()
    expect(page.locator("h1")).to_have_text("Water")


def test_a_topic_shows_all_that_is_known_and_links_to_clusters_and_back(explore):
    page = explore(small_warehouse())
    search(page, "boats.ex")
    expect(page.locator("h1")).to_have_text("Canoe and oar")
    shown = {"Members": "canoe30", "Labels": "2 of 3", "Sites": "boats.example9", "Neighbours": "Ferries75%"}
    for title, text in (shown | {"Strongest links": "canoe + oar5", "Queries": "canoe6", "Trend": "Mar"}).items():
        expect(page.locator("section", has=page.locator("h2", has_text=re.compile(title)))).to_contain_text(text)
    page.locator(".crossing").get_by_role("link", name="boat: canoe, ferry").click()
    expect(page.locator("h1")).to_have_text("boat: canoe, ferry")
    page.locator(".crossing").get_by_role("link", name="Ferries").click()
    expect(page.locator("h1")).to_have_text("Ferries")


def test_shares_add_up_with_other_and_similar_links_and_sites_stand_apart(explore):
    page = explore(small_warehouse())

    def section(title):
        return page.locator("section", has=page.locator("h2", has_text=re.compile(title)))

    rows = ["Drinkstea, mug80.0%", "Watercanoe, ferry15.0%", "Othersearches that fit no topic5.0%"]
    expect(section("Subtopics").locator("li")).to_have_text(rows)
    expect(section("Queries for a site").locator("li")).to_have_text(["ferryline8"])
    expect(section("Strongest links")).to_contain_text("ferry + piersimilar")
    page.locator(".map text", has_text="Other").click(force=True)
    expect(page.locator("h1")).to_have_text("Other")
    expect(section("Queries")).to_contain_text("riddle")


@pytest.mark.parametrize(
    "text",
    [
        "=1+1 </script><script>alert(1)</script>",
        "'); drop table x;-- a | b &lt; %{x} {{7*7}}",
        '<b>b</b><a href="x">天气<!--<script>',
    ],
)
def test_users_text_stays_text_on_the_page(explore, text):
    page = explore(small_warehouse(text, users=25))
    search(page, text)
    expect(page.locator("h1")).to_have_text(f"Canoe and {text}")
    expect(page.locator(".callout strong")).to_have_text(text)
    for chart in (".map", ".flows"):
        assert text.replace(" ", "")[:30] in page.locator(chart).text_content().replace(" ", "")
    assert page.locator("main script, svg a").count() == 0


def test_an_empty_result_says_why(explore):
    db = empty_warehouse()
    insert(db, "build_notes", "note", [("Nobody shares an attention.",)])
    page = explore(db)
    expect(page.locator("main")).to_contain_text("Nobody shares an attention.")
    search(page, "tea")
    expect(page.get_by_role("listbox")).to_have_text("Nothing matches.")
    page.keyboard.press("Escape")
    for view in VIEWS:
        show(page, view)
        expect(page.locator(".empty h1")).to_be_visible()


def test_profiles_alone_give_a_map_without_trends(explore):
    db = small_warehouse()
    for table in [
        "model_days",
        "source_days",
        "cleaned_log",
        "search_topics",
        "topic_trends",
        "topic_sites",
        "clusters",
    ]:
        db.execute(f"DELETE FROM {table}")
    page = explore(db)
    search(page, "mug")
    expect(page.locator("h1")).to_have_text("Drinks")
    assert (page.locator(".map").count(), page.locator(".trend, .choice, .crossing").count()) == (1, 0)
    for view in VIEWS[1:]:
        show(page, view)
        expect(page.locator(".empty h1")).to_be_visible()


def test_the_sample_shows_what_was_planted_in_a_narrow_window(explore, sample_folder):
    with open_published(sample_folder) as db:
        page = explore(db, width=360)
    page.get_by_role("button", name="Growth").click()
    expect(page.locator(".caption")).to_contain_text("rising")
    for view, planted in zip(VIEWS, ["All topics", "All clusters", "kimchi", "ferry"], strict=True):
        show(page, view)
        expect(page.locator("main")).to_contain_text(planted)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    search(page, "sourdough")
    expect(page.locator(".chips [aria-current]")).to_contain_text("sourdough")


def test_titles_segments_and_searches_that_find_nothing_are_shown(explore):
    db, title = small_warehouse(), "<img src=x> Paddles"
    insert(db, "titles", "id title supplied", [("boats.example", title, False), ("pier", "Long Pier", True)])
    insert(db, "topic_segments", "topic_id segment value searches share", [(3, "device", "<i>tv", 70, 0.5)])
    db.execute("UPDATE search_topics SET results = 5")
    db.execute("UPDATE topic_summaries SET no_result_rate = if(topic_id = 3, 0.25, 0), revenue = 1234.6")
    page = explore(db)
    for typed, topic in [("paddles", "Canoe and oar"), ("long pi", "Ferries"), ("boats.ex", "Canoe and oar")]:
        search(page, typed)
        expect(page.locator("h1")).to_have_text(topic)
    for text in (f"{title}9", "By device", "<i>tv50%", "no results25%", "revenue1,235"):
        expect(page.locator("main")).to_contain_text(text)
    show(page, "Unmet demand")
    expect(page.locator(".cards > li", has_text="Canoe and oar")).to_contain_text("find nothing")
    expect(page.locator(".cards > li", has_text="Ferries")).to_contain_text("don't open them")
