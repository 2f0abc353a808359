"""`list`: one entry for each run, from a folder's index or else from the records."""

from collections.abc import Iterable
from typing import Any

from .._times import stamp_of_ms
from ..store.index_rows import Row
from .records.batch import RecordBatch
from .records.by_run import RunCalls, by_run
from .records.selection import Selection, When, Where, select
from .records.source import RUN_FIELDS, Source, Sources, as_source
from .stats.tally import round_ms

Entry = dict[str, Any]
_RENAMED = {
    "id": "prompt_id",
    "name": "name",
    "outcome": "outcome",
    "sessionId": "session_id",
    "service": "service",
    "durationMs": "duration_ms",
    "chatCalls": "model_calls",
    "toolCalls": "tool_calls",
    "tokens": "tokens",
    "promptTokens": "input_tokens",
    "completionTokens": "output_tokens",
    "cachedTokens": "cached_tokens",
    "costUsd": "cost_usd",
    "callsWithoutUsage": "calls_without_usage",
    "callsWithoutCost": "calls_without_cost",
    "models": "models",
    "firstMessage": "first_message",
    "error": "error",
    "meta": "meta",
    "folder": "folder",
}
_OF_RUNS_ALONE = frozenset((*RUN_FIELDS, "first_message", "exhausted_loops", "retried_calls"))
_OF_BOTH = ("prompt_id", "session_id", "service", "day", "hour")


def list_runs(
    source: Sources = "report", *, since: When = None, until: When = None, where: Where = None
) -> dict[str, Any]:
    """The runs that started in the window, newest first.

    *where* may name a field of a run, such as `outcome`, or of any one of its calls, such as `tool`.
    """
    source = as_source(source)
    return {"runs": select_runs(source, select(since, until, where))[::-1], "bad_lines": source.bad_lines}


def select_runs(source: Source, selection: Selection) -> list[Entry]:
    """Oldest first. The records are read only if the index cannot tell."""
    source.require_real_outcomes(selection)
    of_runs = tuple(each for each in selection.conditions if each.field in {*_OF_RUNS_ALONE, *_OF_BOTH})
    of_calls = Selection(conditions=tuple(each for each in selection.conditions if each not in of_runs))
    entries = [entry_of(row) for row in source.rows.values()]
    matched: set[str] = set()
    if source.has_bare_files or (of_calls.conditions and source.has_records):
        batches = _noting(source.batches(of_calls.within(selection.since, None)), of_calls, matched)
        if source.has_bare_files:
            entries += [_summary(run) for run in by_run(batches) if run.id not in source.rows]
        for _ in batches:
            pass
    if of_calls.conditions:
        # A run may have no record, or its meta may have been set after the last one.
        if all(
            each.field.startswith("meta.") and not each.negated and all(each.values)
            for each in of_calls.conditions
        ):
            matched.update(of_calls.apply(RecordBatch(entries)).runs())
        elif not source.has_records:
            source.require_records()
        entries = RecordBatch(entries).only([key in matched for key in RecordBatch(entries).runs()]).records
    chosen = Selection(selection.since, selection.until, of_runs).apply(RecordBatch(entries)).records
    return sorted(chosen, key=lambda entry: (entry.get("ts", ""), str(entry["prompt_id"])))


def _noting(batches: Iterable[RecordBatch], selection: Selection, matched: set[str]) -> Iterable[RecordBatch]:
    for batch in batches:
        matched.update(selection.apply(batch).runs())
        yield batch


def entry_of(row: Row) -> Entry:
    signals = row.get("signals", {})
    return {
        "prompt_id": row["id"],
        "ts": stamp_of_ms(row["startedAt"]),
        **{name: row[field] for field, name in _RENAMED.items() if field in row},
        "errors": signals.get("errors", 0),
        "retried_calls": signals.get("retries", 0),
        "exhausted_loops": signals.get("exhausted", 0),
    }


def _summary(run: RunCalls) -> Entry:
    calls = run.calls
    models = [call for call in calls if not call.is_tool]
    entry: Entry = {"prompt_id": run.id, "session_id": run.session_id}
    if timed := [call for call in calls if call.ts]:
        entry["ts"] = timed[0].ts
        entry["duration_ms"] = round_ms(round(max(call.end_ms for call in timed) - timed[0].start_ms, 3))
    if name := calls[0].workflow or calls[0].agent:
        entry["name"] = str(name)
    entry |= {"model_calls": len(models), "tool_calls": len(calls) - len(models)}
    for field in ("tokens", "input_tokens", "output_tokens", "cached_tokens", "cost_usd"):
        if figures := [figure for call in calls if (figure := getattr(call, field)) is not None]:
            entry[field] = round(sum(figures), 8)
    for field, name in (("tokens", "calls_without_usage"), ("cost_usd", "calls_without_cost")):
        if lacking := sum(getattr(call, field) is None for call in models):
            entry[name] = lacking
    if names := sorted({call.model for call in models if call.model}):
        entry["models"] = names
    if errors := [call.error for call in calls if call.error]:
        entry["error"] = errors[0]
    return entry | {"errors": len(errors), "retried_calls": sum((call.attempts or 1) > 1 for call in calls)}
