"""Work on stored runs: recovering those of dead writers, adding to one, and rebuilding."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from .._log import OnProblem
from ..model.span import Log
from ..options import Options
from ..prices import PriceTable
from ..steps.dialects.registry import read_log
from ..store.files import LockedFile, remove
from ..store.folder import JOURNAL, Folder
from ..store.index_rows import Row
from ..store.journal import Journal, JournalError
from ..store.writer_lock import WriterLock, claims, forget, is_alive
from .flush_mode import FlushMode
from .index import add_rows, rewrite_index
from .reader import JournalReader
from .run_state import RunState
from .run_writer import Arrivals, RunWriter, WriterContext


def _write_from_journals(
    folder: Folder, run_ids: Iterable[str], on_problem: OnProblem, prices: PriceTable | None = None
) -> list[Row]:
    """Write each run's records and report again, with the options stored in its journal."""
    context = WriterContext(Options(), folder, partial(is_alive, folder), searches_records=True)
    for run_id in run_ids:
        try:
            if prices is not None:
                _store_prices(folder, run_id, prices)
            _write_run(context, run_id, Arrivals())
        except FileNotFoundError:
            continue  # Its writer was killed before the first entry, or it has been pruned.
        except JournalError as error:
            on_problem(str(error))
    return context.finish()


def _store_prices(folder: Folder, run_id: str, prices: PriceTable) -> None:
    journal, state = Journal(folder.run_file(run_id, JOURNAL)), RunState(run_id)
    with journal.lock(create=False) as file:
        for entry in journal.new_entries():
            state.restore(entry)
        if entry := state.prices_entry(prices):
            journal.append(file, entry)


def _write_run(context: WriterContext, run_id: str, arrivals: Arrivals) -> None:
    run = RunWriter(run_id, context)
    run.mark_stale()
    run.commit(arrivals, FlushMode.FLUSH)
    if run.failure is not None:
        raise run.failure


def add_logs(folder: Folder, run_id: str, logs: Iterable[Log], options: Options) -> None:
    """Add log records to a stored run, from any process. Raises FileNotFoundError if it has no journal.

    Of *options*, only the masking applies: the run keeps the settings that it was recorded with.
    """
    reader = JournalReader(folder, run_id)
    if not (reader.refresh() and reader.state.steps):
        raise FileNotFoundError(f"{folder.run(run_id)} has no journal to add to")
    options = Options(redact=options.redact, **reader.state.settings)
    context, lock = WriterContext(options, folder, partial(is_alive, folder)), WriterLock(folder)
    lock.claim([run_id])
    try:
        _write_run(context, run_id, Arrivals([*filter(None, map(read_log, logs))]))
        add_rows(folder, context.finish(), with_page=options.format != "json")
        lock.keep(())
    finally:
        lock.leave()


def recover(folder: Folder, on_problem: OnProblem = lambda _: None) -> None:
    """Finish the runs that dead writers left. No other run is read."""
    for writer, run_ids in claims(folder):
        if not is_alive(folder, writer):
            if rows := _write_from_journals(folder, run_ids, on_problem):
                add_rows(folder, rows, with_page=any(row["format"] != "json" for row in rows))
            _clean_up_after(folder, writer, run_ids)


def _clean_up_after(folder: Folder, writer: str, run_ids: list[str]) -> None:
    """Remove a dead writer's files, and the folder of any run that it left without one whole entry."""
    for run_id in run_ids:
        journal = folder.run_file(run_id, JOURNAL)
        with suppress(OSError), LockedFile(journal, create=False) as file:
            if len(file.unended_line()) == file.size:
                file.truncate(0)  # Windows cannot remove it while it is open.
                remove(journal)  # Under the lock, since another process may be starting the same run.
        with suppress(OSError):
            os.rmdir(folder.run(run_id))  # Only if it is empty.
    forget(folder, writer)


def rebuild(
    folder: Folder, run_ids: Iterable[str], on_problem: OnProblem, prices: PriceTable | None = None
) -> list[Row]:
    """Write these runs and the index again from the journals, after storing any new *prices* there."""
    folder.create()
    dead = [(writer, claimed) for writer, claimed in claims(folder) if not is_alive(folder, writer)]
    rows = _write_from_journals(folder, run_ids, on_problem, prices)
    rewrite_index(folder, rows)
    for writer, claimed in dead:
        _clean_up_after(folder, writer, claimed)
    return rows
