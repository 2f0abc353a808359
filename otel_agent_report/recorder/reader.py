"""Reading a run from its files, without writing anything."""

import os
from functools import cache, partial

from ..prices import PriceTable
from ..store.folder import JOURNAL, PAGE, REPORT, Folder
from ..store.index_rows import Row
from ..store.journal import Journal, JournalError
from ..store.writer_lock import is_alive
from ..tree.records import Record, make_records
from ..tree.report import Report, index_row
from .run_state import RunState


class JournalReader:
    """Follows a run's journal as it grows."""

    def __init__(self, folder: Folder, run_id: str) -> None:
        self._folder = folder
        self._journal = Journal(folder.run_file(run_id, JOURNAL))
        self.state = RunState(run_id)

    def refresh(self) -> int:
        """Read what was appended, and return the run's revision: 0 if it has no journal."""
        try:
            size = os.path.getsize(self._journal.path)
            if size < self._journal.offset:  # Pruned, and begun again.
                self._journal.offset, self.state = 0, RunState(self.state.id)
            if size > self._journal.offset:
                for entry in self._journal.new_entries():
                    self.state.restore(entry)
        except (FileNotFoundError, NotADirectoryError):
            self._journal.offset, self.state = 0, RunState(self.state.id)
        return self._journal.offset

    def view(self, prices: PriceTable | None = None) -> tuple[Report, Row] | None:
        """The run's report as it stands, and its index row; None if it has no steps."""
        revision, state = self.refresh(), self.state
        if not state.steps:
            return None
        if prices is not None:
            state.apply(state.prices_entry(prices))
        alive = cache(partial(is_alive, self._folder))
        report = state.report(state.assemble(alive), alive)
        return report, index_row(report, state.settings["format"], revision)


def read_report(folder: Folder, run_id: str, prices: PriceTable | None = None) -> Report | None:
    """A run as its journal has it now; None if it has no steps here."""
    return view[0] if (view := JournalReader(folder, run_id).view(prices)) else None


def read_records(folder: Folder, run_id: str) -> list[Record] | None:
    """A run's records as its journal has them; None if it has no journal, or keeps no records."""
    reader = JournalReader(folder, run_id)
    try:
        reader.refresh()
    except (JournalError, OSError):
        return None  # Reading its row reports it.
    if not reader.state.steps or not (kept := reader.state.settings.get("records")):
        return None
    tree = reader.state.assemble(cache(partial(is_alive, folder)))
    ended = [call for call in tree.calls if call.end_ns is not None]
    return list(make_records(tree, ended, with_content=kept == "content"))


def read_row(folder: Folder, run_id: str, prices: PriceTable | None = None) -> Row | None:
    """A run's index row, from its journal or else its report.json. Raises ValueError if that is damaged."""
    view = JournalReader(folder, run_id).view(prices) or stored_view(folder, run_id)
    return view[1] if view else None


def stored_view(folder: Folder, run_id: str) -> tuple[Report, Row] | None:
    """As `JournalReader.view`, from the report.json of a run that was copied without its journal."""
    from ..store.report_file import parse_report  # Slow to import, and a writer seldom needs it.

    path = folder.run_file(run_id, REPORT)
    try:
        with open(path, "rb") as file:
            report = parse_report(file.read(), path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return report, index_row(report, "both" if os.path.exists(folder.run_file(run_id, PAGE)) else "json", 0)
