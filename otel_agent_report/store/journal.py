"""A run's journal: the truth that everything else is derived from.

Each line is one whole entry, so a kill loses at most the entry being written. Every process that has
spans of the trace appends to the same file, under its lock, after reading what the others added.
"""

import os
from collections.abc import Iterator
from typing import Any, TypedDict

from .._json import NEWLINE, DecodeError, dumps, loads
from ..model.fields import FORMAT_VERSION
from .files import LockedFile


class Entry(TypedDict, total=False):
    version: int
    settings: dict[str, Any]  # The options that shape the outputs, for whoever redraws them.
    writer: str
    values: list[Any]  # Additions to the run's Contents.
    prompts: list[list[int]]
    steps: list[Any]  # Each a Step's fields, in order.
    settled: bool  # No ancestor that is missing now is expected from this writer any more.
    lost: int
    recording: list[str]  # Steps whose records are about to be appended...
    recorded: list[str]  # ...and those whose records are known to be there.
    figures: dict[str, list[Any]]  # With `recording`: what the records of model calls say.
    covered: list[str]  # Steps that are part of another's record.
    withdrawn: list[str]  # Steps whose records were taken out again.
    cut: list[str]  # Steps past the limit that leave the tree, and their figures:
    cut_totals: dict[str, float]


class JournalError(ValueError):
    """A journal that this release cannot read. It is left as it is."""


class Journal:
    def __init__(self, path: str) -> None:
        self.path = path
        self.offset = 0  # How much of the file has been read or written here.

    def lock(self, *, create: bool) -> LockedFile:
        if create and not self.offset:
            self._make_folder()
        try:
            return LockedFile(self.path, create=create)
        except FileNotFoundError:
            if not create:
                raise
            self._make_folder()
            return LockedFile(self.path)

    def _make_folder(self) -> None:
        try:
            os.mkdir(os.path.dirname(self.path))
        except FileExistsError:
            pass

    def new_entries(self) -> Iterator[Entry]:
        """What was appended since the last call. This needs no lock: a torn last line is left unread."""
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                try:
                    entry: Entry = loads(line)
                    version = entry.get("version", FORMAT_VERSION)
                except (DecodeError, AttributeError):
                    if file.peek(1):
                        raise JournalError(f"{self.path} is damaged at byte {self.offset:,}") from None
                    return
                if version > FORMAT_VERSION:
                    raise JournalError(f"{self.path} was written by a newer release")
                self.offset += len(line)
                yield entry

    def append(self, file: LockedFile, entry: Entry) -> None:
        if file.size > self.offset:
            file.truncate(self.offset)  # What a killed writer left torn.
        file.append(dumps(entry if self.offset else {"version": FORMAT_VERSION, **entry}, option=NEWLINE))
        self.offset = file.size
