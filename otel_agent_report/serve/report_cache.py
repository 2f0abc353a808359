"""A cache of current reports, built from the journals where there are any, and shared by all readers."""

import os
import threading
import time
from typing import NamedTuple

from .._json import compact, dumps
from ..recorder.reader import JournalReader, stored_view
from ..store.folder import JOURNAL, REPORT, RUN_ID, Folder
from ..store.index_rows import Row
from ..store.writer_lock import is_alive

_PAUSE_RATIO = 4  # So that rebuilding one run's report takes at most a fifth of the CPU.
_CHEAP_SECONDS = 0.02
_MAX_RUNS = 1_000
_MAX_KEPT_BYTES = 64 * 2**20  # Of the runs that nobody is polling.
_POLLED_SECONDS = 5.0
_UNUSED_SECONDS = 120.0


class CurrentReport(NamedTuple):
    revision: str
    report_json: bytes
    row: Row


class _CachedRun:
    def __init__(self, folder: Folder, run_id: str) -> None:
        self._folder = folder
        self._reader = JournalReader(folder, run_id)
        self._lock = threading.Lock()
        self._current: CurrentReport | None = None
        self._pause_until = 0.0
        self.size = 0  # Of its journal, or else of its report.
        self.used = 0.0

    def current(self, *, allow_stale: bool) -> CurrentReport | None:
        last = self._current
        allow_stale = allow_stale and last is not None
        is_pausing = allow_stale and time.monotonic() < self._pause_until
        if is_pausing or not self._lock.acquire(blocking=not allow_stale):
            return last
        try:
            started = time.thread_time()
            self._update()
            if (cost := time.thread_time() - started) > _CHEAP_SECONDS:
                self._pause_until = time.monotonic() + cost * _PAUSE_RATIO
            return self._current
        finally:
            self._lock.release()

    def _update(self) -> None:
        journal_bytes, state = self._reader.refresh(), self._reader.state
        # A writer's death turns running into interrupted without adding a byte to the journal.
        living = sum(is_alive(self._folder, writer) for writer in state.writers())
        if self._current is not None and self._current.revision == f"{journal_bytes}.{living}":
            return
        found = self._reader.view()
        if found is None and _is_inside(self._folder, state.id, REPORT):
            found = stored_view(self._folder, state.id)
        if found is None:
            self._current = None
        else:
            report, row = found
            self._current = CurrentReport(f"{row['revision']}.{living}", compact(dumps(report)), row)
            self.size = journal_bytes or len(self._current.report_json)


class ReportCache:
    """Safe to call from any thread."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._runs: dict[str, _CachedRun] = {}  # Least recently used first.
        self._lock = threading.Lock()

    def get(self, run_id: str, *, allow_stale: bool) -> CurrentReport | None:
        """None if there is no such run. With *allow_stale*, a large run's previous report may be returned."""
        with self._lock:
            if run_id not in self._runs and not self.has_run(run_id):
                return None
            run = self._runs.pop(run_id) if run_id in self._runs else _CachedRun(self._folder, run_id)
            self._runs[run_id], run.used = run, time.monotonic()
            if len(self._runs) > _MAX_RUNS:
                del self._runs[next(iter(self._runs))]
        return run.current(allow_stale=allow_stale)

    def forget_unused(self) -> None:
        with self._lock:
            now, kept_bytes = time.monotonic(), 0
            for run_id, run in reversed([*self._runs.items()]):
                if now - run.used > _POLLED_SECONDS:
                    kept_bytes += run.size
                    if kept_bytes > _MAX_KEPT_BYTES or now - run.used > _UNUSED_SECONDS:
                        del self._runs[run_id]

    def has_run(self, run_id: str) -> bool:
        return bool(RUN_ID.fullmatch(run_id)) and any(
            _is_inside(self._folder, run_id, name) for name in (JOURNAL, REPORT)
        )


def _is_inside(folder: Folder, run_id: str, name: str) -> bool:
    """Whether a run has this file. A symbolic link that leads out of the folder does not count."""
    path = folder.run_file(run_id, name)
    expected = os.path.join(os.path.realpath(folder.path), run_id, name)
    return os.path.isfile(path) and os.path.realpath(path) == expected
