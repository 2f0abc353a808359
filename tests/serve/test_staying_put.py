"""In Chromium: what is being read stays put, through updates, links, Back and a server that went away."""
# ruff: noqa: F811

import json
import re

import pytest
from browser import chromium, eventually, forgive_failed_requests, skip_to_reload, visit  # noqa: F401
from opentelemetry import trace
from support import agent_attributes, chat_attributes, message, span, tool_attributes

expect = pytest.importorskip("playwright.sync_api").expect
LOW = 600
LONG_TEXT = "\n".join(f"line {number}" for number in range(28))


@pytest.fixture
def app(make_app, tmp_path):
    """It writes to the server's folder."""
    return make_app(dir=tmp_path / "served")


def stays(element):
    """Returns a check that *element* is still where it is now."""
    expect(element).to_be_in_viewport()
    y = eventually(element.bounding_box)["y"]
    return lambda: eventually(lambda: abs(element.bounding_box()["y"] - y) < 1.5)


@pytest.fixture
def two_agents(app):
    """Returns a function that adds tool calls to one of two open agents, and returns the run's id."""
    with app.span("w", agent_attributes("boss")):
        agents = {name: app.tracer.start_span("a", attributes=agent_attributes(name)) for name in "ab"}
        counts = dict.fromkeys(agents, 0)

        def add(name, count):
            for number in range(counts[name], counts[name] + count):
                attributes = tool_attributes(f"{name}{number}.", {"of": f"{name}{number}!"}, "done")
                app.tracer.start_span(
                    "t", trace.set_span_in_context(agents[name]), attributes=attributes
                ).end()
            counts[name] += count
            return app.report()["runId"]

        yield add
        for each in agents.values():
            each.end()


def expect_calls(page, count):
    expect(page.get_by_role("group", name="Calls").locator(".value")).to_have_text(str(count))


@pytest.mark.parametrize(("view", "part"), [("tree", ".rows"), ("transcript", ".transcript")])
def test_another_agent_moves_neither_a_picked_step_nor_selected_text(server, two_agents, visit, view, part):
    two_agents("a", 1)
    page = visit(f"{server.url}/{two_agents('b', 2)}/", f"#view={view}", height=LOW)
    page.locator(part).get_by_text("b0.").click()
    picked_stays = stays(page.locator(part).get_by_text("b0."))
    two_agents("a", 3)
    expect_calls(page, 6)
    picked_stays()
    page.locator(part).get_by_text("of: b1!").select_text()
    two_agents("a", 260)  # More than the transcript shows at once.
    expect_calls(page, 266)
    picked_stays()
    assert page.evaluate("getSelection().toString()") == "of: b1!"


@pytest.mark.parametrize(("view", "part"), [("tree", ".rows"), ("transcript", ".transcript")])
def test_a_file_that_reloads_returns_to_what_was_read(app, two_agents, visit, view, part):
    two_agents("a", 2)
    page = visit(app.path / two_agents("b", 60) / "index.html", f"#view={view}", clock=True)
    page.locator(part).evaluate("each => each.scrollTop = 600")
    row = page.locator(part).get_by_text("b30." if view == "tree" else "b9.")
    row_stays = stays(row)
    two_agents("a", 20)
    skip_to_reload(page)
    expect_calls(page, 82)
    row_stays()


def test_the_last_reply_stays_during_the_next_model_call(app, server, visit):
    chat = chat_attributes(
        prompt=[message("user", LONG_TEXT)], reply=[message("assistant", f"{LONG_TEXT}\nEND")]
    )
    with app.span("a", agent_attributes()):
        app.tracer.start_span("c", attributes=chat).end()
        report = app.report()
        page = visit(f"{server.url}/{report['runId']}/", f"#step={report['id']}", height=LOW)
        reply = page.get_by_role("region", name="Last reply")
        page.locator(".detail").evaluate("detail => detail.scrollTop = 800")
        reply_stays = stays(reply)
        with pytest.raises(KeyError), app.span("t", tool_attributes("fails")):
            raise KeyError("A list of errors now stands above the reply.")
        with app.span("c", chat_attributes(prompt=[message("user", "More")])):
            app.reports()
            expect(page.locator(".banner")).to_contain_text("chat m")
            reply_stays()


def record_session(app, numbers, **more):
    for number in numbers:
        chat = chat_attributes(
            1, 1, "m", [message("user", f"Question {number}.")], [message("assistant", "Yes.")]
        )
        result = json.dumps({"status": "ok", "by": "Jürgen"}) if number == 1 else "nothing"
        at, attributes = number * 10, agent_attributes(f"run{number}.", **{"session.id": "s"}, **more)
        app.send(
            span(2, 1, "t", at, at + 1, tool_attributes("look", {}, result), trace=number),
            span(3, 1, "c", at + 1, at + 2, chat, trace=number),
            span(1, None, "a", at, at + 2, attributes, trace=number),
        )
    app.reports()


def test_the_list_and_a_tab_keep_their_place(app, server, visit):
    record_session(app, range(1, 31))
    page = visit(server.url, "#tab=diff&q=run", height=LOW)
    expect(page.get_by_role("status")).to_have_text("30 runs")
    page.locator(".rows").evaluate("rows => rows.scrollTop = 520")
    row_stays = stays(page.get_by_text("run17."))
    page.get_by_text("run17.").click()
    expect(page.locator(".run[aria-current]")).to_contain_text("run17.")
    row_stays()
    page.get_by_text("run16.").click()
    answer = page.frame_locator("iframe:visible")
    expect(answer.locator("h1")).to_have_text("Two runs compared")
    page.go_back()
    row_stays()

    page.get_by_role("link", name="Sessions").click()
    page.locator("a.session").click()
    expect(answer.locator("header")).to_contain_text("30 runs")
    page.keyboard.press("End")
    turn = answer.get_by_role("link", name="run30.")
    turn_stays = stays(turn)
    record_session(app, [31])
    page.get_by_role("button", name="Runs have changed").click()
    expect(answer.locator("header")).to_contain_text("31 runs")
    turn_stays()
    turn.click()
    expect(page.get_by_role("link", name="Runs", exact=True)).to_have_attribute("href", "../#q=run")
    page.go_back()
    expect(answer.locator("header")).to_contain_text("31 runs")
    turn_stays()


def test_search_and_tabs_say_that_the_server_is_away_and_recover(app, start_server, visit):
    record_session(app, [1, 2])
    first = start_server()
    searching, reading = visit(first.url), visit(first.url)
    first.kill()
    searching.get_by_role("searchbox").fill('"status: ok" JÜRGEN')
    reading.get_by_role("link", name="Statistics").click()
    for page in (searching, reading):
        expect(page.locator(".empty:visible")).to_contain_text("The server does not answer")
    start_server(port=first.port)
    expect(searching.locator("a.run mark")).to_have_text('status": "ok')
    expect(reading.frame_locator("iframe:visible").locator("header")).to_contain_text("2 runs")
    searching.get_by_role("link", name="Statistics").click()
    heading = searching.frame_locator("iframe:visible").locator("header")
    expect(heading).to_have_text(re.compile(r"1 run .*, matching “status: ok” and “JÜRGEN”"))
    forgive_failed_requests(searching)


def test_a_session_marks_a_limit_and_has_one_time_zone(app, server, visit):
    loop = {"agent_report.kind": "loop", "agent_report.loop.exhausted": True}
    app.send(span(4, 1, "l", 10, 11, loop))
    record_session(app, [1])
    page = visit(server.url, "#tab=session", timezone_id="Asia/Tokyo")
    expect(page.locator("a.session")).to_contain_text("09:00")
    expect(page.locator("a.session .outcome")).to_have_text("hit a limit")
    page.locator("a.session").click()
    expect(page.frame_locator("iframe:visible").locator(".about")).to_have_text(
        re.compile(r"hit a limit\s+Jan 1.*, 09:00:00")
    )


def test_an_unfinished_turn_has_no_answer_and_no_end(app, server):
    chat = chat_attributes(prompt=[message("user", "Pay")], reply=[message("assistant", "One moment.")])
    with app.span("a", agent_attributes(**{"session.id": "s"})):
        app.tracer.start_span("c", attributes=chat).end()
        app.reports()
        text = re.sub("<[^>]+>", "", server.get("/session?session=s").body.decode())
        (page,) = app.path.glob("*/index.html")
        assert "Last reply: One moment." in page.read_text(encoding="utf-8")  # Where scripts are blocked.
    assert "No answer yet. The last reply was:One moment." in text
    assert len(re.findall(r"≥[\d.]+ m?s", text)) == 2
