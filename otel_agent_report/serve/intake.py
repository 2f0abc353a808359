"""The thread that owns the recorder. It decodes the queued requests and writes them in one commit."""

import threading
import time
from collections import deque
from concurrent.futures import Future
from typing import NamedTuple

from starlette.exceptions import HTTPException

from .._log import describe, warn_once
from ..options import Options
from ..recorder.recorder import Recorder
from .protocol import ExportRequest

_COMMIT_BYTES = 16 * 2**20
_COMMIT_ITEMS = 5_000

# A status and its message. Not an exception, whose traceback would keep the body in memory.
_Refusal = tuple[int, str]


class _Job(NamedTuple):
    export: ExportRequest
    result: Future[_Refusal | None]
    queued_at: float


class Intake:
    def __init__(self, options: Options) -> None:
        self.recorder = Recorder(options, durable=True)
        self._jobs: deque[_Job] = deque()
        self._changed = threading.Condition()
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="otel-agent-report intake", daemon=True)
        self._thread.start()

    def submit(self, export: ExportRequest) -> Future[_Refusal | None]:
        """Queue a request. The result is None once its spans are in the journals."""
        job = _Job(export, Future(), time.monotonic())
        with self._changed:
            self._jobs.append(job)
            self._changed.notify()
        return job.result

    def seconds_behind(self) -> float:
        with self._changed:
            return time.monotonic() - self._jobs[0].queued_at if self._jobs else 0.0

    def close(self) -> None:
        """Write what is queued, and finish every run."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while self._jobs or not self._closing:
            due = self.recorder.due()
            with self._changed:
                seconds = None if due is None else max(due - time.monotonic(), 0.01)
                self._changed.wait_for(lambda: self._jobs or self._closing, seconds)
            self._write_queued()
        self.recorder.close()

    def _next_job(self) -> _Job | None:
        with self._changed:
            while self._jobs:
                if (job := self._jobs.popleft()).result.set_running_or_notify_cancel():
                    return job
            return None

    def _write_queued(self) -> None:
        # While writes fail, refuse new spans: they would pile up in memory, and the sender can retry.
        failure = self._commit() if self.recorder.failure is not None else None
        jobs, size, items = [], 0, 0
        while size < _COMMIT_BYTES and items < _COMMIT_ITEMS and (job := self._next_job()):
            try:
                if failure is None:
                    spans, logs = job.export.decode()
                    self.recorder.add(spans, logs)
                    size, items = size + job.export.inflated_bytes, items + 1 + len(spans) + len(logs)
                jobs.append(job)
            except HTTPException as error:
                job.result.set_result((error.status_code, error.detail))
            except Exception as error:
                job.result.set_result((500, f"the request could not be read ({describe(error)})"))
        failure = failure or self._commit()
        for job in jobs:
            job.result.set_result(failure)

    def _commit(self) -> _Refusal | None:
        try:
            if self.recorder.commit():
                return None
            cause = describe(self.recorder.failure or OSError())
        except Exception as error:
            warn_once("intake", f"some spans could not be written ({(cause := describe(error))})")
        return 503, f"the report folder cannot be written: {cause}"
