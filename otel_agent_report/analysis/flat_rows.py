"""`steps` and `runs`: flat rows for a DataFrame."""

from typing import Any

from .._json import json_of
from ..prices import PricesArgument
from .list_runs import select_runs
from .records.fields import Entry
from .records.selection import When, Where, select
from .records.source import Sources, as_source

_PREFIXES = {"meta": "meta.", "scores": "score.", "judging": "judging."}


def steps(
    source: Sources = "report",
    *,
    since: When = None,
    until: When = None,
    where: Where = None,
    prices: PricesArgument = None,
) -> list[Entry]:
    """A row for each selected call, oldest first, with its run's `name`, `outcome` and scores."""
    source = as_source(source, prices)
    of_runs = {
        run_id: _flat({field: run[field] for field in ("name", "outcome", "scores") if field in run})
        for run_id, run in source.runs.items()
    }
    rows = [
        _flat(record) | of_runs.get(record.get("prompt_id", ""), {})
        for batch in source.selected(select(since, until, where))
        for record in batch.records
    ]
    return sorted(rows, key=lambda row: row.get("ts") or "")


def runs(
    source: Sources = "report",
    *,
    since: When = None,
    until: When = None,
    where: Where = None,
    prices: PricesArgument = None,
) -> list[Entry]:
    """A row for each selected run, oldest first."""
    return list(map(_flat, select_runs(as_source(source, prices), select(since, until, where))))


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
    return json_of(value).decode() if isinstance(value, list | dict) else value
