"""Opening and reading the files of step records."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from datetime import timedelta
from functools import partial
from typing import BinaryIO

from ..._log import OnProblem
from ..._times import parse_moment, stamp
from ...store.corrections import open_snapshots
from ...store.day_files import DAY_FILE
from ...store.folder import Folder, list_names
from .batch import RecordBatch
from .lines import read_batches
from .selection import Selection

STANDARD_INPUT = "-"
_RECORD_FILE = re.compile(r"[^.].*\.(jsonl|ndjson)(\.gz)?", re.IGNORECASE)
_MAX_NAMED_LINES = 100
_MAX_OPEN_FILES = 32


class RecordFiles:
    """Files of records, each read once however often it was added. Bad lines are counted and reported."""

    def __init__(self, on_problem: OnProblem) -> None:
        self.bad_lines = 0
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

    def copy_pipes(self, folder: str) -> None:
        """Copy into *folder* whatever can be read only once, for a command that reads twice."""
        for path in self._paths.values():
            if path == STANDARD_INPUT or not os.path.isfile(path):
                copy = os.path.join(folder, f"pipe-{len(self._copies)}")
                with self._open(path) as stream, open(copy, "wb") as file:
                    shutil.copyfileobj(stream, file)
                self._copies[path] = copy

    def read(
        self, windows: Sequence[Selection], on_progress: Callable[[float], None]
    ) -> Iterator[RecordBatch]:
        """The records as they are stored, less the day files that lie outside all *windows*."""
        done, bad_before = 0, self.bad_lines
        paths = [path for path in self._paths.values() if not windows or self._may_hold(path, windows)]
        # `gzip -k` leaves a day's records in two files. The plain one comes first, and is the current one.
        also_gzipped = {path.removesuffix(".gz") for path in self._days if path.endswith(".gz")}
        seen: dict[str, set[tuple[str, str]]] = {path: set() for path in also_gzipped.intersection(paths)}
        for path, stream in self._streams(paths):
            name = "standard input" if path == STANDARD_INPUT else path
            before = done
            try:
                for batch in read_batches(stream, partial(self._report_line, name)):
                    done = before + (stream.tell() if stream.seekable() else 0)
                    on_progress(done)
                    if (calls := seen.get(path.removesuffix(".gz"))) is not None:
                        batch = _only_new(batch, calls)
                    yield batch
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        if self.bad_lines > max(bad_before, _MAX_NAMED_LINES):
            self._on_problem(f"and {self.bad_lines - _MAX_NAMED_LINES:,} more bad lines")

    def _may_hold(self, path: str, windows: Sequence[Selection]) -> bool:
        return path not in self._days or any(_overlaps(each, self._days[path][1]) for each in windows)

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

    def _open(self, path: str) -> AbstractContextManager[BinaryIO]:
        path = self._copies.get(path, path)
        return nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb")

    def _report_line(self, name: str, line: int, cause: str) -> None:
        if line <= self._bad.get(name, 0):
            return
        self._bad[name] = line
        self.bad_lines += 1
        if self.bad_lines <= _MAX_NAMED_LINES:
            self._on_problem(f"{name}: line {line}: {cause}")


def record_files_in(path: str) -> list[str]:
    return [os.path.join(path, name) for name in sorted(filter(_RECORD_FILE.fullmatch, list_names(path)))]


def _only_new(batch: RecordBatch, seen: set[tuple[str, str]]) -> RecordBatch:
    """The records whose calls are not in *seen*, which they are then added to."""
    calls = list(zip(batch.runs(), batch.labels("step_id"), strict=True))
    new = batch.only([call not in seen for call in calls])
    seen.update(calls)
    return new


def _overlaps(window: Selection, day: str) -> bool:
    # With an hour's margin, since the two traces of one call can start on either side of midnight.
    start = parse_moment(day)
    first, last = stamp(start - timedelta(hours=1)), stamp(start + timedelta(hours=25))
    return (window.since or "") < last and first < (window.until or "~")
