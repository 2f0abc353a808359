"""Taking lines out of a day file in place, which costs only their size and keeps `tail -f` going.

A line is overwritten with spaces, newline included, and so becomes leading white space of the next line.
Before that, its text goes into a short-lived log in the day files' lock file. The log lets the next writer
finish an overwrite that a kill tore, and lets a reader see the file as it was when the reader began.
"""

import heapq
import io
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO, cast

from .._json import DecodeError, dumps, loads
from .files import LockedFile, OpenFile
from .folder import Folder

# An entry is a JSON list of [file name, inode, offset, line]. Its newline marks the overwrite as done.
Removal = tuple[str, int, int, str]
_KEEP_SECONDS = 60
_KEEP_BYTES = 64 * 2**20


def lock_day_files(folder: Folder) -> LockedFile:
    """Lock all day files, and finish what a killed holder began."""
    log = LockedFile(folder.steps_lock)
    try:
        if log.size and (unfinished := log.unended_line()):
            with suppress(DecodeError, FileNotFoundError):  # A torn entry was not acted on.
                finish_removal(folder, log, loads(unfinished))
            if log.unended_line():
                log.truncate(log.size - len(unfinished))
        elif log.size > _KEEP_BYTES or (log.size and time.time() - log.modified > _KEEP_SECONDS):
            log.truncate(0)
    except BaseException:
        log.close()
        raise
    return log


def begin_removal(log: LockedFile, removals: list[Removal]) -> None:
    log.append(dumps(removals))


def finish_removal(folder: Folder, log: LockedFile, removals: list[Removal]) -> None:
    for name in {removal[0] for removal in removals}:
        path = os.path.join(folder.steps, name)
        with open(path, "r+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            for _, _, offset, line in (removal for removal in removals if removal[0] == name):
                if offset < size:
                    file.seek(offset)
                    file.write(b" " * len(line.encode()))
        with OpenFile(path) as day_file:
            end_last_line(day_file)
    log.append(b"\n")


def end_last_line(file: OpenFile) -> None:
    """Cut off trailing spaces or a torn record, which would stop jq. Recovery restores the record."""
    if not (last := file.unended_line()):
        return
    if last.isspace() or (last.lstrip().startswith(b"{") and not _is_json(last)):
        file.truncate(file.size - len(last))
    else:
        file.append(b"\n")


def _is_json(line: bytes) -> bool:
    try:
        loads(line)
    except DecodeError:
        return False
    return True


@contextmanager
def open_snapshots(folder: Folder, paths: list[str]) -> Iterator[list[BinaryIO]]:
    """Read day files as they are now: each record once, whatever writers correct or move meanwhile."""
    with ExitStack() as stack:
        try:
            lock = LockedFile(folder.steps_lock, create=False, write=False)
        except OSError:  # A copy without the hidden files, which nobody writes.
            yield [stack.enter_context(open(path, "rb")) for path in paths]
            return
        with lock:
            removed = _RemovedLines(stack.enter_context(open(folder.steps_lock, "rb", buffering=0)))
            files = [stack.enter_context(open(path, "rb", buffering=0)) for path in paths]
            snapshots = [_Snapshot(file, removed) for file in files]
        yield [cast(BinaryIO, io.BufferedReader(snapshot, 2**18)) for snapshot in snapshots]


class _RemovedLines:
    """Follows the log from its present end."""

    def __init__(self, log: BinaryIO) -> None:
        self._log, self._offset = log, log.seek(0, os.SEEK_END)
        self.by_inode: dict[int, list[tuple[int, bytes]]] = {}  # For each file being read, a heap by offset.

    def refresh(self) -> None:
        if self._log.seek(0, os.SEEK_END) < self._offset:  # A writer emptied it.
            self._offset = 0
        self._log.seek(self._offset)
        added = self._log.read()
        self._offset += added.rfind(b"\n") + 1
        for entry in added.splitlines():
            with suppress(DecodeError):
                for _, inode, offset, line in loads(entry):
                    if inode in self.by_inode:
                        heapq.heappush(self.by_inode[inode], (offset, line.encode()))


class _Snapshot(io.RawIOBase):
    """The file up to its size at the start, with the lines that were removed since then put back."""

    def __init__(self, file: BinaryIO, log: _RemovedLines) -> None:
        status = os.fstat(file.fileno())
        self._file, self._size, self._log = file, status.st_size, log
        self._removed = log.by_inode.setdefault(status.st_ino, [])

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        start = self._file.tell()
        size = max(min(len(buffer), self._size - start), 0)
        data = self._file.read(size).ljust(size)  # The file is cut short if its last line was removed.
        end = self._file.seek(start + size)
        buffer[: len(data)] = data
        self._log.refresh()  # After the data, since a line is logged before it is overwritten.
        while self._removed and self._removed[0][0] < end:
            offset, line = heapq.heappop(self._removed)
            first = max(offset, start)
            part = line[first - offset : end - offset]
            buffer[first - start : first - start + len(part)] = part
            if rest := line[end - offset :]:
                heapq.heappush(self._removed, (end, rest))
        return len(data)
