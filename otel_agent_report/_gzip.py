"""Opening a binary stream that may be gzip, be it a file or a pipe."""

import gzip
import io
import zlib
from typing import Any, BinaryIO, cast

# What reading raises when the gzip data is cut short or damaged. All that came before was delivered.
GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)


class _Rejoined(io.RawIOBase):
    """Bytes already taken from a stream, then the rest of it: a pipe can neither seek nor promise a peek."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def decompressed(stream: BinaryIO) -> BinaryIO:
    """A buffered stream of the content of *stream*, unpacked if it is gzip. The caller closes *stream*."""
    head = stream.read(1) + stream.read(1)  # An unbuffered pipe may give one byte when asked for two.
    whole = io.BufferedReader(_Rejoined(head, stream), 2**16)
    return cast(BinaryIO, gzip.GzipFile(fileobj=whole) if head == b"\x1f\x8b" else whole)
