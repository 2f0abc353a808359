"""Where a run stopped, in the report and on its page: a hung tool, a killed process, a made-up tool."""

import re
import time

import pytest
from playwright.sync_api import expect
from support import agent_attributes, chat_attributes, message, nodes, span, tool_attributes


def test_last_seen_is_the_stuck_steps_own_time(app, show):
    with app.span("a", agent_attributes()):
        hung = app.tracer.start_span(
            "t", attributes=tool_attributes("charge_card"), start_time=time.time_ns() - 15 * 10**9
        )
        with app.span("t", tool_attributes("busy")):
            pass
        report = app.report()
        hung.end()
    assert report["data"]["lastSeenAt"] == nodes(report, "tool")[0]["startedAt"]
    assert "lastSeenAt" not in app.report()["data"]
    banner, started = show(report).locator(".banner"), time.gmtime(report["data"]["lastSeenAt"] // 1000)
    expect(banner).to_contain_text(time.strftime("%H:%M:%S", started))
    expect(banner.locator(".clock")).to_have_text(re.compile(r"^(1[5-9]|[2-5]\d)\.\d s|m "))
    report["data"].update(outcome="interrupted", state="interrupted", elapsedMs=15_200)
    expect(show(report).locator(".banner")).to_contain_text("Silent for ≥15.2 s before the process went away")


def asking(name):
    call = {"type": "tool_call", "id": name, "name": name, "arguments": {"city": "Lyon"}}
    return chat_attributes(prompt=[message("user", "Go")], reply=[{"role": "assistant", "parts": [call]}])


def loop(app, *more):
    """The model asks for a tool that runs, and then for one that it made up."""
    return app.send(
        span(3, 2, "c", 0, 1, asking("search")),
        span(4, 2, "t", 1, 2, tool_attributes("search", **{"gen_ai.tool.call.id": "search"})),
        span(5, 2, "c", 2, 3, asking("teleport")),
        *more,
        span(2, None, "a", 0, 9, agent_attributes(), error="KeyError: 'teleport'"),
    ).report()


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ([], {"helper": f"{5:016x}"}),
        ([span(6, 2, "tools", 3, 4, error="KeyError: 'teleport'")], {"tools": f"{5:016x}"}),
        ([span(6, 2, "t", 3, 4, tool_attributes("teleport"))], {}),
        ([span(6, 2, "c", 3, 4, chat_attributes(reply=[message("assistant", "Done")]))], {}),
    ],
)
def test_an_error_points_to_the_call_whose_tool_never_ran(app, more, expected):
    linked = [node for node in nodes(loop(app, *more)) if "errorAfter" in node["data"]]
    assert {node["name"]: node["data"]["errorAfter"] for node in linked} == expected


def test_the_page_leads_from_the_error_to_that_call(app, show):
    page = show(loop(app))
    expect(page.locator(".detail .failure")).to_contain_text("m #2 asked for teleport, which never ran")
    page.locator(".detail .failure").get_by_role("link").click()
    expect(page.get_by_role("region", name="Reply")).to_contain_text("teleportcityLyon")
