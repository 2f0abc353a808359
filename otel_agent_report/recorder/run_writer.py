"""Writing one run: its journal first, then the records, report and index row that follow from it."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cache
from math import inf
from time import monotonic

from .._json import dumps
from .._log import describe, warn_once
from ..limits import IDLE_SECONDS, MAX_STEPS
from ..model.step import LOG, Step
from ..options import Options
from ..render.pages import run_page
from ..render.terminal import LiveTree, print_summary
from ..steps.build import StepBuilder
from ..steps.dialects.base import ParsedSpan
from ..steps.masking.masker import Masker
from ..store.day_files import DayFiles
from ..store.files import LockedFile, replace_file
from ..store.folder import JOURNAL, PAGE, REPORT, Folder
from ..store.index_rows import Row
from ..store.journal import Journal, JournalEntry
from ..tree.assemble import Tree
from ..tree.report import index_row
from .flush_mode import FlushMode
from .record_sync import sync_records
from .reused_ids import split_off_other_run, trace_of
from .run_state import RunState

# The work on a run that is still going is spaced out by its cost.
_ASSEMBLY_SECONDS_A_STEP = 60e-6
_REPORT_SECONDS = 2.5
_REPORT_SECONDS_A_STEP = 0.002
_REPORT_SECONDS_A_RUN = 0.3  # For each run that goes on at the same time.
_MAX_REPORT_SECONDS = 30.0  # However many runs go on.
_ROW_SECONDS = 30.0
_SMALL_RUN_STEPS = 200  # Such a run is cheap enough to write for every export.
_NO_WRITER = "nobody"


@dataclass
class Arrivals:
    """What came for one trace since the last commit."""

    spans: list[ParsedSpan] = field(default_factory=list)
    lost: int = 0


@dataclass
class WriterContext:
    """What all the runs of one writer share."""

    options: Options
    folder: Folder | None
    is_alive: Callable[[str], bool]
    writer: str = ""
    sees_starts: bool = False  # If so, a parent that is unknown now will not come from this process.
    searches_records: bool = False  # Look for each run's records instead of trusting its journal.
    clock: Callable[[], float] = monotonic
    on_progress: Callable[[float], None] = lambda _: None  # With the seconds that the next stage may take.
    is_abandoned: Callable[[str, str], bool] = lambda *_: False  # By trace and span id: it can no longer end.
    count_runs: Callable[[], int] = lambda: 0  # The runs that are going on.
    rows: list[Row] = field(default_factory=list)  # Not yet in the index.

    def __post_init__(self) -> None:
        self.masker = Masker(self.options.redact)
        self.day_files = DayFiles(self.folder) if self.folder else None


class RunWriter:
    def __init__(self, run_id: str, context: WriterContext, journal_path: str | None = None) -> None:
        self.id = run_id
        self.state = RunState(run_id)
        self.changed = False  # Whether this writer has added a step.
        self.failure: OSError | None = None  # Why the last commit wrote the journal but not all the rest.
        self.last_active = now = context.clock()
        self._context = context
        folder, options = context.folder, context.options
        self._journal = Journal(journal_path or folder.run_file(run_id, JOURNAL)) if folder else None
        self._file: LockedFile | None = None
        self._entry: JournalEntry = {}  # Applied to the state, and not yet in the journal.
        self._builder = StepBuilder(options, context.masker, self.state.contents)
        self._terminal = LiveTree(verbose=options.log == "verbose") if options.log else None
        self._must_search = context.searches_records
        self._is_going_on = False
        self._may_have_root = False
        self._awaited: set[str] = set()
        # Records made before the root span arrives would lack its agent and session, and need correcting.
        self._hold_records_until = now + IDLE_SECONDS
        self._assembled_at = -inf
        self._records_due = self._report_due = self._terminal_due = inf
        self._reported_at = now
        self._reported_end = False
        self._row: tuple[str, float] | None = None  # The outcome in the last row, and when it was made.

    @property
    def is_finished(self) -> bool:
        return not self._is_going_on and self._report_due == inf

    def due(self) -> float:
        """When a commit has work to do even if nothing arrives."""
        return min(self._records_due, self._report_due, self._terminal_due, self.last_active + IDLE_SECONDS)

    def mark_stale(self) -> None:
        """Have the next commit write the records and the report, although no step is new."""
        self._report_due = self._context.clock()

    def commit(self, arrivals: Arrivals, mode: FlushMode) -> Arrivals | None:
        """Write *arrivals*, and return those that belong to another run with the same trace id.

        After an exception this object no longer matches the journal, and must be dropped.
        """
        journal, self.failure = self._journal, None
        create = bool(arrivals.spans or arrivals.lost or (journal and journal.offset))
        with journal.lock(create=create) if journal else nullcontext() as self._file:
            self._read_journal()
            spans, others = split_off_other_run(arrivals.spans, self.state.steps)
            self._add(spans, arrivals.lost, mode)
            try:
                if self.state.steps and mode is not FlushMode.JOURNAL:
                    self._write_outputs(mode)
                elif not self.state.steps:
                    self._records_due = self._report_due = inf
            except OSError as error:
                self.failure = error
                self.mark_stale()
            finally:
                self._append({})  # Even after a fault of ours: a later release can rebuild from the steps.
        if self._terminal is not None:
            open_steps = {each: self.state.steps[each] for each in self.state.open if self._is_going_on}
            now = self._context.clock()
            wait = self._terminal.name_long_open(self.id, open_steps, now - self.last_active)
            self._terminal_due = now + wait
        return Arrivals(others) if others else None

    def _read_journal(self) -> None:
        """Take on what other processes have appended."""
        journal, file = self._journal, self._file
        if journal is None or file is None or file.size == journal.offset:
            return
        if file.size > journal.offset:
            self._may_have_root = True
            for entry in journal.new_entries():
                self.state.restore(entry)
        elif file.size:
            raise InterruptedError("the journal was replaced")
        else:  # It was deleted.
            journal.offset = 0
            journal.append(file, self.state.whole_entry())
            self.mark_stale()

    def _add(self, spans: list[ParsedSpan], lost: int, mode: FlushMode) -> None:
        """Add the spans to the state and to the next journal entry, and schedule what they make stale."""
        context, state = self._context, self.state
        steps, unreadable = self._build_steps(spans)
        is_final = mode is FlushMode.FINAL
        if is_final:
            steps += self._interrupt_abandoned_steps()
        entry = state.entry(steps) if steps else {}
        if any(step.kind != LOG for step in steps):
            options = context.options
            settings = {"format": options.format, "content": options.content, "records": options.records}
            if settings != state.settings:
                entry["settings"] = settings
            if not (context.sees_starts or is_final or context.writer in state.waiting):
                entry["waiting"] = {context.writer: True}
        if is_final and context.writer in state.waiting:
            entry["waiting"] = {context.writer: False}
        if lost or unreadable:
            entry["lost"] = lost + unreadable
        state.apply(entry)
        self._entry = entry
        self.changed = self.changed or bool(steps)
        if entry or (is_final and state.open and not context.is_alive(context.writer)):
            self.last_active = context.clock()
            self._schedule(steps)

    def _build_steps(self, spans: list[ParsedSpan]) -> tuple[list[Step], int]:
        """Return the new steps, and how many spans could not become one."""
        state, context, steps, lost = self.state, self._context, [], 0
        for parsed in spans:
            context.on_progress(0)
            if not state.is_new(parsed.span.id, parsed.span.end_ns):
                continue
            if len(state.steps) >= MAX_STEPS and parsed.span.id not in state.steps:
                warn_once("steps", f"a run has over {MAX_STEPS:,} steps; the rest are counted as lost")
                lost += parsed.span.end_ns is not None
                continue
            try:
                step = self._builder.build(parsed)
            except Exception as error:
                cause = describe(error)
                warn_once("unreadable", f"a span could not be read and is counted as lost ({cause})")
                lost += 1
                continue
            if step.end_ns is None:
                step.facts["writer"] = context.writer
            elif step.kind == LOG and (
                step.id in state.logs or not (step.data or step.facts.keys() - {"target"})
            ):
                continue
            if step.parent_id is None or "remote" in step.facts or step.id in self._awaited:
                self._may_have_root = True
            state.add(step)
            steps.append(step)
        return steps, lost

    def _interrupt_abandoned_steps(self) -> list[Step]:
        """An open span that the application has dropped will never end, so it counts as interrupted."""
        state, context = self.state, self._context
        ours = [step_id for step_id, writer in state.open.items() if writer == context.writer]
        trace_id = trace_of(self.id)
        steps = [state.steps[step_id] for step_id in ours if context.is_abandoned(trace_id, step_id)]
        for step in steps:
            step.facts = {**step.facts, "writer": _NO_WRITER}
            state.add(step)
        return steps

    def _schedule(self, steps: list[Step]) -> None:
        size = len(self.state.steps)
        if self._report_due == inf:
            self._report_due = self._reported_at + max(_REPORT_SECONDS, size * _REPORT_SECONDS_A_STEP)
        for_crowd = min(self._context.count_runs() * _REPORT_SECONDS_A_RUN, _MAX_REPORT_SECONDS)
        self._report_due = max(self._report_due, self._reported_at + for_crowd)
        if self.state.waiting and not self._may_have_root:
            self._records_due = max(self._hold_records_until, self._next_assembly())
        elif self._terminal or not self.state.open or any(_may_change_records(step) for step in steps):
            self._records_due = self._next_assembly()

    def _next_assembly(self) -> float:
        size = len(self.state.steps)
        return self._assembled_at + (size * _ASSEMBLY_SECONDS_A_STEP if size > _SMALL_RUN_STEPS else 0)

    def _write_outputs(self, mode: FlushMode) -> None:
        context, state, now = self._context, self.state, self._context.clock()
        writers = state.writers()
        # Cached, because checking another process opens its lock file.
        is_alive = cache(context.is_alive) if writers - {context.writer} else context.is_alive
        is_running = any(map(is_alive, {*state.open.values()}))
        is_small = len(state.steps) <= _SMALL_RUN_STEPS
        may_have_ended = self._may_have_root and not is_running
        wants_report = self._report_due < inf and (
            mode >= FlushMode.FLUSH
            or now >= self._report_due
            or (mode is FlushMode.EXPORT and (is_small or may_have_ended or self._row is None))
        )
        if not (
            wants_report or now >= self._records_due or (mode >= FlushMode.FLUSH and self._records_due < inf)
        ):
            self._is_going_on = any(map(is_alive, writers))
            return
        if not is_small:
            self._append({})  # The steps must not wait for a long assembly.

        context.on_progress(len(state.steps) * _ASSEMBLY_SECONDS_A_STEP)
        tree = state.assemble(is_alive)
        self._assembled_at, self._awaited, self._may_have_root = now, tree.awaited, not tree.awaited
        if not tree.awaited and context.writer in state.waiting:
            state.waiting.discard(context.writer)
            self._entry["waiting"] = {context.writer: False}
        expects_root = bool(tree.awaited) and any(map(is_alive, state.waiting))
        self._is_going_on = is_running or expects_root
        wants_report = wants_report or (self._report_due < inf and not self._is_going_on)
        try:
            if expects_root and mode < FlushMode.FLUSH and now < self._hold_records_until:
                self._records_due = self._hold_records_until
            else:
                self._write_records(tree, correct=wants_report or expects_root)
        finally:  # A run's own files may be writable when the shared day files are not.
            if wants_report:
                self._write_report(tree, is_alive)
        tree.release()
        context.on_progress(0)
        if self.is_finished:
            self._builder.forget_raw_text()

    def _write_records(self, tree: Tree, *, correct: bool) -> None:
        if self._terminal is not None:
            self._terminal.show(tree)
        if self._must_search:
            self._must_search = self.state.places_known = False
        if self._context.day_files and self.state.settings.get("records"):
            sync_records(self._context.day_files, self.state, tree, self._append, correct=correct)
        self._records_due = inf

    def _write_report(self, tree: Tree, is_alive: Callable[[str], bool]) -> None:
        self._append({})
        context, now = self._context, self._context.clock()
        report = self.state.report(tree, is_alive)
        outcome, path = report["data"]["outcome"], None
        if context.folder is not None and self._journal is not None:
            encoded, files = dumps(report), self.state.settings["format"]
            if files != "html":
                replace_file(path := context.folder.run_file(self.id, REPORT), encoded)
            if files != "json":
                replace_file(path := context.folder.run_file(self.id, PAGE), run_page(report, encoded))
            last_outcome, last_time = self._row or ("", -inf)
            if outcome != "running" or last_outcome != outcome or now > last_time + _ROW_SECONDS:
                context.rows.append(index_row(report, files, self._journal.offset))
                self._row = (outcome, now)
        if self._terminal is not None and not (self._is_going_on or self._reported_end):
            print_summary(tree, path)
        self._report_due, self._reported_at, self._reported_end = inf, now, not self._is_going_on

    def _append(self, more: JournalEntry) -> None:
        """Append the pending entry to the journal, with *more* in the same write."""
        if (entry := self._entry | more) and self._journal is not None and self._file is not None:
            self._journal.append(self._file, entry)
        self._entry = {}
        if more:
            self.state.apply(more)


def _may_change_records(step: Step) -> bool:
    """Whether a record may be due. Other changes to the records wait for the next report."""
    return step.end_ns is not None and (step.kind in ("chat", "tool", "step") or "usage" in step.facts)
