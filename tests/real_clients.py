"""The real OpenAI, Anthropic and Ollama clients, on a loopback server of canned replies."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

import pytest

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
        self.server.bodies.append(request)
        if request["model"] == "missing":
            self.send_error(404)
            return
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


@contextmanager
def model_server():
    """It has a `url`, and the `bodies` of the requests so far. The model "missing" gives an error."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.bodies = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


# Each family's instrumentors. Anthropic's client traces itself in all of them.
FAMILIES = {
    "native": [],
    "OpenInference": ["openinference.instrumentation.openai", "openinference.instrumentation.anthropic"],
    "OpenLLMetry": ["opentelemetry.instrumentation.openai", "opentelemetry.instrumentation.anthropic"],
    "OpenTelemetry": [
        "opentelemetry.instrumentation.genai.openai",
        "opentelemetry.instrumentation.genai.anthropic",
    ],
}
WITH_CONTENT = {
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY",
    "ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE": "content",
}


def instrument(family):
    for module, name in zip(FAMILIES[family], ("OpenAIInstrumentor", "AnthropicInstrumentor"), strict=False):
        instrumentor = getattr(import_module(module), name)()
        instrumentor.instrument()
        assert instrumentor.is_instrumented_by_opentelemetry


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
