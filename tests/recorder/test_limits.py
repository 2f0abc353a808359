"""Past a limit the report says what was cut, and the totals stay right."""

import os

import pytest
from support import (
    Folder,
    agent_attributes,
    assert_outputs_agree,
    chat_attributes,
    nodes,
    run_program,
    span,
    tool_attributes,
)

from otel_agent_report.recorder import recorder
from otel_agent_report.tree import report as report_module


def test_a_fifty_megabyte_attribute(app):
    app.send(span(1, None, "t", 0, 1, tool_attributes(result="line of text\n" * 4_000_000)))
    assert app.report()["children"][0]["data"]["output"].endswith("[cut: 51,000,000 more characters]")
    assert app.records()[0]["output_bytes"] == 52_000_000


@pytest.mark.parametrize("depth", [200, 900, 100_000])
def test_a_deeply_nested_payload(app, depth):
    app.send(span(1, None, "t", 0, 1, tool_attributes(result="[" * depth + "]" * depth)))
    output = app.report()["children"][0]["data"]["output"]
    assert "nested deeper" in str(output) or output.startswith("[[[")


@pytest.mark.parametrize(
    "attributes", [{}, agent_attributes(), tool_attributes()], ids=["step", "agent", "tool"]
)
def test_a_chain_fifteen_thousand_deep(app, attributes):
    app.send(span(15_001, 15_000, "c", 15_001, 15_002, chat_attributes(5, 1), error="boom"))
    app.send(*(span(n, n - 1, "x", n, 40_000 - n, attributes, error="boom") for n in range(15_000, 0, -1)))
    report = app.report()
    deepest = nodes(report)[-1]
    assert (deepest["parentId"], report["data"]["focus"]) == (f"{15_000:016x}", deepest["id"])
    assert (len(nodes(report)), report["data"]["tokens"]) == (15_001 + bool(attributes), 6)


@pytest.mark.parametrize("way", ["processor", "batch"])
def test_steps_past_the_limit_stay_in_the_totals_and_the_records(make_app, monkeypatch, way):
    monkeypatch.setattr(report_module, "MAX_REPORT_STEPS", 300)
    app = make_app(way)
    with app.span("job"):
        for turn in range(500):
            with app.span("a", agent_attributes()), app.span("c", chat_attributes(5, 1)):
                pass
            if turn % 50 == 0:
                app.provider.force_flush()
    app.provider.shutdown()
    report = app.disk.report()
    assert (report["name"], report["data"]["chatCalls"], report["data"]["tokens"]) == ("job", 500, 3000)
    assert len(nodes(report)) + report["data"]["cutSteps"] == 1001
    assert len(nodes(report)) < 310
    assert "The tree stops" in report["data"]["notes"][0]
    assert_outputs_agree(app.disk)


def test_more_open_runs_than_fit_in_memory(app, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_RUNS_IN_MEMORY", 5)
    steps = [app.tracer.start_span("t", attributes=tool_attributes()) for _ in range(40)]
    assert [report["data"]["outcome"] for report in app.reports()] == ["running"] * 40
    assert len(app.processor.writer._worker.recorder._runs) == 5
    for step in steps[:20]:
        step.end()
    app.provider.shutdown()
    assert [report["data"]["outcome"] for report in app.disk.reports()] == ["ok"] * 20 + ["interrupted"] * 20


slow = pytest.mark.skipif(
    os.name == "nt" or not os.environ.get("SLOW_TESTS"), reason="it takes minutes; set SLOW_TESTS=1"
)


@slow
def test_a_million_step_run_under_a_cap_on_memory(tmp_path):
    source = """
        import resource
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2)
        otel_agent_report.install()
        run(tools=1_000_000)
    """
    assert run_program(tmp_path, source) == ""
    folder = Folder(tmp_path / "report")
    assert folder.report()["data"]["toolCalls"] == 1_000_000
    assert sum(path.read_bytes().count(b"\n") for path in folder.path.glob("steps/*")) == 1_000_000


@slow
def test_a_soak_of_a_million_spans_holds_memory_flat(tmp_path):
    source = """
        import gc
        processor = otel_agent_report.install(format="json")
        blocks = []
        for number in range(10_000):
            run(tools=98)
            if number % 4 == 0:
                tracer.start_span("never ends", attributes={"gen_ai.operation.name": "chat"})
            else:
                tracer.start_span("plain, and never ends")
            if number in (5_000, 9_999):
                processor.force_flush()
                gc.collect()
                blocks.append(sys.getallocatedblocks())
        assert blocks[1] < blocks[0] * 1.25, blocks
    """
    assert run_program(tmp_path, source) == ""


def test_runs_that_leave_memory_before_their_top_span_keep_their_session(make_app, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_RUNS_IN_MEMORY", 2)
    app, agent = make_app("simple"), agent_attributes(**{"session.id": "s1"})
    app.send(*(span(2, 1, "t", 1, 2, tool_attributes(), trace=trace) for trace in range(1, 9)))
    app.send(*(span(1, None, "a", 0, 3, agent, trace=trace) for trace in range(1, 9)))
    assert [record["session_id"] for record in app.records()] == ["s1"] * 8
