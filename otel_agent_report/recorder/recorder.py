"""The one way from spans to a report folder. It is not thread-safe and starts no thread."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from itertools import chain, islice
from math import inf

from .._log import describe, say, warn_once
from .._writers import run_listeners
from ..limits import (
    IDLE_SECONDS,
    MAX_ENDED_PENDING_SPANS,
    MAX_PENDING_SPANS,
    MAX_RUNS_IN_MEMORY,
    MAX_STEPS_IN_MEMORY,
)
from ..model.span import Log, Span
from ..options import Options
from ..store.files import require_room
from ..store.folder import Folder
from ..store.journal import JournalError
from ..store.writer_lock import WriterLock, is_alive
from .admission import Admission
from .flush_mode import FlushMode
from .index import add_rows, index_path
from .pending import PendingJournals, PendingTraces
from .pruning import Pruner
from .response_scores import ResponseScores
from .reused_ids import next_run_id, trace_of
from .run_writer import Arrivals, RunWriter, WriterContext

_RETRY_SECONDS = 1.0
_BUSY_SECONDS = 2.0
_PRUNE_SECONDS = 60.0
_BURST_RUNS = 10  # With `keep`, a long round stops to prune after this many.
_FINISHED_IN_MEMORY = 2  # Late spans often follow at once.


class Recorder:
    """Call `add` as spans arrive, `commit` then and whenever `due` says, and `close` at the end."""

    def __init__(
        self,
        options: Options,
        *,
        sees_starts: bool = False,
        durable: bool = False,
        importing: bool = False,
        clock: Callable[[], float] = time.monotonic,
        on_progress: Callable[[float], None] = lambda _: None,
        is_abandoned: Callable[[str, str], bool] = lambda *_: False,
    ) -> None:
        """With *durable*, traces that have no agent step yet wait on disk rather than in memory."""
        self.folder = folder = Folder(options.dir) if options.dir else None
        self._lock = WriterLock(folder) if folder else None
        self._runs: OrderedDict[str, RunWriter] = OrderedDict()  # By trace id, least recently used first.
        self._finished: OrderedDict[str, RunWriter] = OrderedDict()
        self._evicted: OrderedDict[str, float] = OrderedDict()  # By trace id: when it will be idle.
        self._unfinished: set[str] = set()  # Run ids, in memory or not.
        self._context = WriterContext(
            options,
            folder,
            self._is_alive,
            writer=self._lock.id if self._lock else "self",
            sees_starts=sees_starts,
            searches_records=importing,  # A run that was deleted by hand may have left its records.
            clock=clock,
            on_progress=on_progress,
            is_abandoned=is_abandoned,
            count_runs=self._runs.__len__,
        )
        self._on_disk = PendingJournals(self._context, folder) if durable and folder else None
        # In files, a trace's agent steps may stand long after its root.
        in_memory = PendingTraces(MAX_PENDING_SPANS if importing else MAX_ENDED_PENDING_SPANS)
        runs = (self._runs.values(), self._finished.values())
        scores = ResponseScores(folder, lambda: (run.state for run in chain(*runs)))
        self.admission = Admission(folder, None if self._on_disk else in_memory, scores, clock)
        self._pruner = Pruner(folder, options.keep) if folder and options.keep else None
        self._closing = False
        self._lost = 0  # Lost spans that are not yet counted in the index.
        self._new_rows = 0  # Since the last check for pruning.
        self._retry_at = self._alive_due = inf
        self._active_at = 0.0
        self._has_added_rows = False
        self.failure: OSError | None = None  # Why the last commit left something unwritten.
        self.run_count = 0
        self.unchanged_count = 0  # Runs of which every span was known already.
        self.refused_count = 0  # Runs that cannot be written however often we try.

    def add(self, spans: Iterable[Span], logs: Iterable[Log] = ()) -> None:
        """Take spans and log records in any order. Mutates their attributes."""
        self.admission.add(spans, logs)

    @property
    def spans_seen(self) -> int:
        return self.admission.spans_seen

    @property
    def location(self) -> str | None:
        """What a user should open: the index page, or the folder if no pages are written."""
        if self.folder is None:
            return None
        return self.folder.path if self._context.options.format == "json" else index_path(self.folder)

    @property
    def runs_going_on(self) -> int:
        return len(self._runs)

    def count_lost(self, trace_id: str | None, spans: int) -> None:
        """Note spans that reach no journal."""
        self._lost += spans
        if trace_id is not None:
            self.admission.add_lost(trace_id, spans)

    def has_run(self, trace_id: str) -> bool:
        """Whether this recorder is working on the trace, which can be told without the disk."""
        return trace_id in self._unfinished or trace_id in self._finished or trace_id in self.admission

    def due(self) -> float | None:
        """The time on the clock at which a commit has work to do even if nothing arrives."""
        times = [*map(RunWriter.due, self._runs.values()), *islice(self._evicted.values(), 1)]
        times += [self.admission.recheck_at, self._alive_due]
        due = self._retry_at if self._retry_at < inf else min(times)
        return None if due == inf else due

    def commit(self, mode: FlushMode = FlushMode.TICK, *, more_follows: bool = False) -> bool:
        """Write what has arrived and what is due. Return False if some was not written; it is tried again.

        With *more_follows*, write only what has arrived, and leave the index to the next commit.
        """
        admission, now = self.admission, self._context.clock()
        admission.sort(self._is_run)
        if self.failure is not None:
            self._lost += admission.shed(self._unfinished)
        if now < self._retry_at < inf and mode is FlushMode.TICK:
            mode = FlushMode.JOURNAL  # After a failure, new spans still go to their journals without delay.
        else:
            self.failure, self._retry_at = None, inf
        refused, work, admission.admitted = self.refused_count, admission.admitted, {}
        self._active_at = now if work else self._active_at
        idle = set() if more_follows or mode is FlushMode.JOURNAL else self._add_due_runs(work, mode)
        if self._prepare(work):
            if work:
                self._context.masker.read_environment()
            for trace_id, arrivals in work.items():
                self._commit_trace(trace_id, arrivals, FlushMode.FINAL if trace_id in idle else mode)
            if not more_follows:
                self._evict(mode)
                self._write_index()
            else:
                self._prune_in_burst()
        if not (more_follows or mode is FlushMode.JOURNAL):
            self._prune()
            self._note_alive(now)
        if self.failure is not None:
            self._retry_at = min(self._retry_at, now + _RETRY_SECONDS)
        return self.failure is None and self.refused_count == refused

    def close(self, deadline: float = inf, on_progress: Callable[[int], None] = lambda _: None) -> bool:
        """Finish every run, with open steps as interrupted. What the deadline cuts off can be recovered."""
        self._closing = True
        self.commit(FlushMode.FINAL, more_follows=True)
        for done, run_id in enumerate(list(self._unfinished)):
            on_progress(done)
            trace_id = trace_of(run_id)
            if self._context.clock() > deadline:
                break
            if trace_id not in self.admission.admitted:
                run = self._runs.pop(trace_id, None)
                run = run if run and run.id == run_id else self._load(run_id)
                self._commit_run(trace_id, run, Arrivals(), FlushMode.FINAL)
                self._prune_in_burst()
        if lost := sum(len(arrivals.spans) for arrivals in self.admission.admitted.values()):
            warn_once("lost at exit", f"{lost:,} spans could not be written and are lost")
        self._write_index()
        self._prune()
        if self._on_disk is not None:
            self._on_disk.sweep(closing=True)
        if self._lock is not None:
            self._lock.leave()
        return self.failure is None and not self._unfinished

    def disown(self) -> None:
        """In a forked child: let go of the parent's lock."""
        if self._lock is not None:
            self._lock.disown()

    def _is_alive(self, writer: str) -> bool:
        if writer == self._context.writer:
            return not self._closing
        return self.folder is not None and is_alive(self.folder, writer)

    def _is_run(self, trace_id: str) -> bool:
        if trace_id in self._runs or (self.folder is None and trace_id in self._finished):
            return True
        return self.admission.is_on_disk(trace_id)

    def _add_due_runs(self, work: dict[str, Arrivals], mode: FlushMode) -> set[str]:
        """Add the runs that have work due to *work*, and return those that have gone idle."""
        now, idle = self._context.clock(), set()
        for trace_id, run in self._runs.items():
            if trace_id not in work and (mode >= FlushMode.FLUSH or run.due() <= now):
                work[trace_id] = Arrivals()
                if now >= run.last_active + IDLE_SECONDS:
                    idle.add(trace_id)
        while self._evicted and next(iter(self._evicted.values())) <= now:
            if (trace_id := self._evicted.popitem(last=False)[0]) not in work:
                work[trace_id] = Arrivals()
                idle.add(trace_id)
        return idle

    def _prepare(self, work: dict[str, Arrivals]) -> bool:
        """Claim the runs and store a receiver's pending traces. If that fails, put *work* back."""
        try:
            if work and self.folder:
                require_room(self.folder.path)
                runs = (self._runs.get(trace_id) or self._finished.get(trace_id) for trace_id in work)
                self._claim([run.id if run else trace_id for trace_id, run in zip(work, runs, strict=True)])
            if self._on_disk is not None:
                pending, self.admission.non_agent = self.admission.non_agent, {}  # The sender can send again.
                self._on_disk.hold(pending)
                self._on_disk.release(work.keys() - self._runs.keys())
        except OSError as error:
            self._note_failure(error)
            self.admission.admitted = work
            return False
        return True

    def _claim(self, run_ids: list[str]) -> None:
        try:
            if self._lock is not None:
                self._lock.claim(run_ids)
        except PermissionError as error:  # The hidden files are another user's; the journals may be ours.
            self._note_failure(error)

    def _load(self, run_id: str) -> RunWriter:
        run = RunWriter(run_id, self._context)
        if run_id in self._unfinished:  # It left memory before its end, or a write failed.
            run.mark_stale()
        return run

    def _commit_trace(self, trace_id: str, arrivals: Arrivals, mode: FlushMode) -> None:
        self._evicted.pop(trace_id, None)
        if trace_id in self._finished and self.folder and not self.admission.is_on_disk(trace_id):
            del self._finished[trace_id]  # It was pruned, and must not come back.
        run = self._runs.pop(trace_id, None) or self._finished.pop(trace_id, None) or self._load(trace_id)
        while (others := self._commit_run(trace_id, run, arrivals, mode)) is not None:
            self._finished.pop(trace_id, None)
            self._runs.pop(trace_id, None)
            run, arrivals = self._load(next_run_id(run.id)), others

    def _commit_run(
        self, trace_id: str, run: RunWriter, arrivals: Arrivals, mode: FlushMode
    ) -> Arrivals | None:
        is_new = not run.state.steps and run.id not in self._unfinished
        self._unfinished.add(run.id)
        try:
            if run.id != trace_id:
                self._claim([run.id])
            others = run.commit(arrivals, mode)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and not arrivals.spans:
                self._unfinished.discard(run.id)  # Deleted by hand, and we have nothing to add.
            else:
                self._note_failure(error)
                self.admission.admitted[trace_id] = arrivals
            return None
        except Exception as error:
            cause = str(error) if isinstance(error, JournalError) else describe(error)
            warn_once("run", f"run {run.id} could not be written ({cause})")
            self.refused_count += 1
            self._unfinished.discard(run.id)
            self._lost += len(arrivals.spans)
            return None
        if is_new and run.state.steps:
            if self.folder is not None:
                for listener in run_listeners:
                    listener(self.folder.path, run.id)
            self.run_count += run.changed
            self.unchanged_count += not run.changed and others is None
        if run.failure is not None:
            self._note_failure(run.failure)
            self._runs[trace_id] = run
        elif run.is_finished:
            self._unfinished.discard(run.id)
            self._finished[trace_id] = run
            if len(self._finished) > _FINISHED_IN_MEMORY:
                self._finished.popitem(last=False)
        elif mode is not FlushMode.FINAL:
            self._runs[trace_id] = run
        elif self._closing or self.folder is None:
            self._unfinished.discard(run.id)  # What is still open is another process's to finish.
        return others

    def _evict(self, mode: FlushMode) -> None:
        """Write the least recently used runs as they stand, and drop them from memory."""
        now = self._context.clock()
        weight = sum(run.state.weight for run in self._runs.values())
        while len(self._runs) > 1:
            trace_id, run = next(iter(self._runs.items()))
            # A large run that is busy would only be read back at the next tick.
            is_heavy = weight > MAX_STEPS_IN_MEMORY and run.last_active < now - _BUSY_SECONDS
            if not (is_heavy or len(self._runs) > MAX_RUNS_IN_MEMORY):
                break
            weight -= run.state.weight
            if mode is not FlushMode.JOURNAL:
                self._commit_run(trace_id, run, Arrivals(), FlushMode.FLUSH)
                self._evicted[trace_id] = now + IDLE_SECONDS
            self._runs.pop(trace_id, None)

    def _write_index(self) -> None:
        context, folder = self._context, self.folder
        if folder is None or self._lock is None:
            return
        try:
            if rows := context.finish() + [{"lostSpans": self._lost}] * bool(self._lost):
                self._lock.claim(())
                is_first, options = not self._has_added_rows, context.options
                add_rows(folder, rows, with_page=options.format != "json", is_first=is_first)
                context.rows, self._lost, self._has_added_rows = [], 0, True
                self._new_rows += len(rows)
                if is_first and not options.quiet:
                    say(f"otel-agent-report: reports are in {self.location}")
            self._lock.keep(self._unfinished)
        except OSError as error:
            self._note_failure(error)
            context.rows = list({row["id"]: row for row in context.rows}.values())[-MAX_PENDING_SPANS:]

    def _note_alive(self, now: float) -> None:
        """Write a heartbeat each second, and less often once all runs have been silent for a while."""
        if self._lock is None or not (self._unfinished and self._context.sees_starts):
            self._alive_due = inf
            return
        if now >= self._alive_due:
            self._lock.note_alive()
            self._alive_due = inf
        self._alive_due = min(self._alive_due, now + max(1.0, (now - self._active_at) / 20))

    def _prune_in_burst(self) -> None:
        if self._pruner is not None and len(self._context.rows) >= _BURST_RUNS:
            self._write_index()
            self._prune()

    def _prune(self) -> None:
        # A failure counts too: pruning may be what makes room for the next row.
        changes, self._new_rows = self._new_rows + (self.failure is not None), 0
        try:
            if self._pruner is not None and self._pruner.is_due(changes, closing=self._closing):
                self._context.on_progress(_PRUNE_SECONDS)
                self._pruner.prune()
        except OSError as error:
            warn_once("keep", f"old runs could not be removed ({describe(error)})")

    def _note_failure(self, error: OSError) -> None:
        self.failure, where = error, self._context.options.dir
        warn_once(f"disk {where}", f"cannot write to {where}: {describe(error)}; trying again")
