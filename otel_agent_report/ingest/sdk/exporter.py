"""The span exporter: the same files, from ended spans alone."""

from collections.abc import Sequence
from typing import Unpack

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from ...options import OptionArguments, resolve_options
from ...recorder.flush_mode import FlushMode
from .snapshot import snapshot
from .writer import Writer

_EXPORT_SECONDS = 30.0


class ReportExporter(SpanExporter):
    """For `BatchSpanProcessor(ReportExporter())` and `OTEL_TRACES_EXPORTER=agent_report`.

    Prefer ReportProcessor where you can: a batch processor drops spans in a burst, and sees no open ones.
    """

    def __init__(self, **options: Unpack[OptionArguments]) -> None:
        self.writer = Writer(resolve_options(**options), sees_starts=False)

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        if self.writer.closed:
            return SpanExportResult.FAILURE
        for span in spans:
            try:
                self.writer.put(snapshot(span))
            except Exception as error:
                self.writer.refuse(error)
        # The SDK's force_flush never reaches an exporter, so the files must exist when this returns.
        written = self.writer.flush(FlushMode.EXPORT, _EXPORT_SECONDS)
        return SpanExportResult.SUCCESS if written else SpanExportResult.FAILURE

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return self.writer.closed or self.writer.flush(FlushMode.FLUSH, timeout_millis / 1000)

    def shutdown(self, timeout_millis: float = 30_000) -> None:
        self.writer.close(max(timeout_millis / 1000, 1.0))
