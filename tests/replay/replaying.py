"""Small recorded runs, and a client with nothing in it that could hide what the server sends."""

import http.client
import json
import os
import urllib.request
import uuid
from urllib.parse import urlsplit

from support import agent_attributes, chat_attributes, span

from otel_agent_report import load_run
from otel_agent_report.replay.wire import Reply


def user(text):
    return {"role": "user", "content": text}


def system(text):
    return {"role": "system", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def calls(*ids, arguments='{"city": "Oslo"}', name="weather"):
    function = {"name": name, "arguments": arguments}
    return {
        "role": "assistant",
        "tool_calls": [{"id": i, "type": "function", "function": function} for i in ids],
    }


def result(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


WEATHER = [
    system("Be brief."),
    user("Weather in Oslo?"),
    calls("c1"),
    result("c1", "rain"),
    says("It rains."),
]


def turns(conversation):
    """Each (prompt, reply) of a conversation."""
    return [(conversation[:at], each) for at, each in enumerate(conversation) if each["role"] == "assistant"]


def record(app, exchanges, trace=1, error=None, **more):
    """A run with a model call for each (prompt, reply). A call with no reply fails with *error*."""
    spans = [
        span(
            number,
            1,
            "chat m",
            trace * 1000 + number,
            trace * 1000 + number + 0.5,
            chat_attributes(10, 2, prompt=prompt, reply=reply and [reply], **more),
            error=None if reply else error,
            trace=trace,
        )
        for number, (prompt, reply) in enumerate(exchanges, 2)
    ]
    root = span(1, None, "agent", trace * 1000, trace * 1000 + 999, agent_attributes(**more), trace=trace)
    app.send(*spans, root).provider.force_flush()
    return load_run(app.path, f"{trace:032x}")


def post(body, path="/chat/completions", url=None, **headers):
    """The status, the headers and the parsed body."""
    address = urlsplit(url or os.environ["OPENAI_BASE_URL"])
    connection = http.client.HTTPConnection(address.netloc)
    try:
        connection.request(
            "POST", address.path + path, body if isinstance(body, str) else json.dumps(body), headers
        )
        response = connection.getresponse()
        return response.status, response.headers, json.loads(response.read())
    finally:
        connection.close()


def ask(messages, url=None, path="/chat/completions", shim=False, **more):
    """The reply as it would go into the next prompt, or the error's message. urllib goes through the shim."""
    request = {"model": "m", "contents" if ":" in path else "messages": messages, **more}
    if shim:
        address = (url or os.environ["OPENAI_BASE_URL"]) + path
        with urllib.request.build_opener().open(address, json.dumps(request).encode()) as response:
            status, body = response.status, json.load(response)
    else:
        status, _, body = post(request, path, url)
    if status != 200:
        return body["error"]["message"]
    if "choices" not in body:
        return body
    return {name: value for name, value in body["choices"][0]["message"].items() if value is not None}


def script(server, *replies):
    """Have the scripted model give these replies in turn. Returns the requests that it then gets."""
    seen, usage = [], {"promptTokens": 10, "completionTokens": 2}

    def answer(request):
        reply = replies[len(seen)]
        seen.append(request)
        fields = reply if isinstance(reply, dict) else {"parts": [reply]}
        return Reply(f"reply-{uuid.uuid4().hex}", request.model, **{"usage": usage, **fields})

    server.answer = answer
    return seen
