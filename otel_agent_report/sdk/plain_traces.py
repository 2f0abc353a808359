"""Whole traces with no agent step, such as most web requests, set aside without being read."""

from collections import OrderedDict

from ..dialects.registry import dialects_of
from .convert import ATTRIBUTES, END, NAME, PARENT, SCOPE, Snapshot

_CAPACITY = 2_000  # Spans. A trace stays a while, since an agent may yet start as its background task.


class PlainTraces:
    def __init__(self) -> None:
        self._traces: OrderedDict[int, list[Snapshot]] = OrderedDict()
        self._free = _CAPACITY
        self.spans_seen = 0

    def set_aside(self, trace_id: int, spans: list[Snapshot]) -> bool:
        """Keep *spans* if they end with their trace's root and no dialect knows any of them."""
        if spans[-1][PARENT] is not None or spans[-1][END] is None:
            return False
        for taken in spans:
            scope = taken[SCOPE]
            if dialects_of(str(taken[NAME]), str(scope.name) if scope else "", taken[ATTRIBUTES]):
                return False
        self._traces[trace_id] = spans
        self._free -= len(spans)
        self.spans_seen += len(spans)
        while self._free < 0:
            self._free += len(self._traces.popitem(last=False)[1])
        return True

    def take(self, trace_id: int) -> list[Snapshot]:
        spans = self._traces.pop(trace_id, [])
        self._free += len(spans)
        self.spans_seen -= len(spans)
        return spans
