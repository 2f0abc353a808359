"""A user's test suite whose workers outlive its tests, which test_pytest_plugin.py runs."""

import asyncio
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import baggage, context, trace

from otel_agent_report import agent, install, tool

install()
POOL = ThreadPoolExecutor(1)
POOL_WITH_BAGGAGE = ThreadPoolExecutor(1, initializer=lambda: context.attach(baggage.set_baggage("a", "b")))
RUNS, TASKS = [], []


def use(name):
    tool(name)(abs)(1)


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def thread_in_its_own_step():
    jobs = queue.Queue()

    @agent
    def work():
        while name := jobs.get():
            use(name)
            jobs.task_done()

    threading.Thread(target=work, daemon=True).start()
    return lambda name: (jobs.put(name), jobs.join())


@pytest.fixture(scope="session")
async def task_started_by_a_test(anyio_backend):
    jobs = asyncio.Queue()

    async def work():
        while True:
            use(await jobs.get())
            jobs.task_done()

    async def submit(name):
        if not TASKS:
            with agent("starter"):
                TASKS.append(asyncio.create_task(work()))
        jobs.put_nowait(name)
        await jobs.join()

    yield submit
    TASKS[0].cancel()


@pytest.mark.anyio
@pytest.mark.parametrize("number", [1, 2, 3])
async def test_workers(agent_run, thread_in_its_own_step, task_started_by_a_test, number):
    names = [f"{worker} {number}" for worker in ("pool", "baggage", "thread", "task")]
    POOL.submit(use, names[0]).result()
    POOL_WITH_BAGGAGE.submit(use, names[1]).result()
    thread_in_its_own_step(names[2])
    await task_started_by_a_test(names[3])
    assert agent_run.tool_names == names
    assert POOL_WITH_BAGGAGE.submit(baggage.get_baggage, "a").result() == "b"
    RUNS.append(agent_run)


def test_one_that_is_not_recorded_adds_to_no_other():
    POOL.submit(use, "stray").result()
    assert [len(run.tool_names) for run in RUNS] == [4, 4, 4]


def test_a_trace_that_the_test_continues_is_left_alone(agent_run):
    remote = trace.NonRecordingSpan(trace.SpanContext(1, 2, is_remote=True))
    with trace.use_span(remote):
        assert trace.get_current_span() is remote
