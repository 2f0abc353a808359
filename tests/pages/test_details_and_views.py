"""The detail pane, the transcript, the graph and the context chart."""

import json
import re

import pytest
from browser import eventually
from corpus import CORPUS, every_case, files_of
from playwright.sync_api import expect
from support import (
    Folder,
    agent_attributes,
    chat_attributes,
    message,
    needs_extra_traces,
    nodes,
    span,
    tool_attributes,
)

from otel_agent_report.cli.main import main


def at(number):
    return f"#step={number:016x}"


def part(page, title):
    return page.locator(".detail").get_by_role("region", name=title, exact=True)


def copied(page, button):
    button.click()
    expect(button.locator(".icon-ok")).to_be_attached()
    return page.evaluate("navigator.clipboard.readText()")


def test_chat_shows_what_is_new_then_folded_history_then_the_reply(show, trip):
    page = show(trip, at(6))
    expect(page.locator(".detail h3")).to_contain_text(["New in this prompt", "Earlier history", "Reply"])
    expect(part(page, "New in this prompt").locator(".role")).to_have_text(["tool"])
    expect(part(page, "New in this prompt")).to_contain_text("quayside")
    history = page.locator("details", has_text="Earlier history")
    expect(history.locator(".message")).to_have_count(0)
    history.click()
    expect(history.locator(".role")).to_have_text(["system", "user", "assistant"])
    part(page, "Reply").get_by_role("link", name="ask_local").click()
    expect(page.locator(".detail h2")).to_have_text("ask_local")
    page.locator(".facts").get_by_role("link", name="big #2").click()
    expect(history.locator(".message")).to_have_count(3)


def test_reasoning_and_a_small_image_are_shown(show, trip):
    page = show(trip, at(4))
    expect(page.locator(".detail .reasoning .text")).to_have_text("Search first.")
    expect(page.locator(".detail img")).to_have_js_property("naturalWidth", 1)


def test_changed_system_prompt_and_trimmed_history_are_pointed_out(show, trip):
    page = show(trip, at(10))
    expect(page.locator(".detail")).to_contain_text("The history was trimmed by 1 message since big #2.")
    page.get_by_text("Lines that differ").click()
    expect(page.locator(".detail .notice pre")).to_have_text(["− Be brief.", "+ Book now."])


def test_cost_shows_its_arithmetic(show, trip):
    page = show(trip, at(6))
    expect(part(page, "Tokens and cost").locator("tr")).to_have_text(
        [
            "Input, not cached1,200× $2 / 1M$0.002400",
            "Read from cache800× $0.5 / 1M$0.000400",
            "Output50× $10 / 1M$0.000500",
            "Total2,050$0.003300",
        ]
    )
    page.locator(f"#step-{9:016x}").click()
    expect(part(page, "Tokens and cost")).to_contain_text("The cost is unknown")


def test_tool_shows_arguments_folded_json_events_and_attributes(show, trip):
    page = show(trip, at(5))
    expect(part(page, "Arguments").locator("dt")).to_have_text(["city", "guest"])
    expect(part(page, "Arguments").locator(".numeral")).to_have_text("107505301260286111")
    result = part(page, "Result")
    result.get_by_text("[120 items]").click()
    expect(result.locator("details details")).to_have_count(100)
    result.get_by_role("button", name="Show more (20 left)").click()
    expect(result.locator(".string", has_text="Hotel 119")).to_be_visible()
    expect(part(page, "Events")).to_have_text(re.compile("cache miss.*shard4"))
    expect(page.locator(".detail dt", has_text=re.compile("rowCount|tokens"))).to_have_count(2)


def test_root_has_an_overview_and_an_agent_its_meta(show, trip):
    page = show(trip, at(1))
    expect(part(page, "Request")).to_contain_text("Find me a hotel in Lyon")
    expect(part(page, "Budget").locator(".error")).to_have_text("Tokens6,500 of 5,000")
    expect(part(page, "Models and tools").locator("tr", has_text="big")).to_have_text(
        "big1 retried33.5 s6,170$0.0125"
    )
    page.locator(f"#step-{2:016x}").click()
    expect(part(page, "Meta")).to_contain_text("tenantacme")
    expect(page.locator(".detail").get_by_text("acme")).to_have_count(1)
    page.locator(f"#step-{8:016x}").click()
    expect(part(page, "Models and tools").get_by_role("link")).to_have_text(["small"])


def test_copies_are_exact(show, trip):
    page = show(trip, at(5))
    assert copied(page, page.get_by_role("button", name="Copy guest")) == "107505301260286111"
    assert (
        json.loads(copied(page, page.get_by_role("button", name="Copy arguments")))["guest"]
        == 107505301260286111
    )


def test_long_text_is_cut_until_asked_for_and_markdown_keeps_its_characters(show, app):
    text = "# Plan\n**Use** `x`:\n```\ny\n```\n" + "word " * 1000 + "END"
    app.send(
        span(2, 1, "c", 0, 5, chat_attributes(reply=[message("assistant", text)])), span(1, None, "w", 0, 5)
    )
    reply = part(show(app.report(), at(2)), "Reply")
    expect(reply.locator(".text")).not_to_contain_text("END")
    reply.get_by_role("button", name="Show all").press("Enter")
    expect(reply.locator(".text")).to_be_focused()
    assert reply.locator(".text").text_content() == text


def test_run_without_content_says_so(show, make_app):
    app = make_app(content=False).send(
        span(2, 1, "t", 0, 5, tool_attributes("a", {"b": 1})), span(1, None, "w", 0, 5)
    )
    expect(show(app.report(), at(2)).locator(".detail")).to_contain_text("content=False")


def test_transcript_reads_in_order_and_says_nothing_twice(show, trip):
    page = show(trip, "#view=transcript")
    transcript = page.locator(".transcript")
    expect(transcript.locator(".speaker a")).to_have_text(
        [
            *("planner big #1", "search", "planner big #2", "ask_local", "local small #3"),
            *("ask_local returns", "planner big #4", "search", "book"),
        ]
    )
    for words in ("Find me a hotel in Lyon", "Let me look.", "Is it noisy?", "no rooms left"):
        assert transcript.inner_text().count(words) == 1, words
    expect(transcript.locator(".message.tool")).to_have_count(0)
    transcript.get_by_text("Result").first.click()
    expect(transcript.get_by_text("quayside", exact=True)).to_be_visible()
    transcript.get_by_role("link", name="local small #3").click()
    expect(page.locator(".detail h2")).to_have_text("small #3")


def test_agents_that_start_side_by_side_each_have_their_request(show, app):
    for number, name in ((2, "one"), (4, "two")):
        prompt = [message("system", f"You are {name}."), message("user", "Why is it slow?")]
        app.send(span(number + 1, number, "c", number, 50, chat_attributes(prompt=prompt)))
        app.send(span(number, 1, "a", 1, 51, agent_attributes(name)))
    transcript = show(app.send(span(1, None, "w", 0, 60)).report(), "#view=transcript").locator(".transcript")
    expect(transcript.locator(".role")).to_have_text(["system", "user"] * 2)
    expect(transcript).not_to_contain_text("changed")


def test_transcript_shows_what_the_model_said_and_heard_and_marks_the_difference(show, app):
    call = {
        "role": "assistant",
        "parts": [{"type": "tool_call", "name": "read", "arguments": {"path": "~/a"}}],
    }
    prompt = [message("user", "Read it"), call, {"role": "tool", "content": "First li[cut]"}]
    app.send(
        span(3, 2, "c", 0, 1, chat_attributes(prompt=prompt[:1], reply=[call])),
        span(4, 2, "t", 2, 3, tool_attributes("read", {"path": "/home/a"}, "First line")),
        span(5, 2, "c", 4, 5, chat_attributes(prompt=prompt)),
        span(2, None, "a", 0, 5, agent_attributes("reader")),
    )
    page = show(app.report(), f"{at(4)}&view=transcript")
    expect(page.locator(".used summary")).to_have_text(
        ["Argumentspath: ~/a", "Ran withpath: /home/a", "ResultFirst li[cut]", "Tool gaveFirst line"]
    )
    expect(page.locator(".used .pill")).to_have_text(["arguments changed", "result changed"])
    expect(page.locator(".transcript .recipient")).to_have_text("to reader")
    expect(part(page, "The model was told")).to_contain_text("First li[cut]")
    page.keyboard.press("Enter")
    expect(page.locator(".detail")).to_be_focused()
    page.set_viewport_size({"width": 390, "height": 900})
    name = page.locator(".used .speaker .clip")
    eventually(lambda: name.bounding_box()["width"] > 20)  # The marks leave it room.


def test_error_in_a_tools_child_span_shows_the_call_and_back_returns_from_a_link(show, app):
    call = {"role": "assistant", "parts": [{"type": "tool_call", "name": "search"}]}
    app.send(
        span(2, 1, "c", 0, 1, chat_attributes(reply=[call])),
        span(4, 3, "SELECT", 2, 3, error="no such table"),
        span(3, 1, "t", 2, 3, tool_attributes("search", {"city": "Lyon"}), error="no such table"),
        span(1, None, "w", 0, 3, error="no such table"),
    )
    page = show(app.report())
    expect(part(page, "Arguments of search")).to_contain_text("asked by m #1cityLyon")
    part(page, "Arguments of search").get_by_role("link", name="m #1").click()
    expect(page.locator(".detail h2")).to_have_text("m #1")
    page.go_back()
    expect(page.locator(".detail h2")).to_have_text("SELECT")


def test_parallel_agents_of_one_name_have_a_context_chart_each(show, app):
    for number in (2, 4):
        app.send(span(number + 1, number, "c", 1, 5, chat_attributes(10, 1)))
        app.send(span(number, 1, "a", 0, 6, agent_attributes("worker")))
    page = show(app.send(span(1, None, "w", 0, 9)).report(), "#view=context")
    expect(page.locator("figcaption b")).to_have_text(["worker", "worker (2)"])


@needs_extra_traces
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("claude-code", ["user", "Read", "Read", "Read"]),
        ("langgraph-otel-interrupt", ["system", "Earlier history", "request_approval"]),
    ],
)
def test_transcript_of_a_real_recording_starts_with_what_came_first(show, tmp_path, name, expected):
    transcript = show(import_case(CORPUS / name, tmp_path)[-1], "#view=transcript").locator(".transcript")
    expect(transcript.locator(".role, h3, .used .speaker b")).to_have_text(expected)


@needs_extra_traces
def test_agents_that_share_a_history_repeat_none_of_it(show, tmp_path):
    page = show(import_case(CORPUS / "google-adk", tmp_path)[0], "#view=transcript")
    expect(page.locator(".transcript .recipient", has_text="facts")).to_have_count(1)
    expect(page.locator(".transcript")).not_to_contain_text("changed")


def import_case(case, tmp_path):
    main(["import", *map(str, files_of(case)), "--dir", str(tmp_path / "report")])
    return Folder(tmp_path / "report").reports()


def test_graph_folds_turns_together_and_counts_them(show, trip):
    page = show(trip)
    page.get_by_role("tab", name="Graph").click()
    expect(page.locator(".edge")).to_have_count(6)
    assert sorted(page.locator(".edge title").all_text_contents()) == [
        "ask_local calls local: 1 time",
        "local calls small: 1 time",
        "planner calls ask_local: 1 time",
        "planner calls big: 3 times",
        "planner calls book: 1 time",
        "planner calls search: 2 times",
    ]
    expect(page.locator(".edge", has_text="calls big").locator("text")).to_have_text("3")
    for turn in (1, 2, 4, 1):
        page.locator(".vertex", has_text="big").click()
        expect(page.locator(".detail h2")).to_have_text(f"big #{turn}")


def test_context_chart_has_a_bar_for_each_turn_of_each_agent(show, trip):
    page = show(trip, "#view=context")
    expect(page.locator("figcaption b")).to_have_text(["planner", "local"])
    chart = page.locator(".chart").first
    expect(chart.locator(".column")).to_have_count(3)
    chart.locator(".column").nth(1).hover()
    expect(chart.locator(".readout")).to_have_text("big #2 · 2,000 in · 800 cached · 50 out")
    chart.locator(".column").nth(1).click()
    expect(page.locator(".detail h2")).to_have_text("big #2")
    page.mouse.move(0, 0)
    chart.locator(".plot").press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator(".detail h2")).to_have_text("big #4")


@every_case
def test_every_step_and_view_of_a_real_recording_draws(case, show, tmp_path):
    report = max(import_case(case, tmp_path), key=lambda report: len(nodes(report)))
    screens = show(report).evaluate(
        """(count) => {
        const press = (key) =>
            document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
        const screens = new Map();
        let last;
        for (const key of ["p", "Home", ..."j".repeat(count), "2", "3", "4"]) {
            press(key);
            const selected = document.querySelector("[role=tree]").getAttribute("aria-activedescendant");
            const text = document.querySelector(".app").textContent;
            if (text !== last) screens.set(selected, (screens.get(selected) ?? "") + (last = text));
        }
        return [...screens.values()];
    }""",
        len(nodes(report)),
    )
    assert len(screens) == len(nodes(report))
    assert not re.findall(r"undefined|NaN|\[object", "".join(screens))
