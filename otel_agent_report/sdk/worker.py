"""What the writer thread does with the queues. It is imported there, and so is all the rest."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from opentelemetry.sdk.trace import ReadableSpan

from ..model.notices import describe, warn_once
from ..model.options import Options
from ..model.span import Span
from ..recording import recorder, upkeep
from ..recording.run_writer import EXPORT, FLUSH, ROUTINE
from .convert import Converter
from .inbox import Inbox
from .open_spans import OpenSpans

_CHUNK = 1024  # Spans between commits.
_URGENCIES = {
    "routine": ROUTINE,
    "export": EXPORT,
    "flush": FLUSH,
    "last": ROUTINE,
}
_Item = TypeVar("_Item")


class Worker:
    def __init__(self, options: Options, inbox: Inbox, *, sees_starts: bool) -> None:
        self._inbox = inbox
        self.recorder = recorder.Recorder(options, sees_starts=sees_starts)
        self._converter = Converter()
        self._open = OpenSpans()
        self._recovered = False

    def due(self) -> float | None:
        due = self.recorder.due()
        if self._open.young:
            return min(due or float("inf"), time.monotonic() + recorder.TICK_SECONDS)
        return due

    def work(self, urgency: str, on_progress: Callable[[], None]) -> bool:
        """Write what is queued now; more may keep coming, and waits for the next call."""
        inbox = self._inbox
        # Starts first: a span that is passed over there for having ended is then among the ends.
        self._open.watch(_take(inbox.started, len(inbox.started)))
        traces: dict[int, list[ReadableSpan]] = {}
        inbox.weight = 0
        for span in _take(inbox.ended, len(inbox.ended)):
            traces.setdefault(getattr(span.context, "trace_id", 0), []).append(span)
        moved = self._open.all_traces() if urgency in ("flush", "last") else set(traces)
        self.recorder.add(self._convert(list(self._open.changed(moved)), as_open=True))
        self.recorder.add((), _take(inbox.logs, len(inbox.logs)))
        for trace_id, lost in inbox.take_dropped():
            self.recorder.count_lost(None if trace_id is None else f"{trace_id:032x}", lost)
        count = 0
        for trace_id in list(traces):  # Whole traces at a time, so that a finished run is written once.
            sources = traces.pop(trace_id)
            self.recorder.add(self._convert(sources, as_open=False))
            if (count := count + len(sources)) >= _CHUNK and traces:
                self.recorder.commit(ROUTINE)
                on_progress()
                count = 0
        written = self.recorder.commit(_URGENCIES[urgency])
        if not self._recovered and self.recorder.run_count and self.recorder.folder and written:
            self._recovered = True
            try:
                upkeep.recover(self.recorder.folder)
            except OSError:
                pass  # The commands try again, and say why.
        return written

    def _convert(self, sources: list[ReadableSpan], *, as_open: bool) -> list[Span]:
        spans = []
        convert = self._converter.convert
        for source in sources:
            try:
                spans.append(convert(source, as_open=as_open))
            except Exception as error:
                warn_once(
                    "unreadable", f"a span could not be read and is counted as lost ({describe(error)})"
                )
                context: Any = getattr(source, "context", None)
                if not as_open:
                    self._inbox.count_dropped(getattr(context, "trace_id", None))
        return spans


def _take(queue: deque[_Item], count: int) -> list[_Item]:
    return [queue.popleft() for _ in range(count)]
