"""Choosing stored runs to remove, and removing them: for `prune`, and for the option `keep`."""

import errno
import os
import time
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from .._json import loads
from .._log import OnProblem
from .._times import age_seconds, ms_of_stamp
from ..store.day_files import day_file_names, days_of, read_lines, remove_runs, run_of_line
from ..store.files import LockedFile, remove, temporary_for
from ..store.folder import JOURNAL, PAGE, REPORT, Folder
from ..store.index_rows import Row, first_rows, read_rows, rows_of_folder, start_order
from .index import rewrite_index
from .reader import read_row

# Pruning costs as much as the folder is large, so a writer lets the folder outgrow `keep` by this share.
_SLACK, _SLACK_AT_EXIT = 0.1, 0.001
_LOOK_EVERY = 0.02  # It counts the runs each time that it has added this share.
_OLDEST_ROWS = 500


class Pruner:
    """Holds a folder to the option `keep`, at a cost for each run that does not grow with the folder."""

    def __init__(self, folder: Folder, keep: int | str) -> None:
        self._folder = folder
        self._count = keep if isinstance(keep, int) else 0
        self._age_seconds = age_seconds(str(keep)) or 0
        self._changes_to_look = 0.0

    def is_due(self, changes: int, *, closing: bool) -> bool:
        self._changes_to_look -= changes
        if self._changes_to_look > 0 and not closing:
            return False
        runs, limit = len(self._folder.run_names()), 1 + (_SLACK_AT_EXIT if closing else _SLACK)
        self._changes_to_look = max(runs * _LOOK_EVERY, 1)
        if self._count:
            return runs > self._count * limit
        too_old_ms = (time.time() - self._age_seconds * limit) * 1000
        return any(_end_ms(row) < too_old_ms for row in first_rows(self._folder, _OLDEST_ROWS))

    def prune(self) -> None:
        # By their ends, so that a long run is not removed the moment that it ends.
        rows = sorted((row for row in read_rows(self._folder)[0] if row["outcome"] != "running"), key=_end_ms)
        if self._count:
            there = set(self._folder.run_names())  # A run that was deleted by hand takes no other's place.
            old = [row for row in rows if row["id"] in there][: -self._count]
        else:
            old = [row for row in rows if _end_ms(row) < (time.time() - self._age_seconds) * 1000]
        if old:
            (last_day,) = days_of([last_ms := _end_ms(old[-1])])
            names = [name for name in day_file_names(self._folder) if name[:10] <= last_day]
            left_over = _runs_with_only_records(self._folder, names).values()  # As after a kill.
            old += [row for row in left_over if _end_ms(row) <= last_ms]
            prune(self._folder, [row["id"] for row in old], names)


def _end_ms(row: Row) -> float:
    return float(row["startedAt"] + row["durationMs"])


def select_for_pruning(
    folder: Folder, *, ended_before_ms: float | None, keep: int | None, on_problem: OnProblem = lambda _: None
) -> list[Row]:
    """The runs that ended before a time and are not among the newest *keep*; never one that is running."""
    deleted = _runs_with_only_records(folder, day_file_names(folder))
    cached = (row for row in read_rows(folder)[0] if row["outcome"] != "running")  # Its writer may be dead.
    rows = rows_of_folder(folder, cached, partial(read_row, folder), on_problem)
    candidates = sorted(
        [row for row in rows if row["id"] not in deleted] + [*deleted.values()], key=start_order
    )
    to_keep = keep or 0
    while candidates and to_keep:
        to_keep -= candidates.pop()["id"] not in deleted  # A deleted run takes no other's place.
    return [
        row
        for row in candidates
        if row["outcome"] != "running" and (ended_before_ms is None or _end_ms(row) < ended_before_ms)
    ]


def _runs_with_only_records(folder: Folder, day_files: list[str]) -> dict[str, Row]:
    """Rows for the runs whose folders were deleted, with the times of their records."""
    exists: dict[str | None, bool] = {None: True}
    times: dict[str, tuple[float, float]] = {}
    for line in (line for name in day_files for line in read_lines(folder, name)):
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


def prune(folder: Folder, run_ids: Collection[str], day_files: list[str]) -> None:
    """Remove runs with their rows, and their records in *day_files*. If it is killed, it can be run again."""
    for run_id in run_ids:  # First, since this needs no room on the disk, and makes it for the rest.
        _remove_run(folder, run_id)
    folder.create()
    with LockedFile(os.path.join(folder.state, "prune.lock")):
        remove_runs(folder, set(run_ids), day_files)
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
