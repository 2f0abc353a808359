"""Appending a run's records, each exactly once."""

import time
from collections.abc import Callable, Iterable

from ..store.day_files import append_records, recorded_steps, remove_records, withdraw_records
from ..store.journal import Entry
from ..tree.assemble import Tree
from ..tree.node import TreeNode
from ..tree.records import make_records
from .context import WriterContext
from .run_state import RunState
from .settling import figures_of

Append = Callable[[Entry], None]  # To the journal, whose lock is held.


def write_records(
    desk: WriterContext,
    ledger: RunState,
    run: Tree,
    ready: list[TreeNode],
    waiting: list[TreeNode],
    entry: Entry,
    append: Append,
) -> None:
    """Promise, append, confirm: a promise found alone can be checked. *entry* goes with the first write."""
    wanted = ledger.settings.get("records")
    if ready and wanted and desk.folder:
        figures = {call.id: figures_of(call) for call in ready if call.kind != "tool"}
        append({**entry, "recording": [call.id for call in ready], "figures": figures})
        ledger.figures.update(figures)
        entry = {}
        records = make_records(run, ready, ledger.history, with_content=wanted == "content")
        if not ledger.recorded and _is_in_day_files(desk, ledger, (call.id for call in ready)):
            # Its journal was deleted and is being imported again.
            there = recorded_steps(desk.folder, ledger.id, _days(ledger, ledger.unrecorded))
            records = [record for record in records if record["step_id"] not in there]
        append_records(desk.folder, records)
    done: Entry = {"recorded": [call.id for call in ready]} if ready else {}
    if others := ledger.unrecorded.difference(done.get("recorded", ())):
        # Twins, failed attempts and wrappers never get a record of their own.
        undecided = {*waiting, *(call for call in run.calls if call.end_ns is None)}
        undecided.update([each for call in undecided for each in call.children if "retried" in each.data])
        decided = (node for node in run.nodes if node not in undecided)
        if covered := [
            step_id for node in decided for step_id in (node.id, *node.merged) if step_id in others
        ]:
            done["covered"] = covered
    ledger.apply(done)
    append(entry | done)


def withdraw(desk: WriterContext, ledger: RunState, step_ids: list[str]) -> Entry:
    """Take out these steps' records, and return the entry that says so."""
    if desk.folder and ledger.settings.get("records"):
        withdraw_records(desk.folder, ledger.id, step_ids, _days(ledger, step_ids))
    entry: Entry = {"withdrawn": step_ids}
    ledger.apply(entry)
    return entry


def check_records(desk: WriterContext, ledger: RunState, append: Append) -> None:
    """Bring what the journal believes about its records in line with the day files."""
    if ledger.unconfirmed and desk.folder:  # A writer stopped between a promise and its confirmation.
        found = recorded_steps(desk.folder, ledger.id, _days(ledger, ledger.unconfirmed))
        if not ledger.recorded.isdisjoint(set(ledger.unconfirmed) - found):
            # It was restoring deleted records. The journal has them all as written, so that starts over.
            remove_records(desk.folder, [ledger.id])
            ledger.forget_records()
            ledger.unconfirmed = []
            return
        confirmed: Entry = {"recorded": [step_id for step_id in ledger.unconfirmed if step_id in found]}
        append(confirmed)
        ledger.replay(confirmed)
    elif desk.folder and desk.day_files and ledger.recorded and ledger.settings.get("records"):
        # What was cached may be older than this run, so a miss is checked against the files as they are.
        missed = not _is_in_day_files(desk, ledger, ledger.recorded)
        if missed and not recorded_steps(desk.folder, ledger.id, _days(ledger, ledger.recorded)):
            ledger.forget_records()


def _is_in_day_files(desk: WriterContext, ledger: RunState, step_ids: Iterable[str]) -> bool:
    return desk.day_files is not None and desk.day_files.have(ledger.id, _days(ledger, step_ids))


def _days(ledger: RunState, step_ids: Iterable[str]) -> set[str]:
    starts = (ledger.steps[step_id].start_ns for step_id in step_ids if step_id in ledger.steps)
    # A retried call's record has the time of its first attempt, which may be the day before.
    hours = {start // (3600 * 10**9) - back for start in starts for back in (0, 1)}
    return {time.strftime("%Y-%m-%d", time.gmtime(max(hour, 0) * 3600)) for hour in hours}
