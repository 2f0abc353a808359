"""What the writer keeps in memory stays small, however much passes through it."""

import base64
import random
import tracemalloc

import pytest
from support import (
    agent_attributes,
    chat_attributes,
    span,
    tool_attributes,
)

from otel_agent_report.model.contents import Contents
from otel_agent_report.model.span import Span
from otel_agent_report.steps.dedupe import ContentDeduper
from otel_agent_report.steps.dialects.registry import read_span
from otel_agent_report.steps.masking.masker import Masker


def megabytes_held_after(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[0] / 2**20
    finally:
        tracemalloc.stop()


def test_small_values_that_are_remembered_take_little_memory():
    masker, contents = Masker(True), Contents()
    interner = ContentDeduper(contents, masker)
    masker.value("input", 0)

    def work():
        for number in range(20_000):
            masker.value("input", {"id": number})
        for number in range(2_000):
            interner.result(f"result {number}")

    assert megabytes_held_after(work) < 2


@pytest.mark.parametrize("place", ["result", "prompt"])
def test_screenshots_that_are_not_stored_are_not_kept_in_memory_either(app, place):
    def work():
        for number in range(60):
            image = base64.b64encode(random.Random(number).randbytes(600_000 + 3 * number)).decode()
            shown = {"role": "user", "parts": [{"type": "blob", "mime_type": "image/png", "content": image}]}
            given = tool_attributes(result=image) if place == "result" else chat_attributes(prompt=[shown])
            app.tracer.start_span("look", attributes=given).end()
            app.provider.force_flush()

    with app.span("a", agent_attributes()):
        assert megabytes_held_after(work) < 20
    assert len(app.records()) == 60


def test_traces_with_no_agent_step_are_weighed_with_what_a_dialect_took(app):
    def work():
        for number in range(200):
            given = {"openinference.span.kind": "CHAIN", "input.value": f"{number} some text " * 20_000}
            app.tracer.start_span("split", attributes=given).end()
        app.provider.force_flush()

    assert megabytes_held_after(work) < 20
    assert app.send(span(1, None, "t", 0, 1, tool_attributes())).report()["data"]["toolCalls"] == 1


def test_the_keys_of_a_long_flattened_history_are_not_kept_for_each_turn():
    def work():
        for turns in range(1, 600):
            given = {f"llm.input_messages.{turn}.message.role": "user" for turn in range(turns)}
            given |= {"gen_ai.request.model": "m", "gen_ai.usage.output_tokens": 2}
            reading = read_span(Span("t", "s", None, "c", 0, 1, given))
            assert (len(reading.prompt), reading.usage) == (turns, {"completionTokens": 2})

    assert megabytes_held_after(work) < 4
