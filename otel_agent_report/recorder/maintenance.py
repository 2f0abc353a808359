"""Work on a whole folder: finishing the runs of writers that are gone, redrawing, and pruning."""

import errno
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from ..options import Options
from ..steps.masking.masker import Masker
from ..store.day_files import DayFiles, remove_records
from ..store.files import LockedFile, remove, temporary_for
from ..store.folder import JOURNAL, PAGE, REPORT, Folder
from ..store.index_rows import Row, read_deleted_rows, read_rows, start_order, write_deleted_rows
from ..store.journal import JournalError
from ..store.writer_lock import claims, forget, is_alive
from ..tree.report import Report
from .context import FLUSH, Batch, WriterContext
from .index import add_rows, rewrite_index
from .reader import JournalReader
from .run_writer import RunWriter

OnProblem = Callable[[str], None]


def _redraw(
    folder: Folder, run_ids: Iterable[str], on_problem: OnProblem, day_files: DayFiles | None = None
) -> list[Row]:
    """Write each run's missing records and its files from its journal, as the options in it say."""
    desk = WriterContext(
        Options(), folder, Masker(True), "", partial(is_alive, folder), sees_starts=False, day_files=day_files
    )
    rows: list[Row] = []
    for run_id in run_ids:
        run = RunWriter(run_id, desk)
        run.draw_at = run.touched
        try:
            run.commit(Batch(), FLUSH, rows)
        except FileNotFoundError:
            continue  # Its writer was killed before the first entry, or it has been pruned.
        except JournalError as error:
            on_problem(str(error))
    return rows


def read_report(folder: Folder, run_id: str) -> Report | None:
    """A run as it stands, from its journal and with no write; None if it has no steps here."""
    return JournalReader(folder, run_id).report()


def recover(folder: Folder, on_problem: OnProblem = lambda _: None) -> None:
    """Finish the runs that dead writers left. No other run is read."""
    for writer, run_ids in claims(folder):
        if not is_alive(folder, writer):
            if rows := _redraw(folder, run_ids, on_problem):
                add_rows(folder, rows, draw=any(row["format"] != "json" for row in rows))
            _clear_up_after(folder, writer, run_ids)


def _clear_up_after(folder: Folder, writer: str, run_ids: list[str]) -> None:
    """A run that was killed before its first whole entry has no row, so `prune` would never find it."""
    for run_id in run_ids:
        journal = folder.run_file(run_id, JOURNAL)
        with suppress(OSError), LockedFile(journal, create=False) as file:
            if len(file.unended_line()) == file.size:
                file.truncate(0)  # Windows cannot remove it while it is open.
                remove(journal)  # Under the lock, since another process may be starting the same run.
        with suppress(OSError):
            os.rmdir(folder.run(run_id))  # Only if it is empty.
    forget(folder, writer)


def rebuild(folder: Folder, run_ids: Iterable[str], on_problem: OnProblem) -> list[Row]:
    """Redraw these runs and the index from stored data."""
    folder.create()
    gone = [(writer, claimed) for writer, claimed in claims(folder) if not is_alive(folder, writer)]
    rows = _redraw(folder, run_ids, on_problem, DayFiles(folder))
    rewrite_index(folder, lambda old: _set_deleted_aside(folder, old) + rows)
    for writer, claimed in gone:
        _clear_up_after(folder, writer, claimed)
    return rows


def _set_deleted_aside(folder: Folder, rows: list[Row]) -> list[Row]:
    """Return the rows of runs that are still there, such as those that running writers added meanwhile."""
    deleted = {row["id"]: row for row in rows if not _has_files(folder, row["id"])}
    if deleted:
        write_deleted_rows(folder, [*read_deleted_rows(folder), *deleted.values()])
    return [row for row in rows if row["id"] not in deleted]


def _has_files(folder: Folder, run_id: str) -> bool:
    for name in (JOURNAL, REPORT, PAGE):
        try:
            if os.path.getsize(folder.run_file(run_id, name)):  # `prune` empties a journal first.
                return True
        except (FileNotFoundError, NotADirectoryError):
            continue
        except PermissionError:  # Another user's run.
            return True
    return False


def select_for_pruning(folder: Folder, *, ended_before_ms: float | None, keep: int | None) -> list[Row]:
    """The runs that ended before a time and are not among the newest *keep*; never one that is running."""
    rows, _ = read_rows(folder)
    listed = {row["id"] for row in rows}
    deleted = [
        row | {"name": "(only its records are left)"}
        for row in read_deleted_rows(folder)
        if row["id"] not in listed and not _has_files(folder, row["id"])  # Its id may be in use again.
    ]
    candidates, to_keep = sorted(rows + deleted, key=start_order), keep or 0
    while candidates and to_keep:
        to_keep -= candidates.pop()["id"] in listed  # A deleted run takes no other's place.
    return [
        row
        for row in candidates
        if row["outcome"] != "running"
        and (ended_before_ms is None or row["startedAt"] + row["durationMs"] < ended_before_ms)
    ]


def prune(folder: Folder, run_ids: Iterable[str]) -> None:
    """Remove runs with their records and rows. Rows go last, so a prune that is cut short can be redone."""
    doomed = set(run_ids)
    with LockedFile(os.path.join(folder.state, "prune.lock")):
        for run_id in doomed:
            _remove_run(folder, run_id)
        remove_records(folder, doomed)
        with LockedFile(folder.index_lock):
            write_deleted_rows(folder, [row for row in read_deleted_rows(folder) if row["id"] not in doomed])
        rewrite_index(folder, lambda rows: [row for row in rows if row["id"] not in doomed])


def _remove_run(folder: Folder, run_id: str) -> None:
    """Only our own files: a note that somebody saved beside them keeps the folder."""
    journal = folder.run_file(run_id, JOURNAL)
    try:
        with LockedFile(journal, create=False) as file:
            for name in (PAGE, REPORT):
                remove(path := folder.run_file(run_id, name))
                remove(temporary_for(path))
            file.truncate(0)
        remove(journal)  # Windows cannot while it is open.
    except FileNotFoundError:
        pass  # A prune that was cut short may have left the empty folder.
    try:
        os.rmdir(folder.run(run_id))
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
            raise
