"""One run in memory: what its journal says."""

from collections.abc import Callable, Iterable
from itertools import chain
from operator import itemgetter
from typing import Any

from msgspec.structs import astuple

from .._json import Encoded
from ..model.contents import Contents
from ..model.step import LOG, Step
from ..model_names import Model
from ..package_prices import Rates
from ..prices import PriceTable
from ..steps.pricing import host_in
from ..store.day_files import Place
from ..store.journal import JournalEntry
from ..tree.assemble import Tree, assemble
from ..tree.report import Report, make_report

# A model, requested model, provider, host and start time. Stored rates hold for the steps whose key starts
# with theirs: a user's row has no time, and an earlier release's no host.
_PriceKey = tuple[Any, ...]
_CONTENT_BYTES_PER_STEP = 100  # Content is held in several forms, so this much weighs as much as a step.


def _model_of(step: Step) -> Model:
    if step.kind == "tool":  # Its attributes land in its data, and may have the same names.
        return Model(None)
    provider = step.data.get("provider")
    host = step.facts.get("host") or host_in(step.attributes or {}, provider)  # Older steps have no `host`.
    return Model.of(step.data.get("model"), step.facts.get("request_model"), provider, host)


class RunState:
    def __init__(self, run_id: str) -> None:
        self.id = run_id
        self.settings: dict[str, Any] = {}
        self.contents = Contents()
        self.steps: dict[str, Step] = {}
        self.logs: dict[str, Step] = {}
        self.open: dict[str, str] = {}  # The writer of each open step.
        self.waiting: set[str] = set()  # The writers that still expect the root span.
        self.lost = self.alive_ns = 0
        # They replace the rates that the steps were recorded with. Each has its rank: the latest holds.
        self._rates: dict[_PriceKey, tuple[int, Rates]] = {}
        self.places: dict[str, Place] = {}  # Where each step's record was written.
        self.places_known = True  # If not, the day files must be searched.
        self._saved = (0, 0)  # How many of the contents' values and prompts the journal has.

    @property
    def weight(self) -> int:
        """Roughly its memory, in steps."""
        return len(self.steps) + len(self.logs) + self.contents.total_size // _CONTENT_BYTES_PER_STEP

    def writers(self) -> set[str]:
        """The writers whose death would change the run's outcome."""
        return {*self.open.values(), *self.waiting}

    def is_new(self, step_id: str, end_ns: int | None) -> bool:
        """False for a repeat of an ended step, or for its start arriving late."""
        known = self.steps.get(step_id)
        # A forked child that exits ends its copies of the parent's spans; the real ends come later.
        return known is None or known.end_ns is None or (end_ns or 0) > known.end_ns + 1_000_000

    def add(self, step: Step) -> None:
        if self._rates:
            self._price(step)
        if step.kind == LOG:
            self.logs[step.id] = step
            return
        self.steps[step.id] = step
        if step.end_ns is None:
            self.open[step.id] = step.facts.get("writer", "")
        else:
            self.open.pop(step.id, None)

    def entry(self, steps: Iterable[Step]) -> JournalEntry:
        """A journal entry with *steps*, and the content that the journal does not have yet."""
        values, prompts = self._saved
        self._saved = (len(self.contents.values), len(self.contents.stored_prompts))
        return {
            "values": list(map(Encoded, self.contents.encoded[values:])),
            "prompts": self.contents.stored_prompts[prompts:],
            "steps": list(map(astuple, steps)),
        }

    def whole_entry(self) -> JournalEntry:
        """An entry with everything, for a journal that was deleted while the run went on."""
        self._saved, self.places, self.places_known = (0, 0), {}, False
        entry = self.entry([*self.steps.values(), *self.logs.values()])
        waiting = dict.fromkeys(self.waiting, True)
        return {**entry, "settings": self.settings, "waiting": waiting, "lost": self.lost}

    def restore(self, entry: JournalEntry) -> None:
        """Apply an entry that was read from the journal."""
        self.contents.restore(entry.get("values", []), entry.get("prompts", []))
        self._saved = (len(self.contents.values), len(self.contents.stored_prompts))
        for fields in entry.get("steps", ()):
            self.add(Step(*fields))
        self.apply(entry)
        if "written" in entry or "recording" in entry:
            self.places_known = "written" in entry

    def apply(self, entry: JournalEntry) -> None:
        """Apply what an entry says besides its steps and content."""
        self.settings = entry.get("settings", self.settings)
        self.lost += entry.get("lost", 0)
        self.alive_ns = entry.get("alive", self.alive_ns)
        if "prices" in entry:
            rank = 1 + max((rank for rank, _ in self._rates.values()), default=0)
            self._rates |= {tuple(key): (rank, rates) for *key, rates in entry["prices"]}
            for step in chain(self.steps.values(), self.logs.values()):
                self._price(step)
        for writer, waits in entry.get("waiting", {}).items():
            (self.waiting.add if waits else self.waiting.discard)(writer)
        for step_id, place in entry.get("written", {}).items():
            if place is None:
                self.places.pop(step_id, None)
            else:
                self.places[step_id] = tuple(place)

    def _price(self, step: Step) -> None:
        key = (*(model := _model_of(step)), step.start_ns)
        if found := [self._rates[key[:size]] for size in (3, 4, 5) if key[:size] in self._rates]:
            step.facts["price"] = max(found, key=itemgetter(0))[1]
            if model.host:
                step.facts["host"] = model.host

    def prices_entry(self, table: PriceTable) -> JournalEntry:
        """An entry with the rates of *table* that would change a step's; empty if none would."""
        changed: dict[_PriceKey, Rates] = {}
        for step in chain(self.steps.values(), self.logs.values()):
            model = _model_of(step)
            if (rates := table.rates(model, step.start_ns)) and rates != step.facts.get("price"):
                changed[(*model, step.start_ns) if "source" in rates else model] = rates
        return {"prices": [[*key, rates] for key, rates in changed.items()]} if changed else {}

    def assemble(self, is_alive: Callable[[str], bool]) -> Tree:
        return assemble(self.id, self.steps.values(), list(self.logs.values()), self.contents, is_alive)

    def report(self, tree: Tree, is_alive: Callable[[str], bool]) -> Report:
        expects_root = any(map(is_alive, self.waiting))
        content = self.settings.get("content", True)
        return make_report(
            tree, content=content, expects_root=expects_root, lost=self.lost, alive_ns=self.alive_ns
        )
