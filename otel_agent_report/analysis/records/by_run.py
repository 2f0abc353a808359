"""Records grouped by run and sorted by time, in bounded memory whatever the order of the files."""

import marshal
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

from ..._json import SORT_KEYS, dumps
from ..._times import ms_of_stamp
from .batch import RecordBatch
from .parse import TOOL_CALL
from .spill import Spill

_PARTS = 64
_PART_MEMORY_BYTES = 2**19


class Call(NamedTuple):
    """Five derived values, then a record's fields; None where the record lacks one."""

    run: str
    start_ms: float
    end_ms: float
    arguments: dict[str, int] | None  # Digests, where another program wrote `tool_input` alone.
    is_tool: bool
    tokens: int | None
    ts: str | None
    type: str
    session_id: str | None
    prompt_id: str | None
    step_id: Any
    workflow: Any
    agent: Any
    tool: str | None
    model: str | None
    duration_ms: float | None
    error: str | None
    state: Any
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    cost_usd: float | None
    attempts: int | None
    tool_call_source: Any
    output_bytes: Any
    repeat_of: Any
    changed_args: Any


@dataclass(slots=True)
class RunCalls:
    id: str | None
    session_id: str | None
    calls: list[Call]  # In start order; within one millisecond, in the order they were written.


_call = partial(tuple.__new__, Call)  # `Call._make`, without its Python frame.


def by_run(batches: Iterable[RecordBatch]) -> Iterator[RunCalls]:
    """Partition the calls by run into temporary files, then load one partition at a time."""
    with ExitStack() as stack:
        parts = [stack.enter_context(closing(Spill(_PART_MEMORY_BYTES))) for _ in range(_PARTS)]
        count = 0
        for batch in batches:
            rows: defaultdict[str, list[tuple[Any, ...]]] = defaultdict(list)
            for values in _values(batch, count):
                rows[values[0]].append(values)
            packed: defaultdict[int, list[tuple[str, bytes]]] = defaultdict(list)
            for run, members in rows.items():
                packed[hash(run) % _PARTS].append((run, marshal.dumps(members, 2)))
            for index, pieces_of_runs in packed.items():
                parts[index].add(pieces_of_runs)
            count += len(batch)
        for part in parts:
            runs: defaultdict[str, list[bytes]] = defaultdict(list)
            for run, piece in chain.from_iterable(part):
                runs[run].append(piece)
            for pieces in runs.values():  # Unpacking one run at a time keeps it in the CPU's cache.
                unpacked = chain.from_iterable(map(marshal.loads, pieces))
                calls = sorted(map(_call, unpacked), key=attrgetter("start_ms"))
                session_id = next((call.session_id for call in calls if call.session_id), None)
                yield RunCalls(calls[0].prompt_id, session_id, calls)


def _values(batch: RecordBatch, before: int) -> Iterator[tuple[Any, ...]]:
    # A record with no time is ordered by its position in the input.
    stamps = batch.column("ts")
    starts = [ms_of_stamp(ts) if ts else 2 * place for place, ts in enumerate(stamps, before)]
    durations = batch.column("duration_ms")
    ends = [
        start + ms if ts and ms else start for start, ms, ts in zip(starts, durations, stamps, strict=True)
    ]
    arguments = batch.column("tool_input")
    if batch.has("tool_input"):
        arguments = [
            None if "v" in record else _digests(record.get("tool_input")) for record in batch.records
        ]
    fields = Call._fields
    return zip(
        batch.runs(),
        starts,
        ends,
        arguments,
        [kind == TOOL_CALL for kind in batch.column("type")],
        *map(batch.labels, fields[fields.index("tokens") : fields.index("changed_args")]),
        batch.column("changed_args"),
        strict=True,
    )


def _digests(given: Any) -> dict[str, int] | None:
    if given is None:
        return None
    named = given if isinstance(given, dict) else {"input": given}
    return {name: hash(dumps(value, option=SORT_KEYS)) for name, value in named.items()}
