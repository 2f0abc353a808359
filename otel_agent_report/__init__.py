"""Turn OpenTelemetry agent traces into local HTML, JSON and JSONL reports."""

from typing import TYPE_CHECKING

from .model.lazy import load_on_use

if TYPE_CHECKING:
    from .helpers.chats import Chat as Chat
    from .helpers.chats import chat as chat
    from .helpers.chats import current_chat as current_chat
    from .helpers.step import meta as meta
    from .helpers.structure import Agent as Agent
    from .helpers.structure import Budget as Budget
    from .helpers.structure import Loop as Loop
    from .helpers.structure import Parallel as Parallel
    from .helpers.structure import Workflow as Workflow
    from .helpers.structure import agent as agent
    from .helpers.structure import loop as loop
    from .helpers.structure import parallel as parallel
    from .helpers.structure import workflow as workflow
    from .helpers.tools import Tool as Tool
    from .helpers.tools import current_tool as current_tool
    from .helpers.tools import tool as tool
    from .model.prices import Price as Price
    from .reading.messages import Message as Message
    from .reading.nodes import AgentNode as AgentNode
    from .reading.nodes import ChatNode as ChatNode
    from .reading.nodes import LoopNode as LoopNode
    from .reading.nodes import Node as Node
    from .reading.nodes import Run as Run
    from .reading.nodes import ToolNode as ToolNode
    from .reading.nodes import WorkflowNode as WorkflowNode
    from .reading.runs import load_run as load_run
    from .reading.runs import load_runs as load_runs
    from .sdk.exporter import ReportExporter as ReportExporter
    from .sdk.install import install as install
    from .sdk.logs import ReportLogProcessor as ReportLogProcessor
    from .sdk.processor import ReportProcessor as ReportProcessor

# Names load on first use, so that the command does not pay for the SDK, nor an application for the command.
_MODULES = {
    "AgentNode": ".reading.nodes",
    "ChatNode": ".reading.nodes",
    "LoopNode": ".reading.nodes",
    "Node": ".reading.nodes",
    "Run": ".reading.nodes",
    "ToolNode": ".reading.nodes",
    "WorkflowNode": ".reading.nodes",
    "Message": ".reading.messages",
    "load_run": ".reading.runs",
    "load_runs": ".reading.runs",
    "Price": ".model.prices",
    "ReportExporter": ".sdk.exporter",
    "ReportLogProcessor": ".sdk.logs",
    "ReportProcessor": ".sdk.processor",
    "install": ".sdk.install",
    "Chat": ".helpers.chats",
    "chat": ".helpers.chats",
    "current_chat": ".helpers.chats",
    "meta": ".helpers.step",
    "Agent": ".helpers.structure",
    "Budget": ".helpers.structure",
    "Loop": ".helpers.structure",
    "Parallel": ".helpers.structure",
    "Workflow": ".helpers.structure",
    "agent": ".helpers.structure",
    "loop": ".helpers.structure",
    "parallel": ".helpers.structure",
    "workflow": ".helpers.structure",
    "Tool": ".helpers.tools",
    "current_tool": ".helpers.tools",
    "tool": ".helpers.tools",
}

if not TYPE_CHECKING:
    __all__, __getattr__, __dir__ = load_on_use(globals(), _MODULES)
