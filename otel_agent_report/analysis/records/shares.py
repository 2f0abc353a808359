"""Record files cut into shares of whole lines, for several processes to read."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple, cast

from .lines import MAX_LINE_BYTES

SHARE_BYTES = 16 * 2**20


class Share(NamedTuple):
    """The lines that begin in this range of bytes; or, if it is not *is_part*, the whole file."""

    path: str
    start: int
    stop: int
    is_part: bool

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with open(self.path, "rb") as file:
            if not self.is_part:
                yield file
                return
            start, stop = (_next_line(file, at) for at in (self.start, self.stop))
            file.seek(start)
            yield cast(BinaryIO, _Part(file, stop - start))


class _Part(io.RawIOBase):
    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self._left = file, size

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(self._left if size < 0 else min(size, self._left))
        self._left -= len(data)
        return data


def _next_line(file: BinaryIO, at: int) -> int:
    """Where the first line starts that does not start before *at*."""
    if at:
        file.seek(at - 1)
        at += len(file.readline(2 * MAX_LINE_BYTES)) - 1
    return at


def shares_of(paths: Iterable[str]) -> Iterator[Share]:
    for path in paths:
        size = os.path.getsize(path)
        with open(path, "rb") as file:
            is_plain = file.read(2) == b'{"'  # So neither gzip nor UTF-16, which cannot be entered midway.
        if is_plain:
            yield from (
                Share(path, at, min(at + SHARE_BYTES, size), True) for at in range(0, size, SHARE_BYTES)
            )
        else:
            yield Share(path, 0, size, False)
