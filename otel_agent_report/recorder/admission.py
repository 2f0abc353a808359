"""Reading what arrives, and sorting it into runs and traces that may never be one."""

from collections.abc import Callable, Container, Iterable

from ..limits import MAX_QUEUED_SPANS, MAX_WATCHED_TRACES
from ..model.span import Log, Span
from ..steps.dialects.base import ParsedSpan
from ..steps.dialects.registry import read_log, read_span
from .context import Batch
from .waiting_room import WaitingRoom

_LATEST_TIME_NS = 2**63 - 1


class Admission:
    """All its dicts are by trace id."""

    def __init__(self, waiting_room: WaitingRoom | None) -> None:
        """With no *waiting_room*, traces that show no agent step yet are left in `plain` for the caller."""
        self._waiting_room = waiting_room
        self._arrived: dict[str, Batch] = {}
        self.admitted: dict[str, Batch] = {}
        self.plain: dict[str, Batch] = {}
        self.spans_seen = 0

    def add(self, spans: Iterable[Span], logs: Iterable[Log]) -> None:
        arrived = self._arrived
        for span in spans:
            end_ns = span.start_ns if span.end_ns is None else span.end_ns
            if not 0 <= span.start_ns <= end_ns < _LATEST_TIME_NS:
                _mend_times(span)
            self.spans_seen += 1
            if (read := read_span(span)).ignored:
                continue
            if (batch := arrived.get(span.trace_id)) is None:
                batch = arrived[span.trace_id] = Batch([])
            batch.spans.append(read)
        for log in logs:
            if 0 <= log.time_ns < _LATEST_TIME_NS and (parsed := read_log(log)) is not None:
                arrived.setdefault(log.trace_id, Batch()).spans.append(parsed)

    def add_lost(self, trace_id: str, spans: int) -> None:
        if len(self.admitted) < MAX_WATCHED_TRACES:
            self._arrived.setdefault(trace_id, Batch()).lost += spans

    def has(self, trace_id: str) -> bool:
        waiting = self._waiting_room is not None and self._waiting_room.has(trace_id)
        return waiting or trace_id in self._arrived or trace_id in self.admitted

    def sort(self, continues_a_run: Callable[[str], bool]) -> None:
        arrived, self._arrived, room = self._arrived, {}, self._waiting_room
        for trace_id, batch in arrived.items():
            spans = batch.spans
            if trace_id in self.admitted or _has_agent_step(spans) or continues_a_run(trace_id):
                earlier = room.take(trace_id) if room else self.plain.pop(trace_id, Batch()).spans
                admitted = self.admitted.setdefault(trace_id, Batch())
                admitted.spans += earlier + spans
                admitted.lost += batch.lost
            elif room is None:
                self.plain.setdefault(trace_id, Batch()).spans += spans
            elif spans:
                room.hold(trace_id, spans)

    def shed(self, begun: Container[str]) -> int:
        """Keep the oldest spans that fit, and return how many others were lost. Runs *begun* keep a count."""
        room, lost = MAX_QUEUED_SPANS, 0
        for trace_id, batch in list(self.admitted.items()):
            dropped = sum(each.span.end_ns is not None for each in batch.spans[room:])
            del batch.spans[room:]
            room -= len(batch.spans)
            batch.lost += dropped
            lost += dropped
            if not batch.spans and trace_id not in begun:
                del self.admitted[trace_id]
        return lost


def _has_agent_step(spans: list[ParsedSpan]) -> bool:
    return any(parsed.kind != "step" or not parsed.span.id for parsed in spans)


def _mend_times(span: Span) -> None:
    end = span.end_ns
    if not 0 <= span.start_ns < _LATEST_TIME_NS:
        span.start_ns = end if end is not None and 0 <= end < _LATEST_TIME_NS else 0
    if end is not None:
        span.end_ns = end if span.start_ns <= end < _LATEST_TIME_NS else span.start_ns
