"""The records that a folder's day files lack, from the runs' journals."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from ..._format import plural
from ..._log import OnProblem
from ..._times import DAY_MS, stamp_of_ms
from ...store.folder import Folder
from ...store.index_rows import Row
from ...store.writer_lock import claims
from .batch import RecordBatch
from .files import may_hold
from .parse import Record
from .selection import Selection


def should_have_records(row: Row) -> bool:
    return row["outcome"] != "running" and bool(row.get("chatCalls") or row.get("toolCalls"))


def lagging_runs(folder: Folder, rows: Iterable[Row]) -> dict[str, list[Record]]:
    """The records of the runs that a writer has yet to finish, or that an earlier release got wrong."""
    run_ids = {run_id for _, claimed in claims(folder) for run_id in claimed}
    run_ids.update(row["id"] for row in rows if "staleRecords" in row and row["folder"] == folder.path)
    found = {run_id: _records(folder, run_id) for run_id in sorted(run_ids)}
    return {run_id: records for run_id, records in found.items() if records is not None}


def missing_days(
    folder: Folder,
    rows: Iterable[Row],
    present: Collection[str],
    windows: Sequence[Selection],
    note: OnProblem,
) -> Iterator[RecordBatch]:
    """The records of *rows* on the days that are not *present*. Raises ValueError if none were ever kept."""
    runs: dict[int, list[str]] = {}
    for row in filter(should_have_records, rows):
        first, last = (int(ms // DAY_MS) for ms in (row["startedAt"], row["startedAt"] + row["durationMs"]))
        for number in range(first, last + 1):
            runs.setdefault(number, []).append(row["id"])
    for number, run_ids in runs.items():
        if (day := stamp_of_ms(number * DAY_MS)[:10]) in present or not may_hold(day, windows):
            continue
        read = lost = 0
        for run_id in run_ids:
            lost += (records := _records(folder, run_id)) is None
            if of_day := [record for record in records or () if record["ts"].startswith(day)]:
                read += 1
                yield RecordBatch(of_day)
        if lost and not (present or read):
            raise ValueError(
                f"{folder.path} has runs but no step records, which this needs. "
                "Record with records=True, the default; `list`, `show` and `diff` work without"
            )
        missing = f"{folder.steps} has no {day}.jsonl"
        if lost:
            note(f"{missing}, so the figures leave out {plural(lost, 'run')} of that day")
        elif read:
            note(f"{missing}, so its runs were read instead; `rebuild` writes it again")


def _records(folder: Folder, run_id: str) -> list[Record] | None:
    from ...recorder.reader import read_records  # Slow to import, and seldom needed.

    return read_records(folder, run_id)
