"""Watching the spans that have started and not ended, so that a crash leaves them in the journal."""

import weakref
from collections import OrderedDict
from collections.abc import Iterable, Iterator

from opentelemetry.sdk.trace import ReadableSpan

from ...limits import MAX_WATCHED_TRACES
from .snapshot import Snapshot, snapshot


class _Watch(weakref.ref[ReadableSpan]):
    """An open span, which the application may drop, and what it held when it was last passed on."""

    seen: object = None

    def forget(self) -> None:
        self.seen = None  # Its text must not outlive it.


class OpenSpans:
    """Attributes are often set after the start, so each open span is read again when its trace changes."""

    def __init__(self) -> None:
        self._traces: OrderedDict[int, dict[int, _Watch]] = OrderedDict()  # By trace and span id.
        self.just_started: set[int] = set()  # Traces with a span that has been read only once.

    def changed(self, started: Iterable[ReadableSpan], active: set[int]) -> Iterator[Snapshot]:
        """The open spans that are new or different, given the ids of the traces that were *active*."""
        active, self.just_started = active | self.just_started, set()
        for span in started:
            trace_id, span_id = span.context[:2]  # A tuple, whose properties cost more.
            self._traces.setdefault(trace_id, {})[span_id] = _Watch(span, _Watch.forget)
            self.just_started.add(trace_id)
        for trace_id in (active | self.just_started) & self._traces.keys():
            watched = {}
            for span_id, watch in self._traces.pop(trace_id).items():
                # The end is read after the attributes: a span that ends meanwhile arrives whole by `on_end`.
                if (live := watch()) is not None and (taken := snapshot(live)).end_ns is None:
                    watched[span_id] = watch
                    if watch.seen != (taken.name, len(taken.events), taken.attributes):
                        watch.seen = (taken.name, len(taken.events), taken.attributes.copy())
                        yield taken
            if watched:
                self._traces[trace_id] = watched
        while len(self._traces) > MAX_WATCHED_TRACES:
            self._traces.popitem(last=False)

    def is_abandoned(self, trace_id: str, span_id: str) -> bool:
        """Whether the application has dropped a span that was passed on as open."""
        watch = self._traces.get(int(trace_id, 16), {}).get(int(span_id, 16))
        return watch is None or watch() is None

    def all_traces(self) -> set[int]:
        return set(self._traces)
