"""Which writers are alive, and which runs each has yet to finish.

A writer holds a lock for as long as it lives. Unlike a process id, that means the same in every container.
"""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress

from .files import LockedFile, OpenFile, remove, replace_file, temporary_for
from .folder import RUN_ID, Folder, list_names

_LOCK, _RUNS = ".lock", ".runs"


class WriterLock:
    """This writer's lock, and its list of unfinished runs."""

    def __init__(self, folder: Folder) -> None:
        self.id = os.urandom(6).hex()  # Never from `random`, which applications seed.
        self._folder = folder
        self._stem = os.path.join(folder.writers, self.id)
        self._lock: LockedFile | None = None
        self._listed: set[str] = set()

    def claim(self, run_ids: Collection[str]) -> None:
        """List these runs before touching them, so that another process finishes them after a kill."""
        if self._lock is None or not os.path.exists(self._stem + _LOCK):  # The folder may have been deleted.
            self._folder.create()
            self._release()
            self._lock = LockedFile(self._stem + _LOCK)
            run_ids, self._listed = {*run_ids, *self._listed}, set()
        if new := [run_id for run_id in run_ids if run_id not in self._listed]:
            with OpenFile(self._stem + _RUNS) as file:
                file.append_lines(_lines(new))
            self._listed.update(new)

    def keep(self, unfinished: Collection[str]) -> None:
        """Shorten the list to *unfinished*, once that is worth a write."""
        if not unfinished:
            remove(self._stem + _RUNS)
            self._listed.clear()
        elif len(self._listed) > 2 * len(unfinished):
            replace_file(self._stem + _RUNS, _lines(unfinished))
            self._listed = set(unfinished)

    def note_alive(self) -> None:
        """Leave the time in the lock file, which tells how long a run had hung when it was killed."""
        if self._lock is not None:
            with suppress(OSError):
                self._lock.truncate(0)
                self._lock.append(b"%d" % time.time_ns())

    def leave(self) -> None:
        """Release the lock. A list that is not empty stays, for the next process to recover."""
        if self._lock is not None:
            self._release()
            remove(self._stem + _LOCK)

    def disown(self) -> None:
        """In a forked child: let go of the parent's lock without unlocking it."""
        if self._lock is not None:
            os.close(self._lock.descriptor)
            self._lock = None

    def _release(self) -> None:
        lock, self._lock = self._lock, None
        if lock is not None:
            lock.close()


def _lines(run_ids: Collection[str]) -> bytes:
    return "".join(f"{run_id}\n" for run_id in run_ids).encode()


def is_alive(folder: Folder, writer: str) -> bool:
    path = os.path.join(folder.writers, writer + _LOCK)
    try:
        # Another checker holds the lock for an instant too, so a refusal is tried again.
        LockedFile(path, wait_seconds=0.001, create=False, write=os.access(path, os.W_OK)).close()
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False


def last_alive_ns(folder: Folder, writer: str) -> int:
    """0 if it is not known."""
    with suppress(OSError, ValueError), open(os.path.join(folder.writers, writer + _LOCK), "rb") as file:
        return int(file.read())
    return 0


def claims(folder: Folder) -> Iterator[tuple[str, list[str]]]:
    """Each writer, dead or alive, with the runs that it may not have finished."""
    for writer in sorted({name.partition(".")[0] for name in list_names(folder.writers)} - {""}):
        try:
            with open(os.path.join(folder.writers, writer + _RUNS), "rb") as file:
                listed = file.read().decode("ascii", "replace").split()
        except (FileNotFoundError, PermissionError):
            listed = []
        # Yield with the file closed: the caller may remove it, which Windows refuses for an open file.
        yield writer, list(dict.fromkeys(filter(RUN_ID.fullmatch, listed)))


def forget(folder: Folder, writer: str) -> None:
    stem = os.path.join(folder.writers, writer)
    for path in (temporary_for(stem + _RUNS), stem + _RUNS, stem + _LOCK):
        remove(path)
