"""Entries for the runs that no report folder knows, worked out from their records."""

from collections.abc import Container, Iterable, Iterator
from typing import Any, NamedTuple

from ..._times import ms_of_stamp
from ..wording import round_ms
from .batch import RecordBatch
from .by_run import grouped
from .fields import LACKING, Entry
from .parse import MODEL_CALL, TOOL_CALL


class _Call(NamedTuple):
    """Two derived times, then a record's fields; None where the record lacks one."""

    start_ms: float
    end_ms: float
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


def entries_from_records(batches: Iterable[RecordBatch], known_ids: Container[str | None]) -> list[Entry]:
    runs = ((run_id, rows) for run_id, rows in grouped(batches, _values) if run_id not in known_ids)
    entries = (_entry(run_id, list(map(_Call._make, rows))) for run_id, rows in runs)
    return sorted(entries, key=lambda entry: str(entry["prompt_id"]))


def _values(batch: RecordBatch, before: int) -> Iterator[tuple[Any, ...]]:
    # A record with no time is ordered by its position in the input.
    stamps = batch.column("ts")
    starts = [ms_of_stamp(ts) if ts else 2 * index for index, ts in enumerate(stamps, before)]
    durations = batch.column("duration_ms")
    ends = [
        start + ms if ts and ms else start for start, ms, ts in zip(starts, durations, stamps, strict=True)
    ]
    return zip(starts, ends, *map(batch.labels, _Call._fields[2:]), strict=True)


def _entry(run_id: str | None, calls: list[_Call]) -> Entry:
    """*calls* are in start order; within one millisecond, in the order in which they were written."""
    session_id = next((call.session_id for call in calls if call.session_id), None)
    models = [call for call in calls if call.type == MODEL_CALL]
    entry: Entry = {"prompt_id": run_id, "session_id": session_id}
    if timed := [call for call in calls if call.ts]:
        entry["ts"] = timed[0].ts
        entry["duration_ms"] = round_ms(round(max(call.end_ms for call in timed) - timed[0].start_ms, 3))
    if name := calls[0].workflow or calls[0].agent:
        entry["name"] = str(name)
    entry |= {"model_calls": len(models), "tool_calls": sum(call.type == TOOL_CALL for call in calls)}
    for field in ("tokens", "input_tokens", "output_tokens", "cached_tokens", "cost_usd"):
        if figures := [figure for call in calls if (figure := getattr(call, field)) is not None]:
            entry[field] = round(sum(figures), 8)
    for field, name in LACKING.items():
        if lacking := sum(getattr(call, field) is None or bool(call.dropped_attributes) for call in models):
            entry[name] = lacking
    if over_limit := sum(bool(call.dropped_attributes) for call in models):
        entry["calls_over_limit"] = over_limit
    if names := sorted({call.model for call in models if call.model}):
        entry["models"] = names
    if errors := [call.error for call in calls if call.error]:
        entry["error"] = errors[0]
    return entry | {"errors": len(errors), "retried_calls": sum((call.attempts or 1) > 1 for call in calls)}
