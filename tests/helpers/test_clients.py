"""`chat` around the real OpenAI, Anthropic and Ollama clients, on a loopback server of canned replies."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from operator import attrgetter

import pytest
from support import nodes
from weather import parsed

from otel_agent_report import agent, chat, tool

openai, anthropic, ollama = map(pytest.importorskip, ("openai", "anthropic", "ollama"))

CITY = {"city": "Oslo"}
HALVES = ('{"city": ', '"Oslo"}')


def completions():
    head = {"id": "r1", "created": 1, "model": "m-1"}
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    usage["prompt_tokens_details"] = {"cached_tokens": 60}
    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": "".join(HALVES)}}
    message = {"role": "assistant", "reasoning_content": "Hm.", "content": "Let me see", "tool_calls": [call]}
    deltas = [{"role": "assistant", "reasoning_content": "Hm."}, {"content": "Let me"}, {"content": " see"}]
    deltas.append({"tool_calls": [{"index": 0, **call, "function": {"name": "weather", "arguments": ""}}]})
    deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": half}}]} for half in HALVES]
    ending = {"index": 0, "finish_reason": "tool_calls"}
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks += [{"choices": [{**ending, "delta": {}}]}, {"choices": [], "usage": usage}]
    whole = {**head, "object": "chat.completion", "choices": [{**ending, "message": message}], "usage": usage}
    return whole, [{**head, "object": "chat.completion.chunk", **chunk} for chunk in chunks]


def responses():
    usage = {"input_tokens": 100, "output_tokens": 20, "input_tokens_details": {"cached_tokens": 60}}
    text = {"type": "output_text", "text": "Let me see", "annotations": []}
    output = [
        {"type": "reasoning", "id": "rs", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": [text]},
        {
            "type": "function_call",
            "id": "fc",
            "call_id": "c1",
            "name": "weather",
            "arguments": "".join(HALVES),
        },
    ]
    head = {"id": "r1", "object": "response", "created_at": 1, "model": "m-1"}
    whole = {**head, "status": "completed", "output": output, "usage": {**usage, "total_tokens": 120}}
    return whole, [
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        {"type": "response.output_item.done", "output_index": 0, "item": output[0]},
        {"type": "response.output_text.delta", "output_index": 1, "content_index": 0, "delta": "Let me"},
        {"type": "response.completed", "response": whole},
    ]


def messages():
    usage = {"input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10}
    head = {"id": "r1", "type": "message", "role": "assistant", "model": "m-1"}
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    call = {"type": "tool_use", "id": "c1", "name": "weather", "input": CITY}
    blocks = [
        ({**thought, "thinking": ""}, [{"type": "thinking_delta", "thinking": "Hm."}]),
        ({"type": "text", "text": ""}, [{"type": "text_delta", "text": text} for text in ("Let me", " see")]),
        ({**call, "input": {}}, [{"type": "input_json_delta", "partial_json": half} for half in HALVES]),
    ]
    events = [
        {"type": "message_start", "message": {**head, "content": [], "usage": {**usage, "output_tokens": 1}}}
    ]
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append(
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 20}}
    )
    content = [thought, {"type": "text", "text": "Let me see"}, call]
    whole = {**head, "content": content, "stop_reason": "tool_use", "usage": {**usage, "output_tokens": 20}}
    return whole, [*events, {"type": "message_stop"}]


def ollama_chat():
    ending = {"model": "m-1", "done": True, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 20}
    calls = {"tool_calls": [{"function": {"name": "weather", "arguments": CITY}}]}
    parts = [{"thinking": "Hm."}, {"content": "Let me"}, {"content": " see"}, calls]
    chunks = [{"model": "m-1", "done": False, "message": {"role": "assistant", **part}} for part in parts]
    whole = {**ending, "message": {"role": "assistant", "thinking": "Hm.", "content": "Let me see", **calls}}
    return whole, [*chunks, {**ending, "message": {"role": "assistant", "content": ""}}]


REPLIES = {
    "/chat/completions": completions,
    "/responses": responses,
    "/v1/messages": messages,
    "/api/chat": ollama_chat,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        whole, chunks = REPLIES[self.path]()
        if not request.get("stream"):
            kind, body = "application/json", json.dumps(whole)
        elif self.path == "/api/chat":
            kind, body = "application/x-ndjson", "\n".join(map(json.dumps, chunks))
        else:
            events = [f"event: {chunk['type']}\n" if "type" in chunk else "" for chunk in chunks]
            kind = "text/event-stream"
            body = "".join(
                f"{event}data: {json.dumps(chunk)}\n\n" for event, chunk in zip(events, chunks, strict=True)
            )
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


SYSTEM, USER = {"role": "system", "content": "Be brief"}, {"role": "user", "content": "Weather?"}
FUNCTION = {"name": "weather", "parameters": {"type": "object"}}
CHAT_REQUEST = {"messages": [SYSTEM, USER], "tools": [{"type": "function", "function": FUNCTION}]}
ANTHROPIC_TOOL = {"name": "weather", "input_schema": {"type": "object"}}
REQUESTS = {
    "chat.completions.create": CHAT_REQUEST,
    "responses.create": {
        "instructions": "Be brief",
        "input": "Weather?",
        "tools": [{"type": "function", **FUNCTION}],
    },
    "messages.create": {
        "system": "Be brief",
        "messages": [USER],
        "tools": [ANTHROPIC_TOOL],
        "max_tokens": 99,
    },
    "chat": CHAT_REQUEST,
}


def client_for(api, url, is_async=False):
    if api == "chat":
        return (ollama.AsyncClient if is_async else ollama.Client)(
            url, verify=False
        )  # Certificates load slowly.
    module, name = (anthropic, "Anthropic") if api.startswith("messages") else (openai, "OpenAI")
    http = getattr(module, f"Default{'Async' * is_async}HttpxClient")(verify=False)
    return getattr(module, "Async" * is_async + name)(base_url=url, api_key="none", http_client=http)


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
