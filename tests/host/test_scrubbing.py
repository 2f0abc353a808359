"""A processor of the application's that scrubs spans is not bypassed by the steps that we write early."""

import functools

import pytest
from opentelemetry.sdk.trace import (
    ConcurrentMultiSpanProcessor,
    SpanProcessor,
    SynchronousMultiSpanProcessor,
    TracerProvider,
)
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from support import Folder, agent_attributes, chat_attributes, message, outline, run_program, tool_attributes

from otel_agent_report import ReportProcessor

PRIVATE = "ann@example.com"


def scrub(span):
    attributes = span._attributes._dict
    attributes.update({key: str(value).replace(PRIVATE, "[email]") for key, value in attributes.items()})
    span._name = span._name.replace(PRIVATE, "[email]")
    span._events._dq.clear()


class AtEnd(SpanProcessor):
    def on_end(self, span):
        scrub(span)


class AtEnding(SpanProcessor):
    def _on_ending(self, span):
        scrub(span)


class OnlyAtStart(SpanProcessor):
    def on_start(self, span, parent_context=None):
        span.set_attribute("tenant", "acme")

    def on_end(self, span):
        """Nothing to do."""


def grouped(*processors, kind=SynchronousMultiSpanProcessor):
    group = kind()
    for processor in processors:
        group.add_span_processor(processor)
    return group


def wrapped(ours):
    class Wrapper(SpanProcessor):
        on_start, shutdown = ours.on_start, ours.shutdown

        def on_end(self, span):
            scrub(span)
            ours.on_end(span)

    return Wrapper()


def patched(processor):
    on_end = processor.on_end
    processor.on_end = functools.wraps(on_end)(lambda span: (scrub(span), on_end(span)))
    return processor


def exporting():
    return SimpleSpanProcessor(InMemorySpanExporter())


def written_while_open(path, arrange):
    """The outline and every byte in the folder, while three steps are open."""
    provider = TracerProvider(active_span_processor=arrange(ours := ReportProcessor(dir=path, quiet=True)))
    start, folder = provider.get_tracer("test").start_as_current_span, Folder(path)
    labels = {"agent_report.meta.user": PRIVATE, "session.id": PRIVATE}
    with (
        start(f"GET /users/{PRIVATE}", attributes={"url.path": PRIVATE}) as request,
        start("a", attributes=agent_attributes(**labels)),
        start("c", attributes=chat_attributes(prompt=[message("user", PRIVATE)])),
        start(f"mail {PRIVATE}", attributes=tool_attributes("mail", {"to": PRIVATE})),
    ):
        request.add_event("signed in", {"user": PRIVATE})
        ours.force_flush()
        early = outline(folder.report()), folder.all_bytes()
    provider.shutdown()
    return early


@pytest.mark.parametrize(
    "arrange",
    [
        lambda ours: grouped(AtEnd(), ours),
        lambda ours: grouped(grouped(AtEnd()), exporting(), ours),
        lambda ours: grouped(wrapped(ours)),
        lambda ours: grouped(patched(ours)),
        lambda ours: grouped(patched(exporting()), ours),
        pytest.param(
            lambda ours: grouped(ours, AtEnding()),
            marks=pytest.mark.skipif(not hasattr(SpanProcessor, "_on_ending"), reason="it came in SDK 1.40"),
        ),
    ],
)
def test_behind_a_scrubber_an_open_step_has_no_text(tmp_path, arrange):
    steps, _ = written_while_open(tmp_path, arrange)
    assert [line.strip() for line in steps[1:]] == ["agent helper", "chat m", "tool mail"]
    stored = Folder(tmp_path).all_bytes()  # The journal keeps what was written early.
    assert PRIVATE.encode() not in stored and b'{"to":"[email]"}' in stored


def test_processors_that_run_at_once_have_no_order(tmp_path):
    _, early = written_while_open(
        tmp_path, lambda ours: grouped(ours, AtEnd(), kind=ConcurrentMultiSpanProcessor)
    )
    assert PRIVATE.encode() not in early


@pytest.mark.parametrize(
    "arrange",
    [lambda ours: grouped(exporting(), OnlyAtStart(), grouped(ours)), lambda ours: grouped(ours, AtEnd())],
)
def test_with_none_before_ours_an_open_step_keeps_its_text(tmp_path, arrange):
    _, early = written_while_open(tmp_path, arrange)
    assert b'{"to":"%b"}' % PRIVATE.encode() in early


def test_a_scrubber_that_is_added_after_install_comes_first(tmp_path):
    source = """
        from opentelemetry.sdk.trace import SpanProcessor

        class Scrubber(SpanProcessor):
            def on_end(self, span):
                span._attributes._dict["note"] = "scrubbed"

        processor = otel_agent_report.install()
        run()
        trace.get_tracer_provider().add_span_processor(Scrubber())
        with tool() as span:
            span.set_attribute("note", "ann@example.com")
            processor.force_flush()
    """
    run_program(tmp_path, source)
    stored = Folder(tmp_path / "report").all_bytes()
    assert PRIVATE.encode() not in stored and b'"note":"scrubbed"' in stored
