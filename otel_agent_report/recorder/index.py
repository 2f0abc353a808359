"""Keeping the index in step with the folder, at a cost for each run that does not grow with the folder.

The rows file is only a cache of the runs: people delete and move run folders without it.
"""

import os
import re
from collections.abc import Collection, Iterable

from .._json import json_lines
from .._log import warn_once
from ..model.duplicate_runs import recounted
from ..render.pages import INDEX_END_BYTES, STAMP, extend_index, index_page, index_stamp
from ..store.files import LockedFile, OpenFile, remove, replace_file, temporary_for
from ..store.folder import PAGE, Folder
from ..store.index_rows import Row, decode_rows, first_rows, latest_rows, read_rows, rows_of_folder
from ..store.writer_lock import claims
from .reader import read_row

_SPARE_PAGE = "agent-report-index.html"
_HEAD_BYTES = 2048
_RECENT_BYTES = 2**18  # Of rows: some hundreds of runs, among which a new one's duplicate is sought.
_INSTRUMENTATION = re.compile(rb'"traced":\{"by":(\d+)')
_SMALL_BYTES = 64 * 1024  # Of rows.


def index_path(folder: Folder) -> str:
    """Our index has another name if somebody else's index.html is in the folder."""
    path = os.path.join(folder.path, PAGE)
    try:
        with open(path, "rb") as file:
            ours = STAMP in file.read(_HEAD_BYTES)
    except FileNotFoundError:
        ours = True
    return path if ours else os.path.join(folder.path, _SPARE_PAGE)


def add_rows(folder: Folder, rows: list[Row], *, with_page: bool, is_first: bool = True) -> None:
    """Without *with_page*, the page is kept current if it exists, and not made if it does not.

    *is_first* says that this writer has added no rows before.
    """
    with LockedFile(folder.index_lock):
        with OpenFile(folder.rows) as file:
            size_before = file.size
            file.append_lines(json_lines(rows))
        path = index_path(folder)
        with_page = with_page or os.path.exists(path)
        # Listing the whole folder is paid for when it doubles, and by a new writer while it is small.
        is_due = size_before.bit_length() < file.size.bit_length() or (is_first and file.size < _SMALL_BYTES)
        if (
            is_due
            or _lacks_oldest_run(folder)
            or (with_page and not _append_to_page(path, _with_duplicates(folder, rows)))
        ):
            _reconcile(folder, path if with_page else None)


def rewrite_index(folder: Folder, rows: Iterable[Row] = (), without: Collection[str] = ()) -> None:
    """Write the rows and the page anew for the runs in the folder, adding *rows* and dropping *without*."""
    with LockedFile(folder.index_lock):
        cached, lost = read_rows(folder)
        dropped = set(without)
        kept = [row for row in latest_rows([*cached, *rows])[0] if row["id"] not in dropped]
        _write(folder, _rows_now(folder, kept), lost, index_path(folder))


def _with_duplicates(folder: Folder, rows: list[Row]) -> list[Row]:
    """*rows*, which are in the rows file, and then the recent runs whose calls another run has too."""
    with open(folder.rows, "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _RECENT_BYTES, 0))
        recent = file.read()
    if (
        b'"solo":' not in recent
        and b'"background":' not in recent
        and len({*_INSTRUMENTATION.findall(recent)}) < 2
    ):
        return rows  # As in most folders, which saves parsing.
    return [*rows, *recounted(latest_rows([*decode_rows(recent.splitlines()), *rows])[0]).values()]


def _lacks_oldest_run(folder: Folder) -> bool:
    return any(not os.path.isdir(folder.run(row["id"])) for row in first_rows(folder, 1))


def _rows_now(folder: Folder, cached: list[Row]) -> list[Row]:
    in_progress = {run_id for _, run_ids in claims(folder) for run_id in run_ids}  # Their writers add rows.
    return rows_of_folder(
        folder, cached, lambda run_id: None if run_id in in_progress else read_row(folder, run_id)
    )


def _reconcile(folder: Folder, page: str | None) -> None:
    cached, lost = read_rows(folder)
    rows = _rows_now(folder, cached)
    if rows != cached:
        _write(folder, rows, lost, page)
    elif page is not None:
        _write_page(folder, page, index_page(rows, lost))


def _write(folder: Folder, rows: list[Row], lost: int, page: str | None) -> None:
    if page is not None:  # The page first: if this is killed, the old rows show that there is work to redo.
        _write_page(folder, page, index_page(rows, lost))
    replace_file(folder.rows, json_lines([*rows, *([{"lostSpans": lost}] if lost else [])]), shared=True)


def _write_page(folder: Folder, path: str, page: bytes) -> None:
    if path.endswith(_SPARE_PAGE):
        warn_once("index", f"{PAGE} in {folder.path} is not ours, so the index is {_SPARE_PAGE}")
    try:
        replace_file(path, page, shared=True)
    except PermissionError:  # In a sticky folder, only the file's owner may replace it.
        with open(path, "r+b") as file:
            file.write(page)
            file.truncate()


def _append_to_page(path: str, rows: list[Row]) -> bool:
    """Return False if the page is missing, torn, or from another release."""
    remove(temporary_for(path))  # A killed rewrite may have left it.
    try:
        with open(path, "r+b", buffering=0) as file:
            if index_stamp() not in file.read(_HEAD_BYTES):
                return False
            start = file.seek(max(file.seek(0, os.SEEK_END) - INDEX_END_BYTES, 0))
            if (change := extend_index(file.read(), rows)) is None:
                return False
            offset, end = change
            file.seek(start + offset)
            return file.write(end) == len(end) and bool(file.truncate())
    except FileNotFoundError:
        return False
