"""Making the day files agree with a run's tree. New records, late spans, recovery and rebuild all use it."""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from zlib import crc32

from .._json import NEWLINE, compact, dumps
from ..store.day_files import DayFiles, Place
from ..store.journal import JournalEntry
from ..tree.assemble import Tree
from ..tree.node import TreeNode
from ..tree.records import make_records
from .run_state import RunState

_DAY_SECONDS = 86_400
_BATCH_RECORDS = 10_000  # Bounds the memory, and how long other writers wait for the day files.


def sync_records(
    day_files: DayFiles, state: RunState, tree: Tree, append: Callable[[JournalEntry], None], *, correct: bool
) -> None:
    """Add the missing records and remove those of steps that are no longer calls. It can be repeated.

    With *correct*, also replace each record that differs from the tree. *append* writes to the journal,
    whose lock the caller holds.
    """
    if not (state.places_checked or day_files.are_intact(state.places.values())):
        state.places_known = False
    state.places_checked = False  # Until the write below has succeeded.
    for _ in range(3):
        if _sync(day_files, state, tree, append, correct):
            state.places_known = state.places_checked = True
            return
        state.places_known = False  # `prune` or compaction has moved the lines.
    raise TimeoutError("the day files keep being rewritten")


def _sync(
    day_files: DayFiles, state: RunState, tree: Tree, append: Callable[[JournalEntry], None], correct: bool
) -> bool:
    places, stale = (state.places, []) if state.places_known else _search(day_files, state)
    calls = {call.id: call for call in tree.calls if call.end_ns is not None}
    withdrawn = places.keys() - calls.keys()
    stale += map(places.__getitem__, withdrawn)
    unnoted: dict[str, Place | None] = dict.fromkeys(withdrawn)  # What the journal does not say yet.
    if places is not state.places:
        unnoted = dict.fromkeys(state.places.keys() - places.keys()) | places | unnoted

    def note_places(appended: dict[str, Place]) -> None:
        if changes := {key: at for key, at in (unnoted | appended).items() if state.places.get(key) != at}:
            append({"written": changes})
        unnoted.clear()

    def changed_lines(chosen: list[TreeNode], *, rewrite: bool = False) -> Iterator[tuple[str, str, bytes]]:
        for record in make_records(tree, chosen, with_content=state.settings["records"] == "content"):
            line, place = dumps(record, option=NEWLINE), places.get(record["step_id"])
            if place is None or rewrite or place[2:] != (len(line), crc32(line)):
                if place is not None:
                    stale.append(place)
                yield record["ts"][:10], record["step_id"], compact(line)

    lines = changed_lines([call for call in calls.values() if correct or call.id not in places])
    batch = list(islice(lines, _BATCH_RECORDS))
    if stale and not batch:
        # Blanking a file's last line would truncate the file under its followers, so a record follows it.
        batch = list(changed_lines([*calls.values()][-1:], rewrite=True))
    while batch or stale:
        if not day_files.replace(stale, batch, note_places):
            return False
        stale.clear()
        batch = list(islice(lines, _BATCH_RECORDS))
    if unnoted:
        note_places({})
    return True


def _search(day_files: DayFiles, state: RunState) -> tuple[dict[str, Place], list[Place]]:
    """Each step's last record in the day files, and any earlier records of the same steps."""
    numbers = {step.start_ns // (_DAY_SECONDS * 10**9) for step in state.steps.values()}
    days = {time.strftime("%Y-%m-%d", time.gmtime(number * _DAY_SECONDS)) for number in numbers}
    found = day_files.find(state.id, days)
    places = dict(found)
    return places, [place for step_id, place in found if places[step_id] != place]
