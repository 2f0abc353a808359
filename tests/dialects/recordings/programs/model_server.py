"""A loopback server that plays one conversation in the APIs of Anthropic, Bedrock, Gemini and OpenAI.

The model asks for the weather tool, and answers once the request holds the tool's result.
The server also takes OTLP/JSON, for the programs that cannot write it to a file.
"""

import json
import struct
import time
from http.server import BaseHTTPRequestHandler
from uuid import uuid4
from zlib import crc32

# Of every call. The uncached input and the answer are the larger parts, so that no rule of thumb finds them.
UNCACHED, CACHE_READ, CACHE_WRITE, ANSWER, THINKING = 5000, 4000, 600, 800, 70
EMBEDDED = 12
SECONDS = 0.05
ARGUMENTS, RESULT, TEXT = {"city": "Oslo"}, "drizzle", "Take an umbrella."
VECTOR = [0.123456] * 64


def anthropic(request, answers, streams):
    call = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": ARGUMENTS}
    block = {"type": "text", "text": TEXT} if answers else call
    usage = {
        "input_tokens": UNCACHED,
        "cache_read_input_tokens": CACHE_READ,
        "cache_creation_input_tokens": CACHE_WRITE,
        "output_tokens": ANSWER + THINKING,
    }
    ending = {"stop_reason": "end_turn" if answers else "tool_use", "stop_sequence": None}
    message = {"type": "message", "id": uuid4().hex, "role": "assistant", "model": request["model"]}
    if not streams:
        return message | ending | {"content": [block], "usage": usage}
    empty = block | ({"text": ""} if answers else {"input": {}})
    arguments = {"type": "input_json_delta", "partial_json": json.dumps(ARGUMENTS)}
    delta = {"type": "text_delta", "text": TEXT} if answers else arguments
    return [
        {
            "type": "message_start",
            "message": message | {"content": [], "usage": usage | {"output_tokens": 1}},
        },
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": ANSWER + THINKING}},
        {"type": "message_stop"},
    ]


def bedrock(answers, streams):
    call = {"toolUseId": "tooluse_1", "name": "weather"}
    usage = {
        "inputTokens": UNCACHED,
        "cacheReadInputTokens": CACHE_READ,
        "cacheWriteInputTokens": CACHE_WRITE,
        "outputTokens": ANSWER + THINKING,
    }
    figures = {"usage": usage | {"totalTokens": sum(usage.values())}, "metrics": {"latencyMs": 5}}
    ending = {"stopReason": "end_turn" if answers else "tool_use"}
    if not streams:
        block = {"text": TEXT} if answers else {"toolUse": call | {"input": ARGUMENTS}}
        return {"output": {"message": {"role": "assistant", "content": [block]}}} | ending | figures
    first = {"contentBlockIndex": 0}
    delta = {"text": TEXT} if answers else {"toolUse": {"input": json.dumps(ARGUMENTS)}}
    events = {
        "messageStart": {"role": "assistant"},
        **({} if answers else {"contentBlockStart": first | {"start": {"toolUse": call}}}),
        "contentBlockDelta": first | {"delta": delta},
        "contentBlockStop": first,
        "messageStop": ending,
        "metadata": figures,
    }
    return b"".join(aws_event(name, event) for name, event in events.items())


def aws_event(name, event):
    fields = {":event-type": name, ":message-type": "event", ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    payload = json.dumps(event).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = lengths + struct.pack(">I", crc32(lengths)) + headers + payload
    return message + struct.pack(">I", crc32(message))


def gemini(request, answers, streams):
    call = {"name": "weather", "args": ARGUMENTS}
    if "read_file" in json.dumps(request):  # Gemini CLI has only its own tools.
        call = {"name": "read_file", "args": {"file_path": "oslo.txt"}}
    part = {"text": TEXT} if answers else {"functionCall": call}
    response = {
        "responseId": uuid4().hex,
        "modelVersion": "gemini-2.5-flash",
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": UNCACHED + CACHE_READ,
            "cachedContentTokenCount": CACHE_READ,
            "candidatesTokenCount": ANSWER,
            "thoughtsTokenCount": THINKING,
            "totalTokenCount": UNCACHED + CACHE_READ + ANSWER + THINKING,
        },
    }
    return [response] if streams else response


def openai(request, answers, streams):
    function = {"name": "weather", "arguments": json.dumps(ARGUMENTS)}
    calls = [{"index": 0, "id": "call_1", "type": "function", "function": function}]
    message = {"role": "assistant"} | ({"content": TEXT} if answers else {"tool_calls": calls})
    choice = {"index": 0, "finish_reason": "stop" if answers else "tool_calls"}
    response = {
        "id": uuid4().hex,
        "object": "chat.completion.chunk" if streams else "chat.completion",
        "created": 1,
        "model": request["model"],
        "choices": [choice | {"delta" if streams else "message": message}],
        "usage": {
            "prompt_tokens": UNCACHED + CACHE_READ,
            "completion_tokens": ANSWER + THINKING,
            "total_tokens": UNCACHED + CACHE_READ + ANSWER + THINKING,
            "prompt_tokens_details": {"cached_tokens": CACHE_READ},
            "completion_tokens_details": {"reasoning_tokens": THINKING},
        },
    }
    return [response] if streams else response


def codex(answers):
    call = {"type": "function_call", "call_id": "call_1", "name": "exec_command"}
    text = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": TEXT}]}
    item = text if answers else call | {"arguments": json.dumps({"cmd": "cat oslo.txt"})}
    usage = {
        "input_tokens": UNCACHED + CACHE_READ,
        "output_tokens": ANSWER + THINKING,
        "total_tokens": UNCACHED + CACHE_READ + ANSWER + THINKING,
        "input_tokens_details": {"cached_tokens": CACHE_READ},
        "output_tokens_details": {"reasoning_tokens": THINKING},
    }
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": uuid4().hex, "usage": usage}},
    ]


def respond(path, request):
    answers, streams = RESULT in json.dumps(request), "stream" in path.lower() or request.get("stream")
    if path.endswith("/embeddings"):
        data = [{"object": "embedding", "index": 0, "embedding": VECTOR}]
        usage = {"prompt_tokens": EMBEDDED, "total_tokens": EMBEDDED}
        return {"object": "list", "model": request["model"], "data": data, "usage": usage}
    if "/messages" in path:
        return anthropic(request, answers, streams)
    if path.endswith("/responses"):
        return codex(answers)
    if "/converse" in path:
        return bedrock(answers, streams)
    return gemini(request, answers, streams) if "gemini" in path else openai(request, answers, streams)


class Handler(BaseHTTPRequestHandler):
    def read_body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        return b"".join(chunks)

    def do_POST(self):
        request, body = json.loads(self.read_body()), {}
        if self.path.endswith(("/v1/traces", "/v1/logs")):
            self.server.exported.append(request)
        elif not self.path.endswith(("/v1/metrics", "/turn-costs")):
            time.sleep(SECONDS)
            body = respond(self.path, request)
        if isinstance(body, dict):
            content_type, body = "application/json", json.dumps(body).encode()
        elif isinstance(body, list):
            names = [f"event: {event['type']}\n" if "type" in event else "" for event in body]
            events = (f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, body, strict=True))
            content_type, body = "text/event-stream", "".join(events).encode()
        else:
            content_type = "application/vnd.amazon.eventstream"
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
