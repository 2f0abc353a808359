"""The one way from plain spans to a report folder. It is not thread-safe and starts no thread."""

import os
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from itertools import islice

from .._log import describe, say, warn_once
from ..limits import (
    IDLE_SECONDS,
    MAX_HELD_SPANS,
    MAX_LINGERING_SPANS,
    MAX_RUNS_IN_MEMORY,
    MAX_STEPS_IN_MEMORY,
    TICK_SECONDS,
)
from ..model.span import Log, Span
from ..options import Options
from ..steps.masking.masker import Masker
from ..store.day_files import DayFiles
from ..store.folder import JOURNAL, Folder
from ..store.index_rows import Row
from ..store.journal import JournalError
from ..store.writer_lock import WriterLock, is_alive
from .admission import Admission
from .context import FLUSH, PARTIAL, ROUTINE, SETTLE, Batch, Urgency, WriterContext
from .holding import Holding
from .index import add_rows, index_path
from .reused_ids import next_run_id
from .run_writer import RunWriter
from .waiting_room import WaitingRoom

_RETRY_SECONDS = 1.0
_BUSY_SECONDS = 2.0
_FINISHED_IN_MEMORY = 2


class Recorder:
    """Call `add` as spans arrive, `commit` then and whenever `due` says, and `close` at the end."""

    def __init__(
        self,
        options: Options,
        *,
        sees_starts: bool = False,
        durable: bool = False,
        importing: bool = False,
        on_progress: Callable[[], None] = lambda: None,
        is_abandoned: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """With *durable*, spans of traces that show no agent step yet wait on disk rather than in memory."""
        self._options = options
        self.folder = Folder(options.dir) if options.dir else None
        self._presence = WriterLock(self.folder) if self.folder else None
        writer = self._presence.id if self._presence else "self"
        self._runs: OrderedDict[str, RunWriter] = OrderedDict()  # By trace id, the stalest first.
        self.desk = WriterContext(
            options,
            self.folder,
            Masker(options.redact),
            writer,
            self._is_alive,
            sees_starts,
            on_progress,
            is_abandoned,
            DayFiles(self.folder) if importing and self.folder else None,
            self._runs.__len__,
        )
        self._alive = True
        self._holding = Holding(self.desk) if durable and self.folder else None
        lingering = MAX_HELD_SPANS if importing else MAX_LINGERING_SPANS  # Files are in no order.
        self._admission = Admission(None if self._holding else WaitingRoom(lingering))
        self._finished: OrderedDict[str, RunWriter] = OrderedDict()
        self._unfinished: set[str] = set()  # Run ids, in memory or not.
        self._evicted: OrderedDict[str, float] = OrderedDict()  # By trace id: when it will be idle.
        self._rows: list[Row] = []
        self._lost = 0  # Spans that the index has yet to hear of.
        self._retry_at: float | None = None
        self._announced = options.quiet
        self.failure: OSError | None = None  # Why the last commit left something unwritten.
        self.run_count = 0
        self.unchanged_count = 0  # Runs of which everything was known already.
        self.refused_count = 0  # Runs that cannot be written however often we try.

    def _is_alive(self, writer: str) -> bool:
        if writer == self.desk.writer:
            return self._alive
        return self.folder is not None and is_alive(self.folder, writer)

    def add(self, spans: Iterable[Span], logs: Iterable[Log] = ()) -> None:
        """Take spans and log records in any order; their attributes are used up."""
        self._admission.add(spans, logs)

    @property
    def spans_seen(self) -> int:
        return self._admission.spans_seen

    def count_lost(self, trace_id: str | None, spans: int) -> None:
        """Note spans that reach no journal."""
        self._lost += spans
        if trace_id is not None:
            self._admission.add_lost(trace_id, spans)

    def has_seen(self, trace_id: str) -> bool:
        """Whether a part of the trace is held here, or its run is unfinished."""
        return trace_id in self._unfinished or trace_id in self._finished or self._admission.has(trace_id)

    def _continues_a_run(self, trace_id: str) -> bool:
        if trace_id in self._runs or self.folder is None:
            return trace_id in self._runs or trace_id in self._finished
        return self.is_on_disk(trace_id)

    def is_on_disk(self, trace_id: str) -> bool:
        return self.folder is not None and os.path.exists(self.folder.run_file(trace_id, JOURNAL))

    def due(self) -> float | None:
        """The monotonic time at which a commit has work to do even if nothing arrives."""
        if self._retry_at is not None:
            return self._retry_at
        return min([*map(_due, self._runs.values()), *islice(self._evicted.values(), 1)], default=None)

    def commit(self, urgency: Urgency = ROUTINE) -> bool:
        """Write what has arrived. Return False if some was not; what the disk refused is tried again."""
        admission = self._admission
        admission.sort(self._continues_a_run)
        if self.failure is not None:
            self._lost += admission.shed(self._unfinished)
        now = time.monotonic()
        if self._retry_at is not None and now < self._retry_at and urgency in (ROUTINE, PARTIAL):
            return False
        self.failure, refused = None, self.refused_count
        work, admission.admitted = admission.admitted, {}
        for trace_id, run in () if urgency.more_follows else self._runs.items():
            if urgency.draw or (not urgency.journal_only and (run.has_fresh or _due(run) <= now)):
                work.setdefault(trace_id, Batch())
        idle = {
            trace_id
            for trace_id in work.keys() & self._runs.keys()
            if now >= self._runs[trace_id].touched + IDLE_SECONDS
        }
        while self._evicted and next(iter(self._evicted.values())) <= now:
            idle.add(trace_id := self._evicted.popitem(last=False)[0])
            work.setdefault(trace_id, Batch())
        try:
            if work and self._presence is not None:
                self._presence.claim([self._run_id(trace_id) for trace_id in work])
            if self._holding is not None:
                held, admission.plain = admission.plain, {}  # If this fails, the sender sends again.
                self._holding.keep(held, release=[trace for trace in work if trace not in self._runs])
        except OSError as error:
            self._failed(error)
            admission.admitted = work
        else:
            for trace_id, batch in work.items():
                self._evicted.pop(trace_id, None)
                self._commit_trace(
                    trace_id, batch, SETTLE if trace_id in idle and not batch.spans else urgency
                )
            if not urgency.more_follows:
                self._evict(urgency)
                self._finish_commit()
        self._retry_at = None if self.failure is None else time.monotonic() + _RETRY_SECONDS
        return self.failure is None and self.refused_count == refused

    def close(
        self, deadline: float = float("inf"), on_progress: Callable[[int], None] = lambda _: None
    ) -> bool:
        """Finish every run, with open steps as interrupted. What the deadline cuts off is recoverable."""
        self._alive = False
        self.commit(SETTLE)
        for done, run_id in enumerate(list(self._unfinished)):
            on_progress(done)
            if time.monotonic() > deadline or self.failure is not None:
                break
            self._commit_run(run_id.partition("-")[0], self._load(run_id), Batch(), SETTLE)
        if lost := sum(len(batch.spans) for batch in self._admission.admitted.values()):
            warn_once("lost at exit", f"{lost:,} spans could not be written and are lost")
        self._finish_commit()
        if self._holding is not None:
            self._holding.sweep(closing=True)
        if self._presence is not None:
            self._presence.leave()
        return self.failure is None and not self._unfinished

    def disown(self) -> None:
        if self._presence is not None:
            self._presence.disown()

    def _run_id(self, trace_id: str) -> str:
        run = self._runs.get(trace_id) or self._finished.get(trace_id)
        return run.id if run else trace_id

    def _load(self, run_id: str) -> RunWriter:
        run = RunWriter(run_id, self.desk)
        if run_id in self._unfinished:
            run.draw_at = run.touched  # It left memory with its files stale, or a write failed.
        return run

    def _commit_trace(self, trace_id: str, batch: Batch, urgency: Urgency) -> None:
        if trace_id in self._finished and self.folder and not self.is_on_disk(trace_id):
            del self._finished[trace_id]  # It was pruned, and must not come back.
        run = self._runs.pop(trace_id, None) or self._finished.pop(trace_id, None) or self._load(trace_id)
        while (others := self._commit_run(trace_id, run, batch, urgency)) is not None:
            self._finished.pop(trace_id, None)
            self._runs.pop(trace_id, None)
            run, batch = self._load(next_run_id(run.id)), others

    def _commit_run(self, trace_id: str, run: RunWriter, batch: Batch, urgency: Urgency) -> Batch | None:
        new = not run.ledger.steps and run.id not in self._unfinished
        self._unfinished.add(run.id)
        try:
            if run.id != trace_id and self._presence is not None:
                self._presence.claim([run.id])
            others = run.commit(batch, urgency, self._rows)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and not batch.spans:
                self._unfinished.discard(run.id)  # Deleted by hand, and we have nothing to add.
            else:
                self._failed(error)
                self._admission.admitted[trace_id] = batch
            return None
        except Exception as error:
            cause = str(error) if isinstance(error, JournalError) else describe(error)
            warn_once("run", f"run {run.id} could not be written ({cause})")
            self.refused_count += 1
            self._unfinished.discard(run.id)
            self._lost += len(batch.spans)
            return None
        if new and run.ledger.steps:
            self.run_count += run.changed
            self.unchanged_count += not run.changed and others is None
        if run.finished:
            self._unfinished.discard(run.id)
            self._finished[trace_id] = run  # Late spans often follow at once.
            if len(self._finished) > _FINISHED_IN_MEMORY:
                self._finished.popitem(last=False)
        elif not urgency.settle:
            self._runs[trace_id] = run
        elif not self._alive or self.folder is None:
            self._unfinished.discard(run.id)  # What is still open is another process's to finish.
        return others

    def _evict(self, urgency: Urgency) -> None:
        weight = sum(run.ledger.weight for run in self._runs.values())
        busy_since = time.monotonic() - _BUSY_SECONDS
        while len(self._runs) > 1:
            trace_id, run = next(iter(self._runs.items()))
            # A large run that is busy would only be read back at the next tick.
            heavy = weight > MAX_STEPS_IN_MEMORY and run.touched < busy_since
            if not (heavy or len(self._runs) > MAX_RUNS_IN_MEMORY):
                break
            weight -= run.ledger.weight
            if not urgency.journal_only:
                self._commit_run(trace_id, run, Batch(), FLUSH)
                self._evicted[trace_id] = time.monotonic() + IDLE_SECONDS
            self._runs.pop(trace_id, None)

    def _finish_commit(self) -> None:
        if self.folder is None or self._presence is None:
            self._rows.clear()
            return
        try:
            if rows := self._rows + [{"lostSpans": self._lost}] * bool(self._lost):
                self._presence.claim(())
                add_rows(self.folder, rows, draw=self._options.format != "json")
                self._announce(self.folder)
                self._rows, self._lost = [], 0
            self._presence.keep(self._unfinished)
        except OSError as error:
            self._failed(error)

    def _announce(self, folder: Folder) -> None:
        if not self._announced:
            self._announced = True
            where = folder.path if self._options.format == "json" else index_path(folder)
            say(f"otel-agent-report: reports are in {where}")

    def _failed(self, error: OSError) -> None:
        self.failure = error
        warn_once(
            f"disk {self._options.dir}",
            f"cannot write to {self._options.dir}: {describe(error)}; trying again",
        )


def _due(run: RunWriter) -> float:
    if run.has_fresh:
        return run.touched + TICK_SECONDS
    return min(run.draw_at or float("inf"), run.touched + IDLE_SECONDS)
