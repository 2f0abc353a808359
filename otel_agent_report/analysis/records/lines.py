"""Reading a stream of JSON lines as batches of calls, and reporting the lines that are not records."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from typing import BinaryIO

from ..._gzip import GZIP_ERRORS, decompressed
from .parse import Call, call_of, parse_line, repaired, valid_calls

OnBadLine = Callable[[int, str], None]
MAX_LINE_BYTES = 64 * 2**20
CUT_GZIP = "the gzip data is cut short or damaged, so the rest is lost"
_BLOCK_BYTES = 2**18  # Larger blocks are slower, as their calls no longer fit the processor's cache.
_INDENTED = re.compile(rb"(?:\xef\xbb\xbf)?\s*[\[{]\r?\n[ \t]")


def read_batches(stream: BinaryIO, on_bad_line: OnBadLine) -> Iterator[list[Call]]:
    """*on_bad_line* gets a line number and a cause. Raises ValueError for indented JSON or a huge line."""
    number = 1
    try:
        for block in blocks_of(stream):
            if number == 1 and _INDENTED.match(block):
                raise ValueError("this is indented JSON; expected one record a line, as `jq -c` writes them")
            lines = io.BytesIO(block).readlines()  # Three times as quick as `split`.
            if not (_is_utf8(block) and (calls := valid_calls(lines))):
                lines = block.splitlines()
                calls = list(_line_by_line(lines, number, on_bad_line))
            if calls:
                yield calls
            number += len(lines)
    except GZIP_ERRORS:
        on_bad_line(number, CUT_GZIP)


def _is_utf8(block: bytes) -> bool:
    try:
        return block.isascii() or bool(block.decode())
    except UnicodeDecodeError:
        return False


def _line_by_line(lines: list[bytes], first: int, on_bad_line: OnBadLine) -> Iterator[Call]:
    for number, line in enumerate(lines, first):
        # A BOM may be on any line of files that were joined, and a crash can leave zeros.
        if line := line.removeprefix(codecs.BOM_UTF8).strip(b" \t\0\x1a"):
            try:
                yield call_of(repaired(parse_line(line)))
            except ValueError as error:
                on_bad_line(number, str(error))


def blocks_of(stream: BinaryIO) -> Iterator[bytes]:
    """Blocks of whole lines. Damaged gzip raises its error after all that came before."""
    content = decompressed(stream)
    if content.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):  # As Windows PowerShell saves.
        content = io.BytesIO(content.read().decode("utf-16", "replace").encode())
    block = b""
    try:
        while piece := content.read1(_BLOCK_BYTES):  # `read` would drop what came before the damage.
            if len(block := block + piece) >= _BLOCK_BYTES:
                if len(rest := content.readline(MAX_LINE_BYTES)) == MAX_LINE_BYTES:
                    raise ValueError(
                        f"a line is longer than {MAX_LINE_BYTES >> 20} MB; expected one record a line"
                    )
                yield _ended(block + rest)
                block = b""
    except GZIP_ERRORS:
        yield _ended(block)
        raise
    yield _ended(block)


def _ended(block: bytes) -> bytes:
    return block + b"\n" if block and not block.endswith(b"\n") else block
