"""Traces that have shown no agent step so far. Most never will, and must cost next to nothing."""

from collections import OrderedDict

from ..dialects.reading import Reading
from ..model.limits import MAX_HELD_SPANS


class WaitingRoom:
    def __init__(self, linger_spans: int) -> None:
        # A trace whose root has ended lingers for a while: an agent may yet start as its background task.
        self._open = _Room(MAX_HELD_SPANS)
        self._ended = _Room(linger_spans)

    def hold(self, trace_id: str, readings: list[Reading]) -> None:
        room = self._ended if trace_id in self._ended.traces else self._open
        for reading in readings:
            span = reading.span
            if span.end_ns is not None and (span.parent_id is None or span.remote_parent):
                room, readings = self._ended, self._open.take(trace_id) + readings
                break
        room.add(trace_id, readings)

    def has(self, trace_id: str) -> bool:
        return trace_id in self._open.traces or trace_id in self._ended.traces

    def take(self, trace_id: str) -> list[Reading]:
        return self._open.take(trace_id) + self._ended.take(trace_id)


class _Room:
    def __init__(self, capacity: int) -> None:
        self.traces: OrderedDict[str, list[Reading]] = OrderedDict()
        self._free = capacity

    def add(self, trace_id: str, readings: list[Reading]) -> None:
        self.traces.setdefault(trace_id, []).extend(readings)
        self._free -= len(readings)
        while self._free < 0:
            self._free += len(self.traces.popitem(last=False)[1])

    def take(self, trace_id: str) -> list[Reading]:
        readings = self.traces.pop(trace_id, [])
        self._free += len(readings)
        return readings
