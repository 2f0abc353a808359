"""Reading a stream of JSON lines as batches of records, and reporting the lines that are not records."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from ..._gzip import GZIP_ERRORS, decompressed
from .batch import LazyRecordBatch, RecordBatch
from .parse import cores_of, parse_line, repaired

OnBadLine = Callable[[int, str], None]
MAX_LINE_BYTES = 64 * 2**20
_BLOCK_BYTES = 2**18
_INDENTED = re.compile(rb"(?:\xef\xbb\xbf)?\s*[\[{]\r?\n[ \t]")


def read_batches(stream: BinaryIO, on_bad_line: OnBadLine) -> Iterator[RecordBatch]:
    """*on_bad_line* gets a line number and a cause. Raises ValueError for indented JSON or a huge line."""
    line = 1
    for block in blocks_of(stream):
        if isinstance(block, str):
            on_bad_line(line, block)
            continue
        if line == 1 and _INDENTED.match(block):
            raise ValueError("this is indented JSON; expected one record a line, as `jq -c` writes them")
        lines = io.BytesIO(block).readlines()  # Three times as quick as `split`.
        if _is_utf8(block) and (cores := cores_of(lines)):
            yield LazyRecordBatch(cores, lines)
        else:
            lines = block.splitlines()
            if batch := _line_by_line(lines, line, on_bad_line):
                yield batch
        line += len(lines)


def _is_utf8(block: bytes) -> bool:
    try:
        return block.isascii() or bool(block.decode())
    except UnicodeDecodeError:
        return False


def _line_by_line(lines: list[bytes], first: int, on_bad_line: OnBadLine) -> RecordBatch:
    records = []
    for number, line in enumerate(lines, first):
        # A BOM may be on any line of files that were joined, and a crash can leave zeros.
        if line := line.removeprefix(codecs.BOM_UTF8).strip(b" \t\0\x1a"):
            try:
                records.append(repaired(parse_line(line)))
            except ValueError as error:
                on_bad_line(number, str(error))
    return RecordBatch(records)


def blocks_of(stream: BinaryIO) -> Iterator[bytes | str]:
    """Yield blocks of whole lines, and last a message if the stream was cut short."""
    pieces: list[bytes] = []
    size = 0
    broke_off = False
    try:
        for piece in _pieces(stream):
            size += len(piece)
            if size >= _BLOCK_BYTES and (end := piece.rfind(b"\n")) >= 0:
                yield b"".join([*pieces, memoryview(piece)[: end + 1]])
                pieces, size = [piece[end + 1 :]], len(piece) - end - 1
            elif size > MAX_LINE_BYTES:
                raise ValueError(
                    f"a line is longer than {MAX_LINE_BYTES >> 20} MB; expected one record a line"
                )
            else:
                pieces.append(piece)
    except GZIP_ERRORS:
        broke_off = True
    if rest := b"".join(pieces):
        yield rest if rest.endswith(b"\n") else rest + b"\n"
    if broke_off:
        yield "the gzip data is cut short or damaged, so the rest is lost"


def _pieces(stream: BinaryIO) -> Iterator[bytes]:
    content: Any = decompressed(stream)
    head = content.read(2)
    pieces = iter(lambda: content.read1(2**16), b"")  # `read` would drop what came before gzip damage.
    if head in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):  # As Windows PowerShell saves a command's output.
        encoding = "utf-16-le" if head == codecs.BOM_UTF16_LE else "utf-16-be"
        yield from map(str.encode, codecs.iterdecode(pieces, encoding, "replace"))
    else:
        yield head
        yield from pieces
