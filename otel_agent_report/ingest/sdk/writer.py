"""The writer thread: the application only enqueues, and never waits for long or sees an exception."""

import os
import threading
import time
import weakref
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from opentelemetry.trace import get_current_span

from ..._log import describe, warn_once
from ...limits import TICK_SECONDS
from ...options import Options
from .lifetime import may_vanish, on_exit
from .queues import Inbox
from .snapshot import TRACE_ID, Snapshot, snapshot

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

    from ...model.span import Log
    from .worker import Worker

_WEIGH_EVERY = 13  # A prime, so that it does not keep step with the spans of a turn.
_HURRY_SPANS = 1024
_STUCK_SECONDS = 5.0  # With no progress for this long, nobody waits for the writer any more.
_PRODUCER_WAIT_SECONDS = 10.0
_CLOSE_SECONDS = 120.0  # While it makes progress.
_GIVE_UP_SECONDS = {"export": _STUCK_SECONDS, "finish": 2 * _STUCK_SECONDS}
_NO_AGENT_STEP = (
    "of the spans seen ({:,}), none was an agent, model or tool step, so there is no report. "
    "Turn on your framework's tracing, or wrap the calls in otel_agent_report's helpers."
)


class _Request:
    """Somebody waits for everything that is queued to be written."""

    def __init__(self, urgency: str) -> None:
        self.urgency = urgency
        self.done = threading.Event()
        self.written = False


class Writer:
    def __init__(self, options: Options, *, sees_starts: bool) -> None:
        # Not on the writer's thread: behind a busy application each file that an import opens would cost it
        # a wait for the GIL, and the first records would be seconds late.
        from .worker import Worker

        self._make_worker = Worker
        self.options = options
        self._sees_starts = sees_starts
        self.closed = False
        self.may_vanish = False  # Whether the process may end with no exit hook.
        self.inherited_span_id = 0  # After a fork, the span that this process began in.
        self._saw_run = False
        self._reset()
        _writers.add(self)

    def _reset(self) -> None:
        self.inbox = Inbox()
        self.asleep = True  # If so, whoever enqueues must call wake().
        self._signals: SimpleQueue[_Request | bool] = SimpleQueue()  # Safe under re-entry, unlike an Event.
        self._starting = threading.Lock()
        self._working = threading.RLock()
        self._thread: threading.Thread | None = None
        self._worker: Worker | None = None
        self._busy_since: float | None = None
        self._hurried = False
        self._behind = False

    def wake(self) -> None:
        self.asleep = False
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

    def put(self, span: "ReadableSpan") -> Snapshot:
        inbox, taken = self.inbox, snapshot(span)
        waiting = len(inbox.ended)
        # Weighing a sample is enough to bound the queue, and spares the application most of the cost.
        if waiting % _WEIGH_EVERY == _WEIGH_EVERY - 1 or self._behind:
            inbox.weigh(taken, _WEIGH_EVERY)
            self._behind = not self._has_room(taken[TRACE_ID])
            if self._behind:
                return taken
        inbox.ended.append(taken)
        if self.asleep:
            self.wake()
        return taken

    def refuse(self, error: Exception) -> None:
        self.inbox.count_dropped(None)
        warn_once("hook", f"a span could not be queued ({describe(error)})")

    def put_log(self, log: "Log") -> None:
        if not self.closed and self._has_room(None):
            self.inbox.logs.append(log)
            if self.asleep:
                self.wake()

    def _has_room(self, trace_id: int | None) -> bool:
        inbox = self.inbox
        full = inbox.is_full()
        if not self._hurried and (full or len(inbox.ended) >= _HURRY_SPANS):
            self._hurried = True
            self._signals.put(True)
        if not full or threading.current_thread() is self._thread:
            return True
        deadline = time.monotonic() + _PRODUCER_WAIT_SECONDS
        while inbox.is_full():
            if self._thread is None or self._is_stuck() or time.monotonic() > deadline:
                inbox.count_dropped(trace_id)
                warn_once("stuck", "the report folder takes no writes; spans are being dropped and counted")
                return False
            time.sleep(0.002)
        return True

    def _is_stuck(self, seconds: float | None = None) -> bool:
        since = self._busy_since
        return since is not None and time.monotonic() - since > (seconds or _STUCK_SECONDS)

    def flush(self, urgency: str, timeout_seconds: float) -> bool:
        """Wait until all that is queued is on disk, and say whether it is."""
        if self._thread is None and not self.inbox and self._worker is None:
            return True
        if self._thread is None:
            self.wake()
        if threading.current_thread() is self._thread:
            return False  # Garbage collection brought us here; the spans are queued all the same.
        request = _Request(urgency)
        if self._thread is None:
            self._serve([request])
            return request.written
        self._signals.put(request)
        deadline = time.monotonic() + timeout_seconds
        while not request.done.wait(min(0.1, max(deadline - time.monotonic(), 0))):
            # A flush was asked for, and gets its whole time; others do not wait for a disk that is stuck.
            if time.monotonic() >= deadline or self._is_stuck(_GIVE_UP_SECONDS.get(urgency, float("inf"))):
                return False
        return request.written

    def finish(self, timeout_seconds: float = _CLOSE_SECONDS) -> None:
        """The process is ending: finish every run. Spans that still come are written too."""
        if not self.closed and not self.flush("finish", timeout_seconds):
            lost = f", and {len(self.inbox.ended):,} queued spans are lost" if self.inbox.ended else ""
            warn_once(
                "exit", f"some runs are unfinished{lost}; `otel-agent-report rebuild` writes what was stored"
            )

    def close(self, timeout_seconds: float | None = None) -> None:
        self.finish(timeout_seconds or _CLOSE_SECONDS)
        self.closed = True
        self._signals.put(True)

    def _run(self) -> None:
        while not self.closed:
            due = self._worker.due() if self._worker is not None else None
            self.asleep = True
            signals = [] if self.inbox else self._wait(None if due is None else due - time.monotonic())
            self.asleep = False
            if self.inbox and not any(signals):  # Let a batch gather, unless somebody is in a hurry.
                deadline = min(time.monotonic() + TICK_SECONDS, due or float("inf"))
                while not any(signals) and (left := deadline - time.monotonic()) > 0:
                    signals = self._wait(left)
            if not self.closed:
                self._serve([signal for signal in signals if isinstance(signal, _Request)])

    def _wait(self, seconds: float | None) -> "list[_Request | bool]":
        try:
            signals = [self._signals.get(timeout=None if seconds is None else max(seconds, 0.01))]
        except Empty:
            return []
        return signals + [self._signals.get() for _ in range(self._signals.qsize())]

    def _serve(self, requests: list[_Request]) -> None:
        urgencies = {request.urgency for request in requests}
        written = False
        with self._working:
            self._hurried = False
            self._progress()
            try:
                written = self._work(urgencies)
            except Exception as error:
                warn_once("writer", f"some spans could not be written ({describe(error)})")
            self._busy_since = None
        for request in requests:
            request.written = written
            request.done.set()

    def _work(self, urgencies: set[str]) -> bool:
        if self._worker is None:
            if not self.inbox:
                return True
            self._worker = self._make_worker(
                self.options, self.inbox, self._progress, sees_starts=self._sees_starts
            )
        if "finish" not in urgencies:
            urgency = "flush" if "flush" in urgencies else "export" if urgencies else "routine"
            return self._worker.work(urgency)
        worker, self._worker = self._worker, None
        deadline = time.monotonic() + _CLOSE_SECONDS
        worker.work("last")
        recorder = worker.recorder
        written = recorder.close(deadline, lambda _: self._progress())
        self._saw_run = self._saw_run or bool(recorder.run_count + recorder.unchanged_count)
        if worker.spans_seen and written and not self._saw_run and not self.options.quiet:
            warn_once("no agent step", _NO_AGENT_STEP.format(worker.spans_seen))
        return written

    def _progress(self) -> None:
        self._busy_since = time.monotonic()


_writers: weakref.WeakSet[Writer] = weakref.WeakSet()
_paused: dict[int, list[Writer]] = {}  # By the thread that forks.


def _before_fork() -> None:
    for writer in _writers:
        if writer.inbox.started and not writer.closed:
            writer.flush("export", 2)  # The child's records need the names of the steps that it starts in.
    # A child must not inherit a file lock, or a module that the writer is half-way through importing.
    _paused[threading.get_ident()] = [
        writer for writer in _writers if writer._working.acquire(timeout=0 if writer._is_stuck() else 2)
    ]


def _after_fork_in_parent() -> None:
    for writer in _paused.pop(threading.get_ident(), ()):
        writer._working.release()


def _after_fork_in_child() -> None:
    _paused.clear()
    for writer in _writers:
        if writer._worker is not None:
            writer._worker.recorder.disown()
        writer._reset()
        writer.inherited_span_id = get_current_span().get_span_context().span_id


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
    )
