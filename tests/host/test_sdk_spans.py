"""Copying the SDK's spans, open or ended, through its private fields."""

import json
import threading

from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.trace import NonRecordingSpan, SpanContext, StatusCode, TraceFlags, set_span_in_context
from support import agent_attributes, chat_attributes, message, tool_attributes

from otel_agent_report.ingest.sdk.snapshot import public_snapshot, snapshot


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


def test_a_change_to_an_equal_value_of_another_type_is_kept(app):
    with app.span("agent", agent_attributes(flag=0, count=1)) as step:
        app.provider.force_flush()
        step.set_attributes({"flag": False, "count": 1.0})
    assert [repr(app.report()["children"][0]["data"][name]) for name in ("flag", "count")] == ["False", "1.0"]


def test_each_change_to_an_open_span_is_seen_though_python_reuses_addresses(app):
    with app.span("c", chat_attributes()) as chat:
        for number in range(100, 120):
            chat.set_attribute(
                "gen_ai.output.messages", json.dumps([message("assistant", f"{number} " * 50)])
            )
            if number % 2:
                assert app.report()["data"]["lastReply"].startswith(str(number))
