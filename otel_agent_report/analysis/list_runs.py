"""`list`: one entry for each run, from a folder's index or else from the records."""

from collections import defaultdict
from operator import attrgetter
from typing import Any, Unpack

from .._times import ms_of_stamp
from ..model.run_fields import RUN_FIELDS, is_call_only
from ..tree.meta import MAX_MORE_VALUES
from .records.fields import BUILT_IN, Entry, all_values_reader, has_value, label, meta_name
from .records.grouping import calls_by_run, sum_of
from .records.parse import MODEL_CALL, Call
from .records.selection import Selection
from .records.source import Choice, Source, Sources, choose
from .wording import round_ms

_KEY = "(run key)"


def list_runs(source: Sources = "report", **choice: Unpack[Choice]) -> dict[str, Any]:
    """The runs that started in the window, newest first.

    *where* may name a field of a run, such as `outcome`, or of any one of its calls, such as `tool`.
    """
    source, selection = choose(source, **choice)
    return {"runs": select_runs(source, selection)[::-1], "bad_lines": source.bad_lines}


def select_runs(source: Source, selection: Selection) -> list[Entry]:
    """Oldest first. The records are read only for what the index does not hold."""
    source.require_real_values(selection)
    of_calls = selection.within(None, None).on_fields(is_call_only)
    of_runs = selection.on_fields(lambda field: not is_call_only(field))
    window = of_calls.within(selection.since, None)  # A run's calls may go on past its end.
    runs = source.runs | _unknown_runs(source, window)
    if any("replay_of" in run for run in runs.values()):
        source.note_replays(selection)
    more_meta = _meta_in_records(source, window, list(filter(meta_name, selection.fields)))
    # Copies to test, which say whose they are.
    tested = [
        run | {_KEY: key, "more_meta": run.get("more_meta", {}) | more_meta[key]} for key, run in runs.items()
    ]
    for field in of_runs.fields:
        if tested and field not in BUILT_IN and not has_value(tested, all_values_reader(field)):
            source.note_unseen([field])
    tested = of_runs.runs(tested)
    if of_calls.conditions:
        matching = {
            call.run for calls in source.batches(window) for call in of_calls.calls(calls, source.reader)
        }
        if set(of_calls.fields) == {"error"}:  # A run may have failed outside any call.
            matching.update(run[_KEY] for run in of_calls.runs(tested) if run.get("error"))
        tested = [run for run in tested if run[_KEY] in matching]
    return sorted((runs[run[_KEY]] for run in tested), key=lambda run: run.get("ts", ""))


def _unknown_runs(source: Source, window: Selection) -> dict[str, Entry]:
    """By run key, the runs that are only in record files."""
    if not source.has_bare_files:
        return {}
    unknown = ([call for call in calls if call.run not in source.rows] for calls in source.batches(window))
    entries = [(calls[0].run, _entry_of(calls)) for calls in calls_by_run(unknown)]
    return dict(sorted(entries, key=lambda pair: (str(pair[1]["prompt_id"]), str(pair[1]["session_id"]))))


def _entry_of(calls: list[Call]) -> Entry:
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


def _meta_in_records(source: Source, window: Selection, fields: list[str]) -> dict[str, dict[str, list[Any]]]:
    """By run and name, the calls' values of the meta *fields*. Empty if the index has them all."""
    found: defaultdict[str, dict[str, list[Any]]] = defaultdict(dict)
    is_indexed = not source.has_bare_files and all(map(_has_all_meta, source.rows.values()))
    for calls in source.batches(window) if fields and source.files and not is_indexed else ():
        for field in fields:
            values = zip(calls, map(source.reader(field), calls), strict=True)
            for (run, _), value in {(call.run, label(each)): each for call, each in values}.items():
                if value is not None:
                    found[run].setdefault(field.removeprefix("meta."), []).append(value)
    return found


def _has_all_meta(row: Entry) -> bool:
    """A row with no `moreMeta` has only the meta of its outermost steps."""
    return "moreMeta" in row and all(len(values) < MAX_MORE_VALUES for values in row["moreMeta"].values())
