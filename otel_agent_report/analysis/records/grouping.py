"""Sorting calls into groups, and adding them up."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from operator import attrgetter, itemgetter
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

from ...model.sums import Sum
from .parse import Call, call_of, parse_line, repaired, valid_calls

T = TypeVar("T")
_PARTS = 64
_PART_MEMORY_BYTES = 2**18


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
        parts = [stack.enter_context(SpooledTemporaryFile(_PART_MEMORY_BYTES)) for _ in range(_PARTS)]
        for calls in batches:
            for run, of_run in grouped(calls, attrgetter("run")).items():
                parts[hash(run) % _PARTS].write(pickle.dumps((run, [call.line for call in of_run])))
        for part in parts:
            size = part.tell()
            part.seek(0)
            for pieces in grouped((pickle.load(part) for _ in iter(part.tell, size)), itemgetter(0)).values():
                lines = [line for _, piece in pieces for line in piece]
                calls = valid_calls(lines) or [call_of(repaired(parse_line(line))) for line in lines]
                yield sorted(calls, key=lambda call: call.ts or "")
