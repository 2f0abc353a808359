"""Entries for the runs that no report folder knows, worked out from their records."""

from operator import attrgetter

from ..._times import ms_of_stamp
from ...model.run_fields import RUN_FIELDS
from ..wording import round_ms
from .fields import Entry
from .grouping import sum_of
from .parse import MODEL_CALL, Call


def entry_of_calls(calls: list[Call]) -> Entry:
    """*calls* are one run's, in start order."""

    def first(field: str) -> str | None:
        return next(filter(None, map(attrgetter(field), calls)), None)

    entry: Entry = {"prompt_id": first("prompt_id"), "session_id": first("session_id")}
    if start := first("ts"):
        end_ms = max(ms_of_stamp(call.ts) + (call.duration_ms or 0) for call in calls if call.ts)
        entry |= {"ts": start, "duration_ms": round_ms(round(end_ms - ms_of_stamp(start), 3))}
    entry |= {"model_calls": 0, "tool_calls": 0}
    entry |= {field: figure for field, figure in sum_of(calls).as_entry().items() if field in RUN_FIELDS}
    known = {
        "name": first("workflow") or first("agent"),
        "error": first("error"),
        "models": sorted({call.model for call in calls if call.type == MODEL_CALL and call.model}),
    }
    return entry | {
        **{field: value for field, value in known.items() if value},
        "tools": sorted({call.tool for call in calls if call.tool}),
        "errors": len([call for call in calls if call.error]),
        "retried_calls": len([call for call in calls if (call.attempts or 1) > 1]),
    }
