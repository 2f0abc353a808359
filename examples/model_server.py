"""A scripted model behind OpenAI's two APIs, on loopback, with a ledger of what it served.

It looks up each order that a question names, then uses the other tools that it was offered, then answers.
Its first request gets a 429, which clients retry. Run this file to use it from a program of your own.
"""

import atexit
import json
import os
import re
import sys
import threading
import time
import uuid
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "scripted-model"
TOOL_FAILURE = "There is no order"  # How the ledger knows a failed tool from its result.


def choose_model():
    """The model to ask for. Unless a real one is set up, start ours and point OpenAI's clients at it."""
    if os.environ.get("OPENAI_API_KEY") and os.environ.get("OPENAI_MODEL"):
        return os.environ["OPENAI_MODEL"]
    server = ModelServer()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ.update(OPENAI_BASE_URL=server.url, OPENAI_API_BASE=server.url, OPENAI_API_KEY="none")
    print("The model is scripted. For a real one, set OPENAI_API_KEY and OPENAI_MODEL.", file=sys.stderr)
    atexit.register(lambda: print(f"The scripted model served {json.dumps(server.ledger)}", file=sys.stderr))
    return MODEL


def reply_to(messages, tools):
    """The script: the assistant's next message."""
    start = max(index for index, message in enumerate(messages) if message["role"] == "user")
    question, since = text_of(messages[start]), messages[start:]
    used = {call["function"]["name"] for message in since for call in message.get("tool_calls") or ()}
    orders = [{"order_id": order_id} for order_id in re.findall(r"A-\d+", question)]
    plan = {"get_order": orders, "search_policies": [{"query": "returns"}], "track_parcel": orders[:1]}
    for name, calls in plan.items():
        if calls and name in tools and name not in used:
            return {"role": "assistant", "content": None, "tool_calls": [tool_call(name, a) for a in calls]}
    results = " ".join(text_of(message) for message in since if message["role"] == "tool")
    sentences = [
        f"I can't find {order_id}; please check the number."
        if f"{TOOL_FAILURE} {order_id}" in results
        else f"{order_id} is on its way, and you can return it within 30 days."
        for order_id in (order["order_id"] for order in orders)
    ]
    return {"role": "assistant", "content": " ".join(sentences) or "Which order is this about?"}


def tool_call(name, arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": f"call_{uuid.uuid4().hex[:12]}", "type": "function", "function": function}


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)


def tokens_in(value):
    return len(json.dumps(value)) // 4


class ModelServer(ThreadingHTTPServer):
    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.lock = threading.Lock()
        figures = (
            "calls",
            "refused",
            "input_tokens",
            "cached_tokens",
            "output_tokens",
            "tool_calls",
            "tool_errors",
        )
        self.ledger = Counter(dict.fromkeys(figures, 0))

    def complete(self, request):
        """The reply and its usage, or None to refuse the request."""
        if not self.ledger["refused"]:
            self.ledger["refused"] = 1
            return None
        messages, tools = messages_of(request), request.get("tools") or []
        reply = reply_to(messages, {tool.get("function", tool)["name"] for tool in tools})
        # What came before the model's last message was the previous prompt, so it is in the cache.
        last = max((index for index, each in enumerate(messages) if each["role"] == "assistant"), default=0)
        prompt, completion = tokens_in([tools, messages]), tokens_in(reply)
        cached = tokens_in([tools, messages[:last]]) // 32 * 32 if last else 0
        self.ledger.update(
            calls=1,
            input_tokens=prompt,
            cached_tokens=cached,
            output_tokens=completion,
            tool_calls=len(reply.get("tool_calls", ())),
            tool_errors=sum(
                each["role"] == "tool" and TOOL_FAILURE in text_of(each) for each in messages[last:]
            ),
        )
        return reply, {
            "input_tokens": prompt,
            "output_tokens": completion,
            "total_tokens": prompt + completion,
            "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }


def as_completion(request, reply, usage):
    """The Chat Completions API's answer: whole, and as the chunks of a stream."""
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": request["model"]}
    usage = {
        "prompt_tokens": usage["input_tokens"],
        "completion_tokens": usage["output_tokens"],
        "total_tokens": usage["total_tokens"],
        "prompt_tokens_details": usage["input_tokens_details"],
    }
    ending = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in reply else "stop"}
    deltas = [{"role": "assistant"}]
    deltas += [{"content": word} for word in re.findall(r"\S+\s*", reply["content"] or "")]
    deltas += [{"tool_calls": [{"index": i, **call}]} for i, call in enumerate(reply.get("tool_calls", ()))]
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{**ending, "delta": {}}]})
    if (request.get("stream_options") or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    whole = {**head, "object": "chat.completion", "choices": [{**ending, "message": reply}], "usage": usage}
    return whole, [{**head, "object": "chat.completion.chunk", **chunk} for chunk in chunks]


def as_response(request, reply, usage):
    """The same for the Responses API."""
    text = {"type": "output_text", "text": reply["content"], "annotations": []}
    output = [
        {"type": "function_call", "call_id": call["id"], **call["function"]}
        for call in reply.get("tool_calls", ())
    ] or [{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [text]}]
    head = {"id": f"resp_{uuid.uuid4().hex}", "created_at": int(time.time()), "model": request["model"]}
    echoed = {"instructions": request.get("instructions"), "tools": request.get("tools", [])}
    whole = {**head, **echoed, "object": "response", "status": "completed", "output": output, "usage": usage}
    return whole, [{"type": "response.completed", "response": whole, "sequence_number": 0}]


def messages_of(request):
    """A request's history in the shape of Chat Completions, whichever API it came by."""
    if "messages" in request:
        return request["messages"]
    if isinstance(request["input"], str):
        return [{"role": "user", "content": request["input"]}]
    messages = []
    for item in request["input"]:
        if item.get("type") == "function_call":
            messages.append({"role": "assistant", "tool_calls": [{"function": item}]})
        elif item.get("type") == "function_call_output":
            messages.append({"role": "tool", "content": item["output"]})
        elif "role" in item:
            messages.append(item)
    return messages


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        shape = {"/v1/chat/completions": as_completion, "/v1/responses": as_response}.get(self.path)
        if shape is None:
            return self.send(404, json.dumps({"error": {"message": f"There is no {self.path} here."}}))
        with self.server.lock:
            served = self.server.complete(request)
        if served is None:
            return self.send(429, json.dumps({"error": {"message": "Rate limit reached. Try again."}}))
        whole, chunks = shape(request, *served)
        if not request.get("stream"):
            return self.send(200, json.dumps(whole))
        events = [f"data: {event}\n\n" for event in [*map(json.dumps, chunks), "[DONE]"]]
        return self.send(200, "".join(events), "text/event-stream")

    def send(self, status, text, content_type="application/json"):
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        if status == 429:
            self.send_header("Retry-After-Ms", "50")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with ModelServer(int(sys.argv[1]) if sys.argv[1:] else 0) as server:
        print(f"OPENAI_BASE_URL={server.url} OPENAI_API_KEY=none OPENAI_MODEL={MODEL}", flush=True)
        try:
            server.serve_forever()
        except KeyboardInterrupt:
            print(json.dumps(server.ledger))
