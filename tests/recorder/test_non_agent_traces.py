"""Spans of a trace with no agent step are written only if the trace turns out to be a run."""

import pytest
from opentelemetry.trace import NonRecordingSpan, SpanContext, set_span_in_context
from support import (
    START_NS,
    agent_attributes,
    nodes,
    outline,
    span,
    tool_attributes,
)

from otel_agent_report.limits import MAX_ENDED_PENDING_SPANS
from otel_agent_report.model.span import Log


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
        app.send(
            *(span(1, None, "GET", 0, 1, trace=trace) for trace in range(1, MAX_ENDED_PENDING_SPANS + 9))
        )
        app.provider.force_flush()
        app.tracer.start_span("t", attributes=tool_attributes()).end()
    assert [child["name"] for child in app.report()["children"]] == ["query", "consume", "search"]
