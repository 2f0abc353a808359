"""How often the report of an open run is written again."""

from opentelemetry.trace import set_span_in_context
from support import (
    agent_attributes,
    tool_attributes,
    wait_until,
)

from otel_agent_report.recorder import run_writer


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
