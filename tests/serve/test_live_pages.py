"""In Chromium: the pages of runs in progress, served or opened from disk."""
# ruff: noqa: F811

import os
import re
import shutil
import signal

import pytest
from browser import chromium, eventually, forgive_failed_requests, skip_to_reload, visit  # noqa: F401
from serve.serving import posix_only, run_id, slow_agent, small_run
from support import agent_attributes, tool_attributes, wait_until

expect = pytest.importorskip("playwright.sync_api").expect
LONG_TEXT = "\n".join(f"line {number}" for number in range(200))


@pytest.fixture
def app(make_app, tmp_path):
    """It writes to the server's folder."""
    return make_app(dir=tmp_path / "served")


def step(page, name):
    return page.get_by_role("treeitem").filter(has=page.get_by_title(name, exact=True))


def listed(page, name):
    return page.locator("a.run").filter(has_text=name)


def mark(page):
    """Return a check that the page has not been loaded again since."""
    page.evaluate("window.marked = true")
    return lambda: page.evaluate("window.marked")


def assert_ticks(clock):
    expect(clock).to_be_visible()
    expect(clock).not_to_have_text(clock.inner_text())


def call_tools(app, *names):
    for name in names:
        with app.span("t", tool_attributes(name, {"of": name}, "done")):
            pass
    return app.reports()[-1]["runId"]


def run_agent(app, name):
    with app.span("a", agent_attributes(name)):
        call_tools(app, "search")
    return app.reports()[-1]["runId"]


def take_a_place(page):
    """Search, fold, select and scroll; returns a check that all of that still holds."""
    page.get_by_role("treeitem").filter(has_text="inner").first.wait_for(state="attached")
    page.get_by_role("treeitem").filter(has_text="inner").locator(".twist").click()
    page.get_by_role("treeitem").filter(has_text="tool_3").first.click()
    page.get_by_text("Span", exact=True).click()
    tree = page.get_by_role("tree")
    tree.evaluate("tree => tree.scrollTop = 56")

    def check():
        expect(page.locator(".detail h2")).to_have_text("tool_3")
        expect(page.locator(".detail dt", has_text="started")).to_be_visible()
        expect(page.get_by_role("treeitem", expanded=False)).to_contain_text("inner")
        expect(tree).to_have_js_property("scrollTop", 56)

    return check


@pytest.fixture
def busy_run(app):
    with app.span("a", agent_attributes()):
        with app.span("a", agent_attributes("inner")):
            call_tools(app, "hidden")
        yield call_tools(app, *(f"tool_{number}" for number in range(40)))


def calls(page):
    return page.get_by_role("group", name="Calls").locator(".value")


def test_file_reloads_itself_and_keeps_the_place(visit, app, busy_run):
    page = visit(app.path / busy_run / "index.html", clock=True)
    check = take_a_place(page)
    call_tools(app, "later")
    skip_to_reload(page)
    expect(calls(page)).to_have_text("42")
    check()
    page.get_by_role("tab", name="Graph").click()
    page.get_by_role("searchbox").fill("late")
    call_tools(app, "latest")
    skip_to_reload(page)
    expect(page.get_by_role("status")).to_have_text("2 found")
    expect(page.get_by_role("tab", selected=True)).to_have_text("Graph")
    page.keyboard.type("st")
    expect(page.get_by_role("searchbox")).to_have_value("latest")


def test_file_does_not_reload_under_a_selection_or_once_finished(visit, app, make_app, busy_run):
    (done := make_app()).send(*small_run()).reports()
    finished = visit(done.path / run_id(1) / "index.html", clock=True)
    selecting = visit(app.path / busy_run / "index.html", clock=True)
    selecting.locator(".top h1").select_text()
    for page in (finished, selecting):
        page.evaluate("window.stayed = true, navigation.onnavigate = () => { stayed = false }, 0")
        page.evaluate("delete document.hidden")
        page.clock.fast_forward(60_000)
        assert page.evaluate("window.stayed")
    selecting.evaluate("getSelection().removeAllRanges()")
    skip_to_reload(selecting)


def test_served_steps_appear_without_a_reload_or_a_lost_place(app, server, busy_run, visit):
    page = visit(f"{server.url}/{busy_run}/index.html")
    check = take_a_place(page)
    page.locator(".detail .string").first.select_text()
    call_tools(app, "later")
    expect(calls(page)).to_have_text("42")
    check()
    assert page.evaluate("getSelection().toString()") == "tool_3"
    page.get_by_role("tab", name="Graph").click()
    with app.span("t", tool_attributes("slow_query")):
        app.reports()
        expect(page.locator(".vertex", has_text="slow_query")).to_contain_text("running")


def test_transcript_grows_under_a_text_selection(app, server, busy_run, visit):
    page = visit(f"{server.url}/{busy_run}/index.html#view=transcript")
    page.locator(".transcript").get_by_text("of: hidden").select_text()
    call_tools(app, "later")
    expect(page.locator(".transcript .speaker").last).to_contain_text("later")
    assert page.evaluate("getSelection().toString()") == "of: hidden"


def test_untouched_page_keeps_up_with_the_open_step(app, server, visit):
    with app.span("a", agent_attributes()):
        page = visit(f"{server.url}/{call_tools(app, 'first')}/index.html")
        call_tools(app, *(f"tool_{number}" for number in range(60)))
        with app.span("t", tool_attributes("slow_query")):
            app.reports()
            expect(page.get_by_role("treeitem").filter(has_text="slow_query")).to_be_in_viewport()
    app.reports()
    expect(page.locator(".top .outcome")).to_have_text("ok")
    expect(page.locator(".clock")).to_have_count(0)


def test_hidden_tab_asks_nothing(app, server, visit):
    page = visit(server.url, clock=True)
    page.evaluate("""() => {
        Object.defineProperty(document, "hidden", { value: true, configurable: true });
        const real = fetch;
        window.asked = 0;
        window.fetch = (...words) => (window.asked++, real(...words));
    }""")
    page.clock.run_for(2000)
    assert page.evaluate("asked") == 0
    run_agent(app, "first")
    page.evaluate("delete document.hidden")
    expect(page.locator("a.run")).to_contain_text("first")


def test_new_runs_appear_in_the_index_without_moving_it(app, server, visit):
    for number in range(40):
        run_agent(app, f"agent_{number}")
    page = visit(server.url)
    page.locator(".rows").evaluate("rows => rows.scrollTop = 200")
    known = page.get_by_text("agent_25", exact=True)
    before = eventually(known.bounding_box)
    run_agent(app, "newcomer")
    expect(page.get_by_role("status")).to_have_text("41 runs")
    eventually(lambda: known.bounding_box() == before)


def test_new_runs_appear_in_the_index(server, visit):
    page = visit(f"{server.url}/")
    stayed = mark(page)
    expect(page.get_by_text("No runs yet")).to_be_visible()
    with slow_agent(server.path) as agent:
        agent.do("tool first")
        expect(listed(page, "trip")).to_contain_text("in first")
        assert_ticks(listed(page, "trip").locator(".clock"))
        server.send(*small_run())
        expect(listed(page, "helper")).to_have_class(re.compile("is-ok"))
    expect(listed(page, "trip")).to_have_class(re.compile("is-interrupted"))
    assert stayed()
    listed(page, "trip").click()
    expect(step(page, "first")).to_contain_text("interrupted")


def test_the_printed_link_lets_a_browser_in(start_server, visit):
    server = start_server("--token", "a+token/for&this#test")
    page = visit(re.search(r"Newest run +(\S+)", server.stdout())[1])
    with slow_agent(server.path) as agent:
        agent.do("tool first")
        expect(step(page, "first")).to_contain_text("running")
        expect(page).to_have_url(f"{server.url}/{agent.run_id}/index.html#follow")


def test_a_page_outlives_a_restart_of_the_server(start_server, visit):
    chat, tool, root = small_run()
    first = start_server()
    first.send(chat)
    page = visit(f"{first.url}/{run_id(1)}/")
    stayed = mark(page)
    first.kill()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    start_server(port=first.port).send(tool, root)
    expect(step(page, "search")).to_be_visible()
    expect(page).to_have_title("helper · ok")
    assert stayed()
    forgive_failed_requests(page)


@posix_only
def test_the_badge_says_what_is_wrong(start_server, visit):
    server = start_server("--token", token := "a-token-for-this-test")
    with slow_agent(server.path) as agent:
        agent.finish()
    page = visit(f"{server.url}/{agent.run_id}/?token={token}", clock=True)
    badge = page.locator(".live")

    def expect_badge(text):
        wait_until(lambda: page.clock.fast_forward(4000) or badge.inner_text() == text)

    os.kill(server.process.pid, signal.SIGSTOP)
    expect_badge("Server not answering")
    os.kill(server.process.pid, signal.SIGCONT)
    expect_badge("Live")
    shutil.rmtree(server.path / agent.run_id)
    expect_badge("Run was removed")
    page.context.clear_cookies()
    expect_badge("Needs the token")
    forgive_failed_requests(page)


def test_a_large_file_keeps_its_scroll_across_a_reload(visit, app):
    with app.span("a", agent_attributes()):
        for number in range(150):
            with app.span("t", tool_attributes(f"tool_{number}", {}, f"{number} {'x ' * 4000}\n{LONG_TEXT}")):
                pass
        file = app.path / call_tools(app) / "index.html"
        assert file.stat().st_size > 2**20
        page = visit(file, "#q=tool_", clock=True)
        tree, detail = page.get_by_role("tree"), page.locator(".detail")
        expect(page.get_by_role("status")).to_have_text("150 found")
        tree.evaluate("tree => tree.scrollTop = 3500")
        step(page, "tool_135").click()
        detail.get_by_text("Show all").click()
        detail.evaluate("detail => detail.scrollTop = 777")
        skip_to_reload(page)
        expect(detail).to_have_js_property("scrollTop", 777)
        expect(tree).to_have_js_property("scrollTop", 3500)


def test_the_step_that_is_being_read_stays_though_it_was_never_clicked(app, server, visit):
    with app.span("a", agent_attributes()):
        with app.span("t", tool_attributes("first", {"city": "Oslo"})):
            page = visit(f"{server.url}/{call_tools(app)}/")
            page.locator(".detail").get_by_text("Oslo").first.select_text()
        with app.span("t", tool_attributes("second")):
            app.reports()
            expect(page.locator(".banner")).to_contain_text("Last seen in tool second at ")
            assert "Oslo" in page.evaluate("getSelection().toString()")
            page.evaluate("getSelection().removeAllRanges()")
            expect(page.locator(".detail")).not_to_contain_text("running")
            expect(page.locator(".detail h2")).to_have_text("first")
            page.locator(".banner").click()
        with app.span("t", tool_attributes("third")):
            app.reports()
            expect(page.locator(".detail h2")).to_have_text("third")


def test_updates_do_not_move_the_results_of_a_search(app, server, busy_run, visit):
    page = visit(f"{server.url}/{busy_run}/", "#q=tool_", height=600)
    tree = page.get_by_role("tree")
    expect(page.get_by_role("status")).to_have_text("40 found")
    tree.evaluate("tree => tree.scrollTop = 280")
    # Each step now seems to take a whole slice of the search, as in a large run.
    page.evaluate("let now = 0; performance.now = () => (now += 20), 0")
    with app.span("t", tool_attributes("tool_open")):
        app.reports()
        expect(page.get_by_role("status")).to_have_text("41 found")
        expect(tree).to_have_js_property("scrollTop", 280)


def test_the_waterfall_of_a_hung_run_moves_on(app, server, busy_run, visit):
    page = visit(f"{server.url}/{busy_run}/", clock=True)
    bar = step(page, "tool_3").locator(".bar")
    expect(page.locator(".live")).to_have_text("Live")
    left = eventually(bar.bounding_box)["x"]
    page.clock.fast_forward("10:00")
    expect(page.locator(".heads .track")).to_contain_text("10m")
    eventually(lambda: bar.bounding_box()["x"] < left)


def test_latest_moves_on_unless_a_step_is_picked_and_back_returns(app, server, visit):
    page = visit(server.url)
    page.get_by_role("link", name="Follow latest").click()
    expect(page.get_by_role("link", name="Following latest")).to_be_visible()
    for name in ("first", "second"):
        run_agent(app, name)
        expect(page.locator("h1")).to_have_text(name)
    step(page, "search").click()
    run_agent(app, "third")
    page.get_by_role("link", name="Newer run").click()
    expect(page.locator("h1")).to_have_text("third")
    page.go_back()
    expect(page.locator("h1")).to_have_text("second")
    expect(page.locator(".detail h2")).to_have_text("search")
    page.get_by_role("button", name="Follow latest", pressed=False).click()
    expect(page.locator("h1")).to_have_text("third")
