"""The day files of step records."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby
from typing import Any

from .._json import DecodeError, json_lines, loads
from .files import LockedFile, OpenFile, move_over, remove, temporary_for
from .folder import Folder, list_names

_DAY_FILE = re.compile(r"\d{4}-\d\d-\d\d\.jsonl")
_RUN_OF_LINE = re.compile(rb'"prompt_id":"([0-9a-f-]+)"')


def append_records(folder: Folder, records: list[dict[str, Any]]) -> None:
    # The lock is a file of its own, since Windows cannot replace a file that is open, and `prune` must.
    with LockedFile(folder.steps_lock):
        for day, group in groupby(records, lambda record: record["ts"][:10]):
            try:
                file = OpenFile(folder.day(day))
            except FileNotFoundError:
                os.makedirs(folder.steps, exist_ok=True)
                file = OpenFile(folder.day(day))
            with file:
                _end_last_line(file)
                file.append(json_lines(group))


def _end_last_line(file: OpenFile) -> None:
    """A record that a kill tore would stop jq, so it goes; its journal has it written again."""
    if not (last := file.unended_line()):
        return
    if last.startswith(b"{") and not _is_json(last):
        file.truncate(file.size - len(last))
    else:
        file.append(b"\n")


def _is_json(line: bytes) -> bool:
    try:
        loads(line)
    except DecodeError:
        return False
    return True


def recorded_steps(folder: Folder, run_id: str, days: Iterable[str]) -> set[str]:
    """The steps of a run that really have a record. This reads whole files, so it is for after a crash."""
    found = set()
    wanted = run_id.encode()
    for day in days:
        for line in _lines(folder.day(day)):
            try:
                if wanted in line and (record := loads(line))["prompt_id"] == run_id:
                    found.add(record["step_id"])
            except (DecodeError, KeyError, TypeError):
                continue
    return found


class DayFiles:
    """Which runs had records when each day's file was first asked about."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._runs: dict[str, set[bytes]] = {}

    def have(self, run_id: str, days: Iterable[str]) -> bool:
        return any(run_id.encode() in self._runs_of(day) for day in days)

    def _runs_of(self, day: str) -> set[bytes]:
        if day not in self._runs:
            matches = map(_RUN_OF_LINE.search, _lines(self._folder.day(day)))
            self._runs[day] = {match.group(1) for match in matches if match}
        return self._runs[day]


def remove_records(folder: Folder, run_ids: Collection[str]) -> None:
    """Rewrite the day files without these runs."""
    doomed = {run_id.encode() for run_id in run_ids}

    def is_doomed(line: bytes) -> bool:
        return (match := _RUN_OF_LINE.search(line)) is not None and match.group(1) in doomed

    for name in filter(_DAY_FILE.fullmatch, list_names(folder.steps)):
        _remove_lines(folder, name, is_doomed)


def withdraw_records(folder: Folder, run_id: str, step_ids: Collection[str], days: Iterable[str]) -> None:
    """Take out records that turned out to be wrong."""
    run_field = f'"prompt_id":"{run_id}"'.encode()
    step_fields = [f'"step_id":"{step_id}"'.encode() for step_id in step_ids]

    def is_doomed(line: bytes) -> bool:
        return run_field in line and any(field in line for field in step_fields)

    for day in days:
        _remove_lines(folder, f"{day}.jsonl", is_doomed)


def _remove_lines(folder: Folder, name: str, is_doomed: Callable[[bytes], bool]) -> None:
    """Writers wait only while the newest lines are copied."""
    path = os.path.join(folder.steps, name)
    temporary = temporary_for(path)
    if not any(map(is_doomed, _lines(path))):
        return
    with LockedFile(os.path.join(folder.state, "rewrite.lock")):
        with LockedFile(folder.steps_lock), OpenFile(path) as file:
            _end_last_line(file)  # Past this point, a writer may cut a torn line while we read it.
        offset = 0
        with open(temporary, "wb") as copy:
            for line in _lines(path):
                if offset >= file.size:
                    break
                offset += len(line)
                copy.write(b"" if is_doomed(line) else line)
        with LockedFile(folder.steps_lock):
            with open(temporary, "ab") as copy:
                copy.writelines(line for line in _lines(path, offset) if not is_doomed(line))
            move_over(temporary, path)
            if not os.path.getsize(path):
                remove(path)


def _lines(path: str, offset: int = 0) -> Iterator[bytes]:
    try:
        with open(path, "rb") as file:
            file.seek(offset)
            yield from file
    except FileNotFoundError:
        return
