"""Standing in for the tools of LangChain and LangGraph."""

from functools import wraps
from typing import Any

from . import functions, link
from .link import Link, patch
from .results import recorded_result


def patch_tools(module: Any) -> None:
    base = module.BaseTool

    def cover(tool: Any) -> None:
        """Not a tool whose class has a way of its own to be called."""
        if all(getattr(type(tool), name) is getattr(base, name) for name in ("run", "arun", "invoke")):
            link.covered.add(vars(tool).get("name", ""))

    def declare(tool: Any) -> None:
        cover(tool)
        fields, methods = vars(tool), vars(type(tool))
        for function in (*map(fields.get, ("func", "coroutine")), *map(methods.get, ("_run", "_arun"))):
            functions.declare(fields.get("name", ""), function)

    def run(server: Link, original: Any, tool: Any, tool_input: Any, *args: Any, **named: Any) -> Any:
        cover(tool)
        if server.is_live(tool.name):
            return original(tool, tool_input, *args, **named)
        # A copy with another body, so that validation, callbacks and error handling stay the tool's own.
        copy, call_id = tool.model_copy(), named.get("tool_call_id")
        without_injected = getattr(tool, "_filter_injected_args", dict)
        given = without_injected(tool_input) if isinstance(tool_input, dict) else tool_input

        def body(*_: Any, **__: Any) -> Any:
            result = recorded_result(server, tool.name, call_id, given)
            if result.error is not None and result.error_type is None:
                copy.handle_tool_error = result.was_sent
                raise module.ToolException(result.text or result.error)
            if result.error is not None:
                raise result.exception()
            content = result.value if call_id is None else result.text
            return (content, None) if tool.response_format == "content_and_artifact" else content

        async def async_body(*_: Any, **__: Any) -> Any:
            return body()

        vars(copy).update(_run=body, _arun=async_body)
        return original(copy, tool_input, *args, **named)

    def attribute(server: Link, original: Any, tool: Any, name: str) -> Any:
        """A program may take the function out of a tool, and call that."""
        value = original(tool, name)
        if name not in ("func", "coroutine") or not callable(value) or server.is_live(tool.name):
            return value

        def function(*args: Any, **named: Any) -> Any:
            if link.current is not server:  # The program has kept it since that replay.
                return getattr(tool, name)(*args, **named)
            given = dict(zip(tool.args, args, strict=False)) | named
            result = recorded_result(server, tool.name, None, given)
            if result.error is not None:
                raise result.exception()
            return result.value

        async def coroutine(*args: Any, **named: Any) -> Any:
            return function(*args, **named) if link.current is server else await function(*args, **named)

        return wraps(value)(function if name == "func" else coroutine)

    functions.watch(base, declare)
    patch(base, "__getattribute__", attribute)
    patch(base, "run", run)
    patch(base, "arun", run)
