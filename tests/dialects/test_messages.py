"""Messages and results, in the shapes that producers record them."""

import random

import pytest
from support import (
    chat_attributes,
    span,
    tool_attributes,
)
from weather import J, only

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
