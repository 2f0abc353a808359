"""The spans and logs of a saved file, in any of the formats that we read."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

from .._gzip import GZIP_ERRORS, decompressed
from .._json import maybe_json
from ..model.span import Log, Span
from .documents import NOT_JSON, Problem, split_documents
from .formats import collector, flat, jaeger, langfuse, unsupported
from .otlp.decode import OnRejected, decode_request, is_request

_Decode = Callable[[dict[str, Any], OnRejected], tuple[list[Span], list[Log]]]
_JSON_FORMATS: list[tuple[Callable[[dict[str, Any]], bool], _Decode]] = [
    (is_request, decode_request),
    (jaeger.matches, jaeger.decode),
    (langfuse.matches, langfuse.decode),
    (flat.matches, flat.decode),
]
_CHUNK_BYTES = 2**18
_HEAD_BYTES = 2**14
_MAX_WRAPPER_DEPTH = 6
_MAX_REPORTED = 10
_NO_SPANS = "a JSON object with no spans in a known format"
_EXPECTED = "expected OTLP, Jaeger's, Tempo's or Langfuse's JSON, or a list of spans"


def read_file(
    stream: BinaryIO, on_problem: Callable[[int, str], None]
) -> Iterator[tuple[list[Span], list[Log]]]:
    """Yield the spans and logs of each document in *stream*, holding one document in memory at a time.

    At the end, *on_problem* gets the line (0 for the whole file) and the cause of what could not be read.
    A cause never quotes the file.
    """
    problems = _Problems()
    chunks, head = _chunks(stream, problems), b""
    while len(head) < _HEAD_BYTES and (chunk := next(chunks, None)):
        head += chunk
    chunks, head = chain([head], chunks), head[:_HEAD_BYTES]
    if cause := unsupported.name_binary(head):
        problems.add_cause(0, cause)
    elif collector.matches_head(head):
        yield from collector.read(chunks, partial(problems.add_cause, 0))
    else:
        yield from _read_json(chunks, head, problems)
    problems.report(on_problem)


def _chunks(stream: BinaryIO, problems: "_Problems") -> Iterator[bytes]:
    content: Any = decompressed(stream)
    try:
        while data := content.read1(_CHUNK_BYTES):  # A plain read drops what it has when gzip fails.
            yield data
    except GZIP_ERRORS:
        problems.add_cause(0, "the gzip data is cut short or damaged; what follows cannot be read")


def _read_json(
    chunks: Iterable[bytes], head: bytes, problems: "_Problems"
) -> Iterator[tuple[list[Span], list[Log]]]:
    is_known = is_console = False
    for found in split_documents(chunks):
        if isinstance(found, Problem):
            problems.add(found)
            continue
        line, document = found
        is_console = is_console or flat.is_console_record(document)
        records = list(_known_records(document))
        if document and not records:
            problems.add(Problem(line, _NO_SPANS, may_be_print=True))
        for decode, record in records:
            is_known = True
            try:
                yield decode(record, partial(problems.add_cause, line))
            except ValueError as error:
                problems.add_cause(line, str(error))
    if not is_known and (stray := problems.drop_prints()) and not problems.count:
        broken = f" (line {stray.line}: {stray.cause})" if stray.cause not in (NOT_JSON, _NO_SPANS) else ""
        problems.add_cause(0, unsupported.name_text(head) or f"it holds no spans{broken}; {_EXPECTED}")
    elif is_console:
        problems.drop_prints()


def _known_records(value: Any, depth: int = 0) -> Iterator[tuple[_Decode, dict[str, Any]]]:
    """Find the objects of a known format in *value*. APIs and log stores wrap them, some as JSON text."""
    value = maybe_json(value)
    if not value or not isinstance(value, dict | list) or depth > _MAX_WRAPPER_DEPTH:
        return
    if isinstance(value, dict):
        for matches, decode in _JSON_FORMATS:
            if matches(value):
                yield decode, value
                return
    for item in value.values() if isinstance(value, dict) else value:
        yield from _known_records(item, depth + 1)


class _Problems:
    """Keeps the first few problems until the file's end, which shows whether stray text is a problem."""

    def __init__(self) -> None:
        self._kept: dict[bool, list[Problem]] = {False: [], True: []}  # By may_be_print.
        self._counts = {False: 0, True: 0}

    @property
    def count(self) -> int:
        return sum(self._counts.values())

    def add(self, problem: Problem) -> None:
        self._counts[problem.may_be_print] += 1
        if len(kept := self._kept[problem.may_be_print]) < _MAX_REPORTED:
            kept.append(problem)

    def add_cause(self, line: int, cause: str) -> None:
        self.add(Problem(line, cause))

    def drop_prints(self) -> Problem | None:
        """Forget what may be a program's own output, and return the first of it."""
        dropped, self._kept[True], self._counts[True] = self._kept[True], [], 0
        return dropped[0] if dropped else None

    def report(self, on_problem: Callable[[int, str], None]) -> None:
        shown = sorted(self._kept[False] + self._kept[True])[:_MAX_REPORTED]
        for problem in shown:
            on_problem(problem.line, problem.cause)
        if self.count > len(shown):
            on_problem(0, f"{self.count - len(shown):,} more parts could not be read")
