"""Which step an unfinished or cancelled run is said to be stuck in."""

import pytest
from opentelemetry.trace import set_span_in_context
from support import START_NS, agent_attributes, nodes, tool_attributes

from otel_agent_report import agent, tool


def focus(report):
    return next(node["name"] for node in nodes(report) if node["id"] == report["data"]["focus"])


def test_among_parallel_steps_it_is_the_one_that_has_been_silent_longest(app):
    def start(name, second, parent=None, attributes=None):
        context = parent and set_span_in_context(parent)
        return app.tracer.start_span(
            name, context, attributes=attributes, start_time=START_NS + second * 10**9
        )

    root = start("root", 0, None, agent_attributes())
    spans = [start("background task", 1, root), busy := start("busy", 2, root, agent_attributes("busy"))]
    spans += [
        hung := start("t", 3, root, tool_attributes("hung")),
        start("t", 9, root, tool_attributes("new")),
    ]
    start("t", 4, busy, tool_attributes("done")).end(START_NS + 8 * 10**9)
    assert focus(app.report()) == "hung"
    spans.append(start("GET /slow", 4, hung))
    assert focus(app.report()) == "GET /slow"


def test_ctrl_c_names_the_tool_and_not_its_agent(app, monkeypatch):
    monkeypatch.setattr("opentelemetry.trace._TRACER_PROVIDER", app.provider)
    with pytest.raises(KeyboardInterrupt), agent("helper"):
        with pytest.raises(KeyboardInterrupt), tool("given up earlier"):
            raise KeyboardInterrupt
        with tool("hung"):
            raise KeyboardInterrupt
    assert (app.report()["data"]["outcome"], focus(app.report())) == ("cancelled", "hung")
