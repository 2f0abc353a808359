"""The copy of a model call is the request that a real client sent, or says what it lacks."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from real_clients import WITH_CONTENT
from support import Folder, nodes

from otel_agent_report import agent, chat, tool

PROGRAM = Path(__file__).with_name("sent_requests.py")
OPENAI, ASKED, RESULT, USUAL = map(runpy.run_path(str(PROGRAM)).get, ("OPENAI", "ASKED", "RESULT", "USUAL"))
UNRECORDED = "The copy lacks any parameter or tool that the instrumentation did not record"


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


def copy_of(page):
    """The request, and what the page says that it lacks."""
    button = page.get_by_role("button", name="Copy the request")
    button.press("Enter")
    expect(button.locator(".icon-ok")).to_be_attached()
    note = page.get_by_text("rebuilt, and may lack item ids, citations and extra_body.").inner_text()
    lacks = "".join(note.partition("The copy lacks")[1:])
    return json.loads(page.evaluate("navigator.clipboard.readText()")), lacks


def test_the_copy_equals_the_body_that_the_client_sent(show, tmp_path):
    families = ["helper", "OpenInference", "OpenLLMetry", "OpenTelemetry"]
    env = {**os.environ, **WITH_CONTENT, "PYTHONPATH": str(PROGRAM.parents[1])}
    sent = json.loads(subprocess.check_output([sys.executable, PROGRAM, *families], cwd=tmp_path, env=env))
    for family, bodies in zip(families, sent, strict=True):
        (report,) = Folder(tmp_path / family).reports()
        assert_copies(show(report), family, bodies)


def assert_copies(page, family, bodies):
    copies = []
    for row in page.get_by_role("treeitem").filter(has_text="m-1").all():
        row.dispatch_event("click")
        expect(row).to_have_attribute("aria-selected", "true")
        copies.append(copy_of(page))
    if family in ("helper", "OpenInference"):
        lacks = [""] * 6 + ["The copy lacks the earlier messages, which the provider holds."]
        assert copies == list(zip(bodies, lacks, strict=True))
        return
    assert [copy for copy, _ in copies[:3]] == bodies[:3]
    for (copy, lacks), body in zip(copies, bodies, strict=True):
        assert copy["model"] == body["model"] and ("input" in copy) == ("input" in body)
        assert lacks.startswith(UNRECORDED)


def test_the_page_says_what_was_not_stored(call_page):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    pdf = {
        "type": "document",
        "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0x"},
    }
    messages = [{"role": "user", "content": [pdf]}, {"role": "assistant", "content": [thought]}]
    more = {"mcp_servers": [{"authorization_token": "h7Gq2LxP9vTz"}], "extra_headers": {"X-Team": "ops"}}
    copy, lacks = copy_of(call_page({"model": "m", "system": "Hi", "messages": messages, **more}))
    assert (
        lacks
        == "The copy lacks files and other parts that were not stored; the model's reasoning; masked secrets."
    )
    assert copy.keys() == {"model", "system", "messages", "mcp_servers"}


def test_a_response_model_is_kept_as_a_schema_and_no_claim_is_made(call_page):
    answer = pytest.importorskip("pydantic").create_model("Answer", total=int)
    copy, lacks = copy_of(call_page({"model": "m", "messages": ASKED, "response_format": answer}))
    assert copy["response_format"]["json_schema"] == {"name": "Answer", "schema": answer.model_json_schema()}
    assert lacks.startswith(UNRECORDED)


def test_the_arguments_of_an_applications_function_are_not_the_request(app):
    @chat("m", tracer_provider=app.provider)
    def ask(prompt, customer, temperature=0.5):
        return "Hello"

    ask("Hi", "Ann")
    (node,) = nodes(app.report(), "chat")
    assert (node["data"]["parameters"], node["data"].get("promptFields")) == ({"temperature": 0.5}, None)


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
