"""The spans and logs of a saved file, in any of the formats that we read."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

from .._format import needs_extra
from .._gzip import GZIP_ERRORS, decompressed
from .._json import maybe_json
from ..model.span import Log, Span
from .documents import NOT_JSON, Problem, split_documents
from .formats import collector, flat, jaeger, langfuse, langsmith, unsupported
from .formats.reading import Reading
from .otlp.decode import OnRejected, decode_request, is_request

_Decode = Callable[[dict[str, Any], Reading], tuple[list[Span], list[Log]]]
_JSON_FORMATS: list[tuple[Callable[[dict[str, Any]], bool], _Decode]] = [
    (is_request, lambda document, reading: decode_request(document, reading.reject, strict=False)),
    (jaeger.matches, jaeger.decode),
    (langfuse.matches, langfuse.decode),
    (flat.matches, flat.decode),
    (langsmith.matches, langsmith.decode),
]
_CHUNK_BYTES = 2**18
_HEAD_BYTES = 2**14
_MAX_WRAPPER_DEPTH = 6
_MAX_REPORTED = 10
_NO_SPANS = "a JSON object with no spans in a known format"
_EXPECTED = "expected OTLP, a list of spans, or the JSON of a tracing backend such as Jaeger or Langfuse"


def read_file(
    stream: BinaryIO,
    on_problem: Callable[[int, str], None],
    on_assumed_utc: Callable[[], None] = lambda: None,
) -> Iterator[tuple[list[Span], list[Log]]]:
    """Yield the spans and logs of each document in *stream*, holding one document in memory at a time.

    At the end, *on_problem* gets the line (0 for the whole file) and the cause of what could not be read.
    A cause never quotes the file. *on_assumed_utc* is called if any time had no zone.
    """
    problems = _Problems()
    reject = partial(problems.add, 0)
    chunks, head = _with_head(_chunks(stream, reject))
    if head.startswith(collector.ZSTD):
        chunks, head = _with_head(_unpacked(chunks, reject))
    if cause := unsupported.name_binary(head):
        reject(cause)
    elif collector.matches_head(head):
        yield from collector.read(chunks, reject)
    else:
        yield from _read_json(chunks, head, reading := Reading(reject), problems)
        if reading.assumed_utc:
            on_assumed_utc()
    for line, cause in (shown := sorted(problems.first)[:_MAX_REPORTED]):
        on_problem(line, cause)
    if problems.count > len(shown):
        on_problem(0, f"{problems.count - len(shown):,} more parts could not be read")


@dataclass
class _Problems:
    count: int = 0
    first: list[tuple[int, str]] = field(default_factory=list)  # The line and the cause of the first few.

    def add(self, line: int, cause: str) -> None:
        self.count += 1
        if len(self.first) < _MAX_REPORTED:
            self.first.append((line, cause))


def _with_head(chunks: Iterator[bytes]) -> tuple[Iterator[bytes], bytes]:
    head = b""
    while len(head) < _HEAD_BYTES and (chunk := next(chunks, None)):
        head += chunk
    return chain([head], chunks), head[:_HEAD_BYTES]


def _unpacked(chunks: Iterable[bytes], reject: OnRejected) -> Iterator[bytes]:
    try:
        yield from collector.unpack_zstd(chunks)
    except ValueError as error:
        reject(f"{error}; what follows cannot be read")
    except ImportError:
        reject(f"a zstd file {needs_extra('collector')}")


def _chunks(stream: BinaryIO, reject: OnRejected) -> Iterator[bytes]:
    content = decompressed(stream)
    try:
        while data := content.read1(_CHUNK_BYTES):  # A plain read drops what it has when gzip fails.
            yield data
    except GZIP_ERRORS:
        reject("the gzip data is cut short or damaged; what follows cannot be read")


def _read_json(
    chunks: Iterable[bytes], head: bytes, reading: Reading, problems: _Problems
) -> Iterator[tuple[list[Span], list[Log]]]:
    is_known = is_console = False
    strays = _Problems()  # Only the file's end shows whether these are problems, or a program's own output.
    for found in split_documents(chunks):
        if isinstance(found, Problem):
            (strays if found.may_be_print else problems).add(found.line, found.cause)
            continue
        line, document = found
        is_console = is_console or flat.is_console_record(document)
        records = list(_known_records(document))
        if document and not records:
            strays.add(line, _NO_SPANS)
        reading.reject = partial(problems.add, line)
        for decode, record in records:
            is_known = True
            try:
                yield decode(record, reading)
            except ValueError as error:
                reading.reject(str(error))
    reading.reject = partial(problems.add, 0)
    if unfinished := langsmith.finish(reading):
        yield unfinished, []
    if is_known and not is_console:
        problems.first += strays.first
        problems.count += strays.count
    elif not is_known and strays.count and not problems.count:
        line, cause = strays.first[0]
        broken = f" (line {line}: {cause})" if cause not in (NOT_JSON, _NO_SPANS) else ""
        reading.reject(unsupported.name_text(head) or f"it holds no spans{broken}; {_EXPECTED}")


def _known_records(value: Any, depth: int = 0) -> Iterator[tuple[_Decode, dict[str, Any]]]:
    """Find the objects of a known format in *value*. APIs and log stores wrap them, some as JSON text."""
    value = maybe_json(value)
    if not value or not isinstance(value, dict | list) or depth > _MAX_WRAPPER_DEPTH:
        return
    if isinstance(value, dict):
        value = flat.as_rows(value) or value
    if isinstance(value, dict):
        for matches, decode in _JSON_FORMATS:
            if matches(value):
                yield decode, value
                return
    for item in value.values() if isinstance(value, dict) else value:
        yield from _known_records(item, depth + 1)
