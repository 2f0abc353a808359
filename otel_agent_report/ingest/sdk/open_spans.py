"""Spans that have started and not ended: what a crash would otherwise leave unknown."""

import weakref
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan

from ..._json import json_of
from ...limits import MAX_WATCHED_TRACES
from .snapshot import END, Snapshot, snapshot


class OpenSpans:
    """Attributes are often set after the start, so each span is looked at again while its trace moves."""

    def __init__(self) -> None:
        # By trace and span: how it looked when last passed on. An abandoned span is not kept alive.
        self._traces: OrderedDict[int, dict[weakref.ref[ReadableSpan], int | None]] = OrderedDict()
        self._alive: weakref.WeakValueDictionary[int, ReadableSpan] = weakref.WeakValueDictionary()
        self.young: set[int] = set()  # Traces with a span that has been looked at only once.

    def changed(self, started: Iterable[ReadableSpan], moved: set[int]) -> Iterator[Snapshot]:
        """The open spans that are new or look different, given the ids of the traces that *moved*."""
        moved, self.young = moved | self.young, set()
        for span in started:
            if span.end_time is None:
                context: Any = span.context
                self._traces.setdefault(context.trace_id, {})[weakref.ref(span)] = None
                self.young.add(context.trace_id)
                self._alive[context.span_id] = span
        for trace_id in (moved | self.young) & self._traces.keys():
            watched = self._traces.pop(trace_id)
            for reference, before in list(watched.items()):
                live = reference()
                if live is None or live.end_time is not None:
                    del watched[reference]
                elif (now := _looks(live)) != before:
                    watched[reference] = now
                    # One that ends while it is copied may lack its last attributes; its own end has them.
                    if (taken := snapshot(live))[END] is None:
                        yield taken
            if watched:
                self._traces[trace_id] = watched
        while len(self._traces) > MAX_WATCHED_TRACES:
            self._traces.popitem(last=False)

    def is_abandoned(self, span_id: str) -> bool:
        """Whether a span that was passed on as open has been dropped by the application."""
        return int(span_id, 16) not in self._alive

    def all_traces(self) -> set[int]:
        return set(self._traces)


def _looks(span: ReadableSpan) -> int:
    attributes: Any = span.attributes
    values = (value if type(value) is str else json_of(value) for value in attributes.copy().values())
    return hash((span.name, *values))
