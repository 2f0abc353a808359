"""Turn OpenTelemetry agent traces into local HTML, JSON and JSONL reports."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .model.prices import Price as Price
    from .sdk.exporter import ReportExporter as ReportExporter
    from .sdk.install import install as install
    from .sdk.logs import ReportLogProcessor as ReportLogProcessor
    from .sdk.processor import ReportProcessor as ReportProcessor

# Names load on first use, so that the command does not pay for the SDK, nor an application for the command.
_MODULES = {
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
