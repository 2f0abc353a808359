"""A user's program, which mypy checks and nothing runs. An ignore that is not needed is an error too."""

from collections.abc import AsyncIterator, Iterator
from typing import assert_type

from otel_agent_report import (
    Budget,
    Chat,
    Tool,
    agent,
    chat,
    current_tool,
    loop,
    meta,
    parallel,
    tool,
    workflow,
)


@tool
def bare(city: str) -> int:
    current_tool().fail("why")
    return 1


@agent("named")
async def named(city: str, *, days: int = 1) -> list[str]:
    return []


class Shop:
    @workflow(budget={"max_tokens": 5})
    def method(self, n: int) -> Iterator[int]:
        yield n

    @chat
    async def words(self) -> AsyncIterator[str]:
        yield ""


async def main(chunks: Iterator[bytes], later: AsyncIterator[float]) -> int:
    assert_type(bare("Oslo"), int)
    assert_type(await named("Oslo", days=2), list[str])
    assert_type(Shop().method(1), Iterator[int])
    assert_type(Shop().words(), AsyncIterator[str])
    bare(3)  # type: ignore[arg-type]
    await named("Oslo", weeks=1)  # type: ignore[call-arg]
    workflow("w", budget={"tokens": 5})  # type: ignore[call-overload]

    with workflow("w", session_id="s", budget=Budget(max_cost_usd=0.5)), parallel() as group:
        meta(rows=3)
        assert_type(group.bind(bare)("Oslo"), int)
    with loop("turns", max_iterations=3) as turns:
        for turn in turns:
            assert_type(turn, int)
    async with chat("m", messages=[], temperature=0.2) as call:
        assert_type(call, Chat)
        assert_type(call.response({"a": 1}), dict[str, int])
        assert_type(next(call.stream(chunks)), bytes)
        assert_type(await anext(call.stream(later)), float)
    with tool("t", {"a": 1}, call_id="c") as step:
        assert_type(step, Tool)
        return step.result(1)  # No helper swallows an exception, so no return is missing after this.
