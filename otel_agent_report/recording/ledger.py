"""One run in memory: what its journal says, and the entries that would add to it."""

from collections.abc import Callable, Iterable
from itertools import islice
from operator import attrgetter
from typing import Any

from ..model.contents import Contents
from ..model.jsonio import Encoded
from ..model.limits import MAX_STEPS
from ..model.step import LOG, Step
from ..run.assemble import Run, assemble
from ..run.records import ToolHistory
from ..run.report import Report, make_report
from ..run.totals import Totals, add_totals
from ..store.journal import Entry
from .window import Window

_fields = attrgetter(*Step.__slots__)
_BYTES_LIKE_A_STEP = 100  # Of content, which is held in several forms.


class Ledger:
    def __init__(self, run_id: str) -> None:
        self.id = run_id
        self.settings: dict[str, Any] = {}
        self.contents = Contents()
        self.steps: dict[str, Step] = {}
        self.logs: dict[str, Step] = {}
        self.open: set[str] = set()
        self.writer = ""
        self.settled = False
        self.lost = 0
        self.recorded: set[str] = set()
        self.recorded_agents: set[str] = set()
        self.covered: set[str] = set()
        self.unrecorded: set[str] = set()
        self.unconfirmed: list[str] = []  # Their records may or may not have been written.
        self.history = ToolHistory()
        self.cut: set[str] = set()
        self.cut_totals: Totals = {}
        self.overflow: list[str] = []  # Steps that came past the limit and are yet to be cut.
        self._wanted: set[str | None] = set()
        self._window = Window(self.steps)
        self._may_have_top = False
        self._has_agent_usage = False
        self._saved = (0, 0)  # How many of the contents' values and prompts the journal has.

    @property
    def weight(self) -> int:
        """Roughly its memory, in steps."""
        return len(self.steps) + len(self.logs) + self.contents.total_size // _BYTES_LIKE_A_STEP

    def is_news(self, step_id: str, end_ns: int | None) -> bool:
        """A repeat of an ended step, or its start arriving late, changes nothing."""
        if (known := self.steps.get(step_id)) is None:
            return step_id not in self.cut
        # A forked child that exits ends its copies of the parent's spans; the real ends come later.
        return known.end_ns is None or (end_ns or 0) > known.end_ns + 1_000_000

    def add(self, step: Step) -> None:
        if step.kind == LOG:
            self.logs[step.id] = step
            return
        step_id = step.id
        if len(self.steps) >= MAX_STEPS and step_id not in self.steps:
            self.overflow.append(step_id)
        self.steps[step_id] = step
        self._window.arrived.append(step)
        if step.end_ns is None:
            self.open.add(step_id)
        elif self.open:
            self.open.discard(step_id)
        if step.kind == "chat" or step.kind == "tool":
            if step.end_ns is not None and step_id not in self.recorded and step_id not in self.covered:
                self.unrecorded.add(step_id)
        elif "usage" in step.facts:
            self._has_agent_usage = True
        if step.parent_id is None or "remote" in step.facts:
            self._may_have_top = True

    def entry(self, steps: Iterable[Step]) -> Entry:
        """An entry with *steps*, and the content that the journal does not have yet."""
        values, prompts = self._saved
        self._saved = (len(self.contents.values), len(self.contents.stored_prompts))
        return {
            "values": list(map(Encoded, self.contents.encoded[values:])),
            "prompts": self.contents.stored_prompts[prompts:],
            "steps": list(map(_fields, steps)),
        }

    def whole_entry(self) -> Entry:
        """Everything, for a journal that was deleted while the run went on."""
        self._saved = (0, 0)
        self.unconfirmed = [*self.recorded]
        self.forget_records()
        return {
            **self.entry([*self.steps.values(), *self.logs.values()]),
            "settings": self.settings,
            "writer": self.writer,
            "settled": self.settled,
            "lost": self.lost,
            "recording": self.unconfirmed,
            "cut": [*self.cut],
            "cut_totals": self.cut_totals,
        }

    def forget_records(self) -> None:
        self.unrecorded |= self.recorded | self.covered
        self.recorded, self.covered, self.history = set(), set(), ToolHistory()

    def replay(self, entry: Entry) -> None:
        self.contents.restore(entry.get("values", []), entry.get("prompts", []))
        self._saved = (len(self.contents.values), len(self.contents.stored_prompts))
        for fields in entry.get("steps", ()):
            self.add(Step(*fields))
        for step_id in entry.get("recorded", ()):
            if (step := self.steps.get(step_id)) is not None and step.kind == "tool":
                self.history.note(step_id, step.name, step.facts, {})
        self.apply(entry)

    def apply(self, entry: Entry) -> None:
        """Take on what an entry says besides its steps."""
        self.settings = entry.get("settings", self.settings)
        self.writer = entry.get("writer", self.writer)
        self.settled = entry.get("settled", self.settled)
        self.lost += entry.get("lost", 0)
        if "recording" in entry:
            self.unconfirmed = entry["recording"]
        if "recorded" in entry:
            self.unconfirmed = []
            self.recorded.update(entry["recorded"])
            self.unrecorded.difference_update(entry["recorded"])
            if self._has_agent_usage:
                steps = filter(None, map(self.steps.get, entry["recorded"]))
                self.recorded_agents.update(step.id for step in steps if step.kind == "agent")
        if "withdrawn" in entry:
            self.recorded_agents.difference_update(entry["withdrawn"])
        if "covered" in entry:
            self.covered.update(entry["covered"])
            self.unrecorded.difference_update(entry["covered"])
        if "cut" in entry:
            self.cut.update(entry["cut"])
            for step_ids in (self.recorded, self.covered, self.unrecorded):
                step_ids.difference_update(entry["cut"])
            add_totals(self.cut_totals, entry["cut_totals"])
            for step_id in entry["cut"]:
                if (step := self.steps.pop(step_id, None)) is not None:
                    self._window.forget(step)
            self.overflow = [step_id for step_id in self.overflow if step_id in self.steps]

    def parents_of_kept(self) -> set[str | None]:
        """The ancestors of the steps within the limit, which must stay however late they end."""
        if not self._wanted:
            self._wanted = {step.parent_id for step in islice(self.steps.values(), MAX_STEPS)}
        for step_id in self.overflow:  # Children end first, so one pass climbs a whole chain.
            if step_id in self._wanted or self.steps[step_id].parent_id is None:
                self._wanted.update((step_id, self.steps[step_id].parent_id))
        return self._wanted

    def assemble(self, is_alive: Callable[[str], bool]) -> Run:
        return assemble(
            self.id, self.steps.values(), list(self.logs.values()), self.contents, is_alive, self.recorded
        )

    def assemble_recent(self, also: Iterable[str], is_alive: Callable[[str], bool]) -> Run:
        """The same pass over what is new and what it can depend on, so that a long run costs no more."""
        # Records wait for the top span, which an exporter sends last: until then, that is every call.
        recordable = self._may_have_top or self.settled or self.overflow
        window = self._window.around(
            self.unrecorded if recordable else (), self.open, (*self.overflow, *also)
        )
        logs = [log for log in self.logs.values() if log.parent_id in window and "message" not in log.facts]
        return assemble(self.id, window.values(), logs, self.contents, is_alive, self.recorded)

    def report(self, run: Run, is_alive: Callable[[str], bool]) -> Report:
        unfinished = None
        if not (run.has_top or self.settled):
            unfinished = "running" if is_alive(self.writer) else "interrupted"
        content = self.settings.get("content", True)
        return make_report(run, content=content, unfinished=unfinished, lost=self.lost, cut=self.cut_totals)
