"""Opening a binary stream that may be gzip, be it a file or a pipe."""

import gzip
import zlib
from typing import Any

# What reading raises when the gzip data is cut short or damaged. All that came before was delivered.
GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)


def decompressed(stream: Any) -> Any:
    """The content of a buffered *stream*, unpacked if it is gzip. The caller closes *stream*."""
    # A pipe may have only one byte to show, and no other input starts with this one.
    return gzip.GzipFile(fileobj=stream) if stream.peek(1).startswith(b"\x1f") else stream
