"""The steps that hold others: workflow, agent, parallel and loop."""

from collections.abc import Collection, Iterator
from itertools import count
from typing import Any, Self, TypedDict

from opentelemetry.trace import TracerProvider

from .._log import warn_once
from .base import guarded
from .decorators import Helper, helper_function


class Budget(TypedDict, total=False):
    """A workflow's limits. The report says which were exceeded; nothing is stopped."""

    max_tokens: int
    max_cost_usd: float
    max_chat_calls: int
    max_tool_calls: int
    max_duration_ms: float


class Workflow(Helper):
    """What `workflow()` gives."""

    _KIND, _OPERATION, _NAME_KEY = "workflow", "invoke_workflow", "gen_ai.workflow.name"
    _session_id: object = None
    _budget: Budget | None = None

    def _start_attributes(self) -> dict[str, Any]:
        session = None if self._session_id is None else str(self._session_id)
        attributes: dict[str, Any] = {"gen_ai.conversation.id": session}
        budget: Any = self._budget or {}
        for name, limit in (budget if isinstance(budget, dict) else {"": budget}).items():
            if name in Budget.__optional_keys__ and isinstance(limit, int | float | None):
                attributes[f"agent_report.budget.{name}"] = limit
            else:
                limits = ", ".join(Budget.__annotations__)
                warn_once(
                    "budget", f"a budget is a dict of numbers under {limits}; ignoring {name}={limit!r}"
                )
        return attributes

    def _called(self, name: str, arguments: dict[str, Any]) -> None:
        super()._called(name, arguments)
        if self._session_id is None and "session_id" not in self._omit:
            self._session_id = arguments.get("session_id")


class Agent(Helper):
    """What `agent()` gives."""

    _KIND, _OPERATION, _NAME_KEY = "agent", "invoke_agent", "gen_ai.agent.name"


class Parallel(Helper):
    """What `parallel()` gives."""

    _KIND = "parallel"


class Loop(Helper):
    """What `loop()` gives. Iterate over it as over `range(max_iterations)`."""

    _KIND = "loop"
    iterations = 0
    """How many iterations have begun."""
    exhausted = False
    """Whether the `for` ran out, rather than being left."""
    _limit: int | None = None
    _open = False
    _model_calls = 0
    _asked_for_tool = False
    _yield_count = 0

    def __enter__(self) -> Self:
        self._open, self.iterations, self.exhausted, self._model_calls = True, 0, False, 0
        return super().__enter__()

    def __iter__(self) -> Iterator[int]:
        return self._turns() if self._open else self._turns_as_a_step()

    def _turns(self) -> Iterator[int]:
        for index in count() if self._limit is None else range(self._limit):
            self.iterations += 1
            self._set("agent_report.loop.iterations", self.iterations)
            yield index
        self.exhausted = True

    def _turns_as_a_step(self) -> Iterator[int]:
        with self:
            try:
                yield from self._turns()
            except GeneratorExit:  # `break`, which is no cancellation.
                return
            finally:
                self._open = False

    def _start_attributes(self) -> dict[str, Any]:
        return {"agent_report.loop.max_iterations": self._limit}

    def _yielded(self, item: Any) -> None:
        self._yield_count += 1

    def _model_call_ended(self, asked_for_tool: bool) -> None:
        self._model_calls += 1
        self._asked_for_tool = asked_for_tool

    @guarded
    def _record_output(self, error: BaseException | None) -> None:
        iterations, exhausted = self.iterations, self.exhausted
        if not (iterations or exhausted):  # Nobody iterated over it, as in a decorated function.
            iterations = self._model_calls or self._yield_count
            if not iterations:
                return
            unfinished = error is None and (self._asked_for_tool or not self._model_calls)
            exhausted = unfinished and self._limit is not None and iterations >= self._limit
        self._set("agent_report.loop.iterations", iterations)
        self._set("agent_report.loop.exhausted", exhausted)


@helper_function
def workflow(
    name: str | None = None,
    input: object = None,
    *,
    session_id: object = None,
    budget: Budget | None = None,
    omit: Collection[str] = (),
    tracer_provider: TracerProvider | None = None,
) -> Workflow:
    """A whole job, with totals of its own. Runs with one *session_id* are turns of one conversation."""
    step = Workflow()
    step._session_id, step._budget = session_id, budget
    return step._take_arguments(name, omit, tracer_provider, input)


@helper_function
def agent(
    name: str | None = None,
    input: object = None,
    *,
    omit: Collection[str] = (),
    tracer_provider: TracerProvider | None = None,
) -> Agent:
    """One agent's work: its model calls and the tools that they ask for."""
    return Agent()._take_arguments(name, omit, tracer_provider, input)


@helper_function
def parallel(
    name: str | None = None, *, omit: Collection[str] = (), tracer_provider: TracerProvider | None = None
) -> Parallel:
    """Steps that run side by side. Tasks join it by themselves, and threads through `bind`."""
    return Parallel()._take_arguments(name, omit, tracer_provider)


@helper_function
def loop(
    name: str | None = None,
    max_iterations: int | None = None,
    *,
    omit: Collection[str] = (),
    tracer_provider: TracerProvider | None = None,
) -> Loop:
    """A loop that knows whether it ran out: `with loop("turns", 5) as turns: for _ in turns: ...`."""
    step = Loop()
    step._limit = max_iterations
    return step._take_arguments(name, omit, tracer_provider)
