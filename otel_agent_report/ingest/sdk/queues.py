"""The queues between the application and the writer.

Garbage collection can end a span in the middle of any of our hooks, so nothing here takes a lock.
"""

from collections import deque
from typing import TYPE_CHECKING

from ...limits import MAX_QUEUED_BYTES, MAX_QUEUED_SPANS, MAX_WATCHED_TRACES
from .snapshot import Snapshot

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

    from ...model.span import Log


class Queues:
    def __init__(self) -> None:
        self.started: dict[int, ReadableSpan] = {}  # By span id, until it ends or the writer takes it.
        self.ended: deque[Snapshot] = deque()
        self.logs: deque[Log] = deque()
        self.text_chars = 0  # Of the spans in `ended`.
        self._dropped: dict[int | None, int] = {}

    def __bool__(self) -> bool:
        return bool(self.started or self.ended or self.logs or self._dropped)

    def is_full(self) -> bool:
        return len(self.ended) + len(self.logs) >= MAX_QUEUED_SPANS or self.text_chars >= MAX_QUEUED_BYTES

    def count_dropped(self, trace_id: int | None) -> None:
        if trace_id not in self._dropped and len(self._dropped) >= MAX_WATCHED_TRACES:
            trace_id = None
        self._dropped[trace_id] = self._dropped.get(trace_id, 0) + 1

    def take_dropped(self) -> list[tuple[int | None, int]]:
        return [self._dropped.popitem() for _ in range(len(self._dropped))]
