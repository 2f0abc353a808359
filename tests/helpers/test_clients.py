"""`chat` around the real OpenAI, Anthropic and Ollama clients."""

import asyncio
import os
import subprocess
import sys
from operator import attrgetter
from pathlib import Path

import pytest
from real_clients import (
    CHAT_REQUEST,
    CITY,
    FAMILIES,
    FUNCTION,
    REQUESTS,
    USER,
    WITH_CONTENT,
    anthropic,
    client_for,
    model_server,
)
from support import nodes
from weather import parsed

from otel_agent_report import agent, chat, tool


@pytest.fixture(scope="module")
def url():
    with model_server() as server:
        yield server.url


def assert_whole_call(app, api):
    (node,) = nodes(app.report(), "chat")
    data = node["data"]
    expected = {"model": "m-1", "promptTokens": 100, "completionTokens": 20, "stopReason": "tool_call"}
    assert {field: data.get(field) for field in expected} == expected
    assert (data.get("state"), data["toolCallSource"]) == (None, "native")
    assert data.get("cachedTokens") == (None if api == "chat" else 60)
    assert [(each["role"], each["parts"][0]["content"]) for each in data["promptDelta"]] == [
        ("system", "Be brief"),
        ("user", "Weather?"),
    ]
    assert data["toolDefinitions"] == [FUNCTION]
    assert parsed(data["reply"])[0]["parts"] == [
        {"type": "reasoning", "content": "Hm."},
        {"type": "text", "content": "Let me see"},
        {
            "type": "tool_call",
            **({} if api == "chat" else {"id": "c1"}),
            "name": "weather",
            "arguments": CITY,
        },
    ]
    (ours,) = [span for span in app.spans() if span.name == "chat m"]
    assert ours.attributes["gen_ai.usage.input_tokens"] == 100


@pytest.mark.parametrize("api", REQUESTS)
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("way", ["block", "dicts", "decorator", "async block", "async decorator"])
def test_every_client_reads_the_same(app, url, api, stream, way):
    create = attrgetter(api)(client_for(api, url, "async" in way))
    request = {"model": "m", "stream": stream, **REQUESTS[api]}

    async def ask():
        if way == "async decorator":
            reply = await chat(create)(**request)
            return [chunk async for chunk in reply] if stream else reply
        async with chat(**request) as call:
            reply = await create(**request)
            return [chunk async for chunk in call.stream(reply)] if stream else call.response(reply)

    if "async" in way:
        got = asyncio.run(ask())
    elif way == "decorator":
        got = chat(create)(**request)
        got = list(got) if stream else got
    else:
        with chat(**request) as call:
            reply = create(**request)
            if way == "dicts":
                reply = [chunk.model_dump() for chunk in reply] if stream else reply.model_dump()
            got = list(call.stream(reply)) if stream else call.response(reply)
    assert got
    assert_whole_call(app, api)


@pytest.mark.parametrize("reading", ["events", "text_stream", "final message"])
def test_anthropics_stream_helper(app, url, reading):
    request = {"model": "m", **REQUESTS["messages.create"]}
    with (
        chat(**request) as call,
        call.stream(client_for("messages", url).messages.stream(**request)) as stream,
    ):
        assert isinstance(stream, anthropic.MessageStream)
        if reading == "final message":
            stream.get_final_message()
        else:
            list(stream if reading == "events" else stream.text_stream)
    assert_whole_call(app, "messages")


@pytest.mark.parametrize("reading", ["events", "final completion"])
def test_openais_stream_helper(app, url, reading):
    request = {"model": "m", **CHAT_REQUEST}
    with chat(**request) as call, client_for("openai", url).chat.completions.stream(**request) as stream:
        list(call.stream(stream)) if reading == "events" else call.response(stream.get_final_completion())
    assert_whole_call(app, "openai")


@pytest.mark.parametrize(("api", "chunks"), [("responses.create", 3), ("messages.create", 6)])
def test_a_stream_left_early_states_no_output_tokens(app, url, api, chunks):
    request = {"model": "m", "stream": True, **REQUESTS[api]}
    with chat(**request) as call, call.stream(attrgetter(api)(client_for(api, url))(**request)) as stream:
        for _ in range(chunks):
            next(stream)
    (node,) = nodes(app.report(), "chat")
    assert [part["content"] for part in node["data"]["reply"][0]["parts"]] == ["Hm.", "Let me"]
    assert (node["data"]["state"], node["data"].get("completionTokens")) == ("cancelled", None)


@pytest.mark.parametrize("api", REQUESTS)
def test_a_clients_own_objects_in_the_history_are_stored_once(app, url, api):
    create = chat(attrgetter(api)(client_for(api, url)))
    key = "input" if api == "responses.create" else "messages"
    request = {"model": "m", **REQUESTS[api], key: [USER]}
    with agent("a"):
        reply = create(**request)
        with tool("weather", CITY) as step:
            step.result("Rain")
        if api == "responses.create":
            added = [*reply.output, {"type": "function_call_output", "call_id": "c1", "output": "Rain"}]
        elif api == "messages.create":
            result = {"type": "tool_result", "tool_use_id": "c1", "content": "Rain"}
            added = [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
        else:
            said = reply.message if api == "chat" else reply.choices[0].message
            added = [said, {"role": "tool", "tool_call_id": "c1", "content": "Rain"}]
        create(**{**request, key: [USER, *added]})
    first, second = nodes(app.report(), "chat")
    assert second["data"]["continues"] == first["id"]
    assert [item.get("role") for item in second["data"]["promptDelta"]] == [None, "tool"]


def test_no_helper_changes_what_the_program_gets_under_any_instrumentation(
    tmp_path, monkeypatch, quick_start
):
    program = Path(__file__).with_name("instrumented_program.py")
    monkeypatch.setenv("PYTHONPATH", str(program.parents[1]), prepend=os.pathsep)
    done = subprocess.run(
        [sys.executable, program], cwd=tmp_path, env=os.environ | WITH_CONTENT, capture_output=True, text=True
    )
    assert (done.stdout.split(), done.returncode) == (list(FAMILIES), 0), done.stdout + done.stderr
