"""`stalled`: the runs that stopped on an error, whose process died, or that fell silent."""

from collections.abc import Iterator
from typing import Any

from .._times import ms_of_stamp, stamp_of_ms
from ..prices import PricesArgument
from ..store.index_rows import Row
from .records.batch import RecordBatch
from .records.by_run import in_start_order, lines_by_run
from .records.fields import Entry
from .records.parse import MODEL_CALL, TOOL_CALL, Record
from .records.selection import When, Where, select
from .records.source import Sources, as_source
from .wording import round_ms

_ROUNDING_MS = 1  # Starts are truncated to the millisecond, and other programs round durations too.
_JUDGED_BY_OUTCOME = ("running", "paused", "interrupted", "incomplete")  # Whatever the records say.
_CALL_FIELDS = ("ts", "type", "tool", "model", "agent", "step_id")


def stalled(
    source: Sources = "report",
    *,
    since: When = None,
    until: When = None,
    where: Where = None,
    prices: PricesArgument = None,
) -> dict[str, Any]:
    """The `stalled` runs, oldest first, each with a `reason`; and the `silent` ones, which are incomplete.

    The reason is `error` for a failed call that nothing followed, `failed` for a run that ended on an error
    outside any call, and `interrupted` for one whose process died. The window and *where* apply to the step
    where a run stopped; whatever followed a failure counts, selected or not.
    """
    source, selection = as_source(source, prices), select(since, until, where).without_replays()
    rows = source.rows  # Read first: if a row says that its run has ended, the records are complete.
    runs, found, explained = set(rows), [], set()
    just_begun = source.run_ids - runs
    cleared = just_begun | {
        run
        for run, row in rows.items()
        if row["outcome"] in _JUDGED_BY_OUTCOME or "errors" not in row.get("signals", ())
    }

    def suspects() -> Iterator[RecordBatch]:
        for batch in source.batches(selection.within(selection.since, None)):
            runs.update(keys := batch.runs())
            yield batch.only([run not in cleared for run in keys])

    for lines in lines_by_run(suspects()):
        if b'"error"' in lines and (failure := _unanswered_failure(calls := in_start_order(lines))):
            explained.add(failure.get("prompt_id"))
            (batch := RecordBatch([failure])).load_runs = source.runs_for
            if selection.apply(batch):
                session = next(filter(None, (call.get("session_id") for call in (failure, *calls))), None)
                found.append(_of_call(failure) | {"session_id": session})
    stopped = RecordBatch(
        [
            source.runs[run] | _of_row(row)
            for run, row in rows.items()
            if row["outcome"] in ("interrupted", "failed", "incomplete") and run not in explained
        ]
    )
    found += [_of_row(rows[run]) for run in selection.apply(stopped).runs()]
    found.sort(key=lambda entry: (entry.get("ts", ""), str(entry["prompt_id"]), str(entry["session_id"])))
    return {
        "stalled": [entry for entry in found if entry["reason"] != "incomplete"],
        "silent": [entry for entry in found if entry["reason"] == "incomplete"],
        "runs": len(runs),
        "bad_lines": source.bad_lines,
    }


def _unanswered_failure(calls: list[Record]) -> Record | None:
    """The last failed call that ended after every other call had started, unless the run paused there."""

    def overhang_ms(call: Record) -> float:
        """How long after the start of the last call this one ended."""
        if call is calls[-1] or not call.get("ts"):
            return float("inf") if call is calls[-1] else -1
        return ms_of_stamp(call["ts"]) + float(call.get("duration_ms") or 0) - ms_of_stamp(calls[-1]["ts"])

    if any(call.get("state") == "paused" and overhang_ms(call) >= 0 for call in calls):
        return None
    return next(
        (call for call in calls[::-1] if call.get("error") and overhang_ms(call) > _ROUNDING_MS), None
    )


def _of_call(record: Entry) -> Entry:
    entry = {name: record.get(name) for name in ("prompt_id", "session_id", "error")} | {"reason": "error"}
    entry |= {name: record[name] for name in _CALL_FIELDS if record.get(name) is not None}
    if record.get("duration_ms") is not None:
        entry["duration_ms"] = round_ms(record["duration_ms"])
    return entry


def _of_row(row: Row) -> Entry:
    focus = row.get("focus") or {"kind": "workflow", "name": row["name"], "startedAt": row["startedAt"]}
    entry = {"prompt_id": row["id"], "session_id": row.get("sessionId"), "reason": row["outcome"]}
    if row["outcome"] == "incomplete":
        silent_since = stamp_of_ms(row["startedAt"] + row["durationMs"])
        return entry | {"name": row["name"], "ts": silent_since, "silent_since": silent_since}
    died = f"the process died; it was last seen in {focus['kind']} {focus['name']}"
    entry["error"] = died if row["outcome"] == "interrupted" else row.get("error") or "error"
    entry["ts"] = stamp_of_ms(focus["startedAt"])
    entry |= {
        "tool": {"type": TOOL_CALL, "tool": focus["name"]},
        "chat": {"type": MODEL_CALL, "model": focus["name"]},
        "agent": {"agent": focus["name"]},
    }.get(focus["kind"], {"step": focus["name"]})
    known = {"step_id": focus.get("id"), "service": row.get("service"), "meta": row.get("meta")}
    return entry | {name: value for name, value in known.items() if value is not None}
