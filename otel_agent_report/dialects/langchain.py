"""What LangChain's runs mean, whichever instrumentation turned them into spans."""

from typing import Any

from ..content.payloads import read_payload, tool_message
from .reading import Reading

_STOCK_NODES = ("agent", "model", "tools", "call_model", "__start__")
_BOOKKEEPING = ("langgraph_", "ls_", "lc_", "checkpoint_", "LANGSMITH_", "LANGCHAIN_")


def read_chain(reading: Reading, name: str, metadata: dict[str, Any]) -> None:
    """Tell a graph from its nodes, and the user's nodes from the framework's."""
    node = metadata.get("langgraph_node")
    reading.session = reading.session or metadata.get("thread_id")
    if name == node:
        reading.kind, reading.plumbing = "step", name in _STOCK_NODES or "Middleware" in name
    elif name in (metadata.get("lc_agent_name"), "AgentExecutor", "LangGraph") or (
        node is None and metadata.get("ls_integration") == "langgraph"
    ):
        reading.kind = "agent"
    elif node is not None or name.startswith("Runnable") or name.endswith(("Parser", "Template")):
        reading.kind, reading.plumbing = "step", True


def without_bookkeeping(metadata: dict[str, Any]) -> dict[str, Any]:
    """The metadata that the application gave, without what LangChain adds to every run."""
    return {key: value for key, value in metadata.items() if not key.startswith(_BOOKKEEPING)}


def read_tool(reading: Reading, metadata: dict[str, Any]) -> None:
    """Take a tool's result out of its ToolMessage."""
    if (message := tool_message(read_payload(reading.output))) is not None:
        reading.output, reading.call_id = message["content"], reading.call_id or message["tool_call_id"]
        reading.failed = reading.failed or message.get("status") == "error"
    reading.call_id = reading.call_id or metadata.get("lc_tool_call_id")
