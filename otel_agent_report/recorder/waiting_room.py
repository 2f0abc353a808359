"""Traces that have shown no agent step so far. Most never will, and must cost next to nothing."""

from .._json import json_of
from ..limits import MAX_HELD_SPANS
from ..model.span import text_size
from ..steps.dialects.base import ParsedSpan
from .shelf import Shelf


class WaitingRoom:
    def __init__(self, linger_spans: int) -> None:
        # A trace whose root has ended lingers for a while: an agent may yet start as its background task.
        self._open = Shelf[str, ParsedSpan](MAX_HELD_SPANS)
        self._ended = Shelf[str, ParsedSpan](linger_spans)

    def hold(self, trace_id: str, spans: list[ParsedSpan]) -> None:
        room = self._ended if trace_id in self._ended.traces else self._open
        for parsed in spans:
            span = parsed.span
            if span.end_ns is not None and (span.parent_id is None or span.remote_parent):
                room, spans = self._ended, self._open.take(trace_id) + spans
                break
        room.add(trace_id, spans, sum(map(_size, spans)))

    def has(self, trace_id: str) -> bool:
        return trace_id in self._open.traces or trace_id in self._ended.traces

    def take(self, trace_id: str) -> list[ParsedSpan]:
        return self._open.take(trace_id) + self._ended.take(trace_id)


def _size(parsed: ParsedSpan) -> int:
    size = text_size(parsed.attributes)
    for event in parsed.events:
        size += text_size(event.attributes)
    for taken in filter(None, (parsed.input, parsed.output, parsed.prompt, parsed.reply)):
        size += len(taken if type(taken) is str else json_of(taken))
    return size
