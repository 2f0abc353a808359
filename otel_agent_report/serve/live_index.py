"""The current index: the rows on disk, and fresher ones for the runs that are being written.

A poll costs what was added since the last one, never the size of the folder.
"""

import os
import threading
import time
from itertools import islice, takewhile
from typing import Any

from ..model.duplicate_runs import recounted
from ..store.folder import JOURNAL, Folder
from ..store.index_rows import Row, decode_rows, start_order
from ..store.writer_lock import claims
from .report_cache import CurrentReport, ReportCache

_RECENT_ROWS = 500  # A changed run's duplicate is sought among this many.
_FOLLOW_SECONDS = 0.1  # Time that a poll may spend on unfinished runs; the rest wait for the next.
_FOLLOW_BELOW_BYTES = 8 * 2**20  # For a larger run, use the row that its writer stored.


class LiveIndex:
    """Safe to call from any thread."""

    def __init__(self, folder: Folder, reports: ReportCache) -> None:
        self._folder = folder
        self._reports = reports
        self._lock = threading.Lock()
        self._arrived: dict[str, None] = {}  # Run ids in order of arrival, since senders' clocks differ.
        self._reset()

    def _reset(self) -> None:
        self._epoch = os.urandom(4).hex()  # A new epoch invalidates every cursor.
        self._changes = 0
        self._rows: dict[str, tuple[int, Row]] = {}  # (change number, row), oldest change first.
        self._lost = 0
        self._unlisted: set[str] = set()  # Runs with no row on disk yet.
        self._followed: dict[str, float] = {}  # When each unfinished run was last read.
        self._inode = self._offset = 0
        self._last_line = b""
        self._has_scanned = False

    def everything(self) -> tuple[list[Row], int]:
        """Every row in start order, and how many spans were lost."""
        with self._lock:
            self._refresh()
            return self._in_start_order(), self._lost

    def since(self, cursor: str) -> dict[str, Any]:
        """The answer to a poll of /live."""
        with self._lock:
            self._refresh()
            seen = self._changes if cursor == "now" else self._position(cursor)
            if seen is None:
                rows = self._in_start_order()
            else:
                changed = takewhile(lambda entry: entry[0] > seen, reversed(self._rows.values()))
                rows = [row for _, row in changed][::-1]
            if rows:
                recent = islice(reversed(self._rows.values()), len(rows) + _RECENT_ROWS)
                others = recounted([row for _, row in recent])
                rows = [*({row["id"]: row for row in rows} | others).values()]
            cursor = f"{self._epoch}-{self._changes}"
            newest = next(reversed(self._arrived), None)
            return {"cursor": cursor, "reset": seen is None, "rows": rows, "newest": newest}

    def _position(self, cursor: str) -> int | None:
        epoch, _, number = cursor.partition("-")
        known = epoch == self._epoch and number.isdecimal() and len(number) < 20
        return int(number) if known and int(number) <= self._changes else None

    def _in_start_order(self) -> list[Row]:
        return sorted((row for _, row in self._rows.values()), key=start_order)

    def _refresh(self) -> None:
        unfinished = {run_id for _, run_ids in claims(self._folder) for run_id in run_ids}
        read = self._read_new_rows()
        if is_replaced := not read or any(
            not self._journal_bytes(run_id) for run_id in self._unlisted - unfinished
        ):
            self._reset()  # Pruned, rebuilt or deleted.
            self._read_new_rows()
        if not self._has_scanned:
            self._add_runs_without_rows(unfinished)
        self._follow(unfinished)
        if is_replaced:
            self._arrived = {run_id: None for run_id in self._arrived if run_id in self._rows}

    def _read_new_rows(self) -> bool:
        """Return False if the file is no longer the one that was read before."""
        try:
            with open(self._folder.rows, "rb") as file:
                inode = os.fstat(file.fileno()).st_ino
                file.seek(self._offset - len(self._last_line))
                # Inode numbers are used again, so the content has to agree too.
                if self._offset and (inode != self._inode or file.readline() != self._last_line):
                    return False
                lines = [line for line in file if line.endswith(b"\n")]
        except (FileNotFoundError, NotADirectoryError):
            return not self._offset
        if lines:
            self._inode, self._last_line = inode, lines[-1]
            self._offset += sum(map(len, lines))
        for row in decode_rows(lines):
            if "id" in row:
                self._put(row)
                self._unlisted.discard(row["id"])
            else:
                self._lost += row.get("lostSpans", 0)
        return True

    def _add_runs_without_rows(self, unfinished: set[str]) -> None:
        """A folder that was copied without its hidden files, as from CI, has no rows."""
        self._has_scanned = True
        found = map(self._current, set(self._folder.run_names()) - self._rows.keys() - unfinished)
        for row in sorted((current.row for current in found if current), key=start_order):
            self._put(row)

    def _current(self, run_id: str) -> CurrentReport | None:
        try:
            return self._reports.get(run_id, allow_stale=True)
        except (ValueError, OSError):
            return None  # Its page says why.

    def _follow(self, unfinished: set[str]) -> None:
        self._followed = {run_id: self._followed.get(run_id, 0.0) for run_id in unfinished}
        deadline = time.monotonic() + _FOLLOW_SECONDS
        for run_id in sorted(unfinished, key=self._followed.__getitem__):
            if (now := time.monotonic()) > deadline:
                break
            self._followed[run_id] = now
            size, known = self._journal_bytes(run_id), self._rows.get(run_id)
            if known is not None and (size == known[1]["revision"] or size > _FOLLOW_BELOW_BYTES):
                continue
            current = self._current(run_id)
            if current is not None and (known is None or current.row["revision"] > known[1]["revision"]):
                self._put(current.row)
                if known is None:
                    self._unlisted.add(run_id)

    def _journal_bytes(self, run_id: str) -> int:
        try:
            return os.path.getsize(self._folder.run_file(run_id, JOURNAL))
        except OSError:
            return 0

    def _put(self, row: Row) -> None:
        row = row | {"format": "both"}  # Here every run has a page, whichever files were written.
        _, old = self._rows.get(row["id"], (0, None))
        if old is not None and (row["revision"] < old["revision"] or row == old):
            return
        self._arrived.setdefault(row["id"])
        self._changes += 1
        self._rows.pop(row["id"], None)
        self._rows[row["id"]] = (self._changes, row)
