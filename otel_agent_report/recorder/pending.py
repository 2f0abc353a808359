"""Buffering each trace until it has an agent, model or tool step. Most traces never get one."""

import os
import time
from collections import OrderedDict
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import chain

from .._json import json_of
from ..limits import MAX_PENDING_SPANS
from ..model.span import text_size
from ..steps.dialects.base import ParsedSpan
from ..store.files import make_folder, remove
from ..store.folder import JOURNAL, Folder, list_names
from .flush_mode import FlushMode
from .run_writer import Arrivals, RunWriter, WriterContext

_CHARS_PER_SPAN = 4096  # This much text weighs as much as a span.
_KEEP_OPEN_SECONDS = 3600.0
_KEEP_ENDED_SECONDS = 60.0
_SWEEP_SECONDS = 30.0
_LONG_TRACE_STEPS = 500
_LONG_TRACES = 8


def _ends_trace(spans: list[ParsedSpan]) -> bool:
    has_root = any(parsed.span.parent_id is None or parsed.span.remote_parent for parsed in spans)
    return has_root and all(parsed.span.end_ns is not None for parsed in spans)


class _Buffer:
    """Spans by trace id. The oldest traces are forgotten to make room."""

    def __init__(self, capacity: int) -> None:
        self.traces: OrderedDict[str, tuple[list[Iterable[ParsedSpan]], int]] = OrderedDict()
        self._free = capacity

    def add(self, trace_id: str, parts: list[Iterable[ParsedSpan]], weight: int) -> None:
        earlier, earlier_weight = self.traces.get(trace_id, ([], 0))
        earlier += parts
        self.traces[trace_id] = (earlier, earlier_weight + weight)
        self._free -= weight
        while self._free < 0:
            self._free += self.traces.popitem(last=False)[1][1]

    def take(self, trace_id: str) -> tuple[list[Iterable[ParsedSpan]], int]:
        parts, weight = self.traces.pop(trace_id, ([], 0))
        self._free += weight
        return parts, weight


class PendingTraces:
    """In memory. An ended trace is kept too, since an agent may yet start as its background task."""

    def __init__(self, ended_capacity: int) -> None:
        self._open = _Buffer(MAX_PENDING_SPANS)
        self._ended = _Buffer(ended_capacity)

    def __contains__(self, trace_id: str) -> bool:
        return trace_id in self._open.traces or trace_id in self._ended.traces

    def hold(self, trace_id: str, spans: list[ParsedSpan]) -> None:
        ended = _ends_trace(spans)
        self.hold_unread(trace_id, spans, len(spans), sum(map(_size, spans)), ended=ended)

    def hold_unread(
        self, trace_id: str, spans: Iterable[ParsedSpan], count: int, text_chars: int, *, ended: bool
    ) -> None:
        """*spans* are iterated only if the trace becomes a run."""
        if ended and trace_id in self._open.traces:
            self._ended.add(trace_id, *self._open.take(trace_id))
        buffer = self._ended if ended or trace_id in self._ended.traces else self._open
        buffer.add(trace_id, [spans], count + text_chars // _CHARS_PER_SPAN)

    def take(self, trace_id: str) -> list[ParsedSpan]:
        if trace_id not in self:
            return []
        return list(chain(*self._open.take(trace_id)[0], *self._ended.take(trace_id)[0]))


def _size(parsed: ParsedSpan) -> int:
    size = text_size(parsed.attributes) + sum(text_size(event.attributes) for event in parsed.events)
    for taken in filter(None, (parsed.input, parsed.output, parsed.prompt, parsed.reply)):
        size += len(taken if type(taken) is str else json_of(taken))
    return size


class PendingJournals:
    """On disk, for a receiver: once it has answered 200, the sender will not send the spans again."""

    def __init__(self, context: WriterContext, folder: Folder) -> None:
        self._context = context
        self._folder = folder
        self._ended: set[str] = set()
        self._writers: dict[str, RunWriter] = {}  # Of long traces, too costly to read for each batch.
        self._sweep_at = 0.0

    def hold(self, traces: dict[str, list[ParsedSpan]]) -> None:
        if traces:
            self._folder.create()
            make_folder(self._folder.held)
        for trace_id, spans in traces.items():
            path = os.path.join(self._folder.held, trace_id)
            writer = self._writers.pop(trace_id, None) or RunWriter(trace_id, self._context, path)
            writer.commit(Arrivals(spans), FlushMode.JOURNAL)
            if _ends_trace(spans):
                self._ended.add(trace_id)
            elif len(writer.state.steps) >= _LONG_TRACE_STEPS and len(self._writers) < _LONG_TRACES:
                self._writers[trace_id] = writer
        if time.monotonic() >= self._sweep_at:
            self.sweep(closing=False)

    def release(self, trace_ids: Collection[str]) -> None:
        """Make what is held of these traces the start of their runs' journals."""
        for trace_id in trace_ids:
            self._writers.pop(trace_id, None)
            held = os.path.join(self._folder.held, trace_id)
            journal = self._folder.run_file(trace_id, JOURNAL)
            if os.path.exists(held) and not os.path.exists(journal):
                make_folder(self._folder.run(trace_id))
                os.replace(held, journal)

    def sweep(self, *, closing: bool) -> None:
        """Remove the traces that have waited too long."""
        self._sweep_at = time.monotonic() + _SWEEP_SECONDS
        self._writers.clear()
        names = set(list_names(self._folder.held))
        self._ended &= names
        keep_ended_seconds = 0 if closing else _KEEP_ENDED_SECONDS
        for name in names:
            keep_seconds = keep_ended_seconds if name in self._ended else _KEEP_OPEN_SECONDS
            path = os.path.join(self._folder.held, name)
            with suppress(OSError):
                if time.time() - os.path.getmtime(path) >= keep_seconds:
                    remove(path)
