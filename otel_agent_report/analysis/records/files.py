"""Opening and reading the files of step records."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, nullcontext, suppress
from functools import cached_property, partial
from tempfile import TemporaryDirectory
from typing import BinaryIO

from ..._gzip import GZIP_ERRORS
from ..._log import OnProblem
from ...store.corrections import open_snapshots
from ...store.day_files import DAY_FILE
from ...store.folder import Folder, list_names
from .duplicates import may_repeat, repeats_in
from .lines import CUT_GZIP, blocks_of, read_batches
from .parse import Call
from .selection import Selection

OnProgress = Callable[[float], None]  # Gets the number of bytes read so far.
STANDARD_INPUT = "-"
_RECORD_FILE = re.compile(r"[^.].*\.(jsonl|ndjson)(\.gz)?", re.IGNORECASE)
_MAX_NAMED_LINES = 100
_MAX_OPEN_FILES = 32


class RecordFiles:
    """Files of records, each read once however often it was added. Bad lines are counted and reported."""

    def __init__(self, on_problem: OnProblem) -> None:
        self.bad_lines = 0
        self.damaged: set[str] = set()  # The files that have lost calls for certain.
        self._on_problem = on_problem
        self._paths: dict[str, str] = {}  # By real path.
        self._days: dict[str, tuple[Folder, str]] = {}  # The folder and the day of each day file.
        self._copies: dict[str, str] = {}
        self._bad: dict[str, int] = {}  # The last bad line of each file, so that none is named twice.

    def add(self, paths: Iterable[str], folder: Folder | None = None) -> None:
        """Give *folder* if the files are a report folder's own."""
        for path in paths:
            self._paths.setdefault(os.path.realpath(path), path)
            if folder is not None and (day := DAY_FILE.fullmatch(os.path.basename(path))):
                self._days[path] = (folder, day[1])

    def __len__(self) -> int:
        return len(self._paths)

    def isdisjoint(self, other: "RecordFiles") -> bool:
        return self._paths.keys().isdisjoint(other._paths)

    @property
    def size(self) -> int | None:
        """In bytes; unknown for a pipe."""
        files = self._paths.values()
        return sum(map(os.path.getsize, files)) if all(map(os.path.isfile, files)) else None

    @cached_property
    def _scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory()

    def days_of(self, folder: Folder) -> set[str]:
        return {day for owner, day in self._days.values() if owner.path == folder.path}

    def read(self, window: Selection, on_progress: OnProgress) -> Iterator[list[Call]]:
        """The latest record of each call, less the day files that lie outside the *window*."""
        outside = {path for path, (_, day) in self._days.items() if not window.overlaps(day)}
        paths = [path for path in self._paths.values() if path not in outside]
        # A folder's own files come last, since they are current. So does the file that `gzip -k` leaves.
        paths.sort(key=lambda path: (path in self._days, path.removesuffix(".gz"), not path.endswith(".gz")))
        days = {(self._days[path][0].path, self._days[path][1]) for path in paths if path in self._days}
        is_right = len(days) == len(paths) or not may_repeat(self._blocks(paths))
        repeats, position = () if is_right else repeats_in(self._batches(paths, on_progress)), 0
        for _, calls in self._batches(paths, on_progress):
            yield [call for at, call in enumerate(calls, position) if at not in repeats] if repeats else calls
            position += len(calls)

    def _blocks(self, paths: list[str]) -> Iterator[bytes]:
        for _, stream in self._streams(paths):
            with suppress(ValueError, *GZIP_ERRORS):  # The reading that follows reports it.
                yield from blocks_of(stream)

    def _batches(self, paths: list[str], on_progress: OnProgress) -> Iterator[tuple[str, list[Call]]]:
        done, bad_before = 0, self.bad_lines
        for path, stream in self._streams(paths):
            name = "standard input" if path == STANDARD_INPUT else path
            before = done
            try:
                for batch in read_batches(stream, partial(self._report_line, name)):
                    done = before + (stream.tell() if stream.seekable() else 0)
                    on_progress(done)
                    yield path, batch
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        if self.bad_lines > max(bad_before, _MAX_NAMED_LINES):
            self._on_problem(f"and {self.bad_lines - _MAX_NAMED_LINES:,} more bad lines")

    def _streams(self, paths: list[str]) -> Iterator[tuple[str, BinaryIO]]:
        """A folder's day files are opened together, since a correction can move a record across midnight."""
        folders = {path: folder for path, (folder, _) in self._days.items() if not path.endswith(".gz")}
        while paths:
            count = (len(paths) - 1) % _MAX_OPEN_FILES + 1  # So that the newest days are not parted.
            some, paths = paths[:count], paths[count:]
            with ExitStack() as stack:
                opened: dict[str, BinaryIO] = {}
                for folder in filter(None, {*map(folders.get, some)}):
                    days = [path for path in some if folders.get(path) is folder]
                    opened.update(zip(days, stack.enter_context(open_snapshots(folder, days)), strict=True))
                for path in some:
                    yield path, opened.get(path) or stack.enter_context(self._open(path))

    def _open(self, path: str) -> BinaryIO:
        """A pipe is copied, so that it can be read again."""
        if path not in self._copies and (path == STANDARD_INPUT or not os.path.isfile(path)):
            copy = os.path.join(self._scratch.name, str(len(self._copies)))
            pipe = nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb")  # noqa: SIM115
            with pipe as stream, open(copy, "wb") as file:
                shutil.copyfileobj(stream, file)
            self._copies[path] = copy
        return open(self._copies.get(path, path), "rb")

    def _report_line(self, name: str, line: int, cause: str) -> None:
        if line <= self._bad.get(name, 0):
            return
        self._bad[name] = line
        if cause == CUT_GZIP or name in self._days:
            self.damaged.add(name)
        self.bad_lines += 1
        if self.bad_lines <= _MAX_NAMED_LINES:
            self._on_problem(f"{name}: line {line}: {cause}")


def record_files_in(path: str) -> list[str]:
    return [os.path.join(path, name) for name in sorted(filter(_RECORD_FILE.fullmatch, list_names(path)))]
