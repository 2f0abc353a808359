"""One small run, a question about the weather, that the dialect tests spell in many conventions."""

import json

from support import START_NS, nodes

from otel_agent_report.model.span import Log

J = json.dumps
KIND = "openinference.span.kind"
ARGUMENTS = {"city": "Oslo"}
QUESTION = {"role": "user", "content": "Weather in Oslo?"}
CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": J(ARGUMENTS)}}
USAGE = {"prompt_tokens": 90, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 40}}
ASKED = [{"role": "user", "parts": [{"type": "text", "content": "Weather in Oslo?"}]}]
ASKS = [
    {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": "c1", "name": "weather", "arguments": ARGUMENTS}],
    }
]
TOOL_MESSAGE = {"type": "tool", "content": "no such city", "tool_call_id": "c1", "status": "error"}


def figures(node):
    return tuple(node["data"].get(field) for field in ("promptTokens", "completionTokens", "cachedTokens"))


def parsed(messages):
    """*messages* without the layout of their JSON text, which differs among producers."""
    return [
        {**message, "parts": [{k: v for k, v in part.items() if k != "sentAs"} for part in message["parts"]]}
        for message in messages
    ]


def only(report, kind):
    (node,) = nodes(report, kind)
    return node


def oi(name):
    return f"openinference.instrumentation.{name}"


def send_log(app, parent, name, time_ms, body=None, attributes=None):
    app.sink.writer.put_log(
        Log(f"{1:032x}", f"{parent:016x}", name, START_NS + time_ms * 10**6, body, attributes or {})
    )
