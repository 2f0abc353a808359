"""The span processor: the way in that sees unfinished steps too."""

import os
from typing import Unpack

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from ...limits import MAX_QUEUED_SPANS
from ...options import OptionArguments, resolve_options
from .lifetime import must_write_now
from .snapshot import ATTRIBUTES, PARENT_ID, PARENT_IS_REMOTE, SPAN_ID, Snapshot
from .writer import Writer

_LAST_WRITE_SECONDS = 2.0
_PLAIN_PREFIXES = ("http.", "url.", "db.", "net.", "network.", "server.", "client.", "user_agent.", "asgi.")


class ReportProcessor(SpanProcessor):
    """Writes a report for every agent trace: `provider.add_span_processor(ReportProcessor())`.

    A wrong option raises here. After that, nothing raises into the application.
    """

    def __init__(self, **options: Unpack[OptionArguments]) -> None:
        self.writer = Writer(resolve_options(**options), sees_starts=True)
        self._has_agent_work = False
        self._written_in = 0

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        writer = self.writer
        started = writer.inbox.started
        # A start that finds no room is no loss: its span's end says it all again.
        if not writer.closed and len(started) < MAX_QUEUED_SPANS:
            started[span.get_span_context()[1]] = span  # Its id, without the cost of a property.
            if writer.asleep:
                writer.wake()

    def on_end(self, span: ReadableSpan) -> None:
        writer = self.writer
        if writer.closed:
            return
        try:
            taken = writer.put(span)
            writer.inbox.started.pop(taken[SPAN_ID], None)
            if writer.may_vanish:
                self._write_if_last(taken)
        except Exception as error:
            writer.refuse(error)

    def _write_if_last(self, taken: Snapshot) -> None:
        """This process may be gone, with no exit hook, before the writer's next tick."""
        writer = self.writer
        if not self._has_agent_work:
            self._has_agent_work = not all(key.startswith(_PLAIN_PREFIXES) for key in taken[ATTRIBUTES])
        is_outermost = taken[PARENT_IS_REMOTE] or taken[PARENT_ID] in (0, writer.inherited_span_id)
        if is_outermost and self._has_agent_work and must_write_now(first=self._written_in != os.getpid()):
            self._has_agent_work, self._written_in = False, os.getpid()
            writer.flush("export", _LAST_WRITE_SECONDS)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        """Return once all that has been seen is in the files; False if that could not be done in time."""
        return self.writer.closed or self.writer.flush("flush", timeout_millis / 1000)

    def shutdown(self, timeout_millis: float | None = None) -> None:
        """Finish every run, marking open steps as interrupted. It is bounded in time and can be repeated."""
        self.writer.close(None if timeout_millis is None else timeout_millis / 1000)
