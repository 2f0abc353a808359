"""Turn OpenTelemetry agent traces into local HTML, JSON and JSONL reports.

Under `run` this is imported before pytest, which would warn of that without PYTEST_DONT_REWRITE.
"""

from typing import TYPE_CHECKING

from ._lazy import export_lazily

if TYPE_CHECKING:
    from .helpers.base import meta as meta
    from .helpers.chats import Chat as Chat
    from .helpers.chats import chat as chat
    from .helpers.chats import current_chat as current_chat
    from .helpers.containers import Agent as Agent
    from .helpers.containers import Budget as Budget
    from .helpers.containers import Loop as Loop
    from .helpers.containers import Parallel as Parallel
    from .helpers.containers import Workflow as Workflow
    from .helpers.containers import agent as agent
    from .helpers.containers import loop as loop
    from .helpers.containers import parallel as parallel
    from .helpers.containers import workflow as workflow
    from .helpers.evaluations import Evaluation as Evaluation
    from .helpers.evaluations import evaluation as evaluation
    from .helpers.tools import Tool as Tool
    from .helpers.tools import current_tool as current_tool
    from .helpers.tools import tool as tool
    from .ingest.sdk.exporter import ReportExporter as ReportExporter
    from .ingest.sdk.install import install as install
    from .ingest.sdk.logs import ReportLogProcessor as ReportLogProcessor
    from .ingest.sdk.processor import ReportProcessor as ReportProcessor
    from .load.messages import Message as Message
    from .load.nodes import AgentNode as AgentNode
    from .load.nodes import ChatNode as ChatNode
    from .load.nodes import LoopNode as LoopNode
    from .load.nodes import Node as Node
    from .load.nodes import Run as Run
    from .load.nodes import ToolNode as ToolNode
    from .load.nodes import WorkflowNode as WorkflowNode
    from .load.runs import load_run as load_run
    from .load.runs import load_runs as load_runs
    from .prices import Price as Price
    from .replay.in_process import ReplayError as ReplayError
    from .replay.in_process import replay as replay
    from .replay.playback import Replay as Replay
    from .scores import score as score

# Names load on first use, so that the command does not pay for the SDK, nor an application for the command.
_EXPORTS = {
    ".helpers.base": "meta",
    ".helpers.chats": "Chat chat current_chat",
    ".helpers.containers": "Agent Budget Loop Parallel Workflow agent loop parallel workflow",
    ".helpers.evaluations": "Evaluation evaluation",
    ".helpers.tools": "Tool current_tool tool",
    ".ingest.sdk.exporter": "ReportExporter",
    ".ingest.sdk.install": "install",
    ".ingest.sdk.logs": "ReportLogProcessor",
    ".ingest.sdk.processor": "ReportProcessor",
    ".load.messages": "Message",
    ".load.nodes": "AgentNode ChatNode LoopNode Node Run ToolNode WorkflowNode",
    ".load.runs": "load_run load_runs",
    ".prices": "Price",
    ".replay.in_process": "ReplayError replay",
    ".replay.playback": "Replay",
    ".scores": "score",
}
export_lazily(__name__, _EXPORTS)
