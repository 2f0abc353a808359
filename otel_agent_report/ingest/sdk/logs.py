"""Content that instrumentations send as log records rather than on their spans."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Unpack

from opentelemetry.trace import get_current_span

from ..._log import describe, warn_once
from ...model.scores import RESPONSE_ID
from ...model.span import Log
from ...options import OptionArguments, resolve_options
from ...recorder.flush_mode import FlushMode
from .exporter import ReportExporter
from .processor import ReportProcessor
from .writer import Writer


def logs_module(name: str) -> Any:
    """The logs API and SDK lost their underscore in 1.46, where the old name warns."""
    try:
        return import_module(name)
    except ImportError:
        return import_module(name.replace(".logs", "._logs"))


_export = logs_module("opentelemetry.sdk.logs.export")
_Processor: Any = logs_module("opentelemetry.sdk.logs").LogRecordProcessor
_Exporter: Any = getattr(_export, "LogRecordExporter", None) or _export.LogExporter


def _put(writer: Writer, item: Any) -> None:
    try:
        record = item.log_record
        attributes = record.attributes or {}
        if record.trace_id and record.span_id:
            if not (record.trace_flags.sampled or get_current_span().is_recording()):
                return
            ids = f"{record.trace_id:032x}", f"{record.span_id:016x}"
        elif RESPONSE_ID in attributes:
            ids = "", ""
        else:
            return
        name = getattr(record, "event_name", None) or attributes.get("event.name")
        if not name and "exception.type" in attributes:
            name = "exception"
        if name:  # The application's other log lines are none of our business.
            time_ns = int(record.timestamp or record.observed_timestamp or 0)
            writer.put_log(Log(*ids, str(name), time_ns, record.body, dict(attributes)))
    except Exception as error:
        warn_once("log hook", f"a log record could not be queued ({describe(error)})")


class ReportLogProcessor(_Processor):  # type: ignore[misc]
    """Joins log records to their spans; add it with `logger_provider.add_log_record_processor`.

    *reports* is the processor or exporter that gets the spans; its options, masking included, apply.
    """

    def __init__(self, reports: ReportProcessor | ReportExporter) -> None:
        if not isinstance(reports, ReportProcessor | ReportExporter):
            raise TypeError(
                "ReportLogProcessor takes the ReportProcessor or ReportExporter that gets the spans"
            )
        self._writer = reports.writer

    def on_emit(self, log_record: Any) -> None:
        _put(self._writer, log_record)

    emit = on_emit  # Its name up to SDK 1.34.

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return self._writer.closed or self._writer.flush(FlushMode.FLUSH, timeout_millis / 1000)

    def shutdown(self, timeout_millis: float = 30_000) -> None:  # SDK 1.46 passes it.
        if not self._writer.closed:
            self._writer.flush(FlushMode.EXPORT, timeout_millis / 1000)


class ReportLogExporter(_Exporter):  # type: ignore[misc]
    """For `OTEL_LOGS_EXPORTER=agent_report`, beside the span exporter and with the same variables."""

    def __init__(self, **options: Unpack[OptionArguments]) -> None:
        self._writer = Writer(resolve_options(**options), sees_starts=False)

    def export(self, batch: Sequence[Any]) -> Any:
        for item in batch:
            _put(self._writer, item)
        results = getattr(_export, "LogRecordExportResult", None) or _export.LogExportResult
        return results.SUCCESS if self._writer.flush(FlushMode.EXPORT, 30) else results.FAILURE

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return True  # export() has written all that it was given.

    def shutdown(self, timeout_millis: float = 30_000) -> None:
        self._writer.close(max(timeout_millis / 1000, 1.0))
