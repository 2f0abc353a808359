"""Splitting a stream into JSON objects, in any layout and with any text between them.

The brackets and commas of an outer array count as blank space, so an array is read one element at a time.
So is the list in a large wrapper, such as Jaeger's `{"data": [...]}`.
"""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

MAX_DOCUMENT_CHARS = 128_000_000
NOT_JSON = "not a JSON object"

_CHUNK = 2**18
_SPLIT_ABOVE_CHARS = 2**21
_LOOKAHEAD = 2048  # More than the longest match of _OPENING.

# How a request, a console span and a console log begin. None can occur inside a JSON string, so they are
# found in mid-line too: after a print with no newline, a logger's prefix or a torn write.
_OPENING = re.compile(
    r'\{(?:\s{0,99}"(?:resource(?:Spans|Logs|_spans|_logs)"|name": ?"[^\n]{0,999}?",\s{0,99}"context")'
    r'|\r{0,2}\n {4}"body":)'
)
_AFTER_TEXT = re.compile(rf"\n|{_OPENING.pattern}")
_AFTER_OBJECT = re.compile(rf"\n(?=[^\s}}\]])|{_OPENING.pattern}")  # Indented lines still belong to it.
# A list whose elements mean the same without the rest of their document.
_WRAPPER = re.compile(
    r'\{\s*("(?:data|batches|events|resource(?:Spans|Logs|_spans|_logs))")\s*:\s*\[\s*(?=\{)'
)
# CloudWatch's exports and `aws logs tail` put a time, and perhaps a stream's name, before each record.
_TIME_PREFIX = re.compile(r"(?:\d{4}-\d\d-\d\d[T ]\d\d:\d\d|\d{13}\s)[^\n{]{0,500}(?=\{)")
_NEXT_ELEMENT = re.compile(r"\s*,\s*(?=\{)")
_BLANK = re.compile(r"[\s,\[\]\ufeff]*")

# Unlike orjson, this parser finds where a document ends, and keeps integers past 64 bits exact.
_parse_at = json.JSONDecoder().raw_decode


class Document(NamedTuple):
    line: int
    value: dict[str, Any]


class Problem(NamedTuple):
    line: int
    cause: str
    may_be_print: bool = False  # Nothing suggests that it was meant as a span or log.


class _TooLarge(ValueError):
    pass


def split_documents(chunks: Iterable[bytes]) -> Iterator[Document | Problem]:
    """Yield each JSON object in *chunks*, and a Problem for each piece of other text."""
    window = _Window(_decode(chunks))
    in_array = False
    while True:
        blank = window.skip_blank()
        if "[" in blank or "]" in blank:
            in_array = blank.rfind("[") > blank.rfind("]")
        if window.position == len(window.text):
            if window.extend():
                continue
            break
        if window.text[window.position] == "{":
            for found in _read_object(window):
                in_array = in_array and isinstance(found, Document)
                yield found
        else:
            in_array = False
            window.look_ahead()
            if prefix := _TIME_PREFIX.match(window.text, window.position):
                window.move_to(prefix.end())
                continue
            yield Problem(window.line, NOT_JSON, may_be_print=True)
            window.skip_to(_AFTER_TEXT)
    if in_array:
        yield Problem(window.line, "the file ends before its array does", may_be_print=True)


def _decode(chunks: Iterable[bytes]) -> Iterator[str]:
    rest = iter(chunks)
    head = next(rest, b"")
    is_utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # As PowerShell's ">" writes.
    encoding, errors = ("utf-16", "replace") if is_utf16 else ("utf-8", "surrogateescape")
    return codecs.iterdecode(chain([head], rest), encoding, errors)


def _read_object(window: "_Window") -> Iterator[Document | Problem]:
    line = window.line
    try:
        try:
            wrapper = _WRAPPER.match(window.text, window.position)
            value, end = _parse_object(window, _SPLIT_ABOVE_CHARS if wrapper else MAX_DOCUMENT_CHARS)
        except _TooLarge:
            if wrapper is None:
                raise
            yield from _split_wrapper(window, wrapper)
            value, end = _parse_object(window, MAX_DOCUMENT_CHARS)
    except ValueError as error:
        window.look_ahead()
        yield Problem(line, str(error), may_be_print=not _OPENING.match(window.text, window.position))
        window.skip_to(_AFTER_OBJECT)
        return
    yield from _take(window, line, value, end)


def _split_wrapper(window: "_Window", wrapper: re.Match[str]) -> Iterator[Document | Problem]:
    """Yield each element but the last as a document of its own, and leave a wrapper with the rest."""
    window.move_to(window.position + len(wrapper[0]))
    with suppress(ValueError):  # Reported when the rest is parsed.
        while True:
            value, end = _parse_object(window, MAX_DOCUMENT_CHARS)
            end -= window.position
            if len(window.text) - window.position - end < _LOOKAHEAD:
                window.extend(_LOOKAHEAD)
            if not (following := _NEXT_ELEMENT.match(window.text, window.position + end)):
                break
            yield from _take(window, window.line, {wrapper[1][1:-1]: [value]}, following.end())
    window.text, window.position = f"{{{wrapper[1]}:[{window.text[window.position :]}", 0


def _take(window: "_Window", line: int, value: dict[str, Any], end: int) -> Iterator[Document | Problem]:
    if not window.text.isascii():
        try:
            window.text[window.position : end].encode()
        except UnicodeEncodeError:
            yield Problem(line, "not UTF-8; it was read, but some characters are lost", may_be_print=True)
    window.move_to(end)
    yield Document(line, value)


def _parse_object(window: "_Window", max_chars: int) -> tuple[dict[str, Any], int]:
    while True:
        try:
            return _parse_at(window.text, window.position)
        except json.JSONDecodeError as error:
            is_cut = error.pos == len(window.text) or error.msg.startswith("Unterminated")
            cause = "not valid JSON: it is incomplete" if is_cut else _syntax_cause(error, window)
            # A number, literal or escape that the window's end cuts is reported a few characters early.
            if not is_cut and error.pos < len(window.text) - 16:
                raise ValueError(cause) from None
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None
        except ValueError:
            raise ValueError("the JSON holds a number with thousands of digits") from None
        held = len(window.text) - window.position
        if held >= max_chars:
            raise _TooLarge(
                f"one JSON document is over the limit of {MAX_DOCUMENT_CHARS:,} characters; "
                "save the spans as several files, or as several documents, one a line"
            )
        # Growing by a factor keeps the repeated parsing linear.
        if not window.extend(min(3 * held, max_chars - held)):
            raise ValueError(cause)


def _syntax_cause(error: json.JSONDecodeError, window: "_Window") -> str:
    lines_down = window.text.count("\n", window.position, error.pos)
    place = f" on line {window.line + lines_down}" if lines_down else ""
    if window.text.startswith(("\n", "\r"), error.pos):
        return f"not valid JSON: the line ends inside a string{place}"
    return f"not valid JSON: {error.msg.removesuffix(' at').lower()}{place}"


class _Window:
    """The part of a stream that is in memory, as text, with a position in it and that position's line."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self.text = ""
        self.position = 0
        self.line = 1
        self._pieces = pieces

    def extend(self, chars: int = 0) -> bool:
        """Drop what lies behind the position and read on; False if the stream has nothing more."""
        pieces = [self.text[self.position :]]
        added = 0
        for piece in self._pieces:
            pieces.append(piece)
            added += len(piece)
            if added >= max(chars, _CHUNK):
                break
        self.text, self.position = "".join(pieces), 0
        return added > 0

    def look_ahead(self) -> None:
        if len(self.text) - self.position < _LOOKAHEAD:
            self.extend(_LOOKAHEAD)
        elif self.position > _CHUNK:  # Each JSONDecodeError counts the lines from the start of the text.
            self.text, self.position = self.text[self.position :], 0

    def move_to(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def skip_blank(self) -> str:
        match = _BLANK.match(self.text, self.position)
        assert match is not None
        self.move_to(match.end())
        return match[0]

    def skip_to(self, pattern: re.Pattern[str]) -> None:
        """Move to the next match after the position, or to the end of the stream."""
        self.move_to(self.position + 1)
        has_more = True
        while True:
            # Near the window's end, a longer match that starts earlier may still be incomplete.
            safe_end = len(self.text) - (_LOOKAHEAD if has_more else 0)
            match = pattern.search(self.text, self.position)
            if match and match.start() < safe_end:
                return self.move_to(match.start())
            self.move_to(max(self.position, safe_end))
            if not has_more:
                return None
            has_more = self.extend()
