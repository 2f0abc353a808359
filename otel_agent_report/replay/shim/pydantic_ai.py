"""Standing in for pydantic-ai's tools. Every toolset of an agent is reached through a CombinedToolset."""

from typing import Any

from . import functions
from .link import Link, patch
from .results import recorded_result

_RETRY_ADVICE = "\n\nFix the errors and try again."  # Which some releases add to a ModelRetry's message.


def patch_tools(pydantic_ai: Any) -> None:
    async def get_tools(server: Link, original: Any, toolset: Any, *args: Any, **named: Any) -> Any:
        tools = await original(toolset, *args, **named)
        for name, tool in tools.items():
            # The program runs an external tool itself. An output function's result has a class that we lack.
            processor = getattr(tool.toolset, "processors", {}).get(name)
            if tool.tool_def.kind != "external" and not getattr(processor, "_function_schema", None):
                server.trusted.add(name)
        return tools

    async def call_tool(
        server: Link, original: Any, toolset: Any, name: str, tool_args: Any, ctx: Any, tool: Any
    ) -> Any:
        if tool.tool_def.kind == "output" or server.is_live(called := ctx.tool_name or name):
            return await original(toolset, name, tool_args, ctx, tool)
        result = recorded_result(server, called, ctx.tool_call_id, tool_args)
        if result.error is None:
            return result.text if result.was_sent else result.value
        kind = (result.error_type or "").rpartition(".")[2]
        if kind in ("ToolFailed", "ToolFailedError"):
            raise pydantic_ai.ToolFailed(result.text or result.error)
        if kind in ("ModelRetry", "ToolRetryError") or (result.was_sent and not kind):
            raise pydantic_ai.ModelRetry(result.text.removesuffix(_RETRY_ADVICE) or result.error)
        raise result.exception()

    functions.watch(pydantic_ai.Tool, lambda tool: functions.declare(tool.name, tool.function))
    patch(pydantic_ai.toolsets.CombinedToolset, "call_tool", call_tool)
    patch(pydantic_ai.toolsets.CombinedToolset, "get_tools", get_tools)
    patch(pydantic_ai._output.OutputToolset, "get_tools", get_tools)
