"""Counts, tools and content that spans state outside any convention's usual place."""

import pytest
from support import agent_attributes, chat_attributes, message, nodes, span, tool_attributes
from weather import ARGUMENTS, ASKED, CALL, KIND, J, figures, only, send_log

DETAILS = "gen_ai.usage.input_token_details"
COUNTS = {"llm.token_count.prompt": 90, "llm.token_count.completion": 9}
RAIN = [message("assistant", "Rain.")]


def run(app, *attributes, name="work"):
    app.send(*(span(number, 1, name, number, number + 1, each) for number, each in enumerate(attributes, 2)))
    return app.send(span(1, None, "job", 0, 9, {"agent_report.kind": "workflow"})).report()


@pytest.mark.parametrize(
    "attributes",
    [
        chat_attributes(90, 9) | {DETAILS: J({"cache_read": 40})},
        chat_attributes(90, 9) | {DETAILS: str({"audio": 0, "cache_read": 40})},
        chat_attributes(90, 9) | {"gen_ai.usage.prompt_tokens_details": J({"cached_tokens": 40})},
        COUNTS | {"llm.token_count.prompt_details": J({"cache_read": 40})},
        {"model": "m", "usage.input": 50, "usage.output": 9, "usage.cache_read": 40, "usage.total": 99},
        {"model": "m", "usage": J({"input": 50, "output": 9, "cacheRead": 40, "totalTokens": 99})},
        {"usage.prompt_tokens": 90, "usage.completion_tokens": 9, "usage.cached_tokens": 40},
        chat_attributes() | {"gen_ai.usage": J({"input_tokens": 90, "output_tokens": 9, "cache_read": 40})},
    ],
)
def test_counts(app, attributes):
    assert figures(only(run(app, attributes), "chat")) == (90, 9, 40)


def test_cache_writes_by_lifetime_add_up(app):
    details = {"cache_creation": 0, "ephemeral_5m_input_tokens": 30, "ephemeral_1h_input_tokens": 20}
    assert run(app, chat_attributes(90, 9) | {DETAILS: J(details)})["data"]["cacheWriteTokens"] == 50


def test_a_plain_calls_other_fields(app):
    stated = {"model": "m", "responseId": "r", "stopReason": "max_tokens", "sessionId": "s"}
    report = run(app, stated | {"usage": J({"input": 5, "output": 1, "cost": {"total": 0.25}})})
    data = only(report, "chat")["data"]
    assert [data[key] for key in ("model", "responseId", "stopReason", "costUsd")] == [
        "m",
        "r",
        "length",
        0.25,
    ]
    assert report["data"]["sessionId"] == "s"


@pytest.mark.parametrize(
    "attributes",
    [
        {"usage.input": 4096, "usage.output": 512},
        {"usage": "high", "model": "T-800"},
        {"usage.cpu": 3, "model": "ProLiant"},
        {"tool_name": "hammer"},
        {"lmnr.span.type": "DEFAULT"},
    ],
)
def test_what_is_no_call(app, attributes):
    assert [node["kind"] for node in nodes(run(app, attributes))] == ["workflow", "step"]


@pytest.mark.parametrize("attributes", [{"toolName": "work"}, {"tool_name": "grep", "tool_call_id": "c1"}])
def test_a_plain_tool(app, attributes):
    assert only(run(app, attributes), "tool")["name"] == next(iter(attributes.values()))


def test_laminar(app):
    tool = {"lmnr.span.type": "TOOL", "lmnr.span.input": J(ARGUMENTS), "lmnr.span.output": J("drizzle")}
    chat = {"lmnr.span.type": "LLM", "lmnr.span.input": J(ASKED), "lmnr.span.output": J(RAIN)}
    report = run(app, tool, chat | {"lmnr.association.properties.session_id": "s"})
    assert [only(report, "tool")["data"][key] for key in ("input", "output")] == [ARGUMENTS, "drizzle"]
    assert [only(report, "chat")["data"][key] for key in ("promptDelta", "reply")] == [ASKED, RAIN]
    assert report["data"]["sessionId"] == "s"


@pytest.mark.parametrize(
    "attributes",
    [
        COUNTS | {"input.value": "Weather in Oslo?", "output.value": "Rain."},
        COUNTS | {"input.value": J({"messages": ASKED}), "output.value": J({"choices": [{"text": "Rain."}]})},
        COUNTS | {"input.value": J({"prompts": ["Weather in Oslo?"]}), "output.value": "Rain."},
        chat_attributes(reply=RAIN) | {"input.value": "Weather in Oslo?"},
        {
            KIND: "LLM",
            "llm.prompts.0.prompt.text": "Weather in Oslo?",
            "llm.choices.0.completion.text": "Rain.",
        },
    ],
)
def test_content_outside_the_messages(app, attributes):
    data = only(run(app, attributes), "chat")["data"]
    assert (data["promptDelta"], data["reply"], data.get("notes")) == (ASKED, RAIN, None)


@pytest.mark.parametrize(
    "stated",
    [
        {"llm.output_messages.0.message.tool_calls.function.name": "weather"},
        {"llm.output_messages.0.message.tool_calls.tool_call.function.name": "weather"},
        {"llm.output_messages.0.message.tool_calls.0.function.name": "weather"},
        {"llm.output_messages.message.tool_calls.0.tool_call.function.name": "weather"},
        {"llm.output_messages.0.message.tool_calls": J([{"function": {"name": "weather"}}])},
        {"gen_ai.completion.0.tool_calls.name": "weather"},
    ],
)
def test_a_flattened_tool_call_that_lacks_a_level(app, stated):
    reply = only(run(app, COUNTS | stated), "chat")["data"]["reply"]
    assert reply[0]["parts"] == [{"type": "tool_call", "name": "weather"}]


@pytest.mark.parametrize("where", ["inner span", "inner log", "own log", "own details"])
@pytest.mark.parametrize(
    "parts", [[], *([{"type": "text", "content": text}] for text in ("", "__REDACTED__"))]
)
def test_messages_with_only_a_role_do_not_hide_the_full_ones(app, where, parts):
    bare = chat_attributes(
        prompt=[{"role": "user", "parts": parts}], reply=[{"role": "assistant", "parts": parts}]
    )
    full = chat_attributes(prompt=ASKED, reply=RAIN)
    if where == "own details":
        send_log(app, 2, "gen_ai.client.inference.operation.details", 2, attributes=full)
    elif where != "inner span":
        target = 3 if where == "inner log" else 2
        send_log(app, target, "gen_ai.user.message", 2, {"content": "Weather in Oslo?"})
        send_log(app, target, "gen_ai.choice", 3, {"message": {"content": "Rain."}})
    app.send(span(3, 2, "chat m", 2, 3, full if where == "inner span" else chat_attributes(), scope="client"))
    data = only(run(app, bare), "chat")["data"]
    assert (data["promptDelta"], data["reply"], data.get("notes")) == (ASKED, RAIN, None)
    assert "emptyReply" not in data


@pytest.mark.parametrize(
    ("reply", "observed", "new"),
    [
        ({"tool_calls": [CALL]}, "Observation:\nrain", []),
        ({"tool_calls": [CALL]}, "Error:\nno such tool", ["tool-response"]),
        ({"content": "<code>\nweather()\n"}, "Observation:\nExecution logs:\nrain", ["tool-response"]),
    ],
)
def test_calls_and_results_that_smolagents_resends_as_text(app, reply, observed, new):
    resent = [message("assistant", reply["content"] + "</code>")] if "content" in reply else []
    resent += [message("tool-call", "Calling tools:\n[{'id': 'c1'}]"), message("tool-response", observed)]
    first = chat_attributes(prompt=ASKED, reply=[{"role": "assistant", **reply}])
    second = nodes(run(app, first, chat_attributes(prompt=ASKED + resent)), "chat")[1]["data"]
    assert [(ASKED + resent)[index]["role"] for index in second["newMessages"]] == new


@pytest.mark.parametrize(("name", "ran"), [("weather", True), ("other", False)])
def test_a_sub_agent_that_was_asked_for_as_a_tool(app, name, ran):
    asks = chat_attributes(prompt=ASKED, reply=[{"role": "assistant", "tool_calls": [CALL]}])
    report = app.send(
        span(2, 1, "chat m", 1, 2, asks | {"gen_ai.tool.definitions": J([{"name": "search"}])}),
        span(4, 3, "chat m", 4, 5, chat_attributes()),
        span(5, 3, "search", 5, 6, tool_attributes()),
        span(3, 1, name, 3, 7, agent_attributes(name)),
        span(1, None, "lead", 0, 9, agent_attributes("lead")),
    ).report()
    assert ("unanswered" not in nodes(report, "chat")[0]["data"]) == ran
