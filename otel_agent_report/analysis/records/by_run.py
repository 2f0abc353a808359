"""Records gathered by run and put in order, in bounded memory however the files are sorted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Any

from msgspec import Struct, msgpack

from ..._json import SORT_KEYS, dumps
from ..._times import ms_of_stamp
from .batch import RecordBatch
from .parse import TOOL_CALL
from .spill import Spill

_PARTS = 64
_PART_MEMORY_BYTES = 2**19


class Call(Struct, array_like=True, gc=False):
    """A record's fields, None where it has none, after six that are worked out."""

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


_unpacked = msgpack.Decoder(list[Call]).decode


def by_run(batches: Iterable[RecordBatch]) -> Iterator[RunCalls]:
    """Runs come in no order."""
    with ExitStack() as stack:
        parts = [stack.enter_context(closing(Spill(_PART_MEMORY_BYTES))) for _ in range(_PARTS)]
        count = 0
        for batch in batches:
            rows: defaultdict[str, list[tuple[Any, ...]]] = defaultdict(list)
            for values in _values(batch, count):
                rows[values[0]].append(values)
            shares: defaultdict[int, list[tuple[str, bytes]]] = defaultdict(list)
            for run, members in rows.items():
                shares[hash(run) % _PARTS].append((run, msgpack.encode(members)))
            for index, share in shares.items():
                parts[index].add(share)
            count += len(batch)
        for part in parts:
            runs: defaultdict[str, list[bytes]] = defaultdict(list)
            for run, packed in chain.from_iterable(part):
                runs[run].append(packed)
            for pieces in runs.values():  # One run at a time is unpacked, which keeps it in the CPU's cache.
                calls = sorted(chain.from_iterable(map(_unpacked, pieces)), key=attrgetter("start_ms"))
                session_id = next((call.session_id for call in calls if call.session_id), None)
                yield RunCalls(calls[0].prompt_id, session_id, calls)


def _values(batch: RecordBatch, before: int) -> Iterator[tuple[Any, ...]]:
    # With no time, a record's place in the input is all that tells its order.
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
    fields = Call.__struct_fields__
    usage = zip(batch.column("input_tokens"), batch.column("output_tokens"), strict=True)
    return zip(
        batch.runs(),
        starts,
        ends,
        arguments,
        [kind == TOOL_CALL for kind in batch.column("type")],
        [sent if received is None else (sent or 0) + received for sent, received in usage],
        *map(batch.labels, fields[fields.index("ts") : fields.index("changed_args")]),
        batch.column("changed_args"),
        strict=True,
    )


def _digests(given: Any) -> dict[str, int] | None:
    if given is None:
        return None
    named = given if isinstance(given, dict) else {"input": given}
    return {name: hash(dumps(value, option=SORT_KEYS)) for name, value in named.items()}
