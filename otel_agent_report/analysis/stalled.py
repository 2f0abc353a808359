"""`stalled`: the runs that stopped on an error, whose process died, or that fell silent."""

from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

from .._times import ms_of_stamp, stamp_of_ms
from ..prices import PricesArgument
from ..store.index_rows import Row
from .records.batch import RecordBatch
from .records.fields import Entry
from .records.parse import MODEL_CALL, TOOL_CALL
from .records.selection import Selection, When, Where, select
from .records.source import Sources, as_source
from .wording import round_ms

_ROUNDING_MS = 1  # Starts are truncated to the millisecond, and other programs round durations too.
_JUDGED_BY_OUTCOME = ("running", "paused", "interrupted", "incomplete")  # Whatever the records say.
_CALL_FIELDS = ("ts", "type", "tool", "model", "agent", "step_id")
_Start = tuple[str, int]  # A call's stamp, or ""; then its position in the input, which breaks ties.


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
    endings = _Endings(selection)
    for batch in source.batches(selection.within(selection.since, None)):
        endings.add(batch)
    found, explained = [], set()
    just_begun = source.run_ids - rows.keys()
    for run in endings.stops.keys() - just_begun:
        outcome = rows[run]["outcome"] if run in rows else None
        if outcome not in _JUDGED_BY_OUTCOME and (stop := endings.unanswered_failure(run)) is not None:
            explained.add(run)
            if stop.entry is not None:
                found.append(stop.entry | {"session_id": stop.entry["session_id"] or endings.session(run)})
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
        "runs": len(endings.last_starts.keys() | rows.keys()),
        "bad_lines": source.bad_lines,
    }


class _Stop(NamedTuple):
    """A call that failed or paused."""

    start: _Start
    duration_ms: float
    is_paused: bool
    entry: Entry | None  # None if the call is not a selected failure.


@dataclass
class _Endings:
    """Each run's last start, and its failed and paused calls that no later call is known to follow."""

    selection: Selection
    last_starts: dict[str, _Start] = field(default_factory=dict)
    stops: dict[str, list[_Stop]] = field(default_factory=dict)
    _sessions: dict[str, str] = field(default_factory=dict)
    _count: int = 0

    def add(self, batch: RecordBatch) -> None:
        runs, sessions = batch.runs(), batch.column("session_id")
        starts = [(ts or "", at) for at, ts in enumerate(batch.column("ts"), self._count)]
        self._count += len(batch)
        for run, start in {run: start for start, run in sorted(zip(starts, runs, strict=True))}.items():
            self.last_starts[run] = max(start, self.last_starts.get(run, start))
        self._sessions.update(compress(zip(runs, sessions, strict=True), sessions))
        errors, states, durations = map(batch.column, ("error", "state", "duration_ms"))
        for at in [
            at for at, (error, state) in enumerate(zip(errors, states, strict=True)) if error or state
        ]:
            stop = _Stop(starts[at], durations[at] or 0, states[at] == "paused", None)
            if (errors[at] or stop.is_paused) and self._overhang_ms(runs[at], stop) >= 0:
                call = RecordBatch([batch.record(at)])
                call.load_runs = batch.load_runs
                if errors[at] and self.selection.apply(call):
                    stop = stop._replace(entry=_of_call(call.record(0)))
                self.stops.setdefault(runs[at], []).append(stop)

    def _overhang_ms(self, run: str, stop: _Stop) -> float:
        """How long after the start of the run's last call *stop* ended; infinite if it is that call."""
        if stop.start == (last := self.last_starts[run]):
            return float("inf")
        if not stop.start[0]:
            return -1
        return ms_of_stamp(stop.start[0]) + stop.duration_ms - ms_of_stamp(last[0])

    def unanswered_failure(self, run: str) -> _Stop | None:
        """The run's last failed call that ended after every other call had started, unless it paused."""
        stops = [(stop, self._overhang_ms(run, stop)) for stop in self.stops[run]]
        if any(stop.is_paused and overhang >= 0 for stop, overhang in stops):
            return None
        return max((stop for stop, overhang in stops if overhang > _ROUNDING_MS), default=None)

    def session(self, run: str) -> str | None:
        return self._sessions.get(run)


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
