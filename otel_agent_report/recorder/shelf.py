"""Spans kept by trace, with the oldest traces forgotten to make room."""

from collections import OrderedDict
from typing import Generic, TypeVar

_Key = TypeVar("_Key")
_Item = TypeVar("_Item")
_CHARS_LIKE_A_SPAN = 4096


class Shelf(Generic[_Key, _Item]):
    def __init__(self, capacity_spans: int) -> None:
        self.traces: OrderedDict[_Key, tuple[list[_Item], int]] = OrderedDict()
        self._free = capacity_spans

    def add(self, trace: _Key, spans: list[_Item], text_chars: int) -> None:
        room = len(spans) + text_chars // _CHARS_LIKE_A_SPAN
        self._free -= room
        if trace in self.traces:
            earlier, earlier_room = self.traces[trace]
            earlier += spans
            spans, room = earlier, room + earlier_room
        self.traces[trace] = (spans, room)
        while self._free < 0:
            self._free += self.traces.popitem(last=False)[1][1]

    def take(self, trace: _Key) -> list[_Item]:
        spans, room = self.traces.pop(trace, ([], 0))
        self._free += room
        return spans
