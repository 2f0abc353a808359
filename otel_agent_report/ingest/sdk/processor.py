"""The span processor: the way in that sees unfinished steps too."""

import os
from typing import Unpack

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from ...limits import MAX_QUEUED_SPANS
from ...options import OptionArguments, resolve_options
from ...recorder.flush_mode import FlushMode
from .lifetime import must_write_now
from .scrubbing import may_be_scrubbed, move_behind_scrubbers
from .snapshot import Snapshot, keep_dropped_attributes, snapshot
from .writer import Writer

_LAST_WRITE_SECONDS = 2.0


class ReportProcessor(SpanProcessor):
    """Writes a report for every agent trace: `provider.add_span_processor(ReportProcessor())`.

    A wrong option raises here. After that, nothing raises into the application.
    """

    def __init__(self, **options: Unpack[OptionArguments]) -> None:
        from .convert import is_agent_span  # Here, so that importing the package does not load the dialects.

        self.writer = Writer(resolve_options(**options), sees_starts=True)
        self._is_agent_span = is_agent_span
        self.goes_last = False  # Set where the application did not choose its place among the processors.
        self._processors: object = self  # The provider's, when they were last looked at.
        self._has_agent_work = False
        self._written_in = 0  # The process in which a run's end last waited for the writer.

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        writer = self.writer
        if writer.closed:
            return
        group = getattr(span, "_span_processor", None)
        if getattr(group, "_span_processors", group) is not self._processors:
            self._look_for_scrubbers(group)
        keep_dropped_attributes(span, with_text=not writer.may_be_scrubbed)
        started = writer.queues.started
        # If the queue is full, skip the start; `on_end` delivers the whole span.
        if len(started) < MAX_QUEUED_SPANS:
            started[span.get_span_context()[1]] = span  # Its id, without the cost of a property.
            if writer.asleep:
                writer.wake()

    def _look_for_scrubbers(self, group: object) -> None:
        processors = getattr(group, "_span_processors", group)
        try:
            if self.goes_last:
                move_behind_scrubbers(group, self)
            self.writer.may_be_scrubbed |= may_be_scrubbed(group, self)
        except Exception:
            self.writer.may_be_scrubbed = True
        self._processors = processors  # Last, so that another thread does not go on without the answer.

    def on_end(self, span: ReadableSpan) -> None:
        writer = self.writer
        if writer.closed:
            return
        try:
            taken = snapshot(span)
            if writer.may_vanish and not self._has_agent_work:
                self._has_agent_work = self._is_agent_span(taken)
            writer.put(taken)
            writer.queues.started.pop(taken.span_id, None)
            if writer.may_vanish:
                self._write_if_last(taken)
        except Exception as error:
            writer.refuse(error)

    def _write_if_last(self, taken: Snapshot) -> None:
        """This process may be gone, with no exit hook, before the writer's next tick."""
        writer = self.writer
        is_outermost = taken.parent_is_remote or taken.parent_id in (0, writer.inherited_span_id)
        if is_outermost and self._has_agent_work and must_write_now(first=self._written_in != os.getpid()):
            self._has_agent_work, self._written_in = False, os.getpid()
            writer.flush(FlushMode.EXPORT, _LAST_WRITE_SECONDS)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        """Return once all that has been seen is in the files; False if that could not be done in time."""
        return self.writer.closed or self.writer.flush(FlushMode.FLUSH, timeout_millis / 1000)

    def shutdown(self, timeout_millis: float | None = None) -> None:
        """Finish every run, marking open steps as interrupted. It is bounded in time and can be repeated."""
        self.writer.close(None if timeout_millis is None else timeout_millis / 1000)
