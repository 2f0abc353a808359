"""The helpers as decorators."""

import asyncio
import functools
import inspect
import random
import typing
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import trace
from support import nodes, outline

from otel_agent_report import agent, chat, current_chat, current_tool, loop, parallel, tool, workflow


def mark(name):
    with tool(name):
        pass


def calls(app):
    found = [node for report in app.reports() for node in nodes(report, "tool")]
    return [(node["name"], node["data"].get("input"), node["data"].get("output")) for node in found]


def forecast(city: str, days: int = 1) -> str:
    """The forecast."""


async def coroutine(city: str): ...


def generator(city: str):
    yield


async def async_generator(city: str):
    yield


@pytest.mark.parametrize("helper", [workflow, loop, parallel, agent, chat, tool])
@pytest.mark.parametrize("function", [forecast, coroutine, generator, async_generator])
def test_a_decorated_function_looks_the_same(helper, function):
    looks = (inspect.signature, inspect.getdoc, typing.get_type_hints, inspect.iscoroutinefunction)
    looks += (inspect.isgeneratorfunction, inspect.isasyncgenfunction, lambda each: each.__name__)
    for decorated in (helper(function), helper()(function), helper("name")(function)):
        assert [look(decorated) for look in looks] == [look(function) for look in looks]


def test_methods_and_other_callables(app):
    class Shop:
        @tool
        def method(self, a, *rest, **named):
            return a

        @tool
        @classmethod
        def outer(cls, a):
            return a

        @staticmethod
        @tool("renamed", omit=["db"])
        def static(a, db):
            return a

        async def __call__(self, a):
            return a

    assert [Shop().method(1, 2, x=3), Shop.outer(4), Shop().static(5, "db")] == [1, 4, 5]
    assert asyncio.run(tool(Shop())(6)) == 6
    assert tool(functools.partial(divmod, 7))(2) == (3, 1)
    assert calls(app) == [
        ("method", {"a": 1, "rest": [2], "x": 3}, 1),
        ("outer", {"a": 4}, 4),
        ("renamed", {"a": 5}, 5),
        ("Shop", {"a": 6}, 6),
        ("divmod", {"y": 2}, [3, 1]),
    ]


def test_a_call_with_wrong_arguments_raises_its_own_error(app):
    with pytest.raises(TypeError, match="forecast"):
        tool(forecast)(town="Oslo")
    assert app.report()["data"]["toolErrors"] == 1


def test_a_function_reaches_its_own_step(app):
    @workflow
    def job(session_id):
        ask("Hi")
        search()

    @chat("m")
    def ask(question):
        current_chat().usage(3, 4)
        return "Hello"

    @tool
    def search():
        current_tool().fail("nothing found")

    current_tool().fail("outside a tool this does nothing")
    job("s1")
    expected = {"sessionId": "s1", "tokens": 7, "toolErrors": 1, "firstMessage": "Hi", "lastReply": "Hello"}
    assert app.report()["data"].items() >= expected.items()


def test_one_function_under_threads_and_tasks(app):
    dice = random.Random(1)

    @tool
    async def double(n):
        await asyncio.sleep(dice.random() / 200)
        return 2 * n

    @agent
    async def job(n):
        return await asyncio.gather(double(n), double(n + 1))

    async def several(first):
        await asyncio.gather(*(job(n) for n in range(first, first + 10, 2)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda first: asyncio.run(several(first)), range(0, 40, 10)))
    reports = app.reports()
    assert len(reports) == 20
    for (run,) in (nodes(report, "agent") for report in reports):
        n = run["data"]["input"]["n"]
        assert (
            [child["data"]["output"] for child in run["children"]]
            == run["data"]["output"]
            == [2 * n, 2 * n + 2]
        )


def test_a_cancelled_task_is_a_state(app):
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(tool("slow")(asyncio.sleep)(60), 0.01))
    (call,) = nodes(app.report(), "tool")
    assert (call["status"], call["data"]["state"]) == ("ok", "cancelled")


def logged(function):
    """An ordinary decorator, which hides the kind of function behind it."""
    return functools.wraps(function)(lambda *args: function(*args))


def fails_lazily():
    yield mark("inside")
    raise KeyError


async def fails_later():
    await asyncio.sleep(0)
    list(fails_lazily())


async def fails_in_a_stream():
    for item in fails_lazily():
        yield item


async def returns_a_stream():
    return fails_in_a_stream()


def starts_a_task():
    return asyncio.ensure_future(fails_later())


@pytest.mark.parametrize(
    "function", [fails_lazily, fails_later, fails_in_a_stream, returns_a_stream, starts_a_task]
)
def test_a_step_lasts_as_long_as_the_work_that_its_function_returns(app, function):
    async def main():
        work = workflow("w")(logged(function))()
        work = await work if inspect.isawaitable(work) else work
        return [item async for item in work] if inspect.isasyncgen(work) else list(work)

    with pytest.raises(KeyError):
        asyncio.run(main())
    assert outline(app.report()) == ["workflow w !", "  tool inside"]


def test_a_returned_generator_that_nobody_starts_is_cancelled(app):
    tool(logged(fails_lazily))()
    assert nodes(app.report(), "tool")[0]["data"]["state"] == "cancelled"


def test_a_cached_function_keeps_its_methods(app):
    cached = tool(functools.lru_cache(abs))
    assert (cached(-1), cached(-1), cached.cache_info().hits) == (1, 1, 1)
    cached.cache_clear()
    assert cached.cache_info().currsize == 0


@pytest.mark.parametrize("helper", [tool, tool("named"), chat])
@pytest.mark.parametrize(
    "thing", [ThreadPoolExecutor, property(forecast), functools.cached_property(forecast)]
)
def test_what_cannot_stay_usable_is_refused_when_it_is_decorated(helper, thing):
    with pytest.raises(TypeError, match=r"decorate its methods|directly on the function"):
        helper(thing)


NOT_LEAKED = [
    "workflow w",
    "  agent speak",
    "    parallel held",
    "      tool inside",
    "  tool between",
    "  tool between",
]


def test_a_generators_context_stays_inside_it_on_any_thread(app, caplog):
    @agent
    def speak():
        with parallel("held"):
            yield "a"
            mark("inside")
        yield "b"

    with workflow("w"), ThreadPoolExecutor(1) as pool:
        words = speak()
        assert next(words) == "a"
        mark("between")
        assert pool.submit(next, words).result() == "b"
        assert not pool.submit(trace.get_current_span).result().is_recording()
        mark("between")
        assert list(words) == []
    assert outline(app.report()) == NOT_LEAKED
    assert nodes(app.report(), "agent")[0]["data"]["output"] == "ab"
    assert caplog.records == []


def test_an_async_generators_context_stays_inside_it(app):
    @agent
    async def speak():
        async with parallel("held"):
            yield "a"
            await asyncio.sleep(0)
            mark("inside")
        yield "b"

    async def main():
        with workflow("w"):
            async for _ in speak():
                mark("between")

    asyncio.run(main())
    assert outline(app.report()) == NOT_LEAKED


def drive(make, moves):
    """What a generator answers to each move, and what it did inside."""

    async def go():
        generator = make(log)
        is_async = inspect.isasyncgen(generator)
        for move, *given in moves:
            try:
                answer = getattr(generator, "a" * is_async + move)(*given)
                log.append(await answer if is_async else answer)
            except Exception as error:
                log.append(repr(error))
        await generator.aclose() if is_async else generator.close()

    log = []
    asyncio.run(go())
    return log


def echo(log):
    try:
        for n in range(3):
            try:
                log.append((yield n))
            except KeyError:
                log.append("caught")
        return "result"
    finally:
        log.append("cleaned up")


async def async_echo(log):
    try:
        for n in range(3):
            try:
                log.append((yield n))
            except KeyError:
                log.append("caught")
    finally:
        await asyncio.sleep(0)
        log.append("cleaned up")


@pytest.mark.parametrize("function", [echo, async_echo])
@pytest.mark.parametrize("recording", [True, False])
def test_a_decorated_generator_answers_every_move_as_the_original(app, monkeypatch, function, recording):
    if not recording:
        monkeypatch.setattr(trace, "_TRACER_PROVIDER", None)
    dice = random.Random(2)
    for _ in range(40):
        choices = [("send", None), ("send", 5), ("throw", KeyError), ("throw", ValueError), ("close",)]
        moves = [("send", None), *dice.choices(choices, [4, 4, 3, 1, 1], k=dice.randrange(5))]
        assert drive(tool(function), moves) == drive(function, moves), moves
    assert len(app.spans()) == 40 * recording


def test_generators_left_early_are_cancelled_and_cleaned_up_once(app, caplog):
    async def main():
        await anext(kept := tool(async_echo)(log))
        return kept  # The event loop closes it as it shuts down.

    log = []
    next(tool(echo)(log))
    asyncio.run(main())
    assert (log, caplog.records) == (["cleaned up"] * 2, [])
    assert [nodes(report, "tool")[0]["data"]["state"] for report in app.reports()] == ["cancelled"] * 2


@pytest.mark.parametrize(
    ("tool_turns", "iterations", "exhausted"), [(0, 1, False), (2, 3, False), (3, 3, True)]
)
def test_a_decorated_loop_counts_its_model_calls(app, tool_turns, iterations, exhausted):
    @loop(max_iterations=3)
    def turns():
        for turn in range(3):
            with chat("m") as call:
                if turn == tool_turns:
                    return
                call.response({"role": "assistant", "tool_calls": [{"name": "search"}]})

    turns()
    data = nodes(app.report(), "loop")[0]["data"]
    assert (data["iterations"], data["exhausted"]) == (iterations, exhausted)


def test_a_decorated_loop_with_no_model_call_counts_its_yields(app):
    @loop(max_iterations=2)
    def attempts():
        yield from "ab"

    assert list(attempts()) == ["a", "b"]
    data = nodes(app.report(), "loop")[0]["data"]
    assert (data["iterations"], data["exhausted"]) == (2, True)
