"""Reading a run: the summary, the tree, search, the keyboard and the page's frame."""

import json
import re
from contextlib import ExitStack
from functools import partial

import pytest
from browser import eventually
from playwright.sync_api import expect
from support import agent_attributes, chat_attributes, nodes, span, tool_attributes

ALL = [
    "trip",
    "planner",
    "turns",
    "big",
    "search",
    "big",
    "ask_local",
    "local",
    "small",
    "big",
    "search",
    "book",
]


def names(page):
    return page.locator("[role=treeitem] .name")


def row(page, number):
    return page.locator(f"#step-{number:016x}")


def expect_selected(page, number):
    expect(page.locator("[role=treeitem][aria-selected=true]")).to_have_id(f"step-{number:016x}")


def figure(page, label):
    return page.get_by_role("group", name=label, exact=True)


def test_first_screen_says_what_went_wrong_and_what_it_cost(show, trip):
    page = show(trip)
    expect(page.locator(".top .outcome")).to_have_text("failed")
    expect(figure(page, "Duration")).to_have_text(re.compile("8.0 s.*model 4.3 s.*tool 3.7 s"))
    expect(figure(page, "Tokens")).to_contain_text("6,5006,300 in800 cached200 out")
    expect(figure(page, "Estimated cost")).to_contain_text("$0.0125lacks 1 call")
    expect(figure(page, "Estimated cost")).to_have_attribute("title", re.compile("An estimate"))
    expect(figure(page, "Calls")).to_contain_text("4 model4 tool")
    expect(page.locator(".banner")).to_have_text(re.compile("Failed in tool book.*no rooms left"))
    expect_selected(page, 12)
    expect(page.locator(".detail .trace")).to_be_in_viewport()


def test_each_signal_is_one_click_from_its_step(show, trip):
    page = show(trip)
    for label, number in {
        "1 retried call": 6,
        "1 rescued call": 10,
        "1 reply cut off": 9,
        "1 repeated call": 11,
        "1 loop ran out": 3,
        "1 budget exceeded": 1,
        "1 error": 12,
    }.items():
        page.get_by_role("button", name=label).click()
        expect_selected(page, number)


def test_unknown_figures_are_not_zero_and_no_errors_stands_beside_retries(show, app):
    page = show(app.send(span(1, None, "chat", 0, 5, chat_attributes())).report())
    expect(figure(page, "Tokens")).to_have_text("Tokensunknownlacks 1 call")
    expect(figure(page, "Estimated cost")).to_contain_text("unknown")
    expect(figure(page, "Signals")).to_contain_text("0 errors0 retried calls")
    expect(page.locator(".app")).not_to_contain_text("$")


def test_rows_have_previews_figures_bars_and_the_path_to_the_error(show, trip):
    page = show(trip)
    expect(names(page)).to_have_text(ALL)
    expect(row(page, 4)).to_have_text("big#1→ search1.0 s1,100$0.0030")
    # Its attribute named "tokens" is not a figure.
    expect(row(page, 5)).to_have_text("searchcity: Lyon, guest: 107505301260286111500 ms")
    expect(row(page, 2).get_by_title("This sum lacks 1 call")).to_have_text("≥$0.0125")
    expect(page.locator(".error-path .name")).to_have_text(["trip", "planner", "turns", "book"])
    bar, track = (eventually(row(page, 7).locator(each).bounding_box) for each in (".bar", ".track"))
    shares = [(bar["x"] - track["x"]) / track["width"], bar["width"] / track["width"]]
    assert shares == pytest.approx([0.375, 0.125], abs=0.01)
    expect(row(page, 9)).to_have_attribute("aria-level", "6")
    expect(row(page, 7).locator(".tokens")).to_have_text("330")


def test_folding_by_click_and_all_at_once(show, trip):
    page = show(trip)
    row(page, 7).locator(".twist").click()
    expect(row(page, 7)).to_have_attribute("aria-expanded", "false")
    expect(row(page, 8)).to_have_count(0)
    page.get_by_role("button", name="Fold all", exact=True).click()
    expect(names(page)).to_have_text(["trip", "planner"])
    page.locator(".banner").click()
    expect_selected(page, 12)
    page.get_by_role("button", name="Unfold all").click()
    expect(names(page)).to_have_text(ALL)


def test_plumbing_is_hidden_until_asked_for(show, trip):
    nodes(trip, "loop")[0]["data"]["plumbing"] = True
    page = show(trip)
    expect(names(page)).to_have_text([name for name in ALL if name != "turns"])
    expect(row(page, 4)).to_have_attribute("aria-level", "3")
    page.get_by_role("button", name="Plumbing 1").click()
    expect(names(page)).to_have_text(ALL)
    page.keyboard.press("p")
    expect(row(page, 3)).to_have_count(0)


def test_search_reaches_content_inside_folded_steps(show, trip):
    page = show(trip)
    page.get_by_role("button", name="Fold all", exact=True).click()
    page.keyboard.press("/")
    page.keyboard.type("QUAYSIDE")
    expect(names(page)).to_have_text(["trip", "planner", "turns", "search"])
    expect(page.get_by_role("status")).to_have_text("1 found")
    expect(row(page, 5).locator("mark")).to_have_text("quayside")
    page.keyboard.press("Enter")
    expect(page.locator(".detail mark")).to_be_in_viewport()
    page.get_by_role("searchbox").fill("(.*")
    expect(page.get_by_text("No step matches.")).to_be_visible()
    page.keyboard.press("Escape")
    expect_selected(page, 5)


def test_every_match_is_shown(show, trip):
    page = show(trip, f"#step={5:016x}")
    for _ in range(2):  # The reader closes the list.
        page.get_by_text("[120 items]").click()
    for query, mark in {"Hotel 117": "Hotel 117", "note: quayside": 'note": "quayside'}.items():
        page.get_by_role("searchbox").fill(query)
        expect(page.get_by_role("status")).to_have_text("1 found")
        expect(page.locator(".detail mark")).to_have_text(mark)
        expect(page.locator(".detail mark")).to_be_in_viewport()


def test_filters_by_kind_and_error(show, trip):
    page = show(trip)
    found = page.locator("[role=treeitem]:not(.context) .name")
    page.get_by_role("button", name="Tools", exact=True).click()
    expect(found).to_have_text(["search", "ask_local", "search", "book"])
    page.get_by_role("button", name="Errors", exact=True).click()
    expect(found).to_have_text(["book"])
    page.get_by_role("button", name="1 retried call").click()  # It is filtered out, so the filters go.
    expect(found).to_have_text(ALL)


def test_keyboard_alone(show, trip):
    page = show(trip)
    moves = "Home:1 ArrowDown:2 j:3 ArrowRight:4 ArrowLeft:3 ArrowLeft:3 End:3 ArrowRight:3"
    moves += " PageDown:12 k:11 ArrowUp:10 e:12"
    for key, number in (move.split(":") for move in moves.split()):
        page.keyboard.press(key)
        expect_selected(page, int(number))
    expect(page.get_by_role("tree")).to_have_attribute("aria-activedescendant", f"step-{12:016x}")
    page.keyboard.press("Enter")
    expect(page.locator(".detail")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("tree")).to_be_focused()
    page.keyboard.press("3")
    expect(page.get_by_role("tab", selected=True)).to_have_text("Graph")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next and previous error")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_selected_step_is_in_the_url(show, trip):
    page = show(trip, f"#step={9:016x}")
    expect_selected(page, 9)
    row(page, 5).click()
    expect(page).to_have_url(re.compile(f"#step={5:016x}$"))
    page.reload()
    expect_selected(page, 5)
    page.evaluate(f"location.hash = 'step={6:016x}'")
    expect_selected(page, 6)


def test_url_is_right_after_a_key_was_held_down(show, trip):
    page = show(trip)
    page.evaluate("""() => {
        for (const key of [..."kj".repeat(150), ..."kkk"]) {
            document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
        }
    }""")
    expect(page).to_have_url(re.compile(f"#step={9:016x}$"))


def test_nonsense_in_the_url_is_ignored(show, trip):
    expect_selected(show(trip, "#step=%&view=constructor&turns=../../x"), 12)


def test_unfinished_run_opens_on_the_step_that_it_is_stuck_in(show, app):
    with app.span("a", agent_attributes()), app.span("t", tool_attributes("slow_query")):
        page = show(app.report())
    expect(page.locator(".banner")).to_contain_text("Last seen in tool slow_query at")
    clock = page.locator("[aria-selected=true] .clock")
    expect(clock).not_to_have_text(clock.inner_text())


def test_incomplete_run_claims_neither_an_end_nor_a_cause(show, make_app):
    report = make_app().send(span(2, 1, "c", 0, 1500, chat_attributes(5, 1))).report()
    page = show(report)
    expect(page.locator(".outcome")).to_have_text("incomplete")
    expect(page.get_by_role("group", name="Duration")).to_contain_text("≥1.5 s")
    expect(page.locator(".banner")).to_contain_text("Last seen in chat m")
    page.get_by_role("treeitem").first.click()
    expect(page.locator(".detail .notice").first).to_contain_text("has not arrived")


def test_download_is_the_report(show, trip):
    page = show(trip)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert json.loads(download.value.path().read_bytes()) == trip


@pytest.mark.parametrize("system", ["light", "dark"])
def test_theme_follows_the_system_until_switched(show, trip, system):
    page = show(trip, color_scheme=system)
    colours = {"light": "rgb(255, 255, 255)", "dark": "rgb(19, 21, 25)"}
    expect(page.locator("body")).to_have_css("background-color", colours.pop(system))
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", *colours.values())


def test_phone_width(show, trip):
    page = show(trip, width=390)
    expect(page.locator(".detail .failure")).to_be_in_viewport()
    page.get_by_role("button", name="Close the details").click()
    expect(page.locator(".detail")).to_be_hidden()
    row(page, 4).click()
    expect(page.locator(".detail h2")).to_have_text("big #1")
    for view in ("Transcript", "Graph", "Context", "Tree"):
        page.get_by_role("tab", name=view).click()
        expect(page.locator("html")).to_have_js_property("scrollWidth", 390)


def test_narrow_windows_keep_names_and_the_search_box(show, app):
    with ExitStack() as spans:
        for depth in range(14):
            spans.enter_context(app.span("a", agent_attributes(f"researcher {depth}")))
        with app.span("c", chat_attributes(123_456, 1, "gpt-4o-mini")):
            pass
        report = app.report()
    for width in (390, 900):
        page = show(report, f"#step={report['id']}&q=gpt", width=width)
        expect(page.get_by_role("status")).to_have_text("1 found")
        for selector in (".top h1", ".search input", ".row:last-child .name", ".named a"):
            is_wide = partial(
                page.locator(selector).evaluate, "each => (each.closest('.clip') ?? each).clientWidth > 60"
            )
            eventually(is_wide)


def test_panes_are_resized_by_dragging(show, trip):
    page = show(trip)
    page.get_by_role("separator").hover()
    page.mouse.down()
    page.mouse.move(576, 500)
    page.mouse.up()
    eventually(lambda: page.locator(".left").bounding_box()["width"] == pytest.approx(576, abs=1))


def test_only_a_page_in_its_folder_links_to_the_index(visit, show, trip, trip_page):
    expect(show(trip).get_by_role("link", name="Runs", exact=True)).to_have_count(0)
    page = visit(trip_page)
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.locator("a.run")).to_contain_text("Find me a hotel in Lyon")


def test_back_from_a_link_returns_to_the_same_place(show, trip):
    page = show(trip, f"#step={6:016x}&view=transcript", height=500)
    for part, name in ((".detail", "ask_local"), (".transcript", "local small")):
        link = page.locator(part).get_by_role("link", name=name).last
        link.evaluate("each => each.scrollIntoView({ block: 'center' })")
        before = link.bounding_box()
        link.click()
        expect(page.locator(".detail h2")).not_to_have_text("big #2")
        page.locator(".transcript").evaluate("each => each.scrollTop = 0")
        page.go_back()
        expect(page.locator(".detail h2")).to_have_text("big #2")
        eventually(lambda: link.bounding_box() == before)  # noqa: B023


def test_keys_work_on_the_view_whose_tab_was_clicked(show, trip):
    page = show(trip, f"#step={1:016x}", height=500)
    page.get_by_role("tab", name="Transcript").click()
    page.keyboard.press("End")
    expect(page.locator(".transcript .failure")).to_be_in_viewport()
    page.get_by_role("tab", name="Tree").click()
    page.keyboard.press("ArrowDown")
    expect_selected(page, 2)
