"""Messages are stored once, and every prompt can be put back together."""

import base64
import json
import random

import pytest
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from support import agent_attributes, chat_attributes, message, nodes, span, tool_attributes

from otel_agent_report.steps.messages.parse import read_messages, read_tool_definitions
from otel_agent_report.steps.messages.responses import read_request, read_response


def prompts_of(report):
    conversations, prompts = {}, []
    for chat in sorted(nodes(report, "chat"), key=lambda node: node["startedAt"]):
        prompt = []
        for item in chat["data"].get("promptDelta", ()):
            prompt += (
                conversations[item["from"]][item["start"] :][: item["count"]] if "from" in item else [item]
            )
        conversations[chat["id"]] = prompt + chat["data"].get("reply", [])
        prompts.append(prompt)
    return prompts


def converse(app, prompts, replies=None):
    for turn, prompt in enumerate(prompts):
        reply = replies and [replies[turn]]
        app.send(
            span(turn + 2, 1, "c", turn * 2, turn * 2 + 1, chat_attributes(5, 1, prompt=prompt, reply=reply))
        )
    return app.send(span(1, None, "a", 0, 9999, agent_attributes())).report()


@pytest.mark.parametrize("seed", range(20))
def test_any_editing_of_the_history_is_reproduced_exactly(app, seed):
    generator = random.Random(seed)
    histories = [[message("system", "be brief")] for _ in range(3)]
    prompts, replies = [], []
    for turn in range(40):
        history = generator.choice(histories)
        history.append(message("user", generator.choice(["go on", f"question {turn}", '"],[{\\'])))
        if generator.random() < 0.2:
            del history[1 : generator.randrange(1, len(history))]
        if generator.random() < 0.1:
            history[0] = message("system", f"it is turn {turn}")
        prompts.append(list(history))
        replies.append(message("assistant", generator.choice(["ok", f"answer {turn}"])))
        if generator.random() < 0.9:
            history.append(replies[-1])
    assert prompts_of(converse(app, prompts, replies)) == prompts


def test_replies_that_differ_only_in_calls_beside_their_parts_stay_apart(app):
    """LiteLLM's shape."""
    history, prompts, replies = [message("user", "go")], [], []
    for turn in range(4):
        call = {"id": f"c{turn}", "function": {"name": "search", "arguments": {}}}
        prompts.append(list(history))
        replies.append({**message("assistant", "Looking."), "tool_calls": [call]})
        history += [replies[-1], message("user", "more")]
    assert prompts_of(converse(app, prompts, replies)) == list(map(read_messages, prompts))


@pytest.mark.parametrize("style", ["growing", "new system prompt each turn", "sliding window"])
def test_each_message_is_stored_once(app, style):
    said = [message("user", f"unique-{turn}-" + "text " * 100) for turn in range(60)]
    prompts = [
        [
            message("system", f"turn {turn}" if "system" in style else "fixed"),
            *said[max(0, turn - 10) if "window" in style else 0 : turn + 1],
        ]
        for turn in range(60)
    ]
    report = converse(app, prompts)
    assert json.dumps(report).count("unique-30-") == 1
    last = nodes(report, "chat")[-1]["data"]
    assert last["continues"] == nodes(report, "chat")[-2]["id"]
    assert (last.get("systemChanged"), last.get("trimmedMessages")) == (
        True if "system" in style else None,
        1 if "window" in style else None,
    )


def test_a_tool_finds_its_call_and_shares_its_result_with_the_next_prompt(app):
    calls = [{"type": "tool_call", "id": f"c{n}", "name": "search", "arguments": {"q": n}} for n in (1, 2)]
    result = "found " * 100
    answer = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c2", "response": result}]}
    report = app.send(
        span(2, 1, "c", 1, 2, chat_attributes(reply=[{"role": "assistant", "parts": calls}])),
        span(3, 1, "t", 3, 5, tool_attributes("search", {"q": 2}, result)),
        span(4, 1, "t", 4, 5, tool_attributes("search", {"q": 1})),
        span(5, 1, "c", 6, 7, chat_attributes(prompt=[answer])),
        span(1, None, "a", 0, 9, agent_attributes()),
    ).report()
    tools, (asker, reader) = nodes(report, "tool"), nodes(report, "chat")
    assert [(tool["data"]["callId"], tool["data"]["askedBy"]) for tool in tools] == [
        ("c2", asker["id"]),
        ("c1", asker["id"]),
    ]
    assert reader["data"]["promptDelta"][0]["parts"][0]["responseFrom"] == tools[0]["id"]
    assert (asker["data"]["toolCallSource"], json.dumps(report).count(result)) == ("native", 1)


def test_graph_state_does_not_grow_with_the_square_of_the_turns(app):
    history = []
    for turn in range(50):
        history.append({"role": "user", "content": f"unique-{turn}-"})
        state = {
            "openinference.span.kind": "CHAIN",
            "input.value": json.dumps({"messages": history, "plan": "keep"}),
        }
        app.send(span(turn + 2, 1, "node", turn, turn + 1, state))
    report = app.send(span(1, None, "a", 0, 99, agent_attributes())).report()
    assert json.dumps(report).count("unique-20-") == 1
    assert nodes(report, "step")[-1]["data"]["input"] == {
        "messages": ["[49 earlier, not repeated here]", history[-1]],
        "plan": "keep",
    }


def test_large_binary_data_keeps_its_type_and_size(app):
    big = base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(3_000_000)).decode()
    small, svg = big[:400], base64.b64encode(b"<svg onload='x()'/>").decode()
    parts = [{"type": "text", "text": f"before {big} after"}]
    parts += [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
        for data in (big, small, svg)
    ]
    text, *images = prompts_of(converse(app, [[{"role": "user", "content": parts}]]))[0][0]["parts"]
    assert text["content"].startswith("before iVBOR") and text["content"].endswith("bytes] after")
    assert [(image["bytes"], image.get("content")) for image in images] == [
        (3_000_008, None),
        (300, small),
        (19, None),
    ]
    assert len(app.all_bytes()) < 500_000


def test_what_the_sdk_cut_is_kept_and_explained(app):
    provider = TracerProvider(
        span_limits=SpanLimits(max_span_attributes=3, max_attribute_length=40), shutdown_on_exit=False
    )
    provider.add_span_processor(app.processor)
    wanted = chat_attributes(prompt=[message("user", "a long question " * 9)])
    # SDK releases differ in which end they drop.
    for attributes in ({"extra": 1} | wanted, wanted | {"extra": 1}):
        provider.get_tracer("t").start_span("chat m", attributes=attributes).end()
    chats = [chat["data"] for report in app.reports() for chat in nodes(report, "chat")]
    data = next(data for data in chats if "promptDelta" in data)
    assert data["promptDelta"][0]["parts"][0]["content"].startswith('[{"role": "user"')
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in str(data["notes"])
    assert "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT" in str(data["notes"])


CALL = {"type": "tool_call", "id": "c1", "name": "f", "arguments": {"a": 1}}
RESPONSE = {"type": "tool_call_response", "id": "c1", "response": "42"}


@pytest.mark.parametrize(
    ("raw", "role", "parts"),
    [
        (
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": "c1", "function": {"name": "f", "arguments": '{"a":1}'}}],
            },
            "assistant",
            [CALL | {"arguments": '{"a":1}'}],
        ),
        ({"role": "tool", "tool_call_id": "c1", "content": "42"}, "tool", [RESPONSE]),
        (
            {"type": "function_call", "call_id": "c1", "id": "x", "name": "f", "arguments": '{"a":1}'},
            "assistant",
            [CALL | {"arguments": '{"a":1}'}],
        ),
        ({"type": "function_call_output", "call_id": "c1", "output": "42"}, "tool", [RESPONSE]),
        (
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "hm"},
                    {"type": "tool_use", "id": "c1", "name": "f", "input": {"a": 1}},
                ],
            },
            "assistant",
            [{"type": "reasoning", "content": "hm"}, CALL],
        ),
        (
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "42"}]}
                ],
            },
            "tool",
            [RESPONSE],
        ),
        (
            {"role": "model", "parts": [{"functionCall": {"id": "c1", "name": "f", "args": {"a": 1}}}]},
            "assistant",
            [CALL],
        ),
        (
            {
                "role": "assistant",
                "content": [{"toolUse": {"toolUseId": "c1", "name": "f", "input": {"a": 1}}}],
            },
            "assistant",
            [CALL],
        ),
        (
            {
                "type": "ai",
                "data": {
                    "type": "ai",
                    "content": "",
                    "tool_calls": [{"id": "c1", "name": "f", "args": {"a": 1}}],
                },
            },
            "assistant",
            [CALL],
        ),
        (
            {"role": "user", "parts": [{"type": "compaction", "id": "k"}]},
            "user",
            [{"type": "compaction", "id": "k"}],
        ),
        (
            {"role": "user", "content": [{"type": "input_file", "file_id": "f1"}]},
            "user",
            [{"type": "file", "file_id": "f1"}],
        ),
    ],
)
def test_every_providers_shape_gives_one_message_model(raw, role, parts):
    assert read_messages([raw]) == [{"role": role, "parts": parts}]


_KEYS = """
    role parts content type text tool_calls function name id arguments response source data url image_url lc
    kwargs message choices output usage generations tool_call_id responseAt functionCall messages config
"""
_WORDS = [
    "user",
    "tool",
    "text",
    "tool_call",
    "tool_call_response",
    "blob",
    "image",
    "data:,",
    "[",
    "\ud83d",
    "",
]


def strange_value(generator, depth=0):
    choice = generator.random()
    if choice < 0.45 and depth < 5:
        return {
            key: strange_value(generator, depth + 1)
            for key in generator.sample(_KEYS.split(), generator.randrange(5))
        }
    if choice < 0.6 and depth < 5:
        return [strange_value(generator, depth + 1) for _ in range(generator.randrange(3))]
    return generator.choice([*_WORDS, *_WORDS, None, True, 0, 7, 2**70, float("inf")])


def test_the_message_readers_take_any_value():
    generator = random.Random(0)
    for _ in range(5000):
        value = strange_value(generator)
        read_request(value), read_tool_definitions(value)
        for each in read_messages(value) + read_response(value).messages:
            assert isinstance(each["role"], str) and all(
                isinstance(part["type"], str) for part in each["parts"]
            )


_CONTENT_KEYS = """
    gen_ai.input.messages gen_ai.output.messages gen_ai.system_instructions gen_ai.tool.definitions
    gen_ai.tool.call.arguments gen_ai.tool.call.result gen_ai.tool.call.id gen_ai.response.id
    gen_ai.response.model gen_ai.response.finish_reasons gen_ai.usage.input_tokens gen_ai.agent.name
    input.value output.value metadata llm.input_messages.0.message.content
    llm.output_messages.0.message.tool_calls.0 llm.invocation_parameters langfuse.observation.input
    langfuse.observation.output langfuse.observation.usage_details mlflow.spanInputs mlflow.spanOutputs
    ai.operationId ai.response.toolCalls traceloop.entity.input traceloop.span.kind error.type
    gen_ai.prompt.0.content gcp.vertex.agent.llm_response logfire.msg request_data session.id
    agent_report.kind agent_report.meta.x agent_report.budget.max_tokens agent_report.cost_usd
    mcp.method.name http.method
"""


@pytest.mark.parametrize("seed", range(4))
def test_strange_attributes_lose_no_span_and_spoil_no_run(make_app, seed):
    generator, app = random.Random(seed), make_app(log="verbose", records="content", content=bool(seed))
    for trace in range(1, 61):
        for number in range(2, 12):
            attributes = generator.choice(
                [chat_attributes(), tool_attributes(), agent_attributes(), {"openinference.span.kind": "LLM"}]
            )
            for key in generator.sample(_CONTENT_KEYS.split(), 5):
                value = strange_value(generator)
                attributes[key] = json.dumps(value) if generator.random() < 0.6 else value
            app.send(
                span(
                    number, generator.randrange(1, number), "x", number, 30 - number, attributes, trace=trace
                )
            )
        app.send(span(1, None, "a", 0, 99, agent_attributes(), trace=trace))
    assert len(app.reports()) == 60


def test_agents_side_by_side_do_not_continue_each_other(app):
    prompts = [[message("system", role), message("user", "the alert")] for role in ("logs", "metrics")]
    app.send(*(span(n + 2, 1, "c", n, 50, chat_attributes(prompt=prompts[n])) for n in (0, 1)))
    assert prompts_of(app.report()) == prompts
    assert not {"continues", "systemChanged"} & nodes(app.report(), "chat")[1]["data"].keys()


def test_results_of_one_length_stay_apart(app):
    history = [message("user", "go")]
    for number, result in enumerate(("yes", "no!")):
        app.send(span(number + 2, 1, "t", number + 1, number + 2, tool_attributes(result=result)))
        part = {"type": "tool_call_response", "id": f"call{number}", "response": result}
        history.append({"role": "tool", "parts": [part]})
    app.send(
        span(4, 1, "c", 4, 5, chat_attributes(prompt=history)), span(1, None, "a", 0, 9, agent_attributes())
    )
    assert [tool["data"]["output"] for tool in nodes(app.report(), "tool")] == ["yes", "no!"]
    resent = nodes(app.report(), "chat")[0]["data"]["promptDelta"][1:]
    assert [each["parts"][0]["response"] for each in resent] == ["yes", "no!"]
