"""`steps` and `runs`: flat rows for a DataFrame."""

from typing import Any, Unpack

from .._json import to_text
from .list_runs import select_runs
from .records.fields import Entry
from .records.source import Choice, Sources, choose

_PREFIXES = {"meta": "meta.", "scores": "score.", "judging": "judging."}


def steps(source: Sources = "report", **choice: Unpack[Choice]) -> list[Entry]:
    """A row for each selected call, oldest first, with its run's `name`, `outcome` and scores."""
    source, selection = choose(source, **choice)
    of_runs = {
        run_id: _flat({field: row[field] for field in ("name", "outcome", "scores") if field in row})
        for run_id, row in source.rows.items()
    }
    calls = (call for batch in source.selected(selection) for call in batch)
    rows = [_flat(call.record()) | of_runs.get(call.run, {}) for call in calls]
    return sorted(rows, key=lambda row: row.get("ts") or "")


def runs(source: Sources = "report", **choice: Unpack[Choice]) -> list[Entry]:
    """A row for each selected run, oldest first."""
    return list(map(_flat, select_runs(*choose(source, **choice))))


def _flat(entry: Entry) -> Entry:
    """Meta and scores get a column each. Any other list or object becomes JSON text."""
    row = {}
    for field, value in entry.items():
        if field in _PREFIXES and isinstance(value, dict):
            row.update({_PREFIXES[field] + name: _scalar(item) for name, item in value.items()})
        elif field != "more_meta":
            row[field] = _scalar(value)
    return row


def _scalar(value: Any) -> Any:
    return to_text(value) if isinstance(value, list | dict) else value
