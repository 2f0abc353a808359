"""Entries for the runs that no report folder knows, worked out from their records."""

from collections import defaultdict
from collections.abc import Container, Iterable
from typing import Any

from ..._times import ms_of_stamp
from ...model.run_fields import RUN_FIELDS
from ...model.sums import Sum
from ..wording import round_ms
from .batch import RecordBatch
from .fields import Entry
from .parse import MODEL_CALL

_COLUMNS = "ts duration_ms type prompt_id session_id workflow agent model tool error attempts".split()  # noqa: SIM905


class _Run:
    def __init__(self) -> None:
        self.total = Sum({"chatCalls": 0, "toolCalls": 0})
        self.first: dict[str, tuple[float, Any]] = {}  # Each field's value in the earliest call that has it.
        self.end_ms = 0.0
        self.models: set[str] = set()
        self.tools: set[str] = set()
        self.errors = self.retried = 0

    def note_first(self, start_ms: float, **values: Any) -> None:
        for field, value in values.items():
            if value and (field not in self.first or start_ms < self.first[field][0]):
                self.first[field] = (start_ms, value)

    def entry(self) -> Entry:
        entry: Entry = {"prompt_id": None, "session_id": None}
        entry |= {field: str(value) for field, (_, value) in self.first.items()}
        if "ts" in entry:
            entry["duration_ms"] = round_ms(round(self.end_ms - self.first["ts"][0], 3))
        entry |= {field: figure for field, figure in self.total.as_entry().items() if field in RUN_FIELDS}
        entry |= {"models": sorted(self.models)} if self.models else {}
        return entry | {"tools": sorted(self.tools), "errors": self.errors, "retried_calls": self.retried}


def entries_from_records(batches: Iterable[RecordBatch], known_ids: Container[str | None]) -> list[Entry]:
    runs: defaultdict[str, _Run] = defaultdict(_Run)
    for batch in batches:
        batch = batch.only([run_id not in known_ids for run_id in batch.column("prompt_id")])
        for key, total in batch.sums_by(keys := batch.runs()).items():
            runs[key].total.add(total)
        for key, ts, ms, kind, run_id, session, workflow, agent, model, tool, error, attempts in zip(
            keys, *map(batch.labels, _COLUMNS), strict=True
        ):
            run, start = runs[key], ms_of_stamp(ts) if ts else float("inf")
            run.note_first(
                start, prompt_id=run_id, session_id=session, ts=ts, name=workflow or agent, error=error
            )
            if ts:
                run.end_ms = max(run.end_ms, start + (ms or 0))
            if name := model if kind == MODEL_CALL else tool:
                (run.models if kind == MODEL_CALL else run.tools).add(name)
            run.errors += bool(error)
            run.retried += (attempts or 1) > 1
    return sorted((run.entry() for run in runs.values()), key=lambda entry: str(entry["prompt_id"]))
