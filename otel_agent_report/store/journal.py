"""A run's journal: the one source from which its other files are derived.

Each line is one whole entry, so a kill loses at most the entry being written. Every process that has
spans of the trace appends to the same file, under its lock, after reading what the others added.
"""

import os
from collections.abc import Iterator
from typing import Any, TypedDict

from .._json import NEWLINE, DecodeError, dumps, loads
from .files import LockedFile, make_folder, require_room

_VERSION = 2  # Version 1 differs only in how it notes the records that were written.
_SMALL_ENTRY_BYTES = 2**13  # The check for room at the start of each commit covers these.


class JournalEntry(TypedDict, total=False):
    version: int
    settings: dict[str, Any]  # The options that shape the outputs, for whoever rebuilds them.
    values: list[Any]  # Additions to the run's Contents.
    prompts: list[list[int]]
    steps: list[Any]  # Each a Step's fields, in order.
    waiting: dict[str, bool]  # By writer: whether it still expects the run's root span.
    lost: int
    alive: int  # When a writer that died with steps open was last alive, in epoch nanoseconds.
    prices: list[Any]  # From `rebuild --prices`: each the first fields of a price key, and then rates.
    written: dict[str, Any]  # By step id: its record's place in a day file, or None. Only a cache.
    recording: list[str]  # Version 1: steps whose records were written, with no places.


class JournalError(ValueError):
    """A journal that this release cannot read. It is left as it is."""


class Journal:
    def __init__(self, path: str) -> None:
        self.path = path
        self.offset = 0  # How much of the file has been read or written here.

    def lock(self, *, create: bool) -> LockedFile:
        if create and not self.offset:
            make_folder(os.path.dirname(self.path))
        try:
            return LockedFile(self.path, create=create)
        except FileNotFoundError:
            if not create:
                raise
            make_folder(os.path.dirname(self.path))
            return LockedFile(self.path)

    def new_entries(self) -> Iterator[JournalEntry]:
        """What was appended since the last call. This needs no lock: a torn last line is left unread."""
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                try:
                    entry: JournalEntry = loads(line)
                    version = entry.get("version", _VERSION)
                except (DecodeError, AttributeError):
                    if file.peek(1):
                        raise JournalError(f"{self.path} is damaged at byte {self.offset:,}") from None
                    return
                if version > _VERSION:
                    raise JournalError(f"{self.path} was written by a newer release")
                self.offset += len(line)
                yield entry

    def append(self, file: LockedFile, entry: JournalEntry) -> None:
        if file.size > self.offset:
            file.truncate(self.offset)  # What a killed writer left torn.
        line = dumps(entry if self.offset else {"version": _VERSION, **entry}, option=NEWLINE)
        if not self.offset or len(line) > _SMALL_ENTRY_BYTES:
            require_room(self.path, len(line))
        file.append(line)
        self.offset = file.size
