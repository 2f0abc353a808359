"""One round of the writer thread: from the queues to the recorder."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import TypeVar

from ..._log import describe, warn_once
from ...limits import MAX_TICK_SECONDS, TICK_SECONDS
from ...model.span import text_size
from ...options import Options
from ...recorder.flush_mode import FlushMode
from ...recorder.maintenance import recover
from ...recorder.recorder import Recorder
from .convert import Converter, has_dialect
from .open_spans import OpenSpans
from .queues import Queues
from .snapshot import Snapshot

_CHUNK = 100  # Spans between commits: few enough to stay in cache, and seldom to set off garbage collection.
_SPANS_PER_TRACE = 5  # What a trace weighs besides its spans, since each run has files of its own.
_TICK_SECONDS_PER_RUN = 0.02
# Skip the disk check under 5 ms: too short for another process to have written a run.
_SHORTEST_REMOTE_RUN_NS = 5_000_000
_Item = TypeVar("_Item")


class Worker:
    def __init__(
        self,
        options: Options,
        queues: Queues,
        on_progress: Callable[[float], None],
        may_be_scrubbed: Callable[[], bool],
        *,
        sees_starts: bool,
    ) -> None:
        self._queues = queues
        self._may_be_scrubbed = may_be_scrubbed
        self._open = OpenSpans()
        self.recorder = Recorder(
            options, sees_starts=sees_starts, on_progress=on_progress, is_abandoned=self._open.is_abandoned
        )
        self._converter = Converter(self._count_unreadable)
        self.spans_seen = 0
        self._recovered = False

    def tick_seconds(self) -> float:
        """How long to gather spans. A round costs the same for each active run, so many runs get fewer."""
        return min(max(self.recorder.runs_going_on * _TICK_SECONDS_PER_RUN, TICK_SECONDS), MAX_TICK_SECONDS)

    def due(self) -> float | None:
        due = self.recorder.due()
        return min(due or inf, time.monotonic() + self.tick_seconds()) if self._open.just_started else due

    def work(self, mode: FlushMode) -> bool:
        """Write what is queued now. After a final round, the caller closes the recorder."""
        queues, recorder = self._queues, self.recorder
        traces = self._take_spans(read_all_open=mode >= FlushMode.FLUSH)
        recorder.admission.withholds_open_text = self._may_be_scrubbed()
        recorder.add((), _take(queues.logs))
        for lost_from, lost in queues.take_dropped():
            recorder.count_lost(None if lost_from is None else f"{lost_from:032x}", lost)
        uncommitted = 0
        for number in list(traces):  # Whole traces at a time, so that a finished run is written once.
            trace_id, snapshots = f"{number:032x}", traces.pop(number)
            spans = self._converter.convert(trace_id, snapshots)
            if self._is_non_agent(trace_id, snapshots):
                text_chars = sum([text_size(taken.attributes) for taken in snapshots])
                recorder.admission.add_non_agent(trace_id, spans, len(snapshots), text_chars)
                continue
            recorder.add(spans)
            uncommitted += len(snapshots) + _SPANS_PER_TRACE
            if uncommitted >= _CHUNK and traces:
                recorder.commit(more_follows=True)
                uncommitted = 0
        written = recorder.commit(FlushMode.TICK if mode is FlushMode.FINAL else mode)
        if not self._recovered and recorder.run_count and recorder.folder and recorder.failure is None:
            self._recovered = True
            with suppress(OSError):  # The commands try again, and say why.
                recover(recorder.folder)
        return written

    def _take_spans(self, *, read_all_open: bool) -> dict[int, list[Snapshot]]:
        """By trace: its ended spans, and then the new or changed open ones, whose prompts resend them."""
        queues = self._queues
        # Starts first: a span that ends meanwhile is then among the ends.
        started = queues.started.copy()
        for span_id in started:
            queues.started.pop(span_id, None)
        traces: dict[int, list[Snapshot]] = {}
        queues.text_chars = 0
        for taken in _take(queues.ended):
            traces.setdefault(taken.trace_id, []).append(taken)
            self.spans_seen += 1
        active = self._open.all_traces() if read_all_open else {*traces}
        for taken in self._open.changed(started.values(), active):
            traces.setdefault(taken.trace_id, []).append(taken)
        return traces

    def _is_non_agent(self, trace_id: str, snapshots: list[Snapshot]) -> bool:
        """Whether this is an ended trace, such as a web request, that can be buffered without being read."""
        root = snapshots[-1]
        if root.end_ns is None or (root.parent_id and not root.parent_is_remote):
            return False
        if any(map(has_dialect, snapshots)) or self.recorder.has_run(trace_id):
            return False
        may_be_shared = root.parent_id or root.end_ns - (root.start_ns or 0) >= _SHORTEST_REMOTE_RUN_NS
        return not (may_be_shared and self.recorder.admission.is_on_disk(trace_id))

    def _count_unreadable(self, trace_id: str, error: Exception) -> None:
        warn_once("unreadable", f"a span could not be read and is counted as lost ({describe(error)})")
        self.recorder.count_lost(trace_id, 1)


def _take(queue: deque[_Item]) -> list[_Item]:
    return [queue.popleft() for _ in range(len(queue))]
