"""`list`: one entry for each run, from a folder's index or else from the records."""

from collections import defaultdict
from typing import Any, Unpack

from ..model.run_fields import is_call_only
from ..tree.meta import MAX_MORE_VALUES
from .records.fields import Entry, all_values_reader, has_value, label, meta_name
from .records.grouping import calls_by_run
from .records.run_entries import entry_of_calls
from .records.selection import Selection
from .records.source import Choice, Source, Sources, choose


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
    tested = _with_all_meta(source, window, runs, list(filter(meta_name, selection.fields)))
    if any("replay_of" in run for run in runs.values()):
        source.note_replays(selection)
    own_names = (field for field in of_runs.fields if meta_name(field) or field.startswith("score."))
    source.note_unseen(
        each for each in own_names if runs and not has_value(tested.values(), all_values_reader(each))
    )
    key_of = {id(run): key for key, run in tested.items()}
    keys = [key_of[id(run)] for run in of_runs.runs(tested.values())]
    if of_calls.conditions:
        matching = {
            call.run for calls in source.batches(window) for call in of_calls.calls(calls, source.reader)
        }
        if set(of_calls.fields) == {"error"}:  # A run may have failed outside any call.
            matching.update(key for key in keys if runs[key].get("error") and of_calls.runs([runs[key]]))
        keys = [key for key in keys if key in matching]
    return sorted((runs[key] for key in keys), key=lambda run: run.get("ts", ""))  # Ties keep their order.


def _unknown_runs(source: Source, window: Selection) -> dict[str, Entry]:
    """By run key, the runs that are only in record files."""
    if not source.has_bare_files:
        return {}
    unknown = ([call for call in calls if call.run not in source.rows] for calls in source.batches(window))
    entries = [(calls[0].run, entry_of_calls(calls)) for calls in calls_by_run(unknown)]
    return dict(sorted(entries, key=lambda pair: (str(pair[1]["prompt_id"]), str(pair[1]["session_id"]))))


def _with_all_meta(
    source: Source, window: Selection, runs: dict[str, Entry], fields: list[str]
) -> dict[str, Entry]:
    """*runs* with every value that their calls have of the meta *fields*, unless the index has them all."""
    if not (fields and source.files) or (
        not source.has_bare_files and all(map(_has_all_meta, source.rows.values()))
    ):
        return runs
    values: defaultdict[tuple[str, str], dict[Any, Any]] = defaultdict(dict)
    for calls in source.batches(window):
        for field in fields:
            for call, value in zip(calls, map(source.reader(field), calls), strict=True):
                if value is not None and call.run in runs:
                    values[call.run, field.removeprefix("meta.")][label(value)] = value
    runs = runs.copy()
    for (key, name), found in values.items():
        runs[key] = runs[key] | {"more_meta": runs[key].get("more_meta", {}) | {name: list(found.values())}}
    return runs


def _has_all_meta(row: Entry) -> bool:
    """A row with no `moreMeta` has only the meta of its outermost steps."""
    return "moreMeta" in row and all(len(values) < MAX_MORE_VALUES for values in row["moreMeta"].values())
