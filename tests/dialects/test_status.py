"""Whether a step failed, paused or was cancelled."""

import pytest
from support import (
    agent_attributes,
    chat_attributes,
    message,
    span,
    tool_attributes,
)
from weather import (
    ASKS,
    J,
    only,
    send_log,
)

from otel_agent_report import analysis


@pytest.mark.parametrize("said, error", [("", "no such city"), ("try again", "RetryError: try again")])
def test_a_status_that_is_only_a_type_gives_way(app, said, error):
    thrown = [("exception", {"exception.type": "lib.RetryError", "exception.message": said})]
    tool = tool_attributes("weather", result="no such city")
    report = app.send(span(1, None, "weather", 0, 1, tool, error="RetryError: ", events=thrown)).report()
    assert only(report, "tool")["error"] == error


CANCELLED = [("exception", {"exception.type": "CancelledError"})]


@pytest.mark.parametrize(("reply", "outcome"), [([message("assistant", "Rain.")], "ok"), (ASKS, "cancelled")])
def test_a_cancelled_side_task_counts_only_if_the_run_has_no_answer(app, reply, outcome):
    app.send(
        span(2, 1, "chat m", 1, 2, chat_attributes(reply=reply)), span(3, 1, "poll", 1, 8, events=CANCELLED)
    )
    assert app.send(span(1, None, "job", 0, 9)).report()["data"]["outcome"] == outcome


def test_a_cancelled_agent_cancels_the_run(app):
    app.send(
        span(3, 2, "chat m", 2, 3, chat_attributes()),
        span(2, 1, "a", 1, 8, agent_attributes(), events=CANCELLED),
    )
    assert app.send(span(1, None, "job", 0, 9)).report()["data"]["outcome"] == "cancelled"


@pytest.mark.parametrize(
    ("result", "error"),
    [
        (J({"content": [{"type": "text", "text": "archived"}], "isError": True}), "archived"),
        (J(J({"content": [{"type": "text", "text": "archived"}], "is_error": True})), "archived"),
        (
            "content=[TextContent(text='archived')] isError=True",
            "content=[TextContent(text='archived')] isError=True",
        ),
        (J({"jsonrpc": "2.0", "result": {"content": [{"text": "archived"}], "isError": True}}), "archived"),
        ("{'content': [], 'isError': True}", "{'content': [], 'isError': True}"),
        (J({"content": [], "isError": False}), None),
        (J({"content": [{"type": "text", "text": '{"isError": true}'}]}), None),
    ],
)
def test_an_mcp_result_that_is_an_error(app, result, error):
    report = app.send(span(1, None, "t", 0, 1, tool_attributes(result=result))).report()
    assert only(report, "tool").get("error") == error


THROWN = {
    "exception.type": "RateLimitError",
    "exception.message": "slow down",
    "exception.stacktrace": "at x",
}


@pytest.mark.parametrize(
    ("event", "status"), [("exception", ""), ("gen_ai.client.operation.exception", None)]
)
def test_an_exception_in_a_log_record_explains_the_failure(app, event, status):
    send_log(app, 1, event, 1, attributes=THROWN)
    chat = only(app.send(span(1, None, "chat m", 0, 2, chat_attributes(), error=status)).report(), "chat")
    assert (chat["error"], chat["data"]["stackTrace"]) == ("RateLimitError: slow down", "at x")


def test_an_exception_that_was_logged_and_handled_is_an_event(app):
    send_log(app, 1, "", 1, attributes=THROWN)
    report = app.send(span(1, None, "a", 0, 2, agent_attributes())).report()
    (event,) = only(report, "agent")["data"]["events"]
    assert (report["data"]["outcome"], event["attributes"]["exception.type"]) == ("ok", "RateLimitError")


def test_a_logged_exception_does_not_make_a_request_a_run(app, notices_logged):
    send_log(app, 1, "exception", 1, attributes=THROWN)
    assert app.send(span(1, None, "GET /", 0, 2, error="")).reports() == []
    app.provider.shutdown()
    assert "no report" in notices_logged.pop()


def test_failed_calls_share_a_row_with_the_models_only_dated_name(app):
    for number, (model, release) in enumerate(
        [("a", "-2027-01-01"), ("b", "-20260101"), ("b", "-20270101")], 1
    ):
        answered = chat_attributes(9, 9, model, **{"gen_ai.response.model": model + release})
        app.send(span(1, None, "chat", 0, 1, answered, trace=number))
        app.send(span(1, None, "chat", 0, 1, chat_attributes(model=model), error="no", trace=number + 10))
    app.provider.force_flush()
    rows = {row["model"]: (row["calls"], row["errors"]) for row in analysis.stats(app.path)["groups"]}
    assert rows == {"a-2027-01-01": (2, 1), "b": (2, 2), "b-20260101": (1, 0), "b-20270101": (1, 0)}


@pytest.mark.parametrize(
    ("failed", "outcome"), [("guide", "failed"), ("turn", "failed"), ("weather", "recovered")]
)
def test_the_agents_sdk_marks_only_the_span_that_raised(app, failed, outcome):
    kinds = {"run": "AGENT", "task": "CHAIN", "guide": "AGENT", "turn": "CHAIN", "weather": "TOOL"}
    scope = "openinference.instrumentation.openai_agents"
    for depth, (name, kind) in enumerate(kinds.items()):
        attributes = {"openinference.span.kind": kind} | ({"agent.name": name} if name == "guide" else {})
        error = "It broke" if name == failed else None
        app.send(span(depth + 1, depth, name, depth, 9 - depth, attributes, scope=scope, error=error))
    data = app.report()["data"]
    assert (data["outcome"], len(data["signals"]["errors"])) == (outcome, 1)


@pytest.mark.parametrize("ending", [{"events": CANCELLED}, {"error": "rpc error: context canceled"}])
def test_the_loser_of_a_race_does_not_cancel_the_run(app, ending):
    app.send(span(2, 1, "chat m", 1, 4, chat_attributes(9, 9, reply=[message("assistant", "Rain.")])))
    app.send(span(3, 1, "chat x", 1, 5, chat_attributes(model="x"), **ending))
    assert app.send(span(1, None, "job", 0, 9)).report()["data"]["outcome"] == "ok"


def test_an_mcp_error_has_the_reason_that_the_framework_got(app):
    call = {"mcp.method.name": "tools/call", "error.type": "tool_error"}
    tool = tool_attributes("weather", result=J({"type": "text", "text": "No such city."}))
    app.send(
        span(2, 1, "tools/call weather", 1, 2, call, error="", scope="mcp"), span(1, None, "t", 0, 3, tool)
    )
    assert only(app.report(), "tool")["error"] == "No such city."
