"""Making the day files agree with a run's tree. New records, late spans, recovery and rebuild all use it."""

from collections.abc import Callable, Iterator
from itertools import islice
from zlib import crc32

from .._json import NEWLINE, compact, dumps
from ..store.day_files import DayFiles, Place, days_of
from ..store.journal import JournalEntry
from ..tree.assemble import Tree
from ..tree.node import TreeNode
from ..tree.records import make_records
from .run_state import RunState

_BATCH_RECORDS = 10_000  # Bounds the memory, and how long other writers wait for the day files.


def sync_records(
    day_files: DayFiles, state: RunState, tree: Tree, append: Callable[[JournalEntry], None]
) -> None:
    """Add, replace and remove records until they are the tree's. It can be repeated.

    A record whose checksum the journal has is not looked for. *append* writes to the journal, under its lock.
    """
    must_search = not state.places_known or state.id in day_files.unsure_runs
    day_files.unsure_runs.add(state.id)  # The journal notes a place before the record is there.
    for search in (must_search, True, True):  # `prune` or compaction may have moved the lines.
        stale = _search(day_files, state, append) if search else []
        if _sync(day_files, state, tree, append, stale):
            state.places_known = True
            day_files.unsure_runs.remove(state.id)
            return
    raise TimeoutError("the day files keep being rewritten")


def _sync(
    day_files: DayFiles,
    state: RunState,
    tree: Tree,
    append: Callable[[JournalEntry], None],
    stale: list[Place],
) -> bool:
    calls = {call.id: call for call in tree.calls if call.end_ns is not None}
    withdrawn = dict.fromkeys(state.places.keys() - calls.keys())
    stale += map(state.places.__getitem__, withdrawn)

    def changed_lines(chosen: list[TreeNode], *, rewrite: bool = False) -> Iterator[tuple[str, str, bytes]]:
        for record in make_records(tree, chosen, with_content=state.settings["records"] == "content"):
            line, place = dumps(record, option=NEWLINE), state.places.get(record["step_id"])
            if place is None or rewrite or place[2:] != (len(line), crc32(line)):
                if place is not None:
                    stale.append(place)
                yield record["ts"][:10], record["step_id"], compact(line)

    lines = changed_lines([*calls.values()])
    batch = list(islice(lines, _BATCH_RECORDS))
    if stale and not batch:
        # Blanking a file's last line would truncate the file under its followers, so a record follows it.
        batch = list(changed_lines([*calls.values()][-1:], rewrite=True))
    while batch or stale:
        if not day_files.replace(stale, batch, lambda places: append({"written": withdrawn | places})):
            return False
        stale.clear()
        batch = list(islice(lines, _BATCH_RECORDS))
    return True


def _search(day_files: DayFiles, state: RunState, append: Callable[[JournalEntry], None]) -> list[Place]:
    """Note where each step's last record is, and return the places of earlier records of the same steps."""
    found = day_files.find(state.id, days_of(step.start_ns // 10**6 for step in state.steps.values()))
    places = dict(found)
    if places != state.places:
        append({"written": dict.fromkeys(state.places) | places})
    return [place for step_id, place in found if places[step_id] != place]
