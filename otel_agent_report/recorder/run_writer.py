"""Writing one run: its journal first, then its records, then the files that are derived from it."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial

from .._json import dumps
from .._log import describe, warn_once
from ..model.step import LOG, Step
from ..render.pages import run_page
from ..render.terminal import LiveTree, print_summary
from ..steps.build import StepBuilder
from ..steps.dialects.base import ParsedSpan
from ..store.files import LockedFile, replace_file
from ..store.folder import JOURNAL, PAGE, REPORT
from ..store.index_rows import Row
from ..store.journal import Entry, Journal
from ..tree.assemble import Tree
from ..tree.report import index_row
from ..tree.totals import totals_of
from .context import Batch, Urgency, WriterContext
from .record_keeper import check_records, withdraw, write_records
from .reused_ids import split_off_other_run
from .run_state import RunState
from .settling import outdated_records, ready_calls

_CHECKPOINT_SECONDS = 2.5
_STEPS_PER_SECOND = 500  # A larger run is redrawn less often, which keeps that near 1% of a core.
_RUNS_PER_SECOND = 10  # And so is each of many runs that go on at once.
_MAX_CROWD_SECONDS = 30.0
_SMALL_STEPS = 200  # Such a run is cheap enough to redraw for every export.
_ROW_SECONDS = 30.0
_NOBODY = "nobody"


class RunWriter:
    def __init__(self, run_id: str, desk: WriterContext, journal_path: str | None = None) -> None:
        self.id = run_id
        self._desk = desk
        self.ledger = RunState(run_id)
        folder = desk.folder
        self._journal = Journal(journal_path or folder.run_file(run_id, JOURNAL)) if folder else None
        self._builder = StepBuilder(desk.options, desk.masker, self.ledger.contents)
        self._tree = LiveTree(verbose=desk.options.log == "verbose") if desk.options.log else None
        self.touched = time.monotonic()
        self.draw_at: float | None = None  # When the files on disk, being stale, are next written.
        self._drawn = self.touched
        self._drawn_finished = False
        self._row: tuple[str, float] | None = None
        self.has_fresh = False  # Some records wait only for the next tick.
        self.finished = False
        self.changed = False  # Whether this writer has added a step.

    def commit(self, batch: Batch, urgency: Urgency, rows: list[Row]) -> Batch | None:
        """Write *batch*. Return the part of it that belongs to another run with the same trace id.

        After an exception this object is out of step with the journal, and must be dropped.
        """
        arrived = bool(batch.spans or batch.lost)
        with (
            self._journal.lock(create=arrived or bool(self._journal.offset))
            if self._journal
            else nullcontext() as file
        ):
            if file is not None:
                self._catch_up(file)
            spans, others = split_off_other_run(batch.spans, self.ledger.steps)
            steps, unreadable = self._build(spans)
            if urgency.settle and self.ledger.open:
                steps += self._give_up_abandoned()
            self.changed = self.changed or bool(steps)
            entry = self._entry(steps, batch.lost + unreadable, urgency.settle)
            if entry or (urgency.settle and self.ledger.open and not self._desk.is_alive(self._desk.writer)):
                self.touched = time.monotonic()
                self.draw_at = self.draw_at or self._next_draw()
            if urgency.journal_only or not self.ledger.steps:
                self._append(file, entry)
                self.finished = not self.ledger.steps or self.draw_at is None
            else:
                self._derive(file, entry, [step.id for step in steps], urgency, rows)
        return Batch(others) if others else None

    def _catch_up(self, file: LockedFile) -> None:
        journal, ledger = self._journal, self.ledger
        assert journal is not None and self._desk.folder is not None
        if file.size < journal.offset:
            journal.offset = 0
            if file.size:
                raise InterruptedError("the journal was replaced")
            journal.append(file, ledger.whole_entry())
        elif file.size > journal.offset:
            for entry in journal.new_entries():
                ledger.replay(entry)
        check_records(self._desk, ledger, partial(self._append, file))

    def _build(self, spans: list[ParsedSpan]) -> tuple[list[Step], int]:
        ledger, steps, unreadable = self.ledger, [], 0
        if ledger.cut:
            self._builder.stop_storing_content()
        on_progress = self._desk.on_progress
        for parsed in spans:
            on_progress()
            if not ledger.is_news(parsed.span.id, parsed.span.end_ns):
                continue
            try:
                step = self._builder.build(parsed)
            except Exception as error:
                warn_once(
                    "unreadable", f"a span could not be read and is counted as lost ({describe(error)})"
                )
                unreadable += 1
                continue
            if step.end_ns is None:
                step.facts["writer"] = self._desk.writer
            elif step.kind == LOG and (step.id in ledger.logs or not (step.data or len(step.facts) > 1)):
                continue
            ledger.add(step)
            steps.append(step)
        return steps, unreadable

    def _give_up_abandoned(self) -> list[Step]:
        desk, opened = self._desk, [self.ledger.steps[step_id] for step_id in self.ledger.open]
        abandoned = [
            step for step in opened if step.facts["writer"] == desk.writer and desk.is_abandoned(step.id)
        ]
        for step in abandoned:
            step.facts = {**step.facts, "writer": _NOBODY}
        return abandoned

    def _entry(self, steps: list[Step], lost: int, settle: bool) -> Entry:
        desk, ledger = self._desk, self.ledger
        entry = ledger.entry(steps) if steps else {}
        if any(step.kind != LOG for step in steps):
            entry["writer"], entry["settled"] = desk.writer, settle or desk.sees_starts
            options = desk.options
            settings = {"format": options.format, "content": options.content, "records": options.records}
            if settings != ledger.settings:
                entry["settings"] = settings
        elif settle and desk.writer in ledger.unsettled:
            entry["writer"], entry["settled"] = desk.writer, True
        if lost:
            entry["lost"] = lost
        ledger.apply(entry)
        return entry

    def _append(self, file: LockedFile | None, entry: Entry) -> None:
        if entry and file is not None and self._journal is not None:
            self._journal.append(file, entry)

    def _derive(
        self, file: LockedFile | None, entry: Entry, new: list[str], urgency: Urgency, rows: list[Row]
    ) -> None:
        ledger = self.ledger
        writers = {ledger.steps[step_id].facts.get("writer", "") for step_id in ledger.open}
        # Asking after another writer opens a file.
        is_alive = cache(self._desk.is_alive) if writers - {self._desk.writer} else self._desk.is_alive
        running = any(map(is_alive, writers))
        small = len(ledger.steps) <= _SMALL_STEPS
        due = self.draw_at is not None and (
            urgency.draw
            or (urgency.export and (small or self._row is None))
            or time.monotonic() >= self.draw_at
        )
        if (
            running
            and not (due or urgency.records or self._tree or ledger.overflow)
            and ledger.unrecorded <= {*new}
        ):
            self._append(file, entry)  # Nothing is ready for a record yet, so there is no need of a tree.
            self.has_fresh, self.finished = bool(ledger.unrecorded), False
            return
        whole = due or urgency.draw or (small and not running)
        try:
            run = ledger.assemble(is_alive) if whole else ledger.assemble_recent(new, is_alive)
        except Exception:
            # A fault of ours must not cost the steps: a later release can draw them.
            self._append(file, entry)
            raise
        expects_top = ledger.awaits_top(run) and any(map(is_alive, ledger.unsettled))
        going_on = running or expects_top
        # A large run that late spans keep reopening is redrawn on the timer, not for each of them.
        if not going_on and not whole and (urgency.export or not self._drawn_finished):
            run, whole = ledger.assemble(is_alive), True

        self._desk.on_progress()
        if whole and (outdated := outdated_records(run, ledger)):
            self._append(file, entry)  # Its steps are the reason, so a kill must not lose them.
            entry = withdraw(self._desk, ledger, outdated)
        ready, waiting = ready_calls(run, ledger, set(new), urgency, going_on=going_on, whole=whole)
        if expects_top and not ledger.overflow:  # Their agent, session and twins may still be on the way.
            ready, waiting = [], ready + waiting
        write_records(self._desk, ledger, run, ready, waiting, entry, partial(self._append, file))
        self.has_fresh = bool(waiting and new) and not expects_top
        if self._tree is not None and not expects_top:
            self._tree.show(run, ready)
        if ledger.overflow and self._cut(
            file, run, {call.id for call in waiting}, set(new) if going_on else set()
        ):
            run = ledger.assemble(is_alive) if whole else run
        if whole and (due or (not going_on and self.draw_at is not None)):
            self._draw(run, is_alive, rows, announce=not going_on)
        run.release()
        self.finished = not (going_on or waiting) and self.draw_at is None
        if self.finished:
            self._builder.forget_raw_text()

    def _cut(self, file: LockedFile | None, run: Tree, waiting: set[str], fresh: set[str]) -> bool:
        """Past the limit, a step leaves the tree once its figures are in the totals."""
        ledger = self.ledger
        doomed = (
            {*ledger.overflow} - ledger.open - ledger.unrecorded - waiting - fresh - ledger.parents_of_kept()
        )
        # What a chat holds shows whether it is a call or a wrapper, and so leaves only with it.
        parents = filter(None, (ledger.steps.get(ledger.steps[each].parent_id or "") for each in doomed))
        chats = {parent.id for parent in parents if parent.kind == "chat"} - doomed
        doomed = {step_id for step_id in doomed if ledger.steps[step_id].parent_id not in chats}
        calls = [call for call in run.calls if call.id in doomed]
        if not doomed:
            return False
        entry: Entry = {"cut": [*doomed], "cut_totals": {**totals_of(calls), "cutSteps": len(doomed)}}
        self._append(file, entry)
        ledger.apply(entry)
        return True

    def _draw(self, run: Tree, is_alive: Callable[[str], bool], rows: list[Row], *, announce: bool) -> None:
        ledger, folder, now = self.ledger, self._desk.folder, time.monotonic()
        report = ledger.report(run, is_alive)
        self._desk.on_progress()
        outcome, page = report["data"]["outcome"], None
        if folder is not None and self._journal is not None:
            encoded, wanted = dumps(report), ledger.settings["format"]
            if wanted != "html":
                replace_file(page := folder.run_file(self.id, REPORT), encoded)
            if wanted != "json":
                replace_file(page := folder.run_file(self.id, PAGE), run_page(report, encoded))
            if outcome != "running" or self._row is None or self._row[0] != outcome or now > self._row[1]:
                rows.append(index_row(run, report, wanted, self._journal.offset))
                self._row = (outcome, now + _ROW_SECONDS)
        if announce and self._tree is not None and not self._drawn_finished:
            print_summary(run, page)
        self.draw_at, self._drawn, self._drawn_finished = None, now, announce

    def _next_draw(self) -> float:
        for_size = len(self.ledger.steps) / _STEPS_PER_SECOND
        for_crowd = min(self._desk.count_runs() / _RUNS_PER_SECOND, _MAX_CROWD_SECONDS)
        return self._drawn + max(_CHECKPOINT_SECONDS, for_size, for_crowd)
