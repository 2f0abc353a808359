"""One run in memory: what its journal says, and the entries that would add to it."""

from collections.abc import Callable, Iterable
from itertools import islice
from operator import attrgetter
from typing import Any

from .._json import Encoded
from ..limits import MAX_STEPS
from ..model.contents import Contents
from ..model.step import LOG, Step
from ..store.journal import Entry
from ..tree.assemble import Tree, assemble
from ..tree.records import ToolHistory
from ..tree.report import Report, make_report
from ..tree.totals import Totals, add_totals
from .orphans import Orphans
from .window import Window

_fields = attrgetter(*Step.__slots__)
_CALLS = ("chat", "tool")
_BYTES_LIKE_A_STEP = 100  # Of content, which is held in several forms.


class RunState:
    def __init__(self, run_id: str) -> None:
        self.id = run_id
        self.settings: dict[str, Any] = {}
        self.contents = Contents()
        self.steps: dict[str, Step] = {}
        self.logs: dict[str, Step] = {}
        self.open: set[str] = set()
        self._writer = ""  # Of the latest entry.
        self.unsettled: set[str] = set()  # Writers that may yet bring the ancestors of their steps.
        self.lost = 0
        self.recorded: set[str] = set()
        self.figures: dict[str, list[Any]] = {}  # What the record of each model call says.
        self.covered: set[str] = set()
        self.unrecorded: set[str] = set()
        self.unconfirmed: list[str] = []  # Their records may or may not have been written.
        self.history = ToolHistory()
        self.cut: set[str] = set()
        self.cut_totals: Totals = {}
        self.overflow: list[str] = []  # Steps that came past the limit and are yet to be cut.
        self._wanted: set[str | None] = set()
        self._above_cut_calls: set[str | None] = set()
        # Ids as they came, which these two read only when asked: a run that comes all at once never asks.
        self._arrivals: list[str] = []
        self._window = Window(self.steps, self._arrivals)
        self._orphans = Orphans(self.steps, self._arrivals, self.cut)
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
        self._arrivals.append(step_id)
        if step.end_ns is None:
            self.open.add(step_id)
            return
        self.open.discard(step_id)
        if step.kind in _CALLS and step_id not in self.recorded and step_id not in self.covered:
            self.unrecorded.add(step_id)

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
            "writer": self._writer,
            "settled": self._writer not in self.unsettled,
            "lost": self.lost,
            "recording": self.unconfirmed,
            "figures": self.figures,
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
        self._writer = entry.get("writer", self._writer)
        if entry.get("settled"):
            self.unsettled.discard(self._writer)
        elif "settled" in entry:
            self.unsettled.add(self._writer)
        self.lost += entry.get("lost", 0)
        if "recording" in entry:
            self.unconfirmed = entry["recording"]
            self.figures.update(entry.get("figures", ()))
        if "recorded" in entry:
            self.unconfirmed = []
            self.recorded.update(entry["recorded"])
            self.unrecorded.difference_update(entry["recorded"])
        if "withdrawn" in entry:
            self.recorded.difference_update(entry["withdrawn"])
            self.covered.difference_update(entry["withdrawn"])
            steps = filter(None, map(self.steps.get, entry["withdrawn"]))
            self.unrecorded.update(step.id for step in steps if step.kind in _CALLS)
        if "covered" in entry:
            self.covered.update(entry["covered"])
            self.unrecorded.difference_update(entry["covered"])
        if "cut" in entry:
            add_totals(self.cut_totals, entry["cut_totals"])
            self._drop(entry["cut"])

    def _drop(self, step_ids: list[str]) -> None:
        steps, above = list(filter(None, map(self.steps.get, step_ids))), self._above_cut_calls
        for step in steps:
            is_counted = step.kind == "chat" or "usage" in step.facts or step.id in above
            below: Step | None = step if is_counted else None
            while below is not None and below.parent_id not in above:
                above.add(below.parent_id)
                below = self.steps.get(below.parent_id or "")
        for step in steps:
            del self.steps[step.id]
            self.figures.pop(step.id, None)
            self._window.forget(step)
        self.cut.update(step_ids)
        for ids in (self.recorded, self.covered, self.unrecorded, above):
            ids.difference_update(step_ids)
        self.overflow = [step_id for step_id in self.overflow if step_id in self.steps]

    def awaits_top(self, run: Tree) -> bool:
        """Whether the spans around those that have come may still be open."""
        return bool(self.unsettled) and (not run.has_top or self._orphans.await_a_parent())

    def parents_of_kept(self) -> set[str | None]:
        """The ancestors of the steps within the limit, which must stay however late they end."""
        if not self._wanted:
            self._wanted = {step.parent_id for step in islice(self.steps.values(), MAX_STEPS)}
        for step_id in self.overflow:  # Children end first, so one pass climbs a whole chain.
            if step_id in self._wanted or self.steps[step_id].parent_id is None:
                self._wanted.update((step_id, self.steps[step_id].parent_id))
        return self._wanted

    def assemble(self, is_alive: Callable[[str], bool]) -> Tree:
        return self._assemble(self.steps.values(), list(self.logs.values()), is_alive)

    def assemble_recent(self, also: Iterable[str], is_alive: Callable[[str], bool]) -> Tree:
        """The same pass over what is new and what it can depend on, so that a long run costs no more."""
        # Records wait for the top span, which an exporter sends last: until then, that is every call.
        recordable = self.overflow or not (self.unsettled and self._orphans.await_a_parent())
        window = self._window.around(
            self.unrecorded if recordable else (), self.open, (*self.overflow, *also)
        )
        logs = [log for log in self.logs.values() if log.parent_id in window and "message" not in log.facts]
        return self._assemble(window.values(), logs, is_alive)

    def _assemble(self, steps: Iterable[Step], logs: list[Step], is_alive: Callable[[str], bool]) -> Tree:
        return assemble(self.id, steps, logs, self.contents, is_alive, self.recorded, self._above_cut_calls)

    def report(self, run: Tree, is_alive: Callable[[str], bool]) -> Report:
        unfinished = None
        if self.awaits_top(run):
            unfinished = "running" if any(map(is_alive, self.unsettled)) else "interrupted"
        content = self.settings.get("content", True)
        return make_report(run, content=content, unfinished=unfinished, lost=self.lost, cut=self.cut_totals)
