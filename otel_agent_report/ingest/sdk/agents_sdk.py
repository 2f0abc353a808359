"""What it takes to trace the OpenAI Agents SDK and leave its own processors as the program has them."""

import atexit
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, cast

from ..._patches import around

MODULE = "agents.tracing.provider"  # Many programs have an `agents` of their own.


@contextmanager
def keep_processor() -> Iterator[None]:
    """Keep the processor that is added next when the program replaces the SDK's, as to stop its upload."""
    tracing = sys.modules["agents"].tracing
    provider, ours = tracing.get_trace_provider(), list[object]()

    @around(provider, "register_processor")
    def register_ours(register: Any, processor: object) -> None:
        del provider.register_processor
        ours.append(processor)
        register(processor)

    def others(processors: Any) -> list[object]:
        return [each for each in processors if each not in ours]

    def announce(method: str, event: str, *, is_started: bool) -> None:
        @around(tracing.traces.ReattachedTrace, method)
        def tell_ours(original: Any, trace: Any, *args: Any, **named: Any) -> Any:
            for processor in ours if trace._started == is_started else ():
                with suppress(Exception):
                    getattr(processor, event)(trace)
            return original(trace, *args, **named)

    around(provider, "set_processors")(lambda replace, given: replace(others(given) + ours))
    # The SDK tells no processor of a run that resumes after an approval, so its steps would be lost.
    if hasattr(tracing.traces, "ReattachedTrace"):
        announce("start", "on_trace_start", is_started=False)
        announce("finish", "on_trace_end", is_started=True)
    try:
        yield
    finally:
        vars(provider).pop("register_processor", None)
        del provider.set_processors
        provider.set_processors(others(provider._multi_processor._processors))
        ours.clear()


def prepare(tell: Callable[[str], None]) -> None:
    mark_approvals()

    @atexit.register
    def tell_if_tracing_is_off() -> None:
        if getattr(sys.modules["agents"].tracing.get_trace_provider(), "_disabled", False):
            tell(
                "the program has turned off the Agents SDK's tracing, so its agents and tools are missing. "
                "To stop only the upload, call agents.set_trace_processors([]) instead."
            )


@cache
def mark_approvals() -> None:
    """Mark each tool call that ends to await approval. Its span is that of a tool that returned None."""
    from opentelemetry.trace import get_current_span

    agents = sys.modules["agents"]

    def mark() -> None:
        with suppress(AttributeError):
            call, span = agents.get_current_span().span_data, cast(Any, get_current_span())
            if call.type == "function" and call.name in span.name:  # If untraced, another span is current.
                span.set_attribute("agent_report.tool.awaits_approval", True)

    with suppress(AttributeError):  # A release with no approvals.
        approval = agents.ToolApprovalItem

        @around(agents.FunctionToolResult, "__init__")
        def of_function(initialize: Any, result: Any, *args: Any, **named: Any) -> None:
            initialize(result, *args, **named)
            if isinstance(named.get("run_item"), approval):
                mark()

        @around(agents.run_internal.tool_actions, "resolve_approval_status")
        async def of_other_tool(resolve: Any, *args: Any, **named: Any) -> Any:
            match resolved := await resolve(*args, **named):
                case (None, approval()):
                    mark()
            return resolved
