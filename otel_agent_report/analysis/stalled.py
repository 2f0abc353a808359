"""`stalled`: the runs that stopped on an error, or whose process died."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from .._times import stamp_of_ms
from ..store.index_rows import Row
from .records.batch import RecordBatch
from .records.by_run import Call, RunCalls, by_run
from .records.parse import MODEL_CALL, TOOL_CALL
from .records.selection import Selection, When, Where, select
from .records.source import Sources, as_source
from .stats.tally import round_ms

_ROUNDING_MS = 1  # Starts are cut to the millisecond, and other programs round durations too.
_NOT_OVER = ("running", "paused")
_Failure = tuple[str, str | None, Any]  # The run, the time and the step id of a failed call.


def stalled(
    source: Sources = "report", *, since: When = None, until: When = None, where: Where = None
) -> dict[str, Any]:
    """The stalled runs, oldest first, each with a `reason`.

    That is `error` for a failed call that nothing followed, `failed` for a run that ended on an error
    outside any call, and `interrupted` for one whose process died. The window and *where* apply to the step
    where a run stopped; whatever followed a failure counts, selected or not.
    """
    source, selection = as_source(source), select(since, until, where)
    selection = source.for_records(selection)
    rows, selected = source.rows, set[_Failure]()
    batches = _noting_failures(source.batches(selection.within(selection.since, None)), selection, selected)
    found, explained, runs = [], set(), len(rows)
    for run in by_run(map(_ends_of_runs, batches)):
        outcome = rows[run.id]["outcome"] if run.id in rows else None
        runs += outcome is None
        if outcome not in (*_NOT_OVER, "interrupted") and (call := _last_word(run)) is not None:
            explained.add(run.id)
            if (call.run, call.ts, call.step_id) in selected:
                found.append(_of_call(run, call))
    stopped = [
        _of_row(row)
        for row in rows.values()
        if row["outcome"] in ("interrupted", "failed") and row["id"] not in explained
    ]
    found += selection.apply(RecordBatch(stopped)).records
    found.sort(key=lambda entry: (entry.get("ts", ""), str(entry["prompt_id"]), str(entry["session_id"])))
    return {"stalled": found, "runs": runs, "bad_lines": source.bad_lines}


def _noting_failures(
    batches: Iterable[RecordBatch], selection: Selection, found: set[_Failure]
) -> Iterator[RecordBatch]:
    for batch in batches:
        failed = selection.apply(batch.only(batch.column("error")))
        found.update(zip(failed.runs(), failed.column("ts"), failed.labels("step_id"), strict=True))
        yield batch


def _ends_of_runs(batch: RecordBatch) -> RecordBatch:
    """Each run's first call, which names it, and those not over when its last began. No other bears on it."""
    if not all(batch.column("ts")):
        return batch
    # Not `batch.runs()`: a run's first calls may lack its session, and the first that has it must stay.
    runs = list(zip(batch.column("session_id"), batch.column("prompt_id"), strict=True))
    starts = list(map(datetime.fromisoformat, batch.column("ts")))
    in_order = sorted(range(len(batch)), key=starts.__getitem__)
    last_starts = {runs[place]: starts[place] for place in in_order}
    wanted = [
        (last_starts[run] - start).total_seconds() * 1000 <= (ms or 0) + _ROUNDING_MS
        for run, start, ms in zip(runs, starts, batch.column("duration_ms"), strict=True)
    ]
    for first in {runs[place]: place for place in reversed(in_order)}.values():
        wanted[first] = True
    return batch.only(wanted)


def _last_word(run: RunCalls) -> Call | None:
    """The last failed call, if no call started after its end."""
    last = run.calls[-1]
    if any(call.state == "paused" for call in run.calls if call.end_ms >= last.start_ms):
        return None
    unanswered = [
        call
        for call in run.calls
        if call.error is not None and (call is last or last.start_ms < call.end_ms - _ROUNDING_MS)
    ]
    return unanswered[-1] if unanswered else None


def _of_call(run: RunCalls, call: Call) -> dict[str, Any]:
    entry = {"prompt_id": run.id, "session_id": run.session_id, "error": call.error, "reason": "error"}
    known = {field: getattr(call, field) for field in ("ts", "type", "tool", "model", "agent", "step_id")}
    known["duration_ms"] = None if call.duration_ms is None else round_ms(call.duration_ms)
    return entry | {field: value for field, value in known.items() if value is not None}


def _of_row(row: Row) -> dict[str, Any]:
    focus = row.get("focus") or {"kind": "workflow", "name": row["name"], "startedAt": row["startedAt"]}
    died = f"the process died inside {focus['kind']} {focus['name']}"
    entry = {
        "prompt_id": row["id"],
        "session_id": row.get("sessionId"),
        "error": died if row["outcome"] == "interrupted" else row.get("error") or "error",
        "reason": row["outcome"],
        "ts": stamp_of_ms(focus["startedAt"]),
    }
    entry |= {
        "tool": {"type": TOOL_CALL, "tool": focus["name"]},
        "chat": {"type": MODEL_CALL, "model": focus["name"]},
        "agent": {"agent": focus["name"]},
    }.get(focus["kind"], {"step": focus["name"]})
    known = {"step_id": focus.get("id"), "service": row.get("service"), "meta": row.get("meta")}
    return entry | {field: value for field, value in known.items() if value is not None}
