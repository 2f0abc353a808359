"""Messages and results, in the shapes that producers record them."""

import random

import pytest
from support import (
    agent_attributes,
    chat_attributes,
    nodes,
    span,
    tool_attributes,
)
from weather import (
    ASKS,
    KIND,
    J,
    oi,
    only,
)

from otel_agent_report.steps.messages.reprs import read_repr


def test_a_tool_result_in_an_output_message(app):
    result = [{"role": "tool", "parts": [{"type": "tool_call_response", "response": [{"text": "rain"}]}]}]
    events = [("gen_ai.client.inference.operation.details", {"gen_ai.output.messages": J(result)})]
    report = app.send(span(1, None, "weather", 0, 1, tool_attributes("weather"), events=events)).report()
    assert only(report, "tool")["data"]["output"] == "rain"


def test_one_reply_in_several_messages_from_the_agents_sdk(app):
    reply = [
        {"role": "assistant", "parts": [{"type": "tool_call", "id": name, "name": "f"}]} for name in "ab"
    ]
    scope = "opentelemetry.instrumentation.openai_agents"
    report = app.send(
        span(1, None, "response", 0, 1, chat_attributes(9, 9, reply=reply), scope=scope)
    ).report()
    assert [len(message["parts"]) for message in only(report, "chat")["data"]["reply"]] == [2]


@pytest.mark.parametrize(
    "scope, setting",
    [
        ("semantic_kernel.utils.telemetry.model_diagnostics.decorators", "SEMANTICKERNEL_"),
        ("gcp.vertex.agent", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
    ],
)
def test_missing_content_names_the_emitters_own_setting(app, scope, setting):
    report = app.send(span(1, None, "chat m", 0, 1, chat_attributes(9, 9), scope=scope)).report()
    assert setting in only(report, "chat")["data"]["notes"][0]


def test_any_plain_value_comes_back_from_its_repr():
    chance = random.Random(3)

    def text():
        return "".join(chance.choices("ab<>'\"\\\n(): é", k=chance.randrange(9)))

    def value(depth):
        return chance.choice(
            [text, lambda: chance.randint(-9, 9), lambda: None, lambda: True]
            + [lambda: [value(depth - 1) for _ in "ab"], lambda: {text(): value(depth - 1)}] * depth
        )()

    for _ in range(300):
        assert read_repr(repr(given := [value(3)])) == given


@pytest.mark.parametrize(
    "text", ["Answer (briefly)", "[a] or (b)", "Cut(text='ab", "[" * 500 + "]" * 500, "<" * 5000 + ")"]
)
def test_what_is_no_repr_stays_text(text):
    assert read_repr(text) == text


@pytest.mark.parametrize(
    ("scope", "stated", "setting"),
    [
        (
            "opentelemetry.instrumentation.genai.openai",
            {},
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT",
        ),
        ("opentelemetry.instrumentation.genai.openai", {"gen_ai.output.messages": J(ASKS)}, None),
        ("opentelemetry.instrumentation.anthropic", {}, "TRACELOOP_TRACE_CONTENT"),
        (oi("openai"), {KIND: "LLM", "input.value": "__REDACTED__"}, "OPENINFERENCE_HIDE_INPUTS"),
        (oi("openai"), {KIND: "LLM"}, None),
        ("my.go.service", {}, None),
    ],
)
def test_a_setting_is_named_only_if_it_is_the_cause(app, scope, stated, setting):
    report = app.send(span(1, None, "chat m", 0, 1, chat_attributes(9, 9) | stated, scope=scope)).report()
    (note,) = only(report, "chat")["data"]["notes"]
    assert setting in note if setting else note.endswith("this call's prompt.")


def test_a_call_that_langchain_could_not_parse(app):
    invalid = [{"name": "weather", "args": '{"city": Oslo', "id": "c1", "type": "invalid_tool_call"}]
    reply = {
        "lc": 1,
        "kwargs": {"type": "ai", "content": "", "tool_calls": [], "invalid_tool_calls": invalid},
    }
    stated = {
        KIND: "LLM",
        "llm.output_messages.0.message.role": "assistant",
        "output.value": J({"generations": [[{"message": reply}]]}),
    }
    (part,) = only(app.send(span(1, None, "c", 0, 1, stated)).report(), "chat")["data"]["reply"][0]["parts"]
    assert (part["type"], part["name"], part["arguments"]) == ("tool_call", "weather", '{"city": Oslo')


def asking(*ids):
    return chat_attributes(
        reply=[
            {
                "role": "assistant",
                "parts": [{"type": "tool_call", "id": each, "name": "search"} for each in ids],
            }
        ]
    )


def askers(app):
    report = app.send(span(1, None, "job", 0, 99)).report()
    return [(int(tool["data"]["askedBy"], 16), tool["data"]["callId"]) for tool in nodes(report, "tool")]


@pytest.mark.parametrize("holder", [agent_attributes(), {}])
def test_parallel_agents_whose_model_repeats_a_call_id(app, holder):
    for first in (10, 20):
        app.send(span(first + 1, first, "c", first, 30, asking("call_0")))
        app.send(
            span(first + 2, first, "t", 30 + first, 60, tool_attributes(**{"gen_ai.tool.call.id": "call_0"}))
        )
        app.send(span(first, 1, "a", first, 70, holder))
    assert askers(app) == [(11, "call_0"), (21, "call_0")]


def test_a_tool_that_the_application_tries_again_keeps_its_asker(app):
    app.send(span(2, 1, "c", 1, 2, asking("c1", "c2")))
    for number, query, error in ((3, "a", "timeout"), (4, "a", None), (5, "b", None)):
        app.send(
            span(number, 1, "t", number, number + 0.5, tool_attributes(arguments={"q": query}), error=error)
        )
    assert askers(app) == [(2, "c1"), (2, "c1"), (2, "c2")]


@pytest.mark.parametrize(
    ("attributes", "events"),
    [
        ({"input.value": "Hi", "output.value": "Hello"}, ()),
        (
            {
                "gen_ai.request.messages": J([{"role": "user", "content": "Hi"}]),
                "gen_ai.response.text": "Hello",
            },
            (),
        ),
        (
            {},
            [("gen_ai.user.message", {"content": "Hi"}), ("gen_ai.assistant.message", {"content": "Hello"})],
        ),
    ],
)
def test_messages_under_other_names(app, attributes, events):
    data = app.send(span(1, None, "chat m", 0, 1, chat_attributes() | attributes, events=events)).report()[
        "data"
    ]
    assert (data["firstMessage"], data["lastReply"]) == ("Hi", "Hello")
