"""The writer thread: the application only enqueues, and never waits for long or sees an exception."""

import os
import sys
import threading
import time
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from opentelemetry.trace import get_current_span, get_tracer_provider

from ..._log import describe, warn_once
from ..._writers import writers
from ...limits import TICK_SECONDS
from ...model.span import text_size
from ...options import Options
from ...recorder.flush_mode import FlushMode
from .lifetime import has_workers_or_is_one, may_vanish, on_exit
from .queues import Queues
from .snapshot import Snapshot

if TYPE_CHECKING:
    from ...model.span import Log
    from .worker import Worker

_HURRY_SPANS = 1024
_STUCK_SECONDS = 5.0  # With no progress for this long, nobody waits for the writer any more.
_PRODUCER_WAIT_SECONDS = 10.0
_CATCH_UP_SECONDS = 30.0
_CLOSE_SECONDS = 120.0  # While it makes progress.
_GIVE_UP_SECONDS = {FlushMode.EXPORT: _STUCK_SECONDS, FlushMode.FINAL: 2 * _STUCK_SECONDS}
_NO_AGENT_STEP = (
    "of the spans seen ({:,}), none was an agent, model or tool step, so there is no report. "
    "Turn on your framework's tracing, or wrap the calls in otel_agent_report's helpers."
)
_NO_SPAN = (
    "this process set up reports and saw no span, so there is none. Turn on your framework's tracing, and "
    "check that it uses the same tracer provider, that traces are sampled, and that the SDK is not disabled."
)


class _Request:
    """A caller that waits until everything queued is written."""

    def __init__(self, mode: FlushMode) -> None:
        self.mode = mode
        self.done = threading.Event()
        self.written = False


class Writer:
    def __init__(self, options: Options, *, sees_starts: bool) -> None:
        # Import here, not on the writer's thread: behind a busy application, that thread would wait for the
        # GIL at each file, and the first records would be seconds late.
        from .worker import Worker

        self._make_worker = Worker
        self.options = options
        self._sees_starts = sees_starts
        self.closed = False
        self.may_vanish = False  # Whether the process may end with no exit hook.
        self.may_be_scrubbed = False  # If so, text that no other processor has seen must not be written.
        self.inherited_span_id = 0  # After a fork, the span that this process began in.
        self._saw_run = False
        self.was_used = False
        self._reset()
        writers.add(self)

    def _reset(self) -> None:
        self.queues = Queues()
        self.asleep = True  # If so, whoever enqueues must call wake().
        self._signals: SimpleQueue[_Request | bool] = SimpleQueue()  # Safe under re-entry, unlike an Event.
        self._starting = threading.Lock()
        self._working = threading.RLock()
        self._thread: threading.Thread | None = None
        self._worker: Worker | None = None
        self._busy_since: float | None = None
        self._hurried = False

    def wake(self) -> None:
        self.asleep, self.was_used = False, True
        self._signals.put(False)
        if self._thread is None and self._starting.acquire(blocking=False):
            try:
                thread = threading.Thread(target=self._run, name="otel-agent-report", daemon=True)
                thread.start()
                self._thread = thread
                if self._sees_starts:
                    on_exit(self.finish)
                    self.may_vanish = may_vanish()
            except RuntimeError:  # At exit, or out of threads: a flush then works on its caller's.
                self.asleep = True
            finally:
                self._starting.release()

    def put(self, taken: Snapshot) -> None:
        queues = self.queues
        is_long = len(queues.ended) >= _HURRY_SPANS or queues.is_full()
        if not is_long or self._has_room(taken.trace_id):
            queues.text_chars += text_size(taken.attributes)
            queues.ended.append(taken)
            if self.asleep:
                self.wake()

    def refuse(self, error: Exception) -> None:
        self.queues.count_dropped(None)
        warn_once("hook", f"a span could not be queued ({describe(error)})")

    def put_log(self, log: "Log") -> None:
        if not self.closed and self._has_room(None):
            self.queues.logs.append(log)
            if self.asleep:
                self.wake()

    def _has_room(self, trace_id: int | None) -> bool:
        queues = self.queues
        full = queues.is_full()
        if not self._hurried and (full or len(queues.ended) >= _HURRY_SPANS):
            self._hurried = True
            self._signals.put(True)
        if not full or threading.current_thread() is self._thread:
            return True
        deadline = time.monotonic() + _PRODUCER_WAIT_SECONDS
        while queues.is_full():
            if self._thread is None or self._is_stuck() or time.monotonic() > deadline:
                queues.count_dropped(trace_id)
                warn_once("stuck", "the report folder takes no writes; spans are being dropped and counted")
                return False
            time.sleep(0.002)
        return True

    def _is_stuck(self, seconds: float | None = None) -> bool:
        since = self._busy_since
        return since is not None and time.monotonic() - since > (seconds or _STUCK_SECONDS)

    def flush(self, mode: FlushMode, timeout_seconds: float) -> bool:
        """Wait until all that is queued is on disk, and say whether it is."""
        if self._thread is None and not self.queues and self._worker is None:
            return True
        if self._thread is None:
            self.wake()
        if threading.current_thread() is self._thread:
            return False  # Garbage collection brought us here; the spans are queued all the same.
        request = _Request(mode)
        if self._thread is None:
            self._serve([request])
            return request.written
        self._signals.put(request)
        deadline = time.monotonic() + timeout_seconds
        while not request.done.wait(min(0.1, max(deadline - time.monotonic(), 0))):
            # A flush was asked for, and gets its whole time; others do not wait for a disk that is stuck.
            if time.monotonic() >= deadline or self._is_stuck(_GIVE_UP_SECONDS.get(mode, float("inf"))):
                return False
        return request.written

    def catch_up(self) -> None:
        """Write all that the application has recorded, because it is about to read the folder."""
        # An exporter's spans wait in the batch processor's queue, which only the provider can reach.
        if not self._sees_starts and hasattr(provider := get_tracer_provider(), "force_flush"):
            provider.force_flush()
        self.flush(FlushMode.FLUSH, _CATCH_UP_SECONDS)

    def finish(self, timeout_seconds: float = _CLOSE_SECONDS) -> None:
        """The process is ending: finish every run. Spans that still come are written too."""
        if not self.closed and not self.flush(FlushMode.FINAL, timeout_seconds):
            lost = f", and {len(self.queues.ended):,} queued spans are lost" if self.queues.ended else ""
            advice = "`otel-agent-report rebuild` writes them from the stored steps"
            warn_once("exit", f"some reports are missing or out of date{lost}; {advice}")

    def close(self, timeout_seconds: float | None = None) -> None:
        self.finish(timeout_seconds or _CLOSE_SECONDS)
        self.closed = True
        self._signals.put(True)
        _warn_if_unused()

    def _run(self) -> None:
        round_began = time.monotonic()
        while not self.closed:
            self.asleep = True
            signals, gather_from = [], round_began  # Of the spans that came during the last round.
            if not self.queues:
                due = self._worker.due() if self._worker is not None else None
                signals = self._wait(None if due is None else due - time.monotonic())
                gather_from = time.monotonic()
            self.asleep = False
            deadline = gather_from + (self._worker.tick_seconds() if self._worker else TICK_SECONDS)
            while self.queues and not any(signals) and (left := deadline - time.monotonic()) > 0:
                signals = self._wait(left)  # Let a batch gather, unless somebody is in a hurry.
            if not self.closed:
                round_began = time.monotonic()
                self._serve([signal for signal in signals if isinstance(signal, _Request)])

    def _wait(self, seconds: float | None) -> "list[_Request | bool]":
        try:
            signals = [self._signals.get(timeout=None if seconds is None else max(seconds, 0.01))]
        except Empty:
            return []
        return signals + [self._signals.get() for _ in range(self._signals.qsize())]

    def _serve(self, requests: list[_Request]) -> None:
        mode = max((request.mode for request in requests), default=FlushMode.TICK)
        written = False
        with self._working:
            self._hurried = False
            self._progress()
            try:
                written = self._work(mode)
            except Exception as error:
                warn_once("writer", f"some spans could not be written ({describe(error)})")
            self._busy_since = None
        for request in requests:
            request.written = written
            request.done.set()

    def _work(self, mode: FlushMode) -> bool:
        if self._worker is None:
            if not self.queues:
                return True
            self._worker = self._make_worker(
                self.options,
                self.queues,
                self._progress,
                lambda: self.may_be_scrubbed,
                sees_starts=self._sees_starts,
            )
        if mode is not FlushMode.FINAL:
            return self._worker.work(mode)
        worker, self._worker = self._worker, None
        deadline = time.monotonic() + _CLOSE_SECONDS
        worker.work(mode)
        recorder = worker.recorder
        written = recorder.close(deadline, lambda _: self._progress())
        self._saw_run = self._saw_run or bool(recorder.run_count + recorder.unchanged_count)
        if worker.spans_seen and written and not self._saw_run and not self.options.quiet:
            warn_once("no agent step", _NO_AGENT_STEP.format(worker.spans_seen))
        return written

    def _progress(self, allowed_seconds: float = 0) -> None:
        """The writer is not stuck, and does not count as busy for *allowed_seconds* more."""
        self._busy_since = time.monotonic() + allowed_seconds


_paused: dict[int, list[Writer]] = {}  # By the thread that forks.


def _warn_if_unused() -> None:
    """Call when a writer closes. It warns only once all writers are closed and the process is exiting."""
    is_unused = all(writer.closed and not (writer.was_used or writer.options.quiet) for writer in writers)
    has_crashed = hasattr(sys, "last_value")  # Then its traceback is the cause, and should be read.
    if is_unused and not (threading.main_thread().is_alive() or has_crashed or has_workers_or_is_one()):
        warn_once("no span", _NO_SPAN)


def _before_fork() -> None:
    for writer in writers:
        writer.was_used = True  # The spans may all be the child's, as in a pre-forking server.
        if writer.queues.started and not writer.closed:
            writer.flush(FlushMode.EXPORT, 2)  # The child's steps need their parents in the journal.
    # A child must not inherit a file lock, or a module that the writer is half-way through importing.
    _paused[threading.get_ident()] = [
        writer for writer in writers if writer._working.acquire(timeout=0 if writer._is_stuck() else 2)
    ]


def _after_fork_in_parent() -> None:
    for writer in _paused.pop(threading.get_ident(), ()):
        writer._working.release()


def _after_fork_in_child() -> None:
    _paused.clear()
    for writer in writers:
        if writer._worker is not None:
            writer._worker.recorder.disown()
        writer._reset()
        writer.inherited_span_id = get_current_span().get_span_context().span_id


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
    )
