"""File operations that are safe between processes, and under a kill."""

import errno
import os
import shutil
import sys
import time
from typing import Self

from ..limits import SPARED_DISK_BYTES, SPARED_DISK_SHARE

_BINARY = getattr(os, "O_BINARY", 0)
_APPEND = os.O_RDWR | os.O_APPEND | _BINARY
_LOCK_WAIT_SECONDS = 5.0
_SHARED_FILES_BYTES = 2**18  # For the records and the index, which follow without a check of their own.

# The filelock package would do this, but importing it costs as much as writing fifty reports.
if sys.platform == "win32":
    import msvcrt

    def _lock_byte(descriptor: int, mode: int) -> None:
        # Windows locks are mandatory, so ours lies far past any data.
        os.lseek(descriptor, 2**40, os.SEEK_SET)
        msvcrt.locking(descriptor, mode, 1)

    def _lock(descriptor: int) -> None:
        _lock_byte(descriptor, msvcrt.LK_NBLCK)

    def _unlock(descriptor: int) -> None:
        _lock_byte(descriptor, msvcrt.LK_UNLCK)

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


class OpenFile:
    """A file to read and append to. The caller holds a lock that covers it."""

    def __init__(self, path: str) -> None:
        self.descriptor = open_or_create(path, _APPEND)
        self.size = os.lseek(self.descriptor, 0, os.SEEK_END)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        os.close(self.descriptor)

    def append(self, data: bytes) -> None:
        """Append all of *data* or, if the disk fills up, none of it."""
        try:
            write_all(self.descriptor, data)
        except OSError:
            self.truncate(self.size)
            raise
        self.size += len(data)

    def append_lines(self, lines: bytes) -> None:
        """Append on a new line, even if a killed writer left the last line unfinished."""
        self.append(b"\n" + lines if self.unended_line() else lines)

    def unended_line(self) -> bytes:
        """What follows the last newline."""
        length = 1
        while True:
            _, newline, rest = self.read(max(self.size - length, 0), length).rpartition(b"\n")
            if newline or length >= self.size:
                return rest
            length *= 16

    def read(self, offset: int, length: int) -> bytes:
        os.lseek(self.descriptor, offset, os.SEEK_SET)
        return os.read(self.descriptor, length)

    def truncate(self, size: int) -> None:
        os.ftruncate(self.descriptor, size)
        self.size = size


class LockedFile(OpenFile):
    """A file that this holder alone may change, until it is closed or its process is gone."""

    def __init__(
        self, path: str, *, wait_seconds: float = _LOCK_WAIT_SECONDS, create: bool = True, write: bool = True
    ) -> None:
        """Raise TimeoutError if another holder keeps it for longer than *wait_seconds*."""
        flags = _APPEND if write else os.O_RDONLY | _BINARY
        deadline = time.monotonic() + wait_seconds
        while True:
            self.descriptor = open_or_create(path, flags) if create else os.open(path, flags)
            try:
                _lock(self.descriptor)
                status = os.fstat(self.descriptor)
                if status.st_nlink:  # Otherwise its last holder replaced or removed it.
                    self.size, self.modified = status.st_size, status.st_mtime
                    return
            except (BlockingIOError, PermissionError):
                pass
            except OSError:
                os.close(self.descriptor)
                raise
            os.close(self.descriptor)
            if time.monotonic() >= deadline:
                raise TimeoutError(f"another process holds {os.path.basename(path)}")
            time.sleep(0.002)

    def close(self) -> None:
        try:
            _unlock(self.descriptor)  # Closing is not enough while a forked child has a copy.
        finally:
            os.close(self.descriptor)


def open_or_create(path: str, flags: int) -> int:
    try:
        return os.open(path, flags)
    except FileNotFoundError:
        descriptor = os.open(path, flags | os.O_CREAT, 0o666)
        _share(path)
        return descriptor


def make_folder(path: str) -> None:
    try:
        os.mkdir(path)
    except FileExistsError:
        return
    _share(path)


def _share(path: str) -> None:
    """In a folder that several users may write, let those who can read a new file write it too."""
    try:
        if others_write := os.stat(os.path.dirname(path)).st_mode & 0o022:
            mode = os.stat(path).st_mode
            os.chmod(path, mode | (mode >> 1 & others_write))
    except OSError:
        pass  # Another user created it at the same moment, or this file system has no modes.


def require_room(path: str, size: int = 0) -> None:
    """Raise as a full disk does if *size* more bytes at *path* would leave other programs too little."""
    try:
        total, _, free = shutil.disk_usage(path)
    except OSError:  # It does not exist yet, or its file system does not say.
        return require_room(parent, size) if (parent := os.path.dirname(path)) != path else None
    spared = min(SPARED_DISK_BYTES, total * SPARED_DISK_SHARE)
    if total and free - size - _SHARED_FILES_BYTES < spared:
        raise OSError(
            errno.ENOSPC,
            f"the disk is nearly full, and we leave its last {spared / 1e6:.3g} MB to other programs "
            "(`otel-agent-report prune` removes old runs, and the option `keep` does so as you go)",
        )
    return None


def write_all(descriptor: int, data: bytes) -> None:
    written = os.write(descriptor, data)
    while written < len(data):
        written += os.write(descriptor, memoryview(data)[written:])


def temporary_for(path: str) -> str:
    """Where the next version of *path* is written, and where a kill may leave it."""
    folder, name = os.path.split(path)
    return f"{folder}{os.sep}.{name}.tmp"


def replace_file(path: str, data: bytes, *, shared: bool = False) -> None:
    """Replace *path* in one step, under a lock that the caller holds. Other users change a *shared* file."""
    temporary = temporary_for(path)
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | _BINARY, 0o666)
    try:
        try:
            if shared:
                _share(temporary)
            write_all(descriptor, data)
        finally:
            os.close(descriptor)
        move_over(temporary, path)
    except OSError:
        remove(temporary)
        raise


def move_over(source: str, path: str) -> None:
    for wait_seconds in (0.01, 0.05, 0.25):
        try:
            return os.replace(source, path)
        except PermissionError:  # Windows refuses while a reader has the file open.
            time.sleep(wait_seconds)
    return os.replace(source, path)


def remove(path: str) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        pass
