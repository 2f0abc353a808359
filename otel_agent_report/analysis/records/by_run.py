"""Records grouped by run and sorted by time, in bounded memory whatever the order of the files."""

import marshal
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

from ..._times import ms_of_stamp
from .batch import RecordBatch
from .parse import TOOL_CALL
from .spill import Spill

_PARTS = 64
_PART_MEMORY_BYTES = 2**19


class Call(NamedTuple):
    """Three derived values, then a record's fields; None where the record lacks one."""

    start_ms: float
    end_ms: float
    is_tool: bool
    tokens: int | None
    ts: str | None
    type: str
    session_id: str | None
    workflow: Any
    agent: Any
    model: str | None
    error: str | None
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    cost_usd: float | None
    attempts: int | None
    dropped_attributes: Any


@dataclass(slots=True)
class RunCalls:
    id: str | None
    session_id: str | None
    calls: list[Call]  # In start order; within one millisecond, in the order they were written.


def by_run(batches: Iterable[RecordBatch]) -> Iterator[RunCalls]:
    for run_id, rows in grouped(batches, _values):
        calls = list(map(Call._make, rows))
        yield RunCalls(run_id, next((call.session_id for call in calls if call.session_id), None), calls)


def grouped(
    batches: Iterable[RecordBatch], rows_of: Callable[[RecordBatch, int], Iterable[tuple[Any, ...]]]
) -> Iterator[tuple[str | None, list[tuple[Any, ...]]]]:
    """Each run's `prompt_id` and its rows, sorted by their first value.

    *rows_of* is given a batch and the number of records before it. The rows are partitioned by run into
    temporary files, and one partition is loaded at a time.
    """
    with ExitStack() as stack:
        parts = [stack.enter_context(closing(Spill(_PART_MEMORY_BYTES))) for _ in range(_PARTS)]
        count = 0
        for batch in filter(None, batches):
            rows: defaultdict[str, list[tuple[Any, ...]]] = defaultdict(list)
            for run, row in zip(keys := batch.runs(), rows_of(batch, count), strict=True):
                rows[run].append(row)
            ids = dict(zip(keys, batch.column("prompt_id"), strict=True))
            packed: defaultdict[int, list[tuple[str, str | None, bytes]]] = defaultdict(list)
            for run, members in rows.items():
                packed[hash(run) % _PARTS].append((run, ids[run], marshal.dumps(members, 2)))
            for index, pieces_of_runs in packed.items():
                parts[index].add(pieces_of_runs)
            count += len(batch)
        for part in parts:
            runs: defaultdict[tuple[str, str | None], list[bytes]] = defaultdict(list)
            for run, run_id, piece in chain.from_iterable(part):
                runs[run, run_id].append(piece)
            for (_, run_id), pieces in runs.items():  # One run at a time stays in the CPU's cache.
                yield run_id, sorted(chain.from_iterable(map(marshal.loads, pieces)), key=itemgetter(0))


def _values(batch: RecordBatch, before: int) -> Iterator[tuple[Any, ...]]:
    # A record with no time is ordered by its position in the input.
    stamps = batch.column("ts")
    starts = [ms_of_stamp(ts) if ts else 2 * index for index, ts in enumerate(stamps, before)]
    durations = batch.column("duration_ms")
    ends = [
        start + ms if ts and ms else start for start, ms, ts in zip(starts, durations, stamps, strict=True)
    ]
    is_tool = [kind == TOOL_CALL for kind in batch.column("type")]
    return zip(starts, ends, is_tool, *map(batch.labels, Call._fields[3:]), strict=True)
