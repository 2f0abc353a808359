"""A user's test suite, which test_pytest_plugin.py runs."""

import asyncio
import unittest
from concurrent.futures import ThreadPoolExecutor

import pytest

from otel_agent_report import Price, agent, chat, evaluation, install, tool

install(prices={"m": Price.per_1m(input=1000, output=0)}, redact=lambda field, text: text.replace("Ann", "X"))


def ask(model="m"):
    with chat(model, "I am Ann") as call:
        call.usage(10, 0)


def use(*names):
    for name in names:
        tool(name)(abs)(1)


@pytest.fixture
def prepared():
    with agent("in a fixture"):
        use("prepare")
        yield


@pytest.fixture
def breaks_afterwards():
    yield
    raise OSError("cannot clean up")


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def shared_task(anyio_backend):
    yield  # While this lasts, anyio runs every test in the task that it made for the fixture.


def test_figures_are_current(prepared, agent_run):
    assert (agent_run.tool_names, agent_run.tokens) == (["prepare"], None)
    ask()
    use("b", "a")
    with evaluation():
        ask("unpriced")
        use("judge's")
    assert (agent_run.tool_names, agent_run.tokens, agent_run.cost_usd) == (["prepare", "b", "a"], 10, 0.01)
    ask("unpriced")
    assert (agent_run.tokens, agent_run.cost_usd, agent_run.run.chat_calls) == (20, None, 3)


def test_wrong_order(agent_run):
    ask()
    use("refund", "check")
    assert agent_run.tool_names == ["check", "refund"]


def test_no_agent_step(agent_run):
    with pytest.raises(LookupError):
        agent_run.run  # noqa: B018


def test_without_the_fixture():
    with ThreadPoolExecutor() as pool:  # Its threads do not get the test's context from Python.
        list(pool.map(use, ("one", "two")))


@pytest.mark.anyio
@pytest.mark.parametrize("number", [1, 2])
async def test_async(shared_task, agent_run, number):
    await asyncio.gather(asyncio.to_thread(use, f"tool {number}"))
    assert agent_run.tool_names == [f"tool {number}"]


class TestUnittest(unittest.IsolatedAsyncioTestCase):
    async def test_isolated(self):
        use("one", "two")


def test_skipped():
    use("one")
    pytest.skip()


@pytest.mark.xfail
def test_expected_failure():
    use("one")
    raise AssertionError


def test_teardown_fails(breaks_afterwards):
    use("one")
