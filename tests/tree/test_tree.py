"""The shape of a report, whatever the shape of the trace."""

import asyncio
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import trace
from support import (
    WAYS,
    agent_attributes,
    assert_outputs_agree,
    chat_attributes,
    nodes,
    outline,
    span,
    tool_attributes,
)

WORKFLOW = {"gen_ai.operation.name": "invoke_workflow"}


def trip():
    loop = {
        "agent_report.kind": "loop",
        "agent_report.loop.iterations": 2,
        "agent_report.loop.max_iterations": 2,
    }
    budget = {"agent_report.budget.max_tokens": 100, "agent_report.budget.max_tool_calls": 1}
    return [
        span(1, None, "invoke_workflow trip", 0, 100, WORKFLOW | budget | {"gen_ai.conversation.id": "s1"}),
        span(2, 1, "plan", 1, 90, loop | {"agent_report.loop.exhausted": True}),
        span(3, 2, "invoke_agent planner", 2, 80, agent_attributes("planner")),
        span(4, 3, "chat m", 3, 13, chat_attributes(100, 10)),
        span(5, 3, "execute_tool book", 20, 70, tool_attributes("book")),
        span(6, 5, "invoke_workflow booking", 21, 69, WORKFLOW),
        span(7, 6, "fan out", 22, 68, {"agent_report.kind": "parallel"}),
        span(8, 7, "chat m", 30, 50, chat_attributes(20, 2)),
        span(9, 7, "chat m", 40, 60, chat_attributes(30, 3)),
    ]


@pytest.mark.parametrize("way", WAYS)
def test_every_kind_with_totals_for_each_workflow(make_app, way):
    app = make_app(way).send(*reversed(trip()))
    report = app.report()
    assert outline(report) == [
        "workflow trip",
        "  loop plan",
        "    agent planner",
        "      chat m",
        "      tool book",
        "        workflow booking",
        "          parallel fan out",
        "            chat m",
        "            chat m",
    ]
    outer, inner = (node["data"] for node in nodes(report, "workflow"))
    assert (outer["chatCalls"], outer["toolCalls"], outer["tokens"], outer["elapsedMs"]) == (3, 1, 165, 100)
    assert (inner["chatCalls"], inner["toolCalls"], inner["tokens"], inner["elapsedMs"]) == (2, 0, 55, 48)
    assert (outer["exceeded"], outer["exceededLimits"], outer["sessionId"]) == (True, ["maxTokens"], "s1")
    assert (outer["modelMs"], outer["toolMs"]) == (40, 20)
    assert nodes(report, "loop")[0]["data"] == {
        "iterations": 2,
        "maxIterations": 2,
        "exhausted": True,
        "tokens": 165,
    }
    assert [chat["data"].get("concurrent") for chat in nodes(report, "chat")] == [None, True, True]
    assert set(outer["signals"]) == {"exhausted", "overBudget"}
    assert not {"costUsd", "cachedTokens"} & outer.keys()
    assert_outputs_agree(app)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("seed", range(6))
def test_any_order_batching_or_repetition_gives_the_same_report(make_app, way, seed):
    generator = random.Random(seed)
    spans = [span(1, None, "job", 0, 1000)]
    for number in range(2, 40):
        attributes = generator.choice(
            [
                {},
                agent_attributes(**{"gen_ai.usage.input_tokens": 7}),
                WORKFLOW,
                tool_attributes(f"t{number % 3}", {"n": number % 2}),
            ]
        )
        start, error = generator.randrange(900), generator.choice([None, None, "boom"])
        spans.append(
            span(number, generator.randrange(1, number), "x", start, start + 50, attributes, error=error)
        )
    spans += [
        span(n, generator.randrange(1, 45), "c", n, n + 30, chat_attributes(n, 1)) for n in range(50, 60)
    ]
    expected = make_app(way).send(*spans).report()

    app = make_app(way)
    for each in generator.sample(spans + spans[::4], len(spans) + len(spans[::4])):
        app.send(each)
        if generator.random() < 0.3:
            app.provider.force_flush()
    app.provider.shutdown()
    assert app.disk.report() == expected
    assert_outputs_agree(app.disk)


def test_a_trace_with_no_agent_step_leaves_nothing(app, notices_logged):
    app.send(span(1, None, "GET /health", 0, 1, {"http.route": "/health"}))
    app.provider.shutdown()
    assert not app.path.exists()
    assert "none was an agent, model or tool step" in notices_logged.pop()


def test_a_request_becomes_the_root_and_is_named_for_its_agent(app):
    request = {"http.request.method": "POST", "http.route": "/chat"}
    report = app.send(
        span(1, 99, "POST /chat", 0, 9, request, remote=True), span(2, 1, "a", 1, 8, agent_attributes())
    ).report()
    assert outline(report) == ["workflow helper", "  agent helper"]
    assert (report["id"], report["data"]["spanName"]) == ("0000000000000001", "POST /chat")


def test_a_background_agent_joins_the_request_that_ended_before_it(app):
    with app.span("request"):
        context = trace.set_span_in_context(trace.get_current_span())
    app.provider.force_flush()
    app.tracer.start_span("late", context, attributes=tool_attributes()).end()
    report = app.report()
    assert outline(report) == ["workflow request", "  tool search"]
    assert report["endedAt"] == report["children"][0]["endedAt"]


@pytest.mark.parametrize("way", WAYS)
def test_a_late_plain_span_updates_a_report_that_has_left_memory(make_app, way):
    app = make_app(way)
    for trace_id in range(1, 12):
        app.send(
            span(2, 1, "t", 1, 2, tool_attributes(), trace=trace_id),
            span(1, None, "job", trace_id / 100, 3, trace=trace_id),
        )
    app.provider.force_flush()
    app.send(span(3, 1, "cleanup", 5, 50))
    assert outline(app.reports()[0]) == ["workflow job", "  tool search", "  step cleanup"]
    assert len(app.records()) == 11


@pytest.mark.parametrize("way", WAYS)
def test_children_of_a_missing_span_stay_under_a_marked_gap(make_app, way):
    app = make_app(way).send(span(3, 2, "t", 2, 3, tool_attributes()), span(1, None, "job", 0, 9))
    assert outline(app.report()) == ["workflow job", "  step (missing span)", "    tool search"]
    assert app.report()["children"][0]["data"]["gap"] is True
    assert_outputs_agree(app)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("remote", [True, False])
def test_turns_under_one_parent_that_never_arrives_share_a_report(make_app, way, remote):
    app = make_app(way)
    for number in (1, 2):
        app.send(span(number, 99, "c", number * 10, number * 10 + 5, chat_attributes(5, 1), remote=remote))
        assert len(nodes(app.report(), "chat")) == number
    app.provider.shutdown()
    assert app.disk.report()["data"]["outcome"] == ("ok" if remote else "incomplete")
    assert_outputs_agree(app.disk)


def test_cycles_and_backward_times_do_not_hang(app):
    app.send(
        span(1, 1, "own parent", 0, 5, agent_attributes()),
        span(2, 3, "a", 9, 1, tool_attributes()),
        span(3, 2, "b", 1, 4),
    )
    report = app.report()
    assert len(nodes(report)) == 4
    assert nodes(report, "tool")[0]["durationMs"] == 0


@pytest.mark.parametrize("flush_between", [True, False])
def test_two_runs_with_the_same_ids_are_two_runs(app, flush_between):
    state = random.getstate()
    for tokens in (10, 20):
        random.seed(0)
        start = 10**18 + tokens * 10**3
        root = app.tracer.start_span("a", attributes=agent_attributes(), start_time=start)
        context = trace.set_span_in_context(root)
        app.tracer.start_span("c", context, attributes=chat_attributes(tokens, 1), start_time=start + 1).end(
            start + 2
        )
        root.end(start + 3)
        if flush_between:
            app.provider.force_flush()
    random.setstate(state)
    first, second = app.reports()
    assert second["runId"] == first["runId"] + "-2"
    assert [report["data"]["promptTokens"] for report in (first, second)] == [10, 20]
    assert_outputs_agree(app)


def test_concurrent_runs_stay_apart(app):
    def in_thread(number):
        with (
            app.span("a", agent_attributes(f"agent{number}")),
            app.span("t", tool_attributes(f"tool{number}")),
        ):
            pass

    async def in_task(number):
        with app.span("a", agent_attributes(f"agent{number}")):
            await asyncio.sleep(0)
            with app.span("t", tool_attributes(f"tool{number}")):
                await asyncio.sleep(0)

    async def gather():
        await asyncio.gather(*map(in_task, range(20, 40)))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(in_thread, range(20)))
    asyncio.run(gather())
    found = {(report["name"], *(tool["name"] for tool in nodes(report, "tool"))) for report in app.reports()}
    assert found == {(f"agent{number}", f"tool{number}") for number in range(40)}


def test_attributes_keep_their_name_and_type_and_never_replace_ours(app):
    theirs = {"rowCount": 3, "tags": ("a", "b"), "model": "theirs", "agent_report.meta.tenant": "acme"}
    data = app.send(span(1, None, "c", 0, 1, chat_attributes(5, 1) | theirs)).report()["children"][0]["data"]
    assert (data["rowCount"], data["tags"], data["tenant"]) == (3, ["a", "b"], "acme")
    assert (data["model"], data["attr.model"]) == ("m", "theirs")


def test_values_that_json_cannot_hold_become_text(app):
    odd = {
        "nan": float("nan"),
        "huge": 2**70,
        "exact": 107505301260286111,
        "half": "a\ud83d",
        "raw": b"\xff\x00",
    }
    app.send(
        span(1, None, "t\ud83d", 0, 1, tool_attributes("t", result='{"id": 123456789012345678901234}') | odd)
    )
    app.provider.force_flush()
    text = next(app.path.glob("*/report.json")).read_text("utf-8")
    data = json.loads(text, parse_constant=pytest.fail)["children"][0]["data"]
    assert {key: data[key] for key in odd} == {
        "nan": "NaN",
        "huge": str(2**70),
        "exact": 107505301260286111,
        "half": "a\ufffd",
        "raw": "[2 bytes]",
    }
    assert data["output"] == {"id": "123456789012345678901234"}


def test_an_open_step_is_running_and_then_finished(app):
    with app.span("a", agent_attributes()), app.span("t", tool_attributes("slow", {"n": 1})):
        report = app.report()
        tool = nodes(report, "tool")[0]
        assert (report["data"]["state"], report["data"]["focus"]) == ("running", tool["id"])
        assert (tool["data"]["state"], tool["data"]["input"], "endedAt" in tool) == (
            "running",
            {"n": 1},
            False,
        )
        assert app.records() == []
    assert app.report()["data"]["outcome"] == "ok"
    assert len(app.records()) == 1


def test_a_span_that_never_ends_is_interrupted_at_shutdown(app):
    abandoned = app.tracer.start_span("stream", attributes=chat_attributes())
    app.provider.shutdown()
    report = app.disk.report()
    assert [node["data"]["state"] for node in nodes(report)] == ["interrupted", "interrupted"]
    abandoned.end()
