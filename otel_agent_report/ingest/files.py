"""The spans and logs of a saved file: OTLP/JSON in any layout, or what the console exporters printed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO

from ..model.span import Log, Span
from .console import decode_console_record, is_console_record
from .documents import Problem, split_documents
from .otlp.decode import decode_request, is_request

_MAX_HELD_PROBLEMS = 1_000
_FOREIGN_OBJECT = 'neither an OTLP request (no "resourceSpans" or "resourceLogs") nor console exporter output'


def read_file(
    stream: BinaryIO, on_problem: Callable[[int, str], None]
) -> Iterator[tuple[list[Span], list[Log]]]:
    """Yield the spans and logs of each document in *stream*, holding one document in memory at a time.

    Whatever cannot be read goes to *on_problem* with its line number, and reading goes on. A cause never
    quotes the file. A program's own output between the console exporter's spans is ignored.
    """
    problems = _Problems(on_problem)
    for found in split_documents(stream):
        if isinstance(found, Problem):
            problems.add(found)
            continue
        line, document = found
        try:
            if is_console_record(document):
                problems.set_kind(is_console=True)
                spans, logs = decode_console_record(document)
            elif is_request(document):
                if document:  # A program may well print "{}".
                    problems.set_kind(is_console=False)
                spans, logs = decode_request(document, partial(on_problem, line))
            else:
                problems.add(Problem(line, _FOREIGN_OBJECT, may_be_print=True))
                continue
        except ValueError as error:
            on_problem(line, str(error))
            continue
        if spans or logs:
            yield spans, logs
    problems.set_kind(is_console=False)


class _Problems:
    """Buffers problems until the first span or log shows whether stray text is a program's output."""

    def __init__(self, report: Callable[[int, str], None]) -> None:
        self._report = report
        self._is_console: bool | None = None
        self._held: list[Problem] = []
        self._not_held = 0

    def add(self, problem: Problem) -> None:
        if self._is_console is not None:
            if not (self._is_console and problem.may_be_print):
                self._report(problem.line, problem.cause)
        elif len(self._held) < _MAX_HELD_PROBLEMS:
            self._held.append(problem)
        elif problem.may_be_print:
            self._not_held += 1
        else:
            self._report(problem.line, problem.cause)

    def set_kind(self, is_console: bool) -> None:
        self._is_console = is_console
        if not self._held:
            return
        held, self._held = self._held, []
        for problem in held:
            self.add(problem)
        if self._not_held and not is_console:
            self._report(held[-1].line, f"{self._not_held:,} later lines hold no spans or logs either")
