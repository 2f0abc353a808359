"""What the writer thread does with the queues."""

import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from ..._log import describe, warn_once
from ...limits import MAX_LINGERING_SPANS, TICK_SECONDS
from ...options import Options
from ...recorder import maintenance, recorder
from ...recorder.context import EXPORT, FLUSH, PARTIAL, ROUTINE
from ...recorder.shelf import Shelf
from .convert import Converter
from .open_spans import OpenSpans
from .plain_traces import plain_size
from .queues import Inbox
from .snapshot import END, PARENT_ID, START, TRACE_ID, Snapshot

_CHUNK = 100  # Spans between commits: few enough to stay in cache, and seldom to set off garbage collection.
# No other process runs and writes an agent within a quicker request. Asking the disk about each of those
# would put the writer behind a busy application, since every such call can cost it this long a wait.
_SHORTEST_REMOTE_RUN_NS = 5_000_000
_URGENCIES = {
    "routine": ROUTINE,
    "export": EXPORT,
    "flush": FLUSH,
    "last": ROUTINE,
}
_Item = TypeVar("_Item")


class Worker:
    def __init__(
        self, options: Options, inbox: Inbox, on_progress: Callable[[], None], *, sees_starts: bool
    ) -> None:
        self._inbox = inbox
        self._open = OpenSpans()
        self.recorder = recorder.Recorder(
            options, sees_starts=sees_starts, on_progress=on_progress, is_abandoned=self._open.is_abandoned
        )
        self._converter = Converter(self._count_unreadable)
        # Plain traces are kept a while, since an agent may yet start as a background task.
        self._plain = Shelf[int, Snapshot](MAX_LINGERING_SPANS)
        self.spans_seen = 0
        self._sees_starts = sees_starts
        self._recovered = False

    def due(self) -> float | None:
        due = self.recorder.due()
        if self._open.young:
            return min(due or float("inf"), time.monotonic() + TICK_SECONDS)
        return due

    def work(self, urgency: str) -> bool:
        """Write what is queued now; more may keep coming, and waits for the next call."""
        inbox = self._inbox
        # Starts first: a span that has left them by ending is then among the ends.
        started = inbox.started.copy()
        for span_id in started:
            inbox.started.pop(span_id, None)
        traces: dict[int, list[Snapshot]] = {}
        inbox.weight = 0
        self.spans_seen += len(inbox.ended)
        for taken in _take(inbox.ended):
            traces.setdefault(taken[TRACE_ID], []).append(taken)
        moved = self._open.all_traces() if urgency in ("flush", "last") else set(traces)
        for taken in self._open.changed(started.values(), moved):
            traces.setdefault(taken[TRACE_ID], []).insert(0, taken)
        self.recorder.add((), logs := _take(inbox.logs))
        for trace_id in {int(log.trace_id, 16) for log in logs} & self._plain.traces.keys():
            traces.setdefault(trace_id, [])  # A log record can show that a span was a model call.
        for lost_from, lost in inbox.take_dropped():
            self.recorder.count_lost(None if lost_from is None else f"{lost_from:032x}", lost)
        uncommitted = 0
        for trace_id in list(traces):  # Whole traces at a time, so that a finished run is written once.
            spans = self._plain.take(trace_id) + traces.pop(trace_id)
            in_hex = f"{trace_id:032x}"
            if (size := plain_size(spans)) is not None and self._is_whole(in_hex, spans[-1]):
                self._plain.add(trace_id, spans, size)
                continue
            self.recorder.add(self._converter.convert(in_hex, spans))
            uncommitted += len(spans)
            if uncommitted >= _CHUNK and traces:
                self.recorder.commit(PARTIAL)
                uncommitted = 0
        written = self.recorder.commit(_URGENCIES[urgency])
        if not self._recovered and self.recorder.run_count and self.recorder.folder and written:
            self._recovered = True
            try:
                maintenance.recover(self.recorder.folder)
            except OSError:
                pass  # The commands try again, and say why.
        return written

    def _is_whole(self, trace_id: str, top: Snapshot) -> bool:
        """Whether nothing of this trace came in an earlier batch, or was written by another process."""
        if not self._sees_starts or self.recorder.has_seen(trace_id):
            return False
        may_be_shared = top[PARENT_ID] or top[END] - (top[START] or 0) >= _SHORTEST_REMOTE_RUN_NS
        return not (may_be_shared and self.recorder.is_on_disk(trace_id))

    def _count_unreadable(self, trace_id: str, error: Exception) -> None:
        warn_once("unreadable", f"a span could not be read and is counted as lost ({describe(error)})")
        self.recorder.count_lost(trace_id, 1)


def _take(queue: deque[_Item]) -> list[_Item]:
    return [queue.popleft() for _ in range(len(queue))]
