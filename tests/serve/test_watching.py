"""In Chromium: a slow agent in another process appears step by step, served or from disk."""
# ruff: noqa: F811

import re

import pytest
from browser import chromium, visit  # noqa: F401
from serve.serving import run_id, slow_agent, small_run
from support import wait_until

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=20_000)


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


@pytest.fixture(params=["served", "file"])
def watched(request, start_server, tmp_path, visit):
    """An agent that is in its first tool, its page, and whether that is served."""
    server = start_server() if request.param == "served" else None
    folder = server.path if server else tmp_path / "report"
    with slow_agent(folder) as agent:
        agent.do("tool first")
        if server:
            wait_until(lambda: server.get(f"/{agent.run_id}/").status == 200)
            page = visit(f"{server.url}/{agent.run_id}/")
        else:
            wait_until((file := folder / agent.run_id / "index.html").exists)
            page = visit(file)
        yield agent, page, bool(server)
        page.close()


def test_steps_appear_one_by_one(watched):
    agent, page, served = watched
    stayed = mark(page)
    expect(step(page, "first")).to_contain_text("running")
    assert_ticks(step(page, "first").locator(".clock"))
    expect(step(page, "second")).to_have_count(0)

    agent.do("end", "agent planner", "tool second")
    expect(step(page, "second")).to_contain_text("running")
    expect(step(page, "second")).to_have_attribute("aria-level", "3")
    expect(step(page, "first").locator(".clock")).to_have_count(0)

    page.get_by_role("tab", name="Graph").click()
    agent.do("end", "tool third")
    expect(page.locator(".vertex", has_text="third")).to_contain_text("running")

    agent.finish()
    expect(page).to_have_title("trip · ok")
    expect(page.locator(".vertex", has_text="third")).to_be_visible()
    expect(page.locator(".vertex.busy")).to_have_count(0)
    assert bool(stayed()) == served


def test_the_reader_keeps_selection_scroll_and_folds(watched):
    agent, page, _ = watched
    agent.do("end", "agent folded", "tool hidden", "end", "end")
    for number in range(80):
        agent.do(f"tool t{number}", "end")
    agent.do("tool last")
    expect(step(page, "last")).to_be_in_viewport()  # Until the reader steps in, the tree keeps up.

    tree, detail = page.get_by_role("tree"), page.locator(".detail")
    tree.evaluate("tree => tree.scrollTo(0, 0)")
    step(page, "folded").locator(".twist").click()
    step(page, "t20").click()
    tree.evaluate("tree => tree.scrollTo(0, 333)")
    detail.get_by_text("Show all").click()
    expect(detail).to_contain_text("line 199 from t20")
    detail.evaluate("detail => detail.scrollTo(0, 777)")

    def assert_place_is_kept():
        expect(step(page, "t20")).to_have_attribute("aria-selected", "true")
        expect(tree).to_have_js_property("scrollTop", 333)
        expect(detail).to_have_js_property("scrollTop", 777)

    assert_place_is_kept()
    agent.do("end", "tool more")
    expect(page.locator(".summary")).to_contain_text("Now in tool more")
    assert_place_is_kept()
    agent.finish()
    expect(page).to_have_title("trip · ok")
    assert_place_is_kept()
    tree.evaluate("tree => tree.scrollTo(0, 0)")
    expect(step(page, "folded")).to_have_attribute("aria-expanded", "false")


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


def test_the_newest_run_is_followed_until_the_reader_picks_another(server, visit):
    page = visit(f"{server.url}/latest")
    for name in ("one", "two"):
        with slow_agent(server.path, name) as agent:
            expect(page).to_have_title(f"{name} · running")
            agent.finish()
    page.get_by_role("link", name="Runs", exact=True).click()
    listed(page, "one").click()
    expect(page).to_have_title("one · ok")
    with slow_agent(server.path, "three") as agent:
        wait_until(lambda: server.get("/live?cursor=now").json()["newest"] == agent.run_id)
        for _ in range(3):
            page.wait_for_event("response")
        expect(page).to_have_title("one · ok")
        page.get_by_role("button", name="Follow latest").click()
        expect(page).to_have_title("three · running")


def test_the_printed_link_lets_a_browser_in(start_server, visit):
    server = start_server("--token", "a+token/for&this#test")
    page = visit(re.search(r"Newest run +(\S+)", server.stdout())[1])
    with slow_agent(server.path) as agent:
        agent.do("tool first")
        expect(step(page, "first")).to_contain_text("running")
        assert page.url == f"{server.url}/{agent.run_id}/index.html#follow"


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
    page.problems[:] = [problem for problem in page.problems if "net::ERR_" not in problem]
