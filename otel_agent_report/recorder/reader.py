"""Following a run's journal without writing anything."""

import os
from functools import cache, partial

from ..store.folder import JOURNAL, Folder
from ..store.index_rows import Row
from ..store.journal import Journal
from ..store.writer_lock import is_alive
from ..tree.report import Report, index_row
from .run_state import RunState


class JournalReader:
    def __init__(self, folder: Folder, run_id: str) -> None:
        self._folder = folder
        self._journal = Journal(folder.run_file(run_id, JOURNAL))
        self.ledger = RunState(run_id)

    def refresh(self) -> int:
        """Read what was appended, and return the run's revision: 0 if it has no journal."""
        try:
            size = os.path.getsize(self._journal.path)
            if size < self._journal.offset:  # Pruned, and begun again.
                self._journal.offset, self.ledger = 0, RunState(self.ledger.id)
            if size > self._journal.offset:
                for entry in self._journal.new_entries():
                    self.ledger.replay(entry)
        except (FileNotFoundError, NotADirectoryError):
            self._journal.offset, self.ledger = 0, RunState(self.ledger.id)
        return self._journal.offset

    def report(self) -> Report | None:
        return view[0] if (view := self.view()) else None

    def view(self) -> tuple[Report, Row] | None:
        """The run as it stands, and its row of the index; None if it has no steps."""
        revision, ledger = self.refresh(), self.ledger
        if not ledger.steps:
            return None
        alive = cache(partial(is_alive, self._folder))
        run = ledger.assemble(alive)
        report = ledger.report(run, alive)
        return report, index_row(run, report, ledger.settings["format"], revision)
