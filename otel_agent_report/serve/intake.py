"""The thread that owns the recorder. It decodes the requests that wait, and writes them in one commit."""

import threading
import time
from collections import deque
from concurrent.futures import Future
from typing import NamedTuple

from .._log import describe, warn_once
from ..options import Options
from ..recorder.recorder import Recorder
from .wire import Export, Refusal

_COMMIT_BYTES = 16 * 2**20
_COMMIT_ITEMS = 5_000


class _Job(NamedTuple):
    export: Export
    stored: Future[None]
    since: float


class Intake:
    def __init__(self, options: Options) -> None:
        self.recorder = Recorder(options, durable=True)
        self._jobs: deque[_Job] = deque()
        self._changed = threading.Condition()
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="otel-agent-report intake", daemon=True)
        self._thread.start()

    def submit(self, export: Export) -> Future[None]:
        """The future is done once the export is in the journals, or fails with a Refusal."""
        job = _Job(export, Future(), time.monotonic())
        with self._changed:
            self._jobs.append(job)
            self._changed.notify()
        return job.stored

    def seconds_behind(self) -> float:
        with self._changed:
            return time.monotonic() - self._jobs[0].since if self._jobs else 0.0

    def close(self) -> None:
        """Write what waits, and finish every run."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while self._wait():
            self._serve()
        self.recorder.close()

    def _wait(self) -> bool:
        """Return False once nothing is left to do but close."""
        due = self.recorder.due()
        with self._changed:
            seconds = None if due is None else max(due - time.monotonic(), 0.01)
            self._changed.wait_for(lambda: self._jobs or self._closing, seconds)
            return bool(self._jobs) or not self._closing

    def _take(self) -> _Job | None:
        with self._changed:
            while self._jobs:
                if (job := self._jobs.popleft()).stored.set_running_or_notify_cancel():
                    return job
            return None

    def _serve(self) -> None:
        recorder, taken = self.recorder, []
        # While the disk refuses, nothing more is taken: it would pile up here, and its sender still has it.
        refusal = self._commit() if recorder.failure is not None else None
        size = items = 0
        while size < _COMMIT_BYTES and items < _COMMIT_ITEMS and (job := self._take()):
            try:
                if refusal is None:
                    spans, logs = job.export.decode()
                    recorder.add(spans, logs)
                    size, items = size + job.export.inflated_bytes, items + 1 + len(spans) + len(logs)
                taken.append(job)
            except Refusal as error:
                job.stored.set_exception(_bare(error))
            except Exception as error:
                job.stored.set_exception(Refusal(500, f"the request could not be read ({describe(error)})"))
        refusal = refusal or self._commit()
        for job in taken:
            if refusal is None:
                job.stored.set_result(None)
            else:
                job.stored.set_exception(_bare(refusal))

    def _commit(self) -> Refusal | None:
        try:
            if self.recorder.commit():
                return None
            cause = describe(self.recorder.failure or OSError())
        except Exception as error:
            warn_once("intake", f"some spans could not be written ({(cause := describe(error))})")
        return Refusal(503, f"the report folder cannot be written: {cause}")


def _bare(refusal: Refusal) -> Refusal:
    """A copy with no traceback, whose frames would keep a body in memory until the next collection."""
    return Refusal(refusal.status, str(refusal))
