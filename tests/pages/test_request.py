"""The copy of a model call is the request that a real client sent, and a real client can send it again."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from playwright.sync_api import expect
from support import nodes

from otel_agent_report import agent, chat, tool

openai, anthropic = map(pytest.importorskip, ("openai", "anthropic"))

RESULT = '{"total": 10.0, "rate": 1.10, "ranked": {"907": "a", "15": "<b>"}}'
USUAL = json.dumps({"total": 10.0, "ranked": {"907": "é", "15": "<b>" * 80}})
SCHEMA = {"type": "object", "properties": {"input": {"type": "number", "minimum": 0.5}}}
MARKER = {"cache_control": {"type": "ephemeral"}}
IMAGE = "https://example.com/a.png"
OPENAI = {
    "model": "gpt-4o",
    "temperature": 0.2,
    "max_completion_tokens": 300,
    "stop": ["END"],
    "tool_choice": "required",
    "response_format": {"type": "json_object"},
    "tools": [{"type": "function", "function": {"name": "sum", "parameters": SCHEMA, "strict": True}}],
    "messages": [
        {"role": "developer", "content": "Be brief."},
        {
            "role": "user",
            "name": "ada",
            "content": [
                {"type": "text", "text": "Add these"},
                {"type": "image_url", "image_url": {"url": IMAGE, "detail": "low"}},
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
    "system": [{"type": "text", "text": "Be brief.", **MARKER}],
    "tools": [{"name": "sum", "description": "Adds.", "input_schema": SCHEMA, **MARKER}],
    "messages": [
        {"role": "user", "content": [{"type": "image", "source": {"type": "url", "url": IMAGE}}]},
        {
            "role": "assistant",
            "content": [
                {"type": "tool_use", "id": id, "name": "sum", "input": {"input": 2}} for id in ("c1", "c2")
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "c1", "content": RESULT, "is_error": True},
                {"type": "tool_result", "tool_use_id": "c2", "content": USUAL, **MARKER},
            ],
        },
    ],
}


def body_sent(form, arguments):
    """What the provider's client puts on the wire."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n{}")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        kind = openai.OpenAI if form == "OpenAI" else anthropic.Anthropic
        with kind(api_key="none", base_url=f"http://127.0.0.1:{server.server_port}") as client:
            (client.chat.completions if form == "OpenAI" else client.messages).create(**arguments)
    return bodies[0]


@pytest.fixture
def call_page(app, show):
    def open_call(arguments):
        with agent("adder", tracer_provider=app.provider):
            for id, result in (("c1", RESULT), ("c2", USUAL)):
                with tool("sum", call_id=id, tracer_provider=app.provider) as step:
                    step.result(result)
            with chat(**arguments, tracer_provider=app.provider):
                pass
        return show(app.report(), f"#step={nodes(app.report(), 'chat')[0]['id']}")

    return open_call


def copy_of(page, form):
    button = page.get_by_role("button", name=f"in {form}'s form")
    button.click()
    expect(button.locator(".icon-ok")).to_be_attached()
    return json.loads(page.evaluate("navigator.clipboard.readText()"))


@pytest.mark.parametrize(("form", "arguments"), [("OpenAI", OPENAI), ("Anthropic", ANTHROPIC)])
def test_copy_is_the_request_that_was_sent(call_page, form, arguments):
    page = call_page(arguments)
    assert body_sent(form, copy_of(page, form)) == body_sent(form, arguments)
    other = "Anthropic" if form == "OpenAI" else "OpenAI"
    request = copy_of(page, other)
    assert request.pop("temperature", None) == arguments.get("temperature")  # Not every client takes it.
    converted = body_sent(other, request)
    assert converted["tool_choice"] == ({"type": "any"} if other == "Anthropic" else "required")
    assert json.dumps(RESULT) in json.dumps(converted["messages"])


def test_copy_without_recorded_tools_chooses_none(call_page):
    page = call_page({**OPENAI, "tools": [], "parallel_tool_calls": True})
    for form in ("OpenAI", "Anthropic"):
        assert copy_of(page, form).keys().isdisjoint(("tools", "tool_choice", "parallel_tool_calls"))


def test_screen_shows_the_digits_and_order_that_were_sent_and_the_raw_text(call_page):
    page = call_page(OPENAI)
    result = page.locator(".detail .message.tool").first
    expect(result.locator(".numeral")).to_have_text(["10.0", "1.10"])
    expect(result.locator(".key")).to_have_text(["907:", "15:"])
    result.get_by_role("button", name="Raw").click()
    expect(result.locator(".code")).to_have_text(RESULT)
    page.get_by_role("treeitem").filter(has_text="sum").first.click()
    expect(page.locator(".detail .numeral")).to_have_text(["10.0", "1.10"])


def test_result_that_no_message_holds_keeps_its_text_too(call_page):
    page = call_page({"model": "m"})
    page.get_by_role("searchbox").fill("rate: 1.10")
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="Result").locator(".code")).to_have_text(RESULT)
