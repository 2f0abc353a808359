"""The span processor: the way in that sees unfinished steps too."""

from typing import Unpack

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from ..model.notices import describe, warn_once
from ..model.options import OptionArguments, resolve_options
from .lifetime import in_event_loop, is_pool_worker, is_serverless
from .writer import Writer

_LAST_WRITE_SECONDS = 2.0


class ReportProcessor(SpanProcessor):
    """Writes a report for every agent trace: `provider.add_span_processor(ReportProcessor())`.

    A wrong option raises here. After that, nothing raises into the application.
    """

    def __init__(self, **options: Unpack[OptionArguments]) -> None:
        self.writer = Writer(resolve_options(**options), sees_starts=True)
        self._serverless = is_serverless()

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        writer = self.writer
        if not writer.closed:
            writer.inbox.started.append(span)
            if writer.asleep:
                writer.wake()

    def on_end(self, span: ReadableSpan) -> None:
        writer = self.writer
        if writer.closed:
            return
        try:
            writer.put(span)
            if ((parent := span.parent) is None or parent.is_remote) and self._may_vanish():
                writer.flush("export", _LAST_WRITE_SECONDS)
        except Exception as error:
            warn_once("hook", f"a span could not be queued ({describe(error)})")

    def _may_vanish(self) -> bool:
        """Whether this process may be gone, with no exit hook, before the writer's next tick."""
        return self._serverless or is_pool_worker() or (self.writer.forked and not in_event_loop())

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        """Return once all that has been seen is in the files; False if that could not be done in time."""
        return self.writer.closed or self.writer.flush("flush", timeout_millis / 1000)

    def shutdown(self) -> None:
        """Finish every run, marking open steps as interrupted. It is bounded in time and can be repeated."""
        self.writer.close()
