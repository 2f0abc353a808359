"""Requests with something of everything. As a program, it sends them under families of instrumentation."""

import json
import multiprocessing
import sys
from copy import deepcopy
from operator import attrgetter

from real_clients import client_for, instrument, model_server

from otel_agent_report import agent, chat, install

RESULT = '{"total": 10.0, "rate": 1.10, "ranked": {"907": "a", "15": "<b>"}}'
USUAL = json.dumps({"total": 10.0, "ranked": {"907": "é", "15": "<b>" * 80}})
SCHEMA = {"type": "object", "properties": {"input": {"type": "number", "minimum": 0.5}}}
MARKER = {"cache_control": {"type": "ephemeral"}}
PNG = "iVBORw0KGg" + "Ab3/" * 5000 + "AA"
IMAGE = "https://example.com/a.png"
OPENAI = {
    "model": "gpt-4o",
    "temperature": 0.2,
    "n": 2,
    "logit_bias": {"50256": -100},
    "verbosity": "low",
    "service_tier": "flex",
    "metadata": {"team": "ops"},
    "max_completion_tokens": 300,
    "stop": ["END"],
    "tool_choice": "required",
    "response_format": {"type": "json_object"},
    "tools": [
        {"type": "function", "function": {"name": "sum", "parameters": SCHEMA, "strict": True}},
        {"type": "custom", "custom": {"name": "sql", "format": {"type": "text"}}},
    ],
    "messages": [
        {"role": "developer", "content": "Be brief."},
        {
            "role": "user",
            "name": "ada",
            "content": [
                {"type": "text", "text": "Add these"},
                {"type": "image_url", "image_url": {"url": IMAGE, "detail": "low"}},
                {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}},
                {"type": "file", "file": {"file_id": "file-1"}},
            ],
        },
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [
                {"id": id, "type": "function", "function": {"name": "sum", "arguments": arguments}}
                for id, arguments in (("c1", '{"input": 1.50}'), ("c2", '{"input": 2.0}'))
            ],
        },
        {"role": "tool", "tool_call_id": "c1", "content": RESULT},
        {"role": "tool", "tool_call_id": "c2", "content": USUAL},
    ],
}
ANTHROPIC = {
    "model": "claude",
    "max_tokens": 300,
    "stop_sequences": ["END"],
    "tool_choice": {"type": "any"},
    "output_config": {"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}},
    "system": [{"type": "text", "text": "Be brief.", **MARKER}],
    "tools": [
        {"name": "sum", "description": "Adds.", "input_schema": SCHEMA, "defer_loading": True, **MARKER},
        {"type": "web_search_20250305", "name": "web_search", "max_uses": 2},
    ],
    "messages": [
        {
            "role": "user",
            "content": [
                {"type": "image", "source": {"type": "url", "url": IMAGE}},
                {
                    "type": "document",
                    "title": "Notes",
                    "source": {"type": "text", "media_type": "text/plain", "data": "Two é."},
                },
            ],
        },
        {
            "role": "assistant",
            "content": [
                {"type": "tool_use", "id": id, "name": "sum", "input": {"input": 2}}
                for id in ("c1", "c2", "c3")
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "c1", "content": RESULT, "is_error": True},
                {"type": "tool_result", "tool_use_id": "c2", "content": USUAL, **MARKER},
                {
                    "type": "tool_result",
                    "tool_use_id": "c3",
                    "content": [
                        {
                            "type": "image",
                            "source": {"type": "base64", "media_type": "image/png", "data": PNG},
                        }
                    ],
                },
            ],
        },
    ],
}


RESPONSES = {
    "model": "my-deployment",
    "instructions": "Be brief.",
    "max_output_tokens": 300,
    "reasoning": {"effort": "low", "summary": "auto"},
    "text": {"format": {"type": "json_schema", "name": "total", "schema": SCHEMA}},
    "tools": [
        {"type": "function", "name": "sum", "parameters": SCHEMA, "strict": False},
        {"type": "custom", "name": "sql"},
        {"type": "web_search", "search_context_size": "low"},
    ],
    "input": [
        {"role": "developer", "content": "Use metres."},
        {
            "role": "user",
            "content": [
                {"type": "input_text", "text": "Add these"},
                {"type": "input_image", "image_url": IMAGE, "detail": "low"},
                {"type": "input_file", "file_id": "file-1"},
            ],
        },
        {"type": "web_search_call", "id": "ws_1", "status": "completed"},
        {"role": "assistant", "content": "Let me see."},
        {"type": "function_call", "call_id": "c1", "name": "sum", "arguments": '{"input": 1.50}'},
        {"type": "custom_tool_call", "call_id": "c2", "name": "sql", "input": "select 1"},
        {"type": "function_call_output", "call_id": "c1", "output": RESULT},
        {"type": "custom_tool_call_output", "call_id": "c2", "output": "1"},
    ],
}
ASKED = [{"role": "user", "content": "And now?"}]
RICH = [("chat.completions.create", OPENAI), ("responses.create", RESPONSES), ("messages.create", ANTHROPIC)]
CHAINED = [
    ("responses.create", {"model": "m", "input": "And now?", "previous_response_id": "r0", "stream": True})
]
# What every family records.
PLAIN = [
    ("chat.completions.create", {"model": "m", "messages": ASKED, "max_tokens": 9, "temperature": 0.5}),
    ("responses.create", {"model": "m", "instructions": "Be brief.", "input": ASKED, "max_output_tokens": 9}),
    ("messages.create", {"model": "m", "system": "Be brief.", "messages": ASKED, "max_tokens": 9}),
]


def send_all(family):
    """Records a run in a folder with the family's name, and returns the bodies that the server got."""
    processor = install(dir=family, quiet=True)
    instrument("native" if family == "helper" else family)
    with model_server() as server, agent("sender"):
        # OpenLLMetry records no prompt for a request with a custom tool.
        for api, request in PLAIN + (RICH[2:] if family == "OpenLLMetry" else RICH) + CHAINED:
            create = attrgetter(api)(client_for(api, server.url))
            request = deepcopy(request)  # OpenLLMetry changes the messages that it is given.
            reply = (chat(create) if family == "helper" else create)(**request, timeout=60)
            if request.get("stream"):
                list(reply)
    processor.shutdown()
    return server.bodies


if __name__ == "__main__":
    # An instrumentor cannot be undone, so each family gets a fork of this process.
    for api, _ in PLAIN:
        attrgetter(api)(client_for(api, "http://127.0.0.1"))
    context = multiprocessing.get_context("spawn" if sys.platform == "win32" else "fork")
    with context.Pool(1, maxtasksperchild=1) as pool:
        print(json.dumps(pool.map(send_all, sys.argv[1:], chunksize=1)))
