"""What LangChain's runs mean, whichever instrumentation turned them into spans."""

from typing import Any

from ..messages.payloads import read_payload, tool_message
from .base import ParsedSpan

_STOCK_NODES = ("agent", "model", "tools", "call_model", "__start__")
_BOOKKEEPING = ("langgraph_", "ls_", "lc_", "checkpoint_", "LANGSMITH_", "LANGCHAIN_")


def read_chain(parsed: ParsedSpan, name: str, metadata: dict[str, Any]) -> None:
    """Tell a graph from its nodes, and the user's nodes from the framework's."""
    node = metadata.get("langgraph_node")
    parsed.session = parsed.session or metadata.get("thread_id")
    if name == node:
        parsed.kind, parsed.plumbing = "step", name in _STOCK_NODES or "Middleware" in name
    elif name in (metadata.get("lc_agent_name"), "AgentExecutor", "LangGraph") or (
        node is None and metadata.get("ls_integration") == "langgraph"
    ):
        parsed.kind = "agent"
    elif node is not None or name.startswith("Runnable") or name.endswith(("Parser", "Template")):
        parsed.kind, parsed.plumbing = "step", True


def without_bookkeeping(metadata: dict[str, Any]) -> dict[str, Any]:
    """The metadata that the application gave, without what LangChain adds to every run."""
    return {key: value for key, value in metadata.items() if not key.startswith(_BOOKKEEPING)}


def read_tool(parsed: ParsedSpan, metadata: dict[str, Any]) -> None:
    """Take a tool's result out of its ToolMessage."""
    if (message := tool_message(read_payload(parsed.output))) is not None:
        parsed.output, parsed.call_id = message["content"], parsed.call_id or message["tool_call_id"]
        parsed.failed = parsed.failed or message.get("status") == "error"
    parsed.call_id = parsed.call_id or metadata.get("lc_tool_call_id")
