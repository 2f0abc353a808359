"""The day files of step records: appending, finding, replacing and removing records."""

import gzip
import os
import re
import time
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, nullcontext, suppress
from io import BytesIO
from typing import BinaryIO
from zlib import crc32

from .._gzip import GZIP_ERRORS
from .._json import DecodeError, loads
from .._times import DAY_MS
from .corrections import Removal, begin_removal, end_last_line, finish_removal, lock_day_files
from .files import LockedFile, OpenFile, make_folder, move_over, open_or_create, remove, temporary_for
from .folder import Folder, list_names

Place = tuple[str, int, int, int]  # File name, offset, length and CRC-32 of a record's line.
DAY_FILE = re.compile(r"(\d{4}-\d\d-\d\d)\.jsonl(\.gz)?")
_RUN_OF_LINE = re.compile(rb'"prompt_id":"([0-9a-f]{32}(?:-\d+)?)"')
_BLANK_BLOCK = 2**18  # pyarrow fails on about 1 MB of spaces in a row; a file with such a block is compacted.


def days_of(times_ms: Iterable[float]) -> set[str]:
    numbers = {time_ms // DAY_MS for time_ms in times_ms}
    return {time.strftime("%Y-%m-%d", time.gmtime(number * DAY_MS / 1000)) for number in numbers}


def run_of_line(line: bytes) -> str | None:
    return match[1].decode() if (match := _RUN_OF_LINE.search(line)) else None


class DayFiles:
    """One writer's access to the day files. Call `finish` after each round of changes."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.unsure_runs: set[str] = set()  # Their records may not be where their journals say.
        self._indexes: dict[str, _FileIndex] = {}
        self._searched: set[str] = set()
        self._blanked: set[tuple[str, int]] = set()  # File name and block number.
        self._found_in_gzip: dict[Place, bytes] = {}
        self._stale_in_gzip: dict[str, set[bytes]] = {}

    def _path(self, name: str) -> str:
        return f"{self._folder.steps}{os.sep}{name}"

    def find(self, run_id: str, days: Iterable[str]) -> list[tuple[str, Place]]:
        """The step id and place of each record of a run. Only lines that are new here are scanned."""
        names, found = sorted(f"{day}.jsonl" for day in days), []
        with lock_day_files(self._folder):  # Repair whatever a kill tore.
            for path in filter(os.path.exists, map(self._path, names)):
                with OpenFile(path) as file:
                    end_last_line(file)
        for name in (name + suffix for name in names for suffix in (".gz", "")):
            self._searched.add(name)
            index = self._indexes.get(name) or self._indexes.setdefault(name, _FileIndex(self._path(name)))
            for offset, line in index.lines_of(run_id):
                with suppress(DecodeError, KeyError):
                    found.append((loads(line)["step_id"], place := (name, offset, len(line), crc32(line))))
                    if name.endswith(".gz"):
                        self._found_in_gzip[place] = line
        return found

    def replace(
        self,
        stale: list[Place],
        new: list[tuple[str, str, bytes]],
        note_places: Callable[[dict[str, Place]], None],
    ) -> bool:
        """Append *new* lines, each given after its day and step id, and remove the *stale* ones.

        *note_places* gets the new places before they are written. Return False, having changed nothing, if
        a stale line has moved.
        """
        by_day: dict[str, dict[str, bytes]] = {}
        for day, step_id, line in new:
            by_day.setdefault(day, {})[step_id] = line
        with lock_day_files(self._folder) as log:
            in_place = [place for place in stale if place not in self._found_in_gzip]
            if (removals := self._read(in_place)) is None:
                return False
            with ExitStack() as stack:
                files, places = [], {}
                for day, lines in by_day.items():
                    files.append(file := stack.enter_context(self._open(name := f"{day}.jsonl")))
                    end_last_line(file)
                    offset = file.size
                    for step_id, line in lines.items():
                        places[step_id] = (name, offset, len(line), crc32(line))
                        offset += len(line)
                if removals:
                    begin_removal(log, removals)
                note_places(places)
                for file, lines in zip(files, by_day.values(), strict=True):
                    file.append(b"".join(lines.values()))
            if removals:
                finish_removal(self._folder, log, removals)
        self._blanked.update((name, offset // _BLANK_BLOCK) for name, offset, _, _ in in_place)
        for place in self._found_in_gzip.keys() & stale:  # A gzip file cannot be changed in place.
            self._stale_in_gzip.setdefault(place[0], set()).add(self._found_in_gzip[place])
        return True

    def finish(self) -> None:
        """Do the rewrites that this round made necessary, once for each file."""
        for name, lines in self._stale_in_gzip.items():
            _rewrite(self._folder, name, lines.__contains__)
        for name in {name for name, block in self._blanked if self._is_blank(name, block)}:
            _rewrite(self._folder, name, lambda _: False)
        self._indexes = {name: index for name, index in self._indexes.items() if name in self._searched}
        self._searched, self._blanked, self._found_in_gzip, self._stale_in_gzip = set(), set(), {}, {}

    def _is_blank(self, name: str, block: int) -> bool:
        with suppress(FileNotFoundError), open(self._path(name), "rb") as file:
            file.seek(block * _BLANK_BLOCK)
            return file.read(_BLANK_BLOCK) == b" " * _BLANK_BLOCK
        return False

    def _open(self, name: str) -> OpenFile:
        try:
            return OpenFile(self._path(name))
        except FileNotFoundError:
            make_folder(self._folder.steps)
            return OpenFile(self._path(name))

    def _read(self, places: Collection[Place]) -> list[Removal] | None:
        """The lines at *places*, or None if any is no longer there."""
        lines = []
        for name in {place[0] for place in places}:
            try:
                with open(self._path(name), "rb", buffering=0) as file:
                    inode = os.fstat(file.fileno()).st_ino
                    for _, offset, length, checksum in (place for place in places if place[0] == name):
                        file.seek(offset)
                        if crc32(line := file.read(length)) != checksum:
                            return None
                        lines.append((name, inode, offset, line.decode()))
            except FileNotFoundError:
                return None
        return lines


class _FileIndex:
    """Where each run's lines start in one file, for runs whose places are unknown or out of date."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._reset(0)

    def _reset(self, inode: int) -> None:
        self._inode, self._size, self._last_line, self._unpacked = inode, 0, b"", b""
        self._offsets: dict[str | None, array[int]] = {}

    def lines_of(self, run_id: str) -> Iterator[tuple[int, bytes]]:
        file: BinaryIO
        with suppress(FileNotFoundError), open(self._path, "rb") as file:
            if (inode := os.fstat(file.fileno()).st_ino) != self._inode:
                self._reset(inode)
            if self._path.endswith(".gz"):  # It cannot seek, so its text is kept.
                self._unpacked = self._unpacked or b"".join(_lines(self._path, file))
                file = BytesIO(self._unpacked)
            file.seek(self._size - len(self._last_line))
            if file.read(len(self._last_line)) != self._last_line:  # Inode numbers get reused.
                self._reset(inode)
                file.seek(0)
            for line in file:
                if not line.endswith(b"\n"):  # Another writer is appending it.
                    break
                self._size += len(line)
                self._last_line = line = line.lstrip(b" ")
                self._offsets.setdefault(run_of_line(line), array("q")).append(self._size - len(line))
            for offset in self._offsets.get(run_id, ()):
                file.seek(offset)
                if (line := file.readline()).startswith(b"{"):  # Otherwise it has been removed since.
                    yield offset, line


def day_file_names(folder: Folder) -> list[str]:
    return sorted(filter(DAY_FILE.fullmatch, list_names(folder.steps)))


def read_lines(folder: Folder, name: str) -> Iterator[bytes]:
    with suppress(FileNotFoundError), open(path := os.path.join(folder.steps, name), "rb") as file:
        yield from _lines(path, file)


def remove_runs(folder: Folder, run_ids: Collection[str], names: list[str]) -> None:
    """Rewrite these day files without the records of these runs."""

    def is_removed(line: bytes) -> bool:
        return run_of_line(line) in run_ids

    for name in names:
        if any(map(is_removed, read_lines(folder, name))):
            _rewrite(folder, name, is_removed)
    with lock_day_files(folder) as log:
        log.truncate(0)  # It may quote their records.


def _rewrite(folder: Folder, name: str, is_removed: Callable[[bytes], bool]) -> None:
    """Copy a file without the removed lines and the blanks. Writers wait only while the newest are copied."""
    path = os.path.join(folder.steps, name)
    temporary = temporary_for(path)

    def copy(start: int, end: float) -> int:
        """Copy the lines from *start* that begin before *end*, and return how many were kept."""
        kept, descriptor = 0, open_or_create(temporary, os.O_WRONLY | getattr(os, "O_BINARY", 0))
        with open(path, "rb") as source, open(descriptor, "ab") as file:
            if not start:
                file.truncate(0)
                file.seek(0)
            source.seek(start)
            with gzip.open(file, "wb") if name.endswith(".gz") else nullcontext(file) as target:
                for line in _lines(path, source, strict=True):
                    if start >= end:
                        break
                    start += len(line)
                    if (line := line.lstrip(b" ")) and not is_removed(line):
                        kept += bool(target.write(line))
        return kept

    with LockedFile(os.path.join(folder.state, "rewrite.lock"), wait_seconds=60), ExitStack() as stack:
        stack.callback(remove, temporary)  # A copy that did not fit must not fill the disk.
        size = kept = 0
        if not name.endswith(".gz"):
            with lock_day_files(folder) as log, OpenFile(path) as file:
                end_last_line(file)
            size, corrections = file.size, (log.size, log.modified)
            kept = copy(0, size)
        with lock_day_files(folder) as log:
            if size and corrections != (log.size, log.modified):  # A line that was copied may be stale now.
                size = kept = 0
            kept += copy(size, float("inf"))
            move_over(temporary, path)
            if not kept:
                remove(path)


def _lines(path: str, file: BinaryIO, *, strict: bool = False) -> Iterator[bytes]:
    try:
        yield from iter((gzip.GzipFile(fileobj=file) if path.endswith(".gz") else file).readline, b"")
    except GZIP_ERRORS:
        if strict:  # A rewrite would lose whatever follows the damage.
            raise OSError(f"{path} is a damaged gzip file") from None
