"""Writing one run: its journal at each commit, and its outputs (records, report, page and row) together."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import filterfalse
from math import inf
from time import monotonic

from msgspec import Struct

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
from ..store.files import LockedFile, replace_file, require_room
from ..store.folder import JOURNAL, PAGE, REPORT, Folder
from ..store.index_rows import Row
from ..store.journal import Journal, JournalEntry
from ..store.writer_lock import last_alive_ns
from ..tree.report import Report, index_row
from .flush_mode import FlushMode
from .record_sync import sync_records
from .reused_ids import split_off_other_run, trace_of
from .run_state import RunState

# While a run goes on, its outputs are written on a timer that is spaced out by their cost.
_WAIT_SECONDS = 2.5
_WAIT_SECONDS_PER_STEP = 0.002
_WAIT_SECONDS_PER_RUN = 0.3  # For each run that goes on at the same time,
_MAX_WAIT_SECONDS_FOR_RUNS = 30.0  # up to this.
_WRITE_SECONDS_PER_STEP = 60e-6
_SMALL_RUN_STEPS = 200  # Such a run is cheap enough to write at any time.
_NO_WRITER = "nobody"
_FILES = {"json": [REPORT], "html": [PAGE], "both": [REPORT, PAGE]}


class Arrivals(Struct, gc=False):
    """What came for one trace since the last commit."""

    spans: list[ParsedSpan] = []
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
        self.settings = {name: getattr(self.options, name) for name in ("format", "content", "records")}
        self.day_files = DayFiles(self.folder) if self.folder else None

    def finish(self) -> list[Row]:
        """End a round of commits, and return the rows that the index lacks."""
        if self.day_files is not None:
            self.day_files.finish()
        return self.rows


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
        self._builder = StepBuilder(options, context.masker, self.state.contents)
        self._terminal = LiveTree(verbose=options.log == "verbose") if options.log else None
        if context.searches_records and context.day_files:
            context.day_files.unsure_runs.add(run_id)
        self._awaited: set[str] = set()  # The missing spans around the run, when it was last assembled.
        self._may_have_root = False
        self._began_at = self._written_at = now
        self._running_row_at = -inf
        self._crowd = 0  # The most runs that went on at once since the last write.
        self._has_written = self._printed_end = False
        self._outputs_due = self._terminal_due = inf

    @property
    def is_finished(self) -> bool:
        return self._outputs_due == inf and not (self._is_running() or self._expects_root())

    def due(self) -> float:
        """When a commit has work to do even if nothing arrives."""
        return min(self._outputs_due, self._terminal_due, self.last_active + IDLE_SECONDS)

    def mark_stale(self) -> None:
        """Have the next commit write the outputs, although no step is new."""
        self._outputs_due = self._context.clock()

    def commit(self, arrivals: Arrivals, mode: FlushMode) -> Arrivals | None:
        """Write *arrivals*, and return those that belong to another run with the same trace id.

        After an exception this object no longer matches the journal, and must be dropped.
        """
        journal, state, self.failure = self._journal, self.state, None
        create = bool(arrivals.spans or arrivals.lost or (journal and journal.offset))
        with journal.lock(create=create) if journal else nullcontext() as self._file:
            self._read_journal()
            spans, others = split_off_other_run(arrivals.spans, state.steps)
            self._add(spans, arrivals.lost, mode)
            if not state.steps:
                self._outputs_due = inf
            elif self._wants_outputs(mode):
                try:
                    self._write_outputs(mode)
                except OSError as error:
                    self.failure = error
                    self.mark_stale()
        if self._terminal is not None:
            open_steps = {each: state.steps[each] for each in state.open} if self._is_running() else {}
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
        """Add the spans to the journal, and set the timer."""
        context, state = self._context, self.state
        steps, unreadable = self._build_steps(spans)
        is_final = mode is FlushMode.FINAL
        if is_final:
            steps += self._interrupt_abandoned_steps()
        entry = state.entry(steps) if steps else {}
        if any(step.kind != LOG for step in steps):
            if context.settings != state.settings:
                entry["settings"] = context.settings
            if not (context.sees_starts or is_final or context.writer in state.waiting):
                entry["waiting"] = {context.writer: True}
        if is_final and context.writer in state.waiting:
            entry["waiting"] = {context.writer: False}
        if lost or unreadable:
            entry["lost"] = lost + unreadable
        if entry:
            self._append(entry)
        self.changed = self.changed or bool(steps)
        if entry or (is_final and state.open and not context.is_alive(context.writer)):
            self.last_active = context.clock()
            self._outputs_due = self._next_write()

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

    def _is_running(self) -> bool:
        return any(map(self._context.is_alive, {*self.state.open.values()}))

    def _expects_root(self) -> bool:
        return bool(self._awaited) and any(map(self._context.is_alive, self.state.waiting))

    def _may_have_ended(self) -> bool:
        return (self._may_have_root or not self.state.waiting) and not self._is_running()

    def _next_write(self) -> float:
        size = len(self.state.steps)
        if self._terminal or self._may_have_ended():  # At once, unless a large run ends again and again.
            is_cheap = size <= _SMALL_RUN_STEPS or not self._has_written
            return self._written_at + (0 if is_cheap else size * _WRITE_SECONDS_PER_STEP)
        self._crowd = max(self._crowd, self._context.count_runs())
        for_runs = min(self._crowd * _WAIT_SECONDS_PER_RUN, _MAX_WAIT_SECONDS_FOR_RUNS)
        return self._written_at + max(_WAIT_SECONDS, size * _WAIT_SECONDS_PER_STEP, for_runs)

    def _wants_outputs(self, mode: FlushMode) -> bool:
        if self._outputs_due == inf or mode is FlushMode.JOURNAL:
            return False
        if mode is FlushMode.EXPORT and (
            len(self.state.steps) <= _SMALL_RUN_STEPS or not self._has_written or self._may_have_ended()
        ):
            return True
        return mode >= FlushMode.FLUSH or self._context.clock() >= self._outputs_due

    def _write_outputs(self, mode: FlushMode) -> None:
        context, state, now = self._context, self.state, self._context.clock()
        context.on_progress(len(state.steps) * _WRITE_SECONDS_PER_STEP)
        # Once for each writer: checking another process opens its lock file.
        is_alive = {*filter(context.is_alive, state.writers())}.__contains__
        for dead in filterfalse(is_alive, {*state.open.values()}):
            if context.folder and (alive_ns := last_alive_ns(context.folder, dead)) > state.alive_ns:
                self._append({"alive": alive_ns})
        tree = state.assemble(is_alive)
        self._awaited, self._may_have_root = tree.awaited, not tree.awaited
        if not tree.awaited and context.writer in state.waiting:
            self._append({"waiting": {context.writer: False}})
        # Records made before the root span arrives would lack its agent and session, and need correcting.
        held_until = self._began_at + IDLE_SECONDS
        holds_records = mode < FlushMode.FLUSH and now < held_until and self._expects_root()
        try:
            if not holds_records:
                if self._terminal is not None:
                    self._terminal.show(tree)
                if context.day_files and state.settings.get("records"):
                    sync_records(context.day_files, state, tree, self._append)
        finally:  # A run's own files may be writable when the shared day files are not.
            path = self._write_report(state.report(tree, is_alive), mode)
        self._outputs_due = held_until if holds_records else inf
        self._written_at, self._has_written, self._crowd = now, True, 0
        if is_finished := self.is_finished:
            self._builder.forget_raw_text()
            if self._terminal is not None and not self._printed_end:
                print_summary(tree, path)
        self._printed_end = is_finished
        tree.release()
        context.on_progress(0)

    def _write_report(self, report: Report, mode: FlushMode) -> str | None:
        """Write the report and the page, queue the row, and return the file to open."""
        folder, files, path = self._context.folder, self.state.settings["format"], None
        if folder is not None and self._journal is not None:
            encoded = dumps(report)
            for name in _FILES[files]:
                data = encoded if name == REPORT else run_page(report, encoded)
                require_room(folder.path, len(data))
                replace_file(path := folder.run_file(self.id, name), data)
            # An exporter may be called for each span, and the index has to keep every row.
            is_running, now = report["data"]["outcome"] == "running", self._context.clock()
            if not is_running or mode >= FlushMode.FLUSH or now >= self._running_row_at + _WAIT_SECONDS:
                self._context.rows.append(index_row(report, files, self._journal.offset))
                self._running_row_at = now if is_running else -inf
        return path

    def _append(self, entry: JournalEntry) -> None:
        if self._journal is not None and self._file is not None:
            self._journal.append(self._file, entry)
        self.state.apply(entry)
