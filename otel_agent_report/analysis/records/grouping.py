"""Sorting calls into groups, and adding them up."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from operator import attrgetter
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

from ...model.sums import Sum
from .lines import read_batches
from .parse import Call

T = TypeVar("T")
RUN = attrgetter("run")
_PARTS = 64
_PART_MEMORY_BYTES = 2**19


def grouped(items: Iterable[T], key: Callable[[T], Any]) -> dict[Any, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def sum_of(calls: list[Call]) -> Sum:
    total = Sum()
    for of_kind in grouped(calls, attrgetter("type")).values():
        add_calls(total, of_kind)
    return total


def add_calls(total: Sum, calls: list[Call]) -> None:
    """*calls* are all of one type."""
    total.add_records(calls[0].type, lambda field: list(map(attrgetter(field), calls)))


def add_by_run(sums: defaultdict[str, Sum], calls: list[Call]) -> None:
    for (run, _), alike in grouped(calls, attrgetter("run", "type")).items():
        add_calls(sums[run], alike)


def split_judging(calls: list[Call]) -> tuple[list[Call], list[Call]]:
    """The agents' own calls, and the calls made under `evaluation()`."""
    return [call for call in calls if not call.evaluation], [call for call in calls if call.evaluation]


def calls_by_run(batches: Iterable[list[Call]]) -> Iterator[list[Call]]:
    """Each run's calls in start order. They wait in temporary files, which are loaded one at a time."""
    with ExitStack() as stack:
        parts: list[Any] = [
            stack.enter_context(SpooledTemporaryFile(_PART_MEMORY_BYTES)) for _ in range(_PARTS)
        ]
        for calls in batches:
            for run, of_run in grouped(calls, RUN).items():
                parts[hash(run) % _PARTS].write(b"".join([call.line for call in of_run]))
        for part in parts:
            part.seek(0)
            calls = [call for batch in read_batches(part, lambda *_: None) for call in batch]
            yield from grouped(sorted(calls, key=lambda call: call.ts or ""), RUN).values()
