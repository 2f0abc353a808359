"""Records agree with the report when the parts of a trace arrive apart."""

from itertools import permutations

import pytest
from support import (
    START_NS,
    Folder,
    agent_attributes,
    assert_outputs_agree,
    chat_attributes,
    run_program,
    span,
    tool_attributes,
)

from otel_agent_report.model.span import Log, Span
from otel_agent_report.options import resolve_options
from otel_agent_report.recorder.flush_mode import FlushMode
from otel_agent_report.recorder.recorder import Recorder
from otel_agent_report.tree import report

PLANNER = agent_attributes("planner", **{"gen_ai.conversation.id": "s1"})


def who(records):
    return [(record["session_id"], record.get("agent")) for record in records]


def test_a_called_service_does_not_end_its_callers_run(make_app):
    caller = make_app("simple").send(span(2, 1, "c", 1, 20, chat_attributes(10, 1)))
    make_app("simple", dir=caller.path).send(span(4, 3, "POST", 40, 50, remote=True)).provider.shutdown()
    assert caller.report()["data"]["outcome"] == "running"
    caller.send(span(3, 1, "t", 30, 60, tool_attributes()), span(1, None, "a", 0, 70, PLANNER))
    assert (caller.report()["data"]["outcome"], who(caller.records())) == ("ok", [("s1", "planner")] * 2)


def test_nor_does_a_request_end_its_background_task(make_app):
    app = make_app("simple").send(span(1, None, "POST", 0, 5), span(3, 2, "c", 4, 40, chat_attributes(10, 1)))
    assert (app.report()["data"]["outcome"], app.records()) == ("running", [])
    app.send(span(2, 1, "a", 3, 50, PLANNER))
    assert (app.report()["data"]["outcome"], who(app.records())) == ("ok", [("s1", "planner")])


def test_a_span_that_was_dropped_holds_nothing_back(make_app):
    app = make_app("simple").send(
        span(3, 2, "c", 4, 40, chat_attributes(10, 1)), span(1, None, "a", 0, 50, PLANNER)
    )
    assert (app.report()["data"]["outcome"], who(app.records())) == ("ok", [("s1", "planner")])


def test_a_call_whose_parent_never_came_names_that_parent(make_app):
    app = make_app("simple").send(span(2, 1, "c", 1, 2, chat_attributes(10, 1)))
    app.provider.shutdown()
    (record,) = app.disk.records()
    assert record["parent_id"] == f"{1:016x}" and "solo" not in record


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize("gateway_calls", [1, 2])
def test_a_model_gateway_that_knows_more_than_the_application(make_app, order, gateway_calls):
    """The application's own span is of a stream, and has no usage."""
    counted = chat_attributes(100, 20, **{"agent_report.cost_usd": 0.5})
    parts = [
        [span(2, 1, "c", 1, 900, chat_attributes()), span(1, None, "a", 0, 1000, PLANNER)],
        [span(3, 2, "c", 2, 400, counted, scope="gateway", remote=True)],
        [span(4, 2, "c", 500, 800, counted, scope="gateway", remote=True)] * (gateway_calls - 1),
    ]
    folder = make_app("simple")
    for index in order:
        make_app("simple", dir=folder.path).send(*parts[index]).provider.shutdown()
    assert [record["cost_usd"] for record in folder.records()] == [0.5] * gateway_calls
    assert_outputs_agree(folder)


def test_a_late_duplicate_with_the_same_figures_leaves_the_file_alone(app):
    app.send(span(2, 1, "c", 1, 9, chat_attributes(10, 1)), span(1, None, "a", 0, 9, PLANNER)).reports()
    (day,) = app.path.glob("steps/*")
    with day.open("rb") as following:
        app.send(span(3, 2, "c", 2, 8, chat_attributes(10, 1), scope="inner"))
        app.send(span(1, None, "t", 0, 1, tool_attributes(), trace=2)).reports()
        assert len(following.readlines()) == 2


def test_usage_that_a_late_log_record_brings_reaches_the_record(tmp_path):
    recorder = Recorder(resolve_options(dir=tmp_path, quiet=True), sees_starts=False)
    trace_id, span_id, usage = "1" * 32, "2" * 16, {"gen_ai.usage.input_tokens": 7}
    recorder.add([Span(trace_id, span_id, None, "c", START_NS, START_NS + 9, chat_attributes())])
    recorder.commit(FlushMode.FLUSH)
    recorder.add(
        [], [Log(trace_id, span_id, "gen_ai.client.inference.operation.details", START_NS, None, usage)]
    )
    assert recorder.close()
    assert [record["input_tokens"] for record in Folder(tmp_path).records()] == [7]


@pytest.mark.parametrize(
    ("way", "outer"), [("processor", "agent"), ("processor", "chat"), ("simple", "agent")]
)
def test_past_the_limit_a_sum_is_not_counted_beside_its_parts(make_app, monkeypatch, way, outer):
    monkeypatch.setattr(report, "MAX_REPORT_STEPS", 10)
    app, total = make_app(way), {"gen_ai.usage.input_tokens": 30}
    with app.span("top", PLANNER):
        for _ in range(8):
            with app.span("sum", agent_attributes(**total) if outer == "agent" else chat_attributes(30)):
                for _ in range(3):
                    app.tracer.start_span("c", attributes=chat_attributes(10, 1)).end()
                    app.provider.force_flush()
    app.provider.shutdown()
    data = app.disk.report()["data"]
    assert (data["chatCalls"], data["promptTokens"], data["cutSteps"] > 10) == (24, 240, True)
    assert_outputs_agree(app.disk)


@pytest.mark.parametrize("way", ["processor", "simple"])
def test_a_gateway_joins_a_run_that_is_written_after_its_request_has_ended(make_app, way):
    gateway = make_app(way).send(span(1, None, "POST /ask", 0, 3, error="deadlock"))
    gateway.provider.force_flush()
    make_app(dir=gateway.path).send(span(2, 1, "a", 1, 2, PLANNER, remote=True)).provider.shutdown()
    gateway.provider.shutdown()
    assert (gateway.disk.report()["name"], gateway.disk.report()["data"]["outcome"]) == (
        "POST /ask",
        "failed",
    )


def test_calls_from_two_processes_are_compared_unless_an_argument_is_masked(tmp_path):
    source = """
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
        otel_agent_report.install()
        caller = TraceContextTextMapPropagator().extract({"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"})
        with tracer.start_as_current_span("request", caller):
            with otel_agent_report.tool("search", {"query": "boots", "page": 1}):
                pass
            with otel_agent_report.tool("log_in", {"password": "hunter2hunter2"}):
                pass
    """
    for _ in range(2):
        run_program(tmp_path, source)
    search, _, search_again, log_in_again = Folder(tmp_path / "report").records()
    assert (search_again["repeat_of"], search_again["changed_args"]) == (search["step_id"], [])
    assert not log_in_again.keys() & {"repeat_of", "changed_args"}
