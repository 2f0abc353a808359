"""Entries for the runs that no report folder knows, worked out from their records."""

from collections.abc import Container, Iterable

from ..._times import ms_of_stamp
from ...model.run_fields import RUN_FIELDS
from ...model.sums import Sum
from ..wording import round_ms
from .batch import RecordBatch
from .by_run import in_start_order, lines_by_run
from .fields import Entry
from .parse import MODEL_CALL, Record


def entries_from_records(batches: Iterable[RecordBatch], known_ids: Container[str | None]) -> list[Entry]:
    unknown = (batch.only([run not in known_ids for run in batch.column("prompt_id")]) for batch in batches)
    entries = (_entry(in_start_order(lines)) for lines in lines_by_run(unknown))
    return sorted(entries, key=lambda entry: (str(entry["prompt_id"]), str(entry["session_id"])))


def _entry(calls: list[Record]) -> Entry:
    def first(field: str) -> str | None:
        return next((str(call[field]) for call in calls if call.get(field)), None)

    entry: Entry = {"prompt_id": first("prompt_id"), "session_id": first("session_id")}
    if start := first("ts"):
        end_ms = max(
            ms_of_stamp(call["ts"]) + (call.get("duration_ms") or 0) for call in calls if call.get("ts")
        )
        entry |= {"ts": start, "duration_ms": round_ms(round(end_ms - ms_of_stamp(start), 3))}
    (total,) = RecordBatch(calls).sums_by([None] * len(calls)).values()
    total.add(Sum({"chatCalls": 0, "toolCalls": 0}))
    entry |= {field: figure for field, figure in total.as_entry().items() if field in RUN_FIELDS}
    known = {
        "name": first("workflow") or first("agent"),
        "error": first("error"),
        "models": sorted(
            {call["model"] for call in calls if call["type"] == MODEL_CALL and call.get("model")}
        ),
    }
    return entry | {
        **{field: value for field, value in known.items() if value},
        "tools": sorted({call["tool"] for call in calls if call.get("tool")}),
        "errors": sum(bool(call.get("error")) for call in calls),
        "retried_calls": sum((call.get("attempts") or 1) > 1 for call in calls),
    }
