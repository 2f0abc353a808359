"""The same small run in each convention, alone and mixed."""

import pytest
from support import (
    agent_attributes,
    assert_outputs_agree,
    chat_attributes,
    nodes,
    outline,
    span,
    tool_attributes,
)
from weather import ARGUMENTS, CALL, QUESTION, USAGE, J, parsed, send_log

OPENAI_REPLY = {"role": "assistant", "content": None, "tool_calls": [CALL]}
OPENAI_RESPONSE = {"model": "m", "choices": [{"message": OPENAI_REPLY}], "usage": USAGE}
CHAT = chat_attributes(90, 9, **{"gen_ai.usage.cache_read.input_tokens": 40})
TOOL = tool_attributes("weather", ARGUMENTS, "rain")

# The agent's, the chat's and the tool's attributes.
CONVENTIONS = {
    "genai": (
        agent_attributes("guide"),
        CHAT | {"gen_ai.input.messages": J([QUESTION]), "gen_ai.output.messages": J([OPENAI_REPLY])},
        TOOL,
    ),
    "openinference": (
        {"openinference.span.kind": "AGENT"},
        {
            "openinference.span.kind": "LLM",
            "llm.model_name": "m",
            "llm.token_count.prompt": 90,
            "llm.token_count.completion": 9,
            "llm.token_count.prompt_details.cache_read": 40,
            "llm.input_messages.3.message.role": "user",
            "llm.input_messages.3.message.contents.0.message_content.type": "text",
            "llm.input_messages.3.message.contents.0.message_content.text": QUESTION["content"],
            "llm.output_messages.0.message.tool_calls.0.tool_call.id": "c1",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "weather",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": J(ARGUMENTS),
        },
        {
            "openinference.span.kind": "TOOL",
            "tool.name": "weather",
            "input.value": "Oslo",
            "output.value": "rain",
        },
    ),
    "openllmetry": (
        {"traceloop.span.kind": "agent", "traceloop.entity.name": "guide"},
        {
            "llm.request.type": "chat",
            "gen_ai.request.model": "m",
            "gen_ai.usage.prompt_tokens": 90,
            "gen_ai.usage.completion_tokens": 9,
            "gen_ai.usage.cache_read_input_tokens": 40,
            "gen_ai.prompt.0.role": "user",
            "gen_ai.prompt.0.content": QUESTION["content"],
            "gen_ai.completion.0.tool_calls.0.id": "c1",
            "gen_ai.completion.0.tool_calls.0.name": "weather",
            "gen_ai.completion.0.tool_calls.0.arguments": J(ARGUMENTS),
        },
        {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": "weather",
            "traceloop.entity.input": J({"args": [], "kwargs": ARGUMENTS}),
            "traceloop.entity.output": J("rain"),
        },
    ),
    "vercel": (
        {"ai.operationId": "ai.streamText", "ai.telemetry.functionId": "guide", "ai.usage.promptTokens": 90},
        {
            "ai.operationId": "ai.streamText.doStream",
            "ai.model.id": "m",
            "ai.usage.promptTokens": 90,
            "ai.usage.completionTokens": 9,
            "ai.usage.cachedInputTokens": 40,
            "ai.prompt.messages": J([QUESTION]),
            "ai.response.toolCalls": J([{"toolCallId": "c1", "toolName": "weather", "args": J(ARGUMENTS)}]),
        },
        {
            "ai.operationId": "ai.toolCall",
            "ai.toolCall.name": "weather",
            "ai.toolCall.args": J(ARGUMENTS),
            "ai.toolCall.result": J("rain"),
        },
    ),
    "langfuse": (
        {"langfuse.observation.type": "agent"},
        {
            "langfuse.observation.type": "generation",
            "langfuse.observation.model.name": "m",
            "langfuse.observation.usage_details": J({"input": 50, "input_cached_tokens": 40, "output": 9}),
            "langfuse.observation.input": J([QUESTION]),
            "langfuse.observation.output": J(OPENAI_REPLY),
        },
        {
            "langfuse.observation.type": "tool",
            "langfuse.observation.input": J(ARGUMENTS),
            "langfuse.observation.output": "rain",
        },
    ),
    "mlflow": (
        {"mlflow.spanType": J("AGENT")},
        {
            "mlflow.spanType": J("CHAT_MODEL"),
            "mlflow.spanInputs": J({"messages": [QUESTION]}),
            "mlflow.spanOutputs": J(OPENAI_RESPONSE),
        },
        {"mlflow.spanType": J("TOOL"), "mlflow.spanInputs": J(ARGUMENTS), "mlflow.spanOutputs": J("rain")},
    ),
    "logfire": (
        agent_attributes("guide"),
        {
            "logfire.span_type": "span",
            "request_data": J({"model": "m", "messages": [QUESTION]}),
            "response_data": J({"message": OPENAI_REPLY, "usage": USAGE}),
        },
        TOOL | {"logfire.msg": "running weather"},
    ),
    "adk": (
        agent_attributes("guide"),
        CHAT
        | {
            "gcp.vertex.agent.llm_request": J(
                {"contents": [{"role": "user", "parts": [{"text": QUESTION["content"]}]}]}
            ),
            "gcp.vertex.agent.llm_response": J(
                {
                    "content": {
                        "parts": [{"function_call": {"id": "c1", "name": "weather", "args": ARGUMENTS}}]
                    }
                }
            ),
        },
        tool_attributes("weather")
        | {"gcp.vertex.agent.tool_call_args": J(ARGUMENTS), "gcp.vertex.agent.tool_response": "rain"},
    ),
}


def assert_is_the_weather_run(app):
    report = app.report()
    assert outline(report) == ["workflow guide", "  agent guide", "    chat m", "    tool weather"]
    _, agent, chat, tool = (node["data"] for node in nodes(report))
    assert (report["data"]["promptTokens"], chat["completionTokens"], chat["cachedTokens"]) == (90, 9, 40)
    assert chat["promptDelta"] == [
        {"role": "user", "parts": [{"type": "text", "content": QUESTION["content"]}]}
    ]
    assert parsed(chat["reply"]) == [
        {
            "role": "assistant",
            "parts": [{"type": "tool_call", "id": "c1", "name": "weather", "arguments": ARGUMENTS}],
        }
    ]
    assert (tool["input"], tool["output"], tool["callId"], agent["turns"]) == (ARGUMENTS, "rain", "c1", 1)
    assert_outputs_agree(app)


@pytest.mark.parametrize("chat_by", CONVENTIONS)
@pytest.mark.parametrize("mixed", [False, True])
def test_each_convention_alone_and_mixed(app, chat_by, mixed):
    names = list(CONVENTIONS)
    agent, _, tool = CONVENTIONS[names[names.index(chat_by) - mixed]]
    app.send(span(2, 1, "call", 1, 2, CONVENTIONS[chat_by][1]), span(3, 1, "weather", 3, 4, tool))
    assert_is_the_weather_run(app.send(span(1, None, "guide", 0, 9, agent)))


EVENTS = [
    ("gen_ai.user.message", {"content": QUESTION["content"]}),
    ("gen_ai.choice", {"message": J(OPENAI_REPLY)}),
]
DETAILS = [("gen_ai.client.inference.operation.details", CONVENTIONS["genai"][1])]


@pytest.mark.parametrize("events", [EVENTS, DETAILS])
@pytest.mark.parametrize("where", ["span events", "logs first", "logs last"])
def test_content_in_events_and_log_records(app, events, where):
    def send_logs():
        for name, values in events * 2:
            send_log(app, 2, name, 1, attributes=values)
        app.provider.force_flush()

    if where == "logs first":
        send_logs()
    app.send(
        span(2, 1, "call", 1, 2, CHAT, events=events if where == "span events" else ()),
        span(3, 1, "t", 3, 4, TOOL),
    )
    app.send(span(1, None, "a", 0, 9, agent_attributes("guide"))).provider.force_flush()
    if where == "logs last":
        send_logs()
    assert_is_the_weather_run(app)


def test_tools_come_out_of_a_model_span_that_held_them(app):
    agent, chat, tool = CONVENTIONS["vercel"]
    assert_is_the_weather_run(
        app.send(span(3, 2, "t", 4, 7, tool), span(2, 1, "c", 1, 8, chat), span(1, None, "a", 0, 9, agent))
    )
    assert nodes(app.report(), "chat")[0]["durationMs"] == 3


def test_an_mcp_call_is_one_tool_call(app):
    mcp = {"mcp.method.name": "tools/call"}
    report = app.send(
        span(4, 3, "tools/call weather", 3, 6, mcp | {"error.type": "tool_error"}, remote=True),
        span(3, 2, "tools/call weather", 2, 7, mcp),
        span(5, 1, "tools/list", 0, 1, {"mcp.method.name": "tools/list"}),
        span(2, 1, "t", 1, 8, TOOL),
        span(1, None, "job", 0, 9),
    ).report()
    assert outline(report) == ["workflow job", "  step tools/list", "  tool weather !"]
    assert_outputs_agree(app)


def test_a_logfire_stream_is_one_call(app):
    started = chat_attributes() | {"request_data": J({"model": "m"}), "logfire.span_type": "span"}
    ended = started | CHAT | {"logfire.span_type": "log", "duration": 0.006}
    app.send(span(2, 1, "Chat with {model}", 1, 2, started), span(3, 1, "streamed", 8, 8, ended))
    report = app.send(span(1, None, "run {agent}", 0, 9, {"logfire.msg": "run guide"})).report()
    assert outline(report) == ["workflow run guide", "  chat m"]
    assert (report["children"][0]["durationMs"], report["data"]["tokens"]) == (7, 99)
