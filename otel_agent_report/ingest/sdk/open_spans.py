"""Watching the spans that have started and not ended, so that a crash leaves them in the journal."""

import weakref
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan

from ..._json import json_of
from ...limits import MAX_WATCHED_TRACES
from .snapshot import Snapshot, snapshot

_LONG_CHARS = 1000
# By span id: the span, which the application may drop, and its last fingerprint.
_Watched = dict[int, tuple[weakref.ref[ReadableSpan], int | None]]


class OpenSpans:
    """Attributes are often set after the start, so each open span is read again when its trace changes."""

    def __init__(self) -> None:
        self._traces: OrderedDict[int, _Watched] = OrderedDict()
        self.just_started: set[int] = set()  # Traces with a span that has been read only once.

    def changed(self, started: Iterable[ReadableSpan], active: set[int]) -> Iterator[Snapshot]:
        """The open spans that are new or different, given the ids of the traces that were *active*."""
        active, self.just_started = active | self.just_started, set()
        for span in started:
            context: Any = span.context
            self._traces.setdefault(context.trace_id, {})[context.span_id] = (weakref.ref(span), None)
            self.just_started.add(context.trace_id)
        for trace_id in (active | self.just_started) & self._traces.keys():
            watched: _Watched = {}
            for span_id, (reference, before) in self._traces.pop(trace_id).items():
                # The end is read after the attributes: a span that ends meanwhile arrives whole by `on_end`.
                if (live := reference()) is not None and (taken := snapshot(live)).end_ns is None:
                    watched[span_id] = (reference, now := _fingerprint(taken))
                    if now != before:
                        yield taken
            if watched:
                self._traces[trace_id] = watched
        while len(self._traces) > MAX_WATCHED_TRACES:
            self._traces.popitem(last=False)

    def is_abandoned(self, trace_id: str, span_id: str) -> bool:
        """Whether the application has dropped a span that was passed on as open."""
        watched = self._traces.get(int(trace_id, 16), {}).get(int(span_id, 16))
        return watched is None or watched[0]() is None

    def all_traces(self) -> set[int]:
        return set(self._traces)


def _fingerprint(taken: Snapshot) -> int:
    """A hash, since keeping the values would keep the text of a span that the application has dropped."""
    # A long text is known by its address and length: hashing a whole prompt costs more than storing it.
    values = [
        (id(value), len(value)) if type(value) is str and len(value) > _LONG_CHARS else value
        for value in taken.attributes.values()
    ]
    try:
        return hash((taken.name, len(taken.events), *values))
    except TypeError:  # From SDK 1.45, a value can be a mapping.
        return hash((taken.name, len(taken.events), json_of(values)))
