"""Keeping index.html in step with the rows, at a cost that does not grow with the folder."""

import os
from collections.abc import Callable

from .._json import json_lines
from .._log import warn_once
from ..render.pages import INDEX_TAIL, STAMP, index_lines, index_page, index_stamp
from ..store.files import LockedFile, OpenFile, replace_file
from ..store.folder import PAGE, Folder
from ..store.index_rows import Row, latest_rows, read_rows

_SPARE_PAGE = "agent-report-index.html"
_HEAD_BYTES = 2048
_REWRITE_BELOW_BYTES = 64 * 1024  # Of rows. Above it, new rows go onto the end of the page.


def index_path(folder: Folder) -> str:
    """A stranger's index.html is never overwritten; ours then has another name."""
    path = os.path.join(folder.path, PAGE)
    try:
        with open(path, "rb") as file:
            ours = STAMP in file.read(_HEAD_BYTES)
    except FileNotFoundError:
        ours = True
    return path if ours else os.path.join(folder.path, _SPARE_PAGE)


def add_rows(folder: Folder, rows: list[Row], *, draw: bool) -> None:
    """With no *draw*, the page is kept current if it exists, and not made if it does not."""
    with LockedFile(folder.index_lock):
        with OpenFile(folder.rows) as file:
            file.append_lines(json_lines(rows))
        path = index_path(folder)
        if not (draw or os.path.exists(path)):
            return
        if file.size < _REWRITE_BELOW_BYTES or not _extend(path, index_lines(rows)):
            _draw(folder, path, *read_rows(folder))


def rewrite_index(folder: Folder, change: Callable[[list[Row]], list[Row]]) -> None:
    """Replace the rows with what *change* makes of them, and draw the page anew."""
    with LockedFile(folder.index_lock):
        rows, lost = read_rows(folder)
        rows, _ = latest_rows(change(rows))
        # The page first: after a kill, only the old rows show that there is work to redo.
        _draw(folder, index_path(folder), rows, lost)
        replace_file(folder.rows, json_lines([*rows, *([{"lostSpans": lost}] if lost else [])]))


def _draw(folder: Folder, path: str, rows: list[Row], lost: int) -> None:
    if path.endswith(_SPARE_PAGE):
        warn_once("index", f"{PAGE} in {folder.path} is not ours, so the index is {_SPARE_PAGE}")
    replace_file(path, index_page(rows, lost))


def _extend(path: str, lines: bytes) -> bool:
    try:
        with open(path, "r+b", buffering=0) as file:
            head = file.read(_HEAD_BYTES)
            end = file.seek(-min(len(INDEX_TAIL), len(head)), os.SEEK_END)
            if index_stamp() not in head or file.read() != INDEX_TAIL:
                return False
            file.seek(end)
            return file.write(lines + INDEX_TAIL) == len(lines) + len(INDEX_TAIL)
    except FileNotFoundError:
        return False
