"""Parsing what arrives, and sorting it into runs and traces that may never be one."""

import os
from collections.abc import Callable, Container, Iterable, Iterator
from math import inf

from msgspec.structs import replace

from ..limits import MAX_QUEUED_SPANS, MAX_WATCHED_TRACES
from ..model.scores import EVENT
from ..model.span import Log, Span
from ..steps.dialects.base import ParsedSpan
from ..steps.dialects.registry import read_log, read_span
from ..steps.masking.attributes import is_identifier
from ..store.folder import JOURNAL, Folder
from ..store.index_rows import decode_rows
from .pending import PendingTraces
from .response_scores import ResponseScores
from .run_writer import Arrivals

_LATEST_TIME_NS = 2**63 - 1
_WITHHELD_NOTE = "Its text is left out until it ends, since another span processor may scrub it then."
_RECHECK_SECONDS = 15.0  # Longer than another process's batch processor takes to export.


class Admission:
    """Keeps what has arrived for the next commit, by trace id."""

    def __init__(
        self,
        folder: Folder | None,
        pending: PendingTraces | None,
        scores: ResponseScores,
        clock: Callable[[], float],
    ) -> None:
        """With no *pending*, traces that have no agent step yet are left in `non_agent` for the caller."""
        self._folder = folder
        self._pending = pending
        self._scores = scores
        self._clock = clock
        self._unsorted: dict[str, Arrivals] = {}
        self.admitted: dict[str, Arrivals] = {}
        self.non_agent: dict[str, list[ParsedSpan]] = {}
        self.spans_seen = 0
        self.withholds_open_text = False
        self.recheck_at = inf  # When to look whether another process has made a run of a pending trace.
        self._rows_offset = self._rows_size()

    def add(self, spans: Iterable[Span], logs: Iterable[Log]) -> None:
        unsorted = self._unsorted
        for parsed in self._parse(spans):
            if (arrivals := unsorted.get(parsed.span.trace_id)) is None:
                arrivals = unsorted[parsed.span.trace_id] = Arrivals()
            arrivals.spans.append(parsed)
        for log in logs:
            if not 0 <= log.time_ns < _LATEST_TIME_NS or (addition := read_log(log)) is None:
                continue
            if addition.scores and addition.response_id:
                self._scores.new.append(addition)
            elif trace_id := addition.span.trace_id:
                unsorted.setdefault(trace_id, Arrivals()).spans.append(addition)

    def _parse(self, spans: Iterable[Span]) -> Iterator[ParsedSpan]:
        for span in spans:
            end_ns = span.start_ns if span.end_ns is None else span.end_ns
            if not 0 <= span.start_ns <= end_ns < _LATEST_TIME_NS:
                _repair_times(span)
            self.spans_seen += 1
            if not (parsed := read_span(span)).ignored:
                yield _without_text(parsed) if span.end_ns is None and self.withholds_open_text else parsed

    def add_non_agent(self, trace_id: str, spans: Iterable[Span], count: int, text_chars: int) -> None:
        """Keep an ended trace that no dialect knows, without reading *spans* unless it becomes a run."""
        assert self._pending is not None
        self._pending.hold_unread(trace_id, self._parse(spans), count, text_chars, ended=True)
        self.recheck_at = self._clock() + _RECHECK_SECONDS

    def add_lost(self, trace_id: str, spans: int) -> None:
        if len(self.admitted) < MAX_WATCHED_TRACES:
            self._unsorted.setdefault(trace_id, Arrivals()).lost += spans

    def __contains__(self, trace_id: str) -> bool:
        return trace_id in self._unsorted or trace_id in self.admitted

    def is_on_disk(self, trace_id: str) -> bool:
        return self._folder is not None and os.path.exists(self._folder.run_file(trace_id, JOURNAL))

    def sort(self, is_run: Callable[[str], bool]) -> None:
        """Admit the traces that have an agent step, or that continue a run."""
        unsorted, self._unsorted, pending = self._unsorted, {}, self._pending
        if self._scores.new or self._scores.waiting:
            arriving = (
                each for arrivals in (*unsorted.values(), *self.admitted.values()) for each in arrivals.spans
            )
            for trace_id, score in self._scores.route(arriving):
                unsorted.setdefault(trace_id, Arrivals()).spans.append(score)
        if pending is not None and self.recheck_at < inf:
            for trace_id in filter(pending.__contains__, self._newly_listed_runs()):
                unsorted.setdefault(trace_id, Arrivals())
            if self._clock() >= self.recheck_at:
                self.recheck_at = inf
        for trace_id, arrivals in unsorted.items():
            spans = arrivals.spans
            if trace_id in self.admitted or any(map(is_agent_step, spans)) or is_run(trace_id):
                earlier = self.non_agent.pop(trace_id, []) if pending is None else pending.take(trace_id)
                admitted = self.admitted.setdefault(trace_id, Arrivals())
                admitted.spans += earlier + spans
                admitted.lost += arrivals.lost
            elif pending is None:
                self.non_agent.setdefault(trace_id, []).extend(spans)
            elif spans:
                pending.hold(trace_id, spans)
                self.recheck_at = self._clock() + _RECHECK_SECONDS

    def _rows_size(self) -> int:
        try:
            return os.path.getsize(self._folder.rows) if self._folder else 0
        except OSError:
            return 0

    def _newly_listed_runs(self) -> set[str]:
        """The runs that any process has added to the index since the last look: one read for all traces."""
        size = self._rows_size()
        if self._folder is None or size == self._rows_offset:
            return set()
        start, self._rows_offset = (self._rows_offset if size > self._rows_offset else 0), size
        try:
            with open(self._folder.rows, "rb") as file:
                file.seek(start)
                return {row["id"] for row in decode_rows(file) if "id" in row}
        except OSError:
            return set()

    def shed(self, begun: Container[str]) -> int:
        """Keep the oldest spans that fit, and return how many were lost. Runs *begun* keep a count."""
        room, lost = MAX_QUEUED_SPANS, 0
        for trace_id, arrivals in list(self.admitted.items()):
            dropped = sum(parsed.span.end_ns is not None for parsed in arrivals.spans[room:])
            del arrivals.spans[room:]
            room -= len(arrivals.spans)
            arrivals.lost += dropped
            lost += dropped
            if not arrivals.spans and trace_id not in begun:
                del self.admitted[trace_id]
        return lost


def is_agent_step(parsed: ParsedSpan) -> bool:
    """Whether it makes its trace a run. A log record, which has no id, does too unless it is incidental."""
    return parsed.kind != "step" or not (parsed.span.id or parsed.incidental or parsed.span.name == EVENT)


def _without_text(parsed: ParsedSpan) -> ParsedSpan:
    """Only what kind of step it is, and those of its names that read as a program's."""
    span = parsed.span
    name = span.name if is_identifier(span.name) else parsed.kind
    span = replace(span, name=name, attributes={}, events=(), failed=False, status_message=None)
    bare = ParsedSpan(span, span.attributes)
    bare.kind, bare.role, bare.plumbing = parsed.kind, parsed.role, parsed.plumbing
    bare.model, bare.request_model, bare.provider = parsed.model, parsed.request_model, parsed.provider
    for field in ("name", "tool", "agent", "evaluation"):
        if type(value := getattr(parsed, field)) is str and is_identifier(value):
            setattr(bare, field, value)
    bare.set_data("notes", [_WITHHELD_NOTE])
    return bare


def _repair_times(span: Span) -> None:
    end = span.end_ns
    if not 0 <= span.start_ns < _LATEST_TIME_NS:
        span.start_ns = end if end is not None and 0 <= end < _LATEST_TIME_NS else 0
    if end is not None:
        span.end_ns = end if span.start_ns <= end < _LATEST_TIME_NS else span.start_ns
