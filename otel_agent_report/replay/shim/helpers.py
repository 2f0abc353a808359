"""Standing in for functions under our `@tool`, and stopping at the start of other tool steps."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, get_type_hints

from . import functions, link
from .link import Link, patch
from .results import Result, recorded_result


def patch_tool(module: Any) -> None:
    def enter(server: Link, original: Any, step: Any) -> Any:
        if not server.is_live(name := str(step._name)):
            server.ask("block", name=name)  # The body of a `with` cannot be skipped.
        return original(step)

    def declare(decorated: Any) -> None:
        if isinstance(decorated.template, module.Tool):
            link.covered.add(name := str(decorated.template._name or decorated.name))
            functions.declare(name, decorated.function)

    from ...helpers.decorators import Decorated

    functions.watch(Decorated, declare)
    module.Tool._stand_in = _stand_in
    patch(module.Tool, "__enter__", enter)


def patch_spans(sdk: Any) -> None:
    """Other tools are stopped at the reply before them, which the first tools of a run do not have."""

    def start_span(server: Link, original: Any, tracer: Any, name: str, *args: Any, **named: Any) -> Any:
        for tool in set(server.settings["first_tools"]) - link.covered - server.trusted:
            if tool in (name, str(name).rpartition(" ")[2], *(named.get("attributes") or {}).values()):
                server.ask("block", name=tool)
        return original(tracer, name, *args, **named)

    patch(sdk.Tracer, "start_span", start_span)


def _stand_in(step: Any, function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    import inspect

    from ...helpers.values import as_attribute

    if (server := link.current) is None or server.is_live(name := str(step._name)):
        return function(*args, **named)
    result = recorded_result(server, name, step._call_id, as_attribute(step._input))
    if result.error is not None:
        if result.value is None and result.error_type != "tool_error":
            raise result.exception()
        step.fail(result.error)
    kinds = (function, type(function).__call__, inspect.unwrap(function) if _is_in_event_loop() else None)
    items = result.value if isinstance(result.value, list) else [result.value_text] * bool(result.value_text)
    if any(map(inspect.isgeneratorfunction, kinds)):
        return (item for item in items)
    if any(map(inspect.isasyncgenfunction, kinds)):
        return _yielding(items)
    value = _as_declared(result, function)
    return _returning(value) if any(map(inspect.iscoroutinefunction, kinds)) else value


def _is_in_event_loop() -> bool:
    """Only there does a plain decorator around an async function hand on its coroutine."""
    return "asyncio" in sys.modules and sys.modules["asyncio"]._get_running_loop() is not None


def _as_declared(result: Result, function: Callable[..., Any]) -> Any:
    """The result was recorded as JSON, and the return annotation says what it had been."""
    with suppress(Exception):
        if (declared := get_type_hints(function).get("return")) in (str, str | None):
            return result.value if result.value is None else result.value_text
        if declared is not None:
            try:
                from pydantic import TypeAdapter
            except ImportError:
                return declared(**result.value) if hasattr(declared, "__dataclass_fields__") else result.value
            return TypeAdapter(declared).validate_python(result.value)
    return result.value


async def _returning(value: Any) -> Any:
    return value


async def _yielding(items: list[Any]) -> AsyncIterator[Any]:
    for item in items:
        yield item
