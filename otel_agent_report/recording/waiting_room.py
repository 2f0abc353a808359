"""Traces that have shown no agent step so far. Most never will, and must cost next to nothing."""

from ..dialects.reading import Reading
from ..model.jsonio import json_of
from ..model.limits import MAX_HELD_SPANS
from ..model.span import text_size
from .shelf import Shelf


class WaitingRoom:
    def __init__(self, linger_spans: int) -> None:
        # A trace whose root has ended lingers for a while: an agent may yet start as its background task.
        self._open = Shelf[str, Reading](MAX_HELD_SPANS)
        self._ended = Shelf[str, Reading](linger_spans)

    def hold(self, trace_id: str, readings: list[Reading]) -> None:
        room = self._ended if trace_id in self._ended.traces else self._open
        for reading in readings:
            span = reading.span
            if span.end_ns is not None and (span.parent_id is None or span.remote_parent):
                room, readings = self._ended, self._open.take(trace_id) + readings
                break
        room.add(trace_id, readings, sum(map(_size, readings)))

    def has(self, trace_id: str) -> bool:
        return trace_id in self._open.traces or trace_id in self._ended.traces

    def take(self, trace_id: str) -> list[Reading]:
        return self._open.take(trace_id) + self._ended.take(trace_id)


def _size(reading: Reading) -> int:
    size = text_size(reading.attributes)
    for event in reading.events:
        size += text_size(event.attributes)
    for taken in filter(None, (reading.input, reading.output, reading.prompt, reading.reply)):
        size += len(taken if type(taken) is str else json_of(taken))
    return size
