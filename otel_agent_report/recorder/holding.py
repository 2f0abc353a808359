"""A receiver's traces that have shown no agent step yet. It has answered 200, so they wait on disk."""

import os
import time
from collections.abc import Iterable

from ..store.files import remove
from ..store.folder import JOURNAL, list_names
from .context import JOURNAL_ONLY, Batch, WriterContext
from .run_writer import RunWriter

_OPEN_SECONDS = 3600.0
_ENDED_SECONDS = 60.0  # An agent may yet start as the background task of a request that is over.
_SWEEP_SECONDS = 30.0
_LONG_STEPS = 500
_LONG_TRACES = 8


class Holding:
    def __init__(self, desk: WriterContext) -> None:
        assert desk.folder is not None
        self._desk = desk
        self._folder = desk.folder
        self._ended: set[str] = set()
        self._writers: dict[str, RunWriter] = {}  # Of long traces, too costly to read for each batch.
        self._sweep_at = 0.0

    def keep(self, batches: dict[str, Batch], release: Iterable[str]) -> None:
        """Store *batches*, and make what is held of the traces in *release* the start of their journals."""
        folder = self._folder
        if batches:
            folder.create()
        for trace_id, batch in batches.items():
            path = os.path.join(folder.held, trace_id)
            writer = self._writers.pop(trace_id, None) or RunWriter(trace_id, self._desk, path)
            writer.commit(batch, JOURNAL_ONLY, [])
            if any(each.span.parent_id is None or each.span.remote_parent for each in batch.spans):
                self._ended.add(trace_id)
            elif len(writer.ledger.steps) >= _LONG_STEPS and len(self._writers) < _LONG_TRACES:
                self._writers[trace_id] = writer
        for trace_id in release:
            self._writers.pop(trace_id, None)
            held, journal = os.path.join(folder.held, trace_id), folder.run_file(trace_id, JOURNAL)
            if os.path.exists(held) and not os.path.exists(journal):
                os.makedirs(folder.run(trace_id), exist_ok=True)
                os.replace(held, journal)
        if time.monotonic() >= self._sweep_at:
            self.sweep(closing=False)

    def sweep(self, *, closing: bool) -> None:
        self._sweep_at = time.monotonic() + _SWEEP_SECONDS
        self._writers.clear()
        names = set(list_names(self._folder.held))
        self._ended &= names
        for name in names:
            patience = _OPEN_SECONDS if name not in self._ended else 0 if closing else _ENDED_SECONDS
            try:
                if time.time() - os.path.getmtime(path := os.path.join(self._folder.held, name)) >= patience:
                    remove(path)
            except OSError:
                continue
