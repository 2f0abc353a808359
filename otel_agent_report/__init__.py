"""Turn OpenTelemetry agent traces into local HTML, JSON and JSONL reports."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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
}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_MODULES[name], __name__), name)
        return value

    def __dir__() -> list[str]:
        return __all__
