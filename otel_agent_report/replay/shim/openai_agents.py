"""Standing in for the function tools, custom tools and MCP tools of the OpenAI Agents SDK."""

from copy import copy
from typing import Any

from . import functions
from .link import Link, patch
from .results import recorded_result


def patch_tools(agents: Any) -> None:
    kinds = (agents.FunctionTool, getattr(agents, "CustomTool", ()))

    def standing_in(server: Link, tool: Any) -> Any:
        server.trusted.add(tool.name)
        # A sub-agent runs, as its own tools come through here too.
        if getattr(tool, "_is_agent_tool", False) or server.is_live(tool.name):
            return tool

        async def invoke(context: Any, arguments: str) -> str:
            result = recorded_result(server, tool.name, context.tool_call_id, arguments)
            if result.error is not None and not (result.was_sent or result.text):
                raise result.exception()
            if result.error is not None and (span := agents.get_current_span()) is not None:
                span.set_error({"message": result.error, "data": None})
            return result.text

        stand_in = copy(tool)
        stand_in.on_invoke_tool = invoke
        return stand_in

    async def get_all_tools(server: Link, original: Any, agent: Any, *args: Any, **named: Any) -> list[Any]:
        for target in getattr(agent, "handoffs", ()):
            server.trusted.add(getattr(target, "tool_name", None) or agents.Handoff.default_tool_name(target))
        tools = await original(agent, *args, **named)
        return [standing_in(server, tool) if isinstance(tool, kinds) else tool for tool in tools]

    def declare(tool: Any) -> None:
        if hasattr(tool, "__wrapped__"):
            functions.declare(tool.name, tool.__wrapped__)

    functions.watch(agents.FunctionTool, declare)
    patch(agents.AgentBase, "get_all_tools", get_all_tools)
    # Its upload of traces would be refused, and tried again for seconds.
    patch(agents.tracing.processors.BackendSpanExporter, "_export_with_deadline", lambda *_, **__: None)
