"""The thread that owns the recorder. It decodes the queued requests and writes them in one commit."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue

from starlette.exceptions import HTTPException

from .._log import describe, warn_once
from ..options import Options
from ..recorder.recorder import Recorder
from .protocol import ExportRequest

_COMMIT_BYTES = 16 * 2**20
_COMMIT_ITEMS = 5_000

# A status and its message. Not an exception, whose traceback would keep the body in memory.
_Refusal = tuple[int, str]
_Job = tuple[ExportRequest, Future[_Refusal | None]]


class Intake:
    def __init__(self, options: Options) -> None:
        self.recorder = Recorder(options, durable=True)
        self._jobs = SimpleQueue[_Job | None]()  # None ends the queue.
        self._is_open = True
        self._thread = threading.Thread(target=self._run, name="otel-agent-report intake", daemon=True)
        self._thread.start()

    def submit(self, export: ExportRequest) -> Future[_Refusal | None]:
        """Queue a request. The result is None once its spans are in the journals."""
        self._jobs.put((export, result := Future[_Refusal | None]()))
        return result

    def close(self) -> None:
        """Write what is queued, and finish every run."""
        self._jobs.put(None)
        self._thread.join()

    def _run(self) -> None:
        while self._is_open:
            self._write_queued()
        self.recorder.close()

    def _queued(self) -> Iterator[_Job]:
        """Waits for the first job, but no longer than until the recorder has work of its own."""
        due = self.recorder.due()
        seconds = None if due is None else max(due - time.monotonic(), 0.01)
        with suppress(Empty):
            while job := self._jobs.get(timeout=seconds):
                seconds = 0
                if job[1].set_running_or_notify_cancel():
                    yield job
            self._is_open = False

    def _write_queued(self) -> None:
        results, size, items = [], 0, 0
        for export, result in self._queued():
            # While writes fail, refuse new spans: they would pile up in memory, and the sender can retry.
            if self.recorder.failure is not None and (refusal := self._commit()):
                result.set_result(refusal)
                continue
            try:
                spans, logs = export.decode()
                self.recorder.add(spans, logs)
                size, items = size + export.inflated_bytes, items + 1 + len(spans) + len(logs)
                results.append(result)
            except HTTPException as error:
                result.set_result((error.status_code, error.detail))
            except Exception as error:
                result.set_result((500, f"the request could not be read ({describe(error)})"))
            if size >= _COMMIT_BYTES or items >= _COMMIT_ITEMS:
                break
        refusal = self._commit()
        for result in results:
            result.set_result(refusal)

    def _commit(self) -> _Refusal | None:
        try:
            if self.recorder.commit():
                return None
            cause = describe(self.recorder.failure or OSError())
        except Exception as error:
            warn_once("intake", f"some spans could not be written ({(cause := describe(error))})")
        return 503, f"the report folder cannot be written: {cause}"
