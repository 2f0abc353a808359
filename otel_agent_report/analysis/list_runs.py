"""`list`: one entry for each run, from a folder's index or else from the records."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any

from ..model.run_fields import is_call_only
from ..prices import PricesArgument
from ..tree.meta import MAX_MORE_VALUES
from .records.batch import RecordBatch
from .records.fields import Entry, meta_name
from .records.run_entries import entries_from_records
from .records.selection import Selection, When, Where, select
from .records.source import Source, Sources, as_source


def list_runs(
    source: Sources = "report",
    *,
    since: When = None,
    until: When = None,
    where: Where = None,
    prices: PricesArgument = None,
) -> dict[str, Any]:
    """The runs that started in the window, newest first.

    *where* may name a field of a run, such as `outcome`, or of any one of its calls, such as `tool`.
    """
    source = as_source(source, prices)
    return {"runs": select_runs(source, select(since, until, where))[::-1], "bad_lines": source.bad_lines}


def select_runs(source: Source, selection: Selection) -> list[Entry]:
    """Oldest first. The records are read only for what the index does not hold."""
    source.require_real_values(selection)
    source.complete_texts(source.runs, (each.field for each in selection.conditions))
    entries = list(source.runs.values())
    search = _RecordSearch(selection)
    asks_for_meta = selection.on_fields(meta_name).conditions
    needs_meta = asks_for_meta and not all(map(_has_all_meta, source.rows.values()))
    if source.has_bare_files or search.of_calls.conditions or (needs_meta and source.files):
        batches = search.through(source.batches(search.of_calls.within(selection.since, None)))
        if source.has_bare_files:
            entries += entries_from_records(batches, source.rows)
        deque(batches, 0)  # `search` must see them all.
    runs = RecordBatch(entries)
    source.report_replays(runs, selection)
    source.report_unseen(search.unseen(runs))
    return sorted(search.select(runs), key=lambda entry: entry.get("ts", ""))  # Ties keep their exact order.


def _has_all_meta(row: Entry) -> bool:
    """Whether no value is left out. A row with no `moreMeta` has only the meta of its outermost steps."""
    return "moreMeta" in row and all(len(values) < MAX_MORE_VALUES for values in row["moreMeta"].values())


class _RecordSearch:
    """Collects what a selection of runs needs from their records."""

    def __init__(self, selection: Selection) -> None:
        self.of_calls = selection.within(None, None).on_fields(is_call_only)
        self._of_runs = selection.on_fields(lambda field: not is_call_only(field))
        self._meta_fields = {each.field for each in selection.conditions if meta_name(each.field)}
        self._with_matching_call: set[str] = set()
        self._meta: defaultdict[str, defaultdict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
        self._seen: set[str] = set()

    def through(self, batches: Iterable[RecordBatch]) -> Iterator[RecordBatch]:
        for batch in batches:
            self._with_matching_call.update(self.of_calls.apply(batch).runs())
            for field in filter(batch.has, self._meta_fields):
                self._seen.add(field)
                keys = zip(batch.runs(), batch.labels(field), strict=True)
                for (run, _), value in dict(zip(keys, batch.column(field), strict=True)).items():
                    if value is not None:
                        self._meta[run][field.removeprefix("meta.")].append(value)
            yield batch

    def unseen(self, runs: RecordBatch) -> list[str]:
        """The meta and scores that are asked about and that no run has, which may be misspelt."""
        fields = {each.field for each in self._of_runs.conditions} - self._seen
        return [f for f in fields if (meta_name(f) or f.startswith("score.")) and runs and not runs.has(f)]

    def select(self, runs: RecordBatch) -> list[Entry]:
        if self.of_calls.conditions:
            # A run's own error counts as well, since it may have failed outside any call.
            if all(each.field == "error" for each in self.of_calls.conditions):
                self._with_matching_call.update(self.of_calls.apply(runs.only(runs.column("error"))).runs())
            runs = runs.only([run in self._with_matching_call for run in runs.runs()])
        entries = [
            entry | {"more_meta": entry.get("more_meta", {}) | self._meta[run]}
            if run in self._meta
            else entry
            for run, entry in zip(runs.runs(), runs.records, strict=True)
        ]
        wanted = set(self._of_runs.apply(RecordBatch(entries)).runs())
        return runs.only([run in wanted for run in runs.runs()]).records
