"""Binary OTLP: what the Collector's file exporter writes, or the saved body of one request.

The exporter puts each message's length before it, in four bytes, and may compress each with zstd.
Or it compresses the whole file, in any format, as a series of zstd frames.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..._format import needs_extra
from ..._json import loads_foreign
from ...model.span import Log, Span
from ..otlp.decode import OnRejected, decode_request

MAX_MESSAGE_BYTES = 128 * 2**20

ZSTD = b"\x28\xb5\x2f\xfd"
_ZSTD_STEP_BYTES = 1024  # Unpacked, at most 32 MiB.
_WITH_LENGTH = re.compile(rb"[\0-\7]...(?:\n|" + re.escape(ZSTD) + rb")", re.DOTALL)
# Field 1, its length, and field 1 or 2 inside it. Text can begin with newlines too, but has no \x12.
_BARE = re.compile(rb"(?=.*\x12)\n[\x80-\xff]{0,3}[\0-\x7f][\n\x12]", re.DOTALL)
_TOO_LARGE = f"a message is over the limit of {MAX_MESSAGE_BYTES // 2**20} MiB, or the file is damaged"


def matches_head(head: bytes) -> bool:
    return bool(_WITH_LENGTH.match(head) or _BARE.match(head))


def read(chunks: Iterable[bytes], on_rejected: OnRejected) -> Iterator[tuple[list[Span], list[Log]]]:
    try:
        for number, message in enumerate(_messages(chunks), 1):
            try:
                yield _decode(message, on_rejected)
            except ValueError as error:
                on_rejected(f"message {number}: {error}")
    except ValueError as error:
        on_rejected(str(error))
    except ImportError:
        on_rejected(f"binary OTLP {needs_extra('collector')}")


def _messages(chunks: Iterable[bytes]) -> Iterator[bytes]:
    buffer = bytearray()
    for chunk in chunks:
        buffer += chunk
        while buffer[:1] != b"\n" and len(buffer) >= (end := 4 + int.from_bytes(buffer[:4])):
            yield bytes(buffer[4:end])
            del buffer[:end]
        if len(buffer) > MAX_MESSAGE_BYTES:
            raise ValueError(_TOO_LARGE)
    if buffer[:1] == b"\n":
        yield bytes(buffer)
    elif buffer:
        raise ValueError("the file ends in the middle of a message")


def _decode(message: bytes, on_rejected: OnRejected) -> tuple[list[Span], list[Log]]:
    if message.startswith(ZSTD):
        message = _decompress(message)
    if message.startswith(b"{"):
        return decode_request(loads_foreign(message), on_rejected)
    from ..otlp import protobuf

    # Nothing says which signal a message holds, but read as another it has no valid ids.
    causes: list[str] = []
    with suppress(ValueError):
        if spans := protobuf.decode_spans(message, causes.append):
            for cause in causes:
                on_rejected(cause)
            return spans, []
    with suppress(ValueError):
        return [], protobuf.decode_logs(message, lambda cause: None)
    protobuf.check_metrics(message)
    return [], []


def _decompress(message: bytes) -> bytes:
    content = bytearray()
    for piece in unpack_zstd([message]):
        content += piece
        if len(content) > MAX_MESSAGE_BYTES:
            raise ValueError(_TOO_LARGE)
    return bytes(content)


def unpack_zstd(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The content of a series of frames. The library's own reader would not tell that the last is cut."""
    import zstandard

    decompressor, frame = zstandard.ZstdDecompressor(), None
    with suppress(zstandard.ZstdError):
        for chunk in chunks:
            for start in range(0, len(chunk), _ZSTD_STEP_BYTES):
                data = chunk[start : start + _ZSTD_STEP_BYTES]
                while data:
                    frame = frame or decompressor.decompressobj()
                    if content := frame.decompress(data):
                        yield content
                    data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
        if frame is None:
            return
    raise ValueError("the zstd data is cut short or damaged")
