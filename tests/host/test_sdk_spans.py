"""What is done more cheaply gives the same result."""

import base64
import json
import random
import threading
import tracemalloc

import pytest
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.trace import NonRecordingSpan, SpanContext, StatusCode, TraceFlags, set_span_in_context
from support import (
    START_NS,
    agent_attributes,
    chat_attributes,
    message,
    nodes,
    outline,
    span,
    tool_attributes,
    wait_until,
)

from otel_agent_report.ingest.sdk.snapshot import public_snapshot, snapshot
from otel_agent_report.limits import MAX_LINGERING_SPANS
from otel_agent_report.model.contents import Contents
from otel_agent_report.model.span import Log, Span
from otel_agent_report.recorder import run_writer
from otel_agent_report.steps.dedupe import ContentDeduper
from otel_agent_report.steps.dialects.registry import read_span
from otel_agent_report.steps.masking.masker import Masker


def test_the_quick_copy_of_a_span_agrees_with_its_properties():
    ended = []

    class Keeper(SpanProcessor):
        def on_end(self, span):
            ended.append(span)

    provider = TracerProvider(span_limits=SpanLimits(max_span_attributes=2), shutdown_on_exit=False)
    provider.add_span_processor(Keeper())
    tracer = provider.get_tracer("test")
    tracer.start_span("bare").end()
    caller = set_span_in_context(NonRecordingSpan(SpanContext(7, 8, True, TraceFlags(1))))
    with tracer.start_as_current_span("served", caller), tracer.start_as_current_span("full") as full:
        full.set_attributes({"a": 1, "b": ("x", "y"), "c": "z"})
        full.add_event("happened", {"n": 1})
        full.set_status(StatusCode.ERROR, "broke")
    assert len(ended) == 3
    assert list(map(snapshot, ended)) == list(map(public_snapshot, ended))


def test_a_subclass_that_hides_an_attribute_is_believed(app):
    class Redacted(ReadableSpan):
        @property
        def attributes(self):
            return {name: value for name, value in super().attributes.items() if name != "private"}

    class Redactor(SpanProcessor):
        def on_end(self, span):
            span.__class__ = Redacted
            app.send(span)

    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(Redactor())
    provider.get_tracer("test").start_span("t", attributes=tool_attributes(private="hidden words")).end()
    assert len(app.records()) == 1 and b"hidden words" not in app.all_bytes()


def test_a_plain_request_from_another_service_is_kept_only_for_a_run(make_app):
    caller = make_app()
    called = make_app(dir=caller.path)
    caller.send(span(1, None, "a", 0, 9, agent_attributes())).provider.force_flush()
    for trace in (1, 2):
        called.send(
            span(3, 2, "SELECT", 2, 3, trace=trace), span(2, 1, "GET", 1, 4, trace=trace, remote=True)
        )
    (report,) = called.reports()
    assert [node["name"] for node in nodes(report, "step")] == ["GET", "SELECT"], outline(report)

    called.send(span(4, 2, "t", 5, 6, tool_attributes(), trace=2))  # The request's background task.
    assert sorted(len(nodes(report)) for report in called.reports()) == [3, 4]


@pytest.mark.parametrize("seen_open", [False, True])
def test_a_plain_request_joins_the_run_that_it_started_in_another_process(make_app, seen_open):
    gateway = make_app()
    if seen_open:
        gateway.send(span(3, 1, "SELECT", 1, 2)).provider.force_flush()
    make_app(dir=gateway.path).send(
        span(2, 1, "a", 3, 40, agent_attributes(), remote=True)
    ).provider.shutdown()
    gateway.send(span(1, None, "POST /ask", 0, 50, {"session.id": "s1"}, error="deadlock"))
    report = gateway.report()
    assert (report["name"], report["data"]["outcome"], report["data"]["sessionId"]) == (
        "POST /ask",
        "failed",
        "s1",
    )
    assert len(nodes(report, "step")) == seen_open


def test_a_span_that_ends_while_it_is_copied_keeps_its_last_attributes(app, monkeypatch):
    copying, ended = threading.Event(), threading.Event()

    def events(span):
        """The writer has read the attributes, and not yet passed the copy on."""
        if threading.current_thread() is not threading.main_thread():
            copying.set()
            ended.wait(20)
        return ()

    monkeypatch.setattr(ReadableSpan, "events", property(events))
    with app.span("c", chat_attributes()) as chat:
        chat.add_event("sent")
        assert copying.wait(20)
        chat.set_attributes(chat_attributes(10, 2))
    ended.set()
    assert app.report()["data"]["tokens"] == 12


def test_each_change_to_an_open_span_is_seen_though_python_reuses_addresses(app):
    with app.span("c", chat_attributes()) as chat:
        for number in range(100, 120):
            chat.set_attribute(
                "gen_ai.output.messages", json.dumps([message("assistant", f"{number} " * 50)])
            )
            if number % 2:
                assert app.report()["data"]["lastReply"].startswith(str(number))


def test_results_of_one_length_stay_apart(app):
    history = [message("user", "go")]
    for number, result in enumerate(("yes", "no!")):
        app.send(span(number + 2, 1, "t", number + 1, number + 2, tool_attributes(result=result)))
        part = {"type": "tool_call_response", "id": f"call{number}", "response": result}
        history.append({"role": "tool", "parts": [part]})
    app.send(
        span(4, 1, "c", 4, 5, chat_attributes(prompt=history)), span(1, None, "a", 0, 9, agent_attributes())
    )
    assert [tool["data"]["output"] for tool in nodes(app.report(), "tool")] == ["yes", "no!"]
    resent = nodes(app.report(), "chat")[0]["data"]["promptDelta"][1:]
    assert [each["parts"][0]["response"] for each in resent] == ["yes", "no!"]


def test_a_secret_in_a_call_is_masked_wherever_it_comes_again(app):
    key, arguments = "sk-" + "a1B2" * 8, {"password": "two words"}
    call = {"type": "tool_call", "id": key, "name": "search", "arguments": arguments}
    reply = {"role": "assistant", "parts": [call]}
    answer = {"role": "tool", "parts": [{"type": "tool_call_response", "id": key, "response": "done"}]}
    given = {"gen_ai.tool.call.id": key, "gen_ai.tool.call.arguments": json.dumps(arguments)}
    app.send(
        span(2, 1, "c", 1, 2, chat_attributes(reply=[reply])),
        span(3, 1, "t", 2, 3, tool_attributes(**given)),
        span(4, 1, "c", 3, 4, chat_attributes(prompt=[reply, answer])),
        span(1, None, "a", 0, 9, agent_attributes()),
    )
    assert len(app.records()) == 3
    assert key.encode() not in app.all_bytes() and b"two words" not in app.all_bytes()


def test_a_run_among_many_is_redrawn_less_often(app, monkeypatch):
    monkeypatch.setattr(run_writer, "_REPORT_SECONDS", 0.01)
    monkeypatch.setattr(run_writer, "_REPORT_SECONDS_A_RUN", 1000)
    opened = [app.tracer.start_span("first", attributes=agent_attributes("first"))]
    wait_until(app.disk.reports)
    opened.append(app.tracer.start_span("second", attributes=agent_attributes("second")))
    app.tracer.start_span("t", set_span_in_context(opened[1]), attributes=tool_attributes()).end()
    wait_until(app.disk.records)
    assert [report["name"] for report in app.disk.reports()] == ["first"]
    assert len(app.reports()) == 2


@pytest.mark.parametrize("parent", [None, 1])
def test_a_log_record_brings_back_a_span_that_was_set_aside(app, parent):
    app.send(span(2, parent, "ask", 0, 1, remote=True)).provider.force_flush()
    app.sink.writer.put_log(Log(f"{1:032x}", f"{2:016x}", "gen_ai.user.message", START_NS, "hello", {}))
    assert app.report()["name"] == "ask"


def test_an_open_trace_outlasts_the_requests_that_come_and_go(app):
    with app.span("job") as job:
        app.tracer.start_span("query").end()
        ids = job.get_span_context()
        queued = NonRecordingSpan(SpanContext(ids.trace_id, ids.span_id, True, ids.trace_flags))
        app.tracer.start_span("consume", set_span_in_context(queued)).end()
        app.provider.force_flush()
        app.send(*(span(1, None, "GET", 0, 1, trace=trace) for trace in range(1, MAX_LINGERING_SPANS + 9)))
        app.provider.force_flush()
        app.tracer.start_span("t", attributes=tool_attributes()).end()
    assert [child["name"] for child in app.report()["children"]] == ["query", "consume", "search"]


def test_a_bare_input_does_not_repeat_an_argument_called_input(app):
    for number, arguments in enumerate(([1], {"input": [1]}, {"input": [1]})):
        app.send(span(number + 2, 1, "t", number, number + 1, tool_attributes(arguments=arguments)))
    app.send(span(1, None, "a", 0, 9, agent_attributes()))
    assert ["repeat_of" in record for record in app.records()] == [False, False, True]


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
