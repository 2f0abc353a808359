"""Choosing stored runs to remove, and removing them."""

import errno
import os
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from .._json import loads
from .._log import OnProblem
from .._times import ms_of_stamp
from ..store.day_files import day_file_names, read_lines, remove_runs, run_of_line
from ..store.files import LockedFile, remove, temporary_for
from ..store.folder import JOURNAL, PAGE, REPORT, Folder
from ..store.index_rows import Row, read_rows, rows_of_folder, start_order
from .index import rewrite_index
from .reader import read_row


def select_for_pruning(
    folder: Folder, *, ended_before_ms: float | None, keep: int | None, on_problem: OnProblem = lambda _: None
) -> list[Row]:
    """The runs that ended before a time and are not among the newest *keep*; never one that is running."""
    deleted = _runs_with_only_records(folder)
    rows = rows_of_folder(folder, read_rows(folder)[0], partial(read_row, folder), on_problem)
    candidates = sorted(
        [row for row in rows if row["id"] not in deleted] + [*deleted.values()], key=start_order
    )
    to_keep = keep or 0
    while candidates and to_keep:
        to_keep -= candidates.pop()["id"] not in deleted  # A deleted run takes no other's place.
    return [
        row
        for row in candidates
        if row["outcome"] != "running"
        and (ended_before_ms is None or row["startedAt"] + row["durationMs"] < ended_before_ms)
    ]


def _runs_with_only_records(folder: Folder) -> dict[str, Row]:
    """Rows for the runs whose folders were deleted, with the times of their records."""
    exists: dict[str | None, bool] = {None: True}
    times: dict[str, tuple[float, float]] = {}
    for line in (line for name in day_file_names(folder) for line in read_lines(folder, name)):
        if (run_id := run_of_line(line)) is not None and run_id not in exists:
            exists[run_id] = os.path.isdir(folder.run(run_id))
        if run_id is not None and not exists[run_id]:
            with suppress(ValueError, KeyError, TypeError):
                record = loads(line)
                start = ms_of_stamp(record["ts"])
                first, last = times.get(run_id, (start, start))
                times[run_id] = (min(first, start), max(last, start + record["duration_ms"]))
    row = {"name": "(only its records are left)", "outcome": "ok"}
    return {
        run_id: {**row, "id": run_id, "startedAt": first, "durationMs": last - first}
        for run_id, (first, last) in times.items()
    }


def prune(folder: Folder, run_ids: Collection[str]) -> None:
    """Remove runs with their records and rows. If it is killed, it can be run again."""
    folder.create()
    with LockedFile(os.path.join(folder.state, "prune.lock")):
        for run_id in run_ids:
            _remove_run(folder, run_id)
        remove_runs(folder, set(run_ids))
        rewrite_index(folder, without=run_ids)


def _remove_run(folder: Folder, run_id: str) -> None:
    """Remove only our own files: a note that somebody saved beside them keeps the folder."""
    journal = folder.run_file(run_id, JOURNAL)
    with suppress(FileNotFoundError):
        with LockedFile(journal) as file:
            for name in (PAGE, REPORT):
                remove(path := folder.run_file(run_id, name))
                remove(temporary_for(path))
            file.truncate(0)
        remove(journal)  # Windows cannot while it is open.
    try:
        os.rmdir(folder.run(run_id))
    except OSError as error:
        # In a sticky folder, another user's run can be emptied but not removed.
        if error.errno not in (errno.ENOENT, errno.ENOTEMPTY, errno.EPERM):
            raise
