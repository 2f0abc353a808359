"""The one processor that a launched process shares between its providers."""

from contextlib import suppress
from functools import cache

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SynchronousMultiSpanProcessor

from .._writers import open_writers, writers
from ..ingest.sdk.install import join_logs
from ..ingest.sdk.private import own_provider
from ..ingest.sdk.processor import ReportProcessor
from ..ingest.sdk.snapshot import snapshot
from ..recorder.flush_mode import FlushMode
from .loops import note_end


def join(processors: SynchronousMultiSpanProcessor) -> None:
    processors.add_span_processor(_shared())


@cache
def _shared() -> "_Fallback":
    processor = _Fallback()
    join_logs(processor, create=False)
    return processor


class _Fallback(ReportProcessor):
    """Records while the program has no processor or exporter of ours, whose options must not be bypassed."""

    def __init__(self) -> None:
        super().__init__(quiet=True)  # The launcher says it once, for all processes.
        self._begun: set[int] = set()

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if len(writers) == 1 or open_writers() == [self.writer]:
            self._begun.add(span.get_span_context().span_id)
            super().on_start(span, parent_context)

    def on_end(self, span: ReadableSpan) -> None:
        if span.parent is None:
            with suppress(Exception):
                note_end(span)
        if (span_id := span.context.span_id) in self._begun:
            self._begun.discard(span_id)
            super().on_end(span)
            if span.parent is None or span.parent.is_remote:
                # Hurry the writer, without waiting: a server that is stopped by a signal runs no exit hook.
                self.writer.flush(FlushMode.TICK, 0)
        elif span.resource is getattr(own_provider(), "resource", None):  # No other processor gets it.
            for writer in open_writers():
                if writer is not self.writer:
                    writer.put(snapshot(span))

    def shutdown(self, timeout_millis: float | None = None) -> None:
        """Other providers may go on. The writer has an exit hook of its own."""
        self.force_flush()
