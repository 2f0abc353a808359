"""`stalled`: the runs that stopped on an error, whose process died, or that fell silent."""

from collections import defaultdict
from math import inf
from typing import Any, Unpack

from .._times import ms_of_stamp, stamp_of_ms
from ..store.index_rows import Row
from .records.fields import Entry
from .records.parse import MODEL_CALL, TOOL_CALL, Call
from .records.source import Choice, Sources, choose_counted
from .wording import round_ms

_ROUNDING_MS = 1  # Starts are truncated to the millisecond, and other programs round durations too.
_JUDGED_BY_OUTCOME = ("running", "paused", "interrupted", "incomplete")  # Whatever the records say.
_CALL_FIELDS = ("ts", "type", "tool", "model", "agent", "step_id")


def stalled(source: Sources = "report", **choice: Unpack[Choice]) -> dict[str, Any]:
    """The `stalled` runs, oldest first, each with a `reason`; and the `silent` ones, which are incomplete.

    The reason is `error` for a failed call that nothing followed, `failed` for a run that ended on an error
    outside any call, and `interrupted` for one whose process died. The window and *where* apply to the step
    where a run stopped; whatever followed a failure counts, selected or not.
    """
    source, selection = choose_counted(source, **choice)
    rows = source.rows  # Read first: if a row says that its run has ended, the records are complete.
    just_begun = {name for folder in source.folders for name in folder.run_names()} - rows.keys()
    cleared = just_begun | {
        run
        for run, row in rows.items()
        if row["outcome"] in _JUDGED_BY_OUTCOME or "errors" not in row.get("signals", ())
    }
    endings = _Endings()
    for calls in source.batches(selection.within(selection.since, None)):
        endings.add(calls)
    failures = {
        run: call for run in endings.stops.keys() - cleared if (call := endings.unanswered_failure(run))
    }
    found = [
        _of_call(call) | {"session_id": call.session_id or endings.sessions.get(call.run)}
        for call in selection.calls(list(failures.values()), source.reader)
    ]
    stopped = [
        source.runs[run] | _of_row(row)
        for run, row in rows.items()
        if row["outcome"] in ("interrupted", "failed", "incomplete") and run not in failures
    ]
    found += [_of_row(rows[run["prompt_id"]]) for run in selection.runs(stopped)]
    found.sort(key=lambda entry: (entry.get("ts", ""), str(entry["prompt_id"]), str(entry["session_id"])))
    return {
        "stalled": [entry for entry in found if entry["reason"] != "incomplete"],
        "silent": [entry for entry in found if entry["reason"] == "incomplete"],
        "runs": len(rows.keys() | endings.last.keys()),
        "bad_lines": source.bad_lines,
    }


class _Endings:
    """For each run, when its last call started, and the calls at which it may have stopped."""

    def __init__(self) -> None:
        self.last: dict[str, tuple[str, Call | None]] = {}  # With the call, if it is one of those.
        self.stops: defaultdict[str, list[Call]] = defaultdict(list)
        self.sessions: dict[str, str] = {}

    def add(self, calls: list[Call]) -> None:
        in_order = sorted(calls, key=lambda call: call.ts or "")
        for run, call in {call.run: call for call in in_order}.items():
            if run not in self.last or (call.ts or "") >= self.last[run][0]:
                self.last[run] = call.ts or "", call if call.error or call.state else None
        self.sessions |= {call.run: call.session_id for call in calls if call.session_id}
        for call in calls:
            if (call.error or call.state == "paused") and self._overhang_ms(call) >= 0:
                self.stops[call.run].append(call)

    def _overhang_ms(self, call: Call) -> float:
        """How long after the start of its run's last call this one ended."""
        start, last = self.last[call.run]
        if call is last:
            return inf
        return ms_of_stamp(call.ts) + (call.duration_ms or 0) - ms_of_stamp(start) if call.ts else -1

    def unanswered_failure(self, run: str) -> Call | None:
        """The last failed call that ended after every other call had started, unless the run paused there."""
        if any(call.state == "paused" and self._overhang_ms(call) >= 0 for call in self.stops[run]):
            return None
        failures = [call for call in self.stops[run] if call.error and self._overhang_ms(call) > _ROUNDING_MS]
        return max(reversed(failures), key=lambda call: call.ts or "", default=None)


def _of_call(call: Call) -> Entry:
    entry = {name: call.get(name) for name in ("prompt_id", "session_id", "error")} | {"reason": "error"}
    entry |= {name: value for name in _CALL_FIELDS if (value := call.get(name)) is not None}
    return entry | ({} if call.duration_ms is None else {"duration_ms": round_ms(call.duration_ms)})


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
