"""Pages of runs in progress: reloading from file://, and polling a stand-in for the server."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect
from support import agent_attributes, tool_attributes

from otel_agent_report._json import dumps
from otel_agent_report.render.pages import index_page, run_page
from otel_agent_report.store.folder import Folder
from otel_agent_report.store.index_rows import read_rows

SLOW = {"timeout": 15_000}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        app, address = self.server.app, urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(address.query).items()}
        reports = {report["runId"]: report for report in app.disk.reports()}
        rows, _ = read_rows(Folder(app.path))
        newest = rows[-1]["id"] if rows else None
        self.server.asked.append(self.path)
        match address.path.strip("/").split("/"):
            case _ if self.server.away:
                self.close_connection = True
            case [""]:
                self.answer(200, index_page(rows, 0, live=True))
            case ["latest"]:
                self.answer(302, Location=f"/{newest}/index.html#follow" if newest else "/")
            case ["live"]:
                cursor, since = str(sum(row["revision"] for row in rows)), query.get("cursor")
                changed = [] if since in ("now", cursor) else rows
                self.answer(
                    200, dumps({"cursor": cursor, "reset": not since, "rows": changed, "newest": newest})
                )
            case [run_id, "index.html"]:
                self.answer(200, run_page(reports[run_id], dumps(reports[run_id]), live=True))
            case [run_id, "live"]:
                revision = str(hash(body := dumps(reports[run_id])))
                unchanged = revision == query["revision"]
                self.answer(204) if unchanged else self.answer(200, body, **{"X-Revision": revision})

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "text/html", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *words):
        pass


@pytest.fixture
def server(app):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.app, server.away, server.asked = app, False, []
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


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


def skip_to_reload(page):
    with page.expect_navigation(**SLOW):
        page.clock.fast_forward(60_000)


def test_file_reloads_itself_and_keeps_the_place(visit, app, busy_run):
    page = visit(app.path / busy_run / "index.html", clock=True)
    check = take_a_place(page)
    call_tools(app, "later")
    skip_to_reload(page)
    expect(calls(page)).to_have_text("42", **SLOW)
    check()
    page.get_by_role("tab", name="Graph").click()
    page.get_by_role("searchbox").fill("late")
    call_tools(app, "latest")
    skip_to_reload(page)
    expect(page.get_by_role("status")).to_have_text("2 found", **SLOW)
    expect(page.get_by_role("tab", selected=True)).to_have_text("Graph")
    page.keyboard.type("st")
    expect(page.get_by_role("searchbox")).to_have_value("latest")


def test_file_does_not_reload_under_a_selection_or_once_finished(visit, app, busy_run, trip_page):
    finished, selecting = visit(trip_page, clock=True), visit(app.path / busy_run / "index.html", clock=True)
    selecting.locator(".top h1").select_text()
    finished.get_by_role("tree").wait_for()
    for page in (finished, selecting):
        page.evaluate("window.stayed = true, navigation.onnavigate = () => { stayed = false }, 0")
        page.clock.fast_forward(60_000)
        assert page.evaluate("window.stayed")
    selecting.evaluate("getSelection().removeAllRanges()")
    skip_to_reload(selecting)


def test_served_steps_appear_without_a_reload_or_a_lost_place(app, server, busy_run, visit):
    page = visit(f"{server.url}{busy_run}/index.html")
    check = take_a_place(page)
    page.locator(".detail .string").first.select_text()
    call_tools(app, "later")
    expect(calls(page)).to_have_text("42", **SLOW)
    check()
    assert page.evaluate("getSelection().toString()") == "tool_3"
    page.get_by_role("tab", name="Graph").click()
    with app.span("t", tool_attributes("slow_query")):
        app.reports()
        expect(page.locator(".vertex", has_text="slow_query")).to_contain_text("running", **SLOW)
    assert sum(path.endswith("index.html") for path in server.asked) == 1
    assert server.asked[1].endswith("/live?revision=0")


def test_transcript_grows_under_a_text_selection(app, server, busy_run, visit):
    page = visit(f"{server.url}{busy_run}/index.html#view=transcript")
    page.locator(".transcript").get_by_text("of: hidden").select_text()
    call_tools(app, "later")
    expect(page.locator(".transcript .speaker").last).to_contain_text("later", **SLOW)
    assert page.evaluate("getSelection().toString()") == "of: hidden"


def test_untouched_page_keeps_up_with_the_open_step(app, server, visit):
    with app.span("a", agent_attributes()):
        page = visit(f"{server.url}{call_tools(app, 'first')}/index.html")
        call_tools(app, *(f"tool_{number}" for number in range(60)))
        with app.span("t", tool_attributes("slow_query")):
            app.reports()
            expect(page.get_by_role("treeitem").filter(has_text="slow_query")).to_be_in_viewport(**SLOW)
    app.reports()
    expect(page.locator(".top .outcome")).to_have_text("ok", **SLOW)
    expect(page.locator(".clock")).to_have_count(0)


def test_page_waits_for_a_server_that_is_away(app, server, busy_run, visit):
    page = visit(f"{server.url}{busy_run}/index.html")
    server.away = True
    expect(page.locator(".live")).to_have_text("Reconnecting", **SLOW)
    call_tools(app, "later")
    server.away = False
    expect(calls(page)).to_have_text("42", **SLOW)
    expect(page.locator(".live")).to_have_text("Live")
    # The browser itself logs each failed request.
    page.problems[:] = [problem for problem in page.problems if "net::ERR_" not in problem]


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
    expect(page.locator("a.run")).to_contain_text("first", **SLOW)


def test_new_runs_appear_in_the_index_without_moving_it(app, server, visit):
    for number in range(40):
        run_agent(app, f"agent_{number}")
    page = visit(server.url)
    page.locator(".rows").evaluate("rows => rows.scrollTop = 200")
    known = page.get_by_text("agent_25", exact=True)
    before = known.bounding_box()
    run_agent(app, "newcomer")
    expect(page.get_by_role("status")).to_have_text("41 runs", **SLOW)
    assert known.bounding_box() == before


def test_following_moves_to_each_newer_run_until_turned_off(app, server, visit):
    page = visit(server.url, clock=True)
    page.get_by_role("link", name="Follow latest").click()
    expect(page.get_by_role("link", name="Following latest")).to_be_visible()
    for name in ("first", "second"):
        run_agent(app, name)
        expect(page.locator("h1")).to_have_text(name, **SLOW)
        page.get_by_role("treeitem").last.click()
    page.get_by_role("button", name="Following latest", pressed=True).click()
    run_agent(app, "third")
    page.clock.run_for(2000)
    expect(page.locator("h1")).to_have_text("second")
    page.get_by_role("button", name="Follow latest").click()
    expect(page.locator("h1")).to_have_text("third", **SLOW)
    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_role("link", name="first").click()
    expect(page.get_by_role("button", name="Follow latest", pressed=False)).to_be_visible()
