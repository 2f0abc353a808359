"""The records that a folder's day files lack, from the runs' journals."""

from collections.abc import Collection, Iterable, Iterator

from ..._format import plural
from ..._log import OnProblem
from ..._times import DAY_MS, stamp_of_ms
from ...store.folder import Folder
from ...store.index_rows import Row
from ...store.writer_lock import claims
from .parse import Call, call_of
from .selection import Selection


def should_have_records(row: Row) -> bool:
    return row["outcome"] != "running" and bool(row.get("chatCalls") or row.get("toolCalls"))


def lagging_runs(folder: Folder, rows: Iterable[Row]) -> dict[str, list[Call]]:
    """The records of the runs that a writer has yet to finish, or that an earlier release got wrong."""
    run_ids = {run_id for _, claimed in claims(folder) for run_id in claimed}
    run_ids.update(row["id"] for row in rows if "staleRecords" in row and row["folder"] == folder.path)
    found = {run_id: _calls(folder, run_id) for run_id in sorted(run_ids)}
    return {run_id: calls for run_id, calls in found.items() if calls is not None}


def missing_days(
    folder: Folder, rows: Iterable[Row], present: Collection[str], window: Selection, note: OnProblem
) -> Iterator[list[Call]]:
    """The records of *rows* on the days that are not *present*. Raises ValueError if none were ever kept."""
    runs: dict[int, list[str]] = {}
    for row in filter(should_have_records, rows):
        start = row["startedAt"]
        for number in range(int(start // DAY_MS), int((start + row["durationMs"]) // DAY_MS) + 1):
            runs.setdefault(number, []).append(row["id"])
    for number, run_ids in runs.items():
        if (day := stamp_of_ms(number * DAY_MS)[:10]) in present or not window.overlaps(day):
            continue
        read = lost = 0
        for run_id in run_ids:
            lost += (calls := _calls(folder, run_id)) is None
            if of_day := [call for call in calls or () if str(call.ts).startswith(day)]:
                read += 1
                yield of_day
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


def _calls(folder: Folder, run_id: str) -> list[Call] | None:
    from ...recorder.reader import read_records  # Slow to import, and seldom needed.

    records = read_records(folder, run_id)
    return None if records is None else list(map(call_of, records))
