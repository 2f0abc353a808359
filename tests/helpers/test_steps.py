"""The helpers as context managers."""

import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF
from support import assert_outputs_agree, nodes, outline

from otel_agent_report import Budget, agent, chat, loop, meta, parallel, tool, workflow


def only(app, kind):
    (node,) = nodes(app.report(), kind)
    return node


def test_every_kind_makes_its_node(app):
    with workflow("trip", "Plan it", session_id=7, budget=Budget(max_tokens=10)) as run:
        meta(tenant="acme")
        with parallel("both"), agent("planner"), loop("turns", 3) as turns:
            for _ in turns:
                with chat("m", "Hello") as call:
                    call.response("Hi")
                    call.usage(20, 5, cached_tokens=8)
                    call.cost(0.5)
                    call.attempts(3)
                with tool("search", {"q": "x"}, call_id="c1") as step:
                    step.result({"hits": 2})
                    step.cost(0.25)
                break
        run.result("Done")
    report = app.report()
    assert [line.strip() for line in outline(report)] == [
        *("workflow trip", "parallel both", "agent planner", "loop turns", "chat m", "tool search")
    ]
    expected = {"sessionId": "7", "exceeded": True, "tokens": 25, "cachedTokens": 8, "costUsd": 0.75}
    assert report["data"].items() >= (expected | {"input": "Plan it", "output": "Done"}).items()
    assert only(app, "chat")["data"]["attempts"] == 3
    assert (
        only(app, "tool")["data"].items()
        >= {"input": {"q": "x"}, "output": {"hits": 2}, "callId": "c1"}.items()
    )
    assert [record["meta"] for record in app.records()] == [{"tenant": "acme"}] * 2
    assert not [key for node in nodes(report) for key in node["data"] if "." in key]
    assert_outputs_agree(app)


def test_open_steps_are_recognised(app):
    with (
        workflow("w", budget={"max_chat_calls": 2}),
        loop("l", 4) as turns,
        chat("m", "Hi"),
        tool("t", {"a": 1}),
    ):
        next(iter(turns))
        found = nodes(app.report())
    assert [(node["kind"], node["data"]["state"]) for node in found] == [
        (kind, "running") for kind in ("workflow", "loop", "chat", "tool")
    ]
    assert (found[1]["data"]["iterations"], found[3]["data"]["input"]) == (1, {"a": 1})


@pytest.mark.parametrize("in_block", [True, False])
@pytest.mark.parametrize(
    ("limit", "stop_at", "iterations", "exhausted"),
    [(3, 0, 1, False), (3, 2, 3, False), (3, None, 3, True), (None, 4, 5, False), (0, None, 0, True)],
)
def test_a_loop_is_exhausted_only_when_it_ran_out(app, in_block, limit, stop_at, iterations, exhausted):
    def go(turns):
        for index in turns:
            if index == stop_at:
                break

    turns = loop("turns", max_iterations=limit)
    if in_block:
        with turns:
            go(turns)
    else:
        go(turns)
    data = only(app, "loop")["data"]
    assert (data["iterations"], data["exhausted"], data.get("maxIterations")) == (
        iterations,
        exhausted,
        limit,
    )
    assert (turns.iterations, turns.exhausted, data.get("state")) == (iterations, exhausted, None)


def test_a_tool_fails_with_or_without_raising(app):
    with agent("a"):
        with tool("soft") as step:
            step.fail("no such city")
        with pytest.raises(KeyError), tool("hard"):
            raise KeyError("city")
    soft, hard = nodes(app.report(), "tool")
    assert (soft["error"], soft["data"]["isError"]) == ("no such city", True)
    assert hard["error"] == "KeyError: 'city'"
    assert "test_steps.py" in hard["data"]["stackTrace"]
    assert app.report()["data"]["outcome"] == "recovered"


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (KeyboardInterrupt(), "cancelled"),
        (asyncio.CancelledError(), "cancelled"),
        (SystemExit(0), "ok"),
        (SystemExit(3), "failed"),
    ],
)
def test_how_a_block_was_left(app, error, outcome):
    with pytest.raises(type(error)) as caught, workflow("w"), tool("t"):
        raise error
    assert caught.value is error
    assert app.report()["data"]["outcome"] == outcome


def test_a_step_can_pause(app):
    with workflow("w"), tool("approve") as step:
        step.pause()
    assert only(app, "tool")["data"]["state"] == "paused"


def test_tasks_and_bound_threads_join_a_parallel_step(app):
    async def in_task():
        async with tool("task"):
            await asyncio.sleep(0)

    async def main():
        async with parallel("all") as group:
            await asyncio.gather(in_task(), in_task())
            with ThreadPoolExecutor() as pool:
                assert list(pool.map(group.bind(tool("thread")(abs)), [-1, -2])) == [1, 2]

    asyncio.run(main())
    assert [child["name"] for child in only(app, "parallel")["children"]] == [
        "task",
        "task",
        "thread",
        "thread",
    ]


def test_a_generator_abandoned_inside_a_block_does_not_disturb_later_steps(app):
    def words():
        with tool("abandoned"):
            yield 1

    with workflow("first"):
        next(left := words())
    with workflow("second"):
        left.close()
        with tool("later"):
            pass
    assert [outline(report) for report in app.reports()] == [
        ["workflow first", "  tool abandoned"],
        ["workflow second", "  tool later"],
    ]


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def test_a_bound_coroutine_or_generator_runs_inside_its_step_and_does_not_end_it(app):
    async def later():
        await asyncio.sleep(0)
        tool("in coroutine")(abs)(1)

    def lazily():
        yield tool("in generator")(abs)(1)

    with parallel("all") as group, ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, group.bind(later)()).result()
        assert pool.submit(list, group.bind(lazily)()).result() == [1]
        assert group.span.is_recording()
    assert [child["name"] for child in only(app, "parallel")["children"]] == ["in coroutine", "in generator"]


@pytest.mark.parametrize("mistake", ["step.output =", "step.result =", "after its block", "no span is open"])
def test_a_value_that_is_lost_is_warned_of_once(app, notices_logged, mistake):
    for _ in range(2):
        with tool("t") as step:
            if mistake.startswith("step."):
                setattr(step, mistake[5:-2], 1)
        if mistake == "after its block":
            step.result(1)
        elif mistake == "no span is open":
            meta(rows=3)
    assert mistake in notices_logged.pop()


def test_meta_keeps_types_and_survives_content_off(make_app):
    app = make_app(content=False)
    with tool("t", "private words", tracer_provider=app.provider) as step:
        meta({"a.b": 1.5}, rows=3, tags=["x", "y"], nothing=None)
        step.meta(where={"k": True})
    assert only(app, "tool")["data"]["meta"] == {
        "a.b": 1.5,
        "rows": 3,
        "tags": ["x", "y"],
        "where": '{"k":true}',
    }
    assert b"private words" not in app.all_bytes()


def test_steps_inside_one_with_its_own_provider_use_it_too(app, make_app):
    other = make_app()
    with workflow("own", tracer_provider=other.provider), tool("inner"):
        pass
    with tool("global"):
        pass
    assert outline(other.report()) == ["workflow own", "  tool inner"]
    assert only(app, "tool")["name"] == "global"


@pytest.mark.parametrize("provider", [None, trace.NoOpTracerProvider(), TracerProvider(ALWAYS_OFF)])
def test_nothing_is_serialised_when_nothing_records(provider, monkeypatch):
    class Watched:
        def model_dump(self, **_):
            touched.append(self)

    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    touched, value, stream = [], Watched(), iter("ab")
    with workflow("w", value), loop("l", 2) as turns, chat("m", [value], tools=[value]) as call:
        meta(x=value)
        assert call.response(value) is tool(lambda given: given)(value) is value
        assert call.stream(stream) is stream
        assert (list(turns), turns.exhausted) == ([0, 1], True)
    assert touched == []


def test_faults_become_warnings(app, notices_logged):
    class Broken(SpanProcessor):
        def on_end(self, span):
            raise RuntimeError

    app.provider.add_span_processor(Broken())
    with pytest.raises(Unprintable), workflow("w", budget={"tokens": 5, "max_tool_calls": 0}), tool("t"):
        raise Unprintable
    assert (only(app, "tool")["status"], app.report()["data"]["exceeded"]) == ("error", True)
    assert "max_tokens" in notices_logged[0]
    notices_logged.clear()


def test_a_provider_set_after_decoration_is_used_and_the_helpers_need_only_the_api(tmp_path):
    program = """
import sys
from otel_agent_report import agent, chat, tool
add = tool("add")(lambda a, b: a + b)
assert add(1, 1) == 2
assert not [name for name in sys.modules if name.startswith(("opentelemetry.sdk", "openai", "pydantic"))]
from otel_agent_report import install
install()
add(2, b=3)
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    (path,) = tmp_path.glob("report/*/report.json")
    (call,) = nodes(json.loads(path.read_bytes()), "tool")
    assert (call["data"]["input"], call["data"]["output"]) == ({"a": 2, "b": 3}, 5)
