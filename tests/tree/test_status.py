"""Errors, and the exceptions that are not errors."""

import pytest
from support import agent_attributes, chat_attributes, nodes, outline, span, tool_attributes


def thrown(kind, text="", stack=""):
    return [("exception", {"exception.type": kind, "exception.message": text, "exception.stacktrace": stack})]


@pytest.mark.parametrize("content", [True, False])
def test_one_exception_is_one_error_at_the_deepest_step(make_app, content):
    app = make_app(content=content)
    with (
        pytest.raises(KeyError),
        app.span("job"),
        app.span("a", agent_attributes()),
        app.span("t", tool_attributes()),
    ):
        raise KeyError("sku")
    report = app.report()
    tool = nodes(report, "tool")[0]
    assert outline(report) == ["workflow job !", "  agent helper !", "    tool search !"]
    assert (report["data"]["outcome"], report["data"]["focus"]) == ("failed", tool["id"])
    assert report["data"]["signals"] == {"errors": [tool["id"]]}
    assert (tool["error"], tool["data"]["isError"]) == ("KeyError: 'sku'" if content else "KeyError", True)
    assert ["stackTrace" in node["data"] for node in nodes(report)] == [False, False, content]


def test_a_handled_error_leaves_the_run_recovered(app):
    app.send(
        span(2, 1, "t", 1, 2, tool_attributes(), error="boom"), span(1, None, "a", 0, 9, agent_attributes())
    )
    assert (app.report()["status"], app.report()["data"]["outcome"]) == ("ok", "recovered")


def test_a_later_failure_is_not_blamed_on_a_handled_one(app):
    app.send(
        span(2, 1, "t", 1, 2, tool_attributes(), error="boom"), span(3, 1, "c", 3, 4, chat_attributes(5, 1))
    )
    report = app.send(span(1, None, "a", 0, 9, agent_attributes(), error="too many turns")).report()
    assert (report["error"], report["data"]["focus"]) == ("too many turns", "0000000000000001")
    assert len(report["data"]["signals"]["errors"]) == 2


@pytest.mark.parametrize(
    ("marks", "state"),
    [
        ({"error": "x", "events": thrown("langgraph.errors.GraphInterrupt")}, "paused"),
        ({"events": thrown("langgraph.errors.GraphInterrupt")}, "paused"),
        ({"error": "NodeInterrupt: wait"}, "paused"),
        ({"error": "", "events": thrown("pydantic_ai.exceptions.ApprovalRequired")}, "paused"),
        ({"error": "", "events": thrown("app.NeedsHuman")}, "paused"),
        ({"error": "", "events": thrown("asyncio.exceptions.CancelledError")}, "cancelled"),
        ({"error": "GeneratorExit"}, "cancelled"),
        ({"error": "", "events": thrown("langgraph.errors.ParentCommand")}, None),
        ({"events": thrown("ValueError", "handled inside")}, None),
    ],
)
def test_control_flow_is_a_state(make_app, marks, state):
    app = make_app(pauses=["NeedsHuman"])
    report = app.send(
        span(2, 1, "t", 1, 2, tool_attributes(), **marks), span(1, None, "a", 0, 9, agent_attributes())
    ).report()
    tool = nodes(report, "tool")[0]
    assert (tool["status"], tool["data"].get("state"), report["data"]["toolErrors"]) == ("ok", state, 0)
    assert report["data"]["outcome"] == ("paused" if state == "paused" else "ok")
    assert "error" not in app.records()[0]


@pytest.mark.parametrize(
    ("attributes", "error"),
    [
        ({"error.type": "timeout"}, "timeout"),
        ({"success": "false"}, "error"),
        ({"agent_report.tool.is_error": True, "gen_ai.tool.call.result": "no such order"}, "no such order"),
    ],
)
def test_a_failure_needs_no_error_status(app, attributes, error):
    report = app.send(span(1, None, "t", 0, 1, tool_attributes(**attributes))).report()
    assert (report["children"][0]["error"], app.records()[0]["error"]) == (error, error)


@pytest.mark.parametrize(
    ("stated", "reason"),
    [
        (("end_turn",), "stop"),
        (("stop", "tool_calls"), "tool_call"),
        ('["tool-calls"]', "tool_call"),
        (("MAX_TOKENS",), "length"),
        (("pause_turn",), "pause_turn"),
    ],
)
def test_stop_reasons_share_one_vocabulary(app, stated, reason):
    report = app.send(
        span(1, None, "c", 0, 1, chat_attributes(**{"gen_ai.response.finish_reasons": stated}))
    ).report()
    assert report["children"][0]["data"]["stopReason"] == reason
    assert ("truncated" in report["data"]["signals"]) == (reason == "length")


def test_a_run_that_is_one_cancelled_tool_is_cancelled(app):
    report = app.send(span(1, None, "t", 0, 1, tool_attributes(result=""), error="CancelledError")).report()
    assert (report["data"]["outcome"], report["children"][0]["data"]["output"]) == ("cancelled", "")
