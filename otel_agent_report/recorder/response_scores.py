"""Finding the run of a score that names a model's response."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import inf

from .._json import json_of
from ..steps.dialects.base import ParsedSpan
from ..store.day_files import day_file_names, run_of_line
from ..store.folder import Folder
from .reused_ids import trace_of
from .run_state import RunState

_RESPONSE_ID = re.compile(rb'"response_id":("[^"]*")')
_MAX_WAITING = 10_000
_RECENT_BYTES = 32 * 2**20


class ResponseScores:
    """Gives such scores the trace id of the response. A score that finds none stays in its own trace."""

    def __init__(self, folder: Folder | None, runs_in_memory: Callable[[], Iterable[RunState]]) -> None:
        self._folder = folder
        self._runs_in_memory = runs_in_memory
        self.new: list[ParsedSpan] = []
        self.waiting: dict[str, list[ParsedSpan]] = {}  # By response id: scores with no trace of their own.

    def route(self, arriving: Iterable[ParsedSpan]) -> list[tuple[str, ParsedSpan]]:
        """The scores that can be placed now, each with its trace id."""
        traces = {str(each.response_id): each.span.trace_id for each in arriving if each.response_id}
        placed = [
            (traces[key], score) for key in self.waiting.keys() & traces for score in self.waiting.pop(key)
        ]
        if not self.new:
            return placed
        new, self.new = self.new, []
        for run in self._runs_in_memory():
            traces |= {
                step.data["responseId"]: run.id for step in run.steps.values() if "responseId" in step.data
            }
        # A score that has a trace is usually in the right one, and is not worth a search of every record.
        max_bytes = _RECENT_BYTES if all(score.span.trace_id for score in new) else inf
        traces |= self._search_records({str(score.response_id) for score in new} - traces.keys(), max_bytes)
        for score in new:
            if found := traces.get(key := str(score.response_id), score.span.trace_id):
                placed.append((trace_of(found), score))
            else:
                self.waiting.setdefault(key, []).append(score)
                if len(self.waiting) > _MAX_WAITING:
                    del self.waiting[next(iter(self.waiting))]
        return placed

    def _search_records(self, response_ids: set[str], max_bytes: float) -> dict[str, str]:
        """The run of each of these responses, from the newest day files."""
        folder, found = self._folder, dict[str, str]()
        wanted = {json_of(each): each for each in response_ids}
        for name in reversed(day_file_names(folder)) if folder else ():
            if folder is None or len(found) == len(wanted) or max_bytes <= 0:
                break
            with suppress(OSError), open(os.path.join(folder.steps, name), "rb") as file:
                size = file.seek(0, os.SEEK_END)
                file.seek(int(max(size - max_bytes, 0)))
                max_bytes -= size
                for line in file:
                    match = _RESPONSE_ID.search(line)
                    if match and match[1] in wanted and (run := run_of_line(line)):
                        found[wanted[match[1]]] = run
        return found
