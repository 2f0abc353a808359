"""Whatever a trace holds can be found and seen, as what it is."""

import base64
import json
import re

import pytest
from browser import eventually
from playwright.sync_api import expect
from support import agent_attributes, chat_attributes, message, span, tool_attributes

from otel_agent_report.analysis import stats_page

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
TOOL = f"#step={3:016x}"


def exchange(app, arguments, result, **more):
    """A model asks for a tool, and is sent its *result*."""
    call = {"type": "tool_call", "id": "c", "name": "find", "arguments": arguments}
    prompt = [message("user", "Go"), asks := {"role": "assistant", "parts": [call]}]
    prompt.append({"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": result}]})
    return app.send(
        span(2, 1, "c", 0, 1, chat_attributes(prompt=prompt[:1], reply=[asks], **more)),
        span(3, 1, "t", 1, 2, tool_attributes("find", arguments, result)),
        span(4, 1, "c", 2, 3, chat_attributes(prompt=prompt)),
        span(1, None, "a", 0, 3, agent_attributes()),
    ).report()


PEOPLE = {"people": [{"bio": "x" * 700, "home": {"name": "Jürgen’s", "city": "東京"}}]}


@pytest.mark.parametrize(
    "result", [json.dumps(PEOPLE), f"Found: {json.dumps(PEOPLE)}", json.dumps({"body": json.dumps(PEOPLE)})]
)
def test_search_finds_and_shows_what_json_escaped(show, app, result):
    page = show(exchange(app, {}, result), f"{TOOL}&view=transcript")
    for query in ("jürgen", "東京", "Jürgen’s", "Jürgen's"):
        page.get_by_role("searchbox").fill(query)
        expect(page.get_by_role("status")).to_have_text("1 found")
        expect(page.locator(".detail mark").first).to_be_in_viewport()
        expect(page.locator(".transcript mark").first).to_be_visible()
    page.get_by_role("tab", name="Tree").click()
    expect(page.locator(".row mark")).to_have_text("Jürgen’s")


def test_search_finds_a_tools_description(show, app):
    offered = json.dumps([{"name": "find", "description": "Looks in the ledger."}])
    page = show(exchange(app, {}, "none", **{"gen_ai.tool.definitions": offered}), "#q=ledger")
    expect(page.get_by_role("status")).to_have_text("1 found")
    page.keyboard.press("n")
    expect(page.locator(".detail mark")).to_be_in_viewport()


def test_a_string_never_passes_for_other_json(show, app):
    page = show(exchange(app, {"filter": '{"a": 1}', "limit": "5", "city": "Lyon", "page": 5}, "no"), TOOL)
    arguments = page.get_by_role("region", name="Arguments")
    expect(arguments.locator("dd")).to_have_text(['"{"a": 1}"', '"5"', "Lyon", "5"])
    expect(arguments.locator(".string")).to_have_count(3)
    expect(page.locator("[aria-selected=true] .preview")).to_contain_text('filter: "{"a": 1}", limit: "5"')


def test_images_and_documents_in_a_result_are_shown(show, app):
    blocks = [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}},
        {"type": "image", "mimeType": "image/png", "data": PIXEL},
        {"type": "input_image", "image_url": f"data:image/png;base64,{PIXEL}"},
        {"type": "image", "mimeType": "image/svg+xml", "data": "PHN2Zy8+"},
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Terms apply."}},
        {"inlineData": {"mimeType": "text/csv", "data": base64.b64encode("né,1".encode()).decode()}},
    ]
    page = show(exchange(app, {}, json.dumps(blocks)), TOOL)
    result = page.get_by_role("region", name="Result")
    eventually(
        lambda: result.locator("img").evaluate_all("all => all.map((each) => each.naturalWidth)") == [1] * 3
    )
    expect(result.locator("figure .text")).to_have_text(["Terms apply.", "né,1"])


def test_a_text_document_in_a_message_is_shown_and_found(show, app):
    source = {"type": "text", "media_type": "text/plain", "data": "Terms apply."}
    prompt = [{"role": "user", "content": [{"type": "document", "source": source}]}]
    page = show(app.send(span(1, None, "c", 0, 1, chat_attributes(prompt=prompt))).report(), "#q=terms")
    page.keyboard.press("n")
    expect(page.locator(".detail figure mark")).to_have_text("Terms")


def test_an_agents_own_error_comes_after_what_led_to_it(show, app):
    app.send(
        span(3, 2, "c", 0, 1, chat_attributes(reply=[message("assistant", "Hm.")])),
        span(4, 2, "t", 1, 2, tool_attributes("search")),
        span(2, 1, "a", 0, 3, agent_attributes("first"), error="too many turns"),
        span(5, 1, "t", 3, 4, tool_attributes("tidy")),
        span(1, None, "w", 0, 5),
    )
    entries = show(app.report(), "#view=transcript").locator(".entry")
    expect(entries).to_contain_text(["Hm.", "search", "too many turns", "tidy"])


def test_the_errors_filter_and_key_take_in_error_results(show, app):
    page = show(exchange(app, {}, '{"error": "no such order"}'))
    page.get_by_role("button", name="Errors", exact=True).click()
    expect(page.locator("[role=treeitem]:not(.context) .name")).to_have_text(["find"])
    page.keyboard.press("e")
    expect(page.locator(".detail h2")).to_have_text("find")


def test_links_to_a_failure_open_on_its_step(visit, app, tmp_path):
    for number in range(2, 7):
        app.send(span(number, 1, "t", number, number + 1, tool_attributes("pay"), error="declined"))
    app.send(span(1, None, "a", 0, 9, agent_attributes())).report()
    stats_page(app.path, tmp_path / "stats.html")
    page = visit(tmp_path / "stats.html")
    for section in ("Findings", "Failures"):
        page.locator("section", has=page.get_by_role("heading", name=section)).get_by_role(
            "link"
        ).first.click()
        expect(page.locator(".detail h2")).to_have_text("pay")
        page.go_back()
    page = visit(app.path / "index.html")
    page.get_by_label("Signal").select_option(label="errors")
    page.locator("a.run").click()
    expect(page.locator(".detail h2")).to_have_text("pay")


def test_graph_boxes_show_all_their_figures(show, app):
    for number in range(2, 122):
        attributes = chat_attributes(*((12_345, 1) if number > 2 else ()))
        app.send(
            span(
                number,
                1,
                "c",
                number * 30e3,
                number * 30e3 + 29e3,
                attributes,
                error="x" if number % 9 == 0 else None,
            )
        )
    page = show(
        app.send(span(1, None, "a", 0, 4e6, agent_attributes())).report(), f"#view=graph&step={120:016x}"
    )
    expect(page.locator(".vertex").last).to_have_text(re.compile(r"\d+ of \d+.*M tok"))
    eventually(
        lambda: page.locator(".vertex .small").evaluate_all(
            "all => all.every((each) => each.scrollWidth <= each.clientWidth)"
        )
    )


def test_at_phone_width_keys_leave_the_details_as_they_are(show, trip):
    page = show(trip, width=390, height=667)
    eventually(lambda: page.get_by_role("tree").bounding_box()["height"] >= 4 * 28)
    page.keyboard.press("Escape")
    for key in ("ArrowUp", "k", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("[role=treeitem][aria-selected=true]")).to_contain_text("turns")
    expect(page.locator(".detail")).to_be_hidden()
    page.keyboard.press("Enter")
    expect(page.locator(".detail h2")).to_be_visible()


def test_the_transcript_marks_tokens_that_lack_a_part(show, app):
    half = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m", "gen_ai.usage.output_tokens": 80}
    report = app.send(span(2, 1, "c", 0, 1, half), span(1, None, "a", 0, 3, agent_attributes())).report()
    expect(show(report, "#view=transcript").locator(".speaker")).to_contain_text("≥80 tokens")


def test_a_budget_marks_a_sum_that_lacks_a_call(show, app):
    budget = {"gen_ai.operation.name": "invoke_workflow", "agent_report.budget.max_tokens": 500}
    calls = span(2, 1, "c", 0, 1, chat_attributes(70, 10)), span(3, 1, "c", 1, 2, chat_attributes())
    page = show(app.send(*calls, span(1, None, "w", 0, 3, budget)).report())
    expect(page.get_by_role("region", name="Budget")).to_contain_text("≥80 of 500")


def test_a_sessions_duration_is_marked_if_an_earlier_run_has_no_end(visit, app):
    session = {"session.id": "s"}
    app.send(span(2, 1, "c", 0, 1000, chat_attributes(**session)))
    app.send(span(1, None, "a", 2000, 3000, agent_attributes(**session), trace=2)).provider.shutdown()
    expect(visit(app.path / "index.html", "#group=session").locator(".session .at-duration")).to_have_text(
        "≥2.0 s"
    )
