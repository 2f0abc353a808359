"""The figures that `check` judges, each traceable to its runs, and the form of a verdict."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from ..._format import dollars, plural
from ..findings.evidence import MAX_EXAMPLES
from ..records.batch import RecordBatch
from ..records.fields import Entry
from ..records.parse import EMBEDDING_CALL, MODEL_CALL
from ..records.selection import Selection
from ..records.source import Source
from ..stats.tally import OVERVIEW_FIELDS, Key, Tally

Verdict = dict[str, Any]
Blame = Mapping[str, float]  # Each run's share in a failure, by run key.


class SpendingKind(NamedTuple):
    field: str
    title: str
    show: Callable[[float], str]
    stated_by: tuple[str, ...]  # The types of call that should have the figure.
    if_lacking: str


SPENDING = {
    "cost": SpendingKind(
        "cost_usd",
        "estimated cost",
        dollars,
        (MODEL_CALL, EMBEDDING_CALL),
        "no cost; give --prices (see the `prices` command)",
    ),
    "tokens": SpendingKind("tokens", "tokens", "{:,.0f}".format, (MODEL_CALL,), "no token counts"),
}


class SpendingByRun:
    """One kind of spending, by run key."""

    def __init__(self, name: str) -> None:
        self.kind = SPENDING[name]
        self.amounts: defaultdict[str, float] = defaultdict(int)
        self.lacking: Counter[str] = Counter()  # Calls that should have the figure and do not.

    def add(self, batch: RecordBatch) -> None:
        columns = map(batch.column, (self.kind.field, "type", "tokens", "error"))
        for run, amount, kind, tokens, error in zip(batch.runs(), *columns, strict=True):
            if amount is not None:
                self.amounts[run] += amount
            elif kind in self.kind.stated_by and (tokens is not None or error is None):
                self.lacking[run] += 1  # A refused request, with an error and no usage, is not billed.


class Sample:
    """The selected calls of a source, and their runs. The calls of judges count only in `judging`."""

    def __init__(self, source: Source, selection: Selection) -> None:
        self.source, self.selection = source, selection
        self.rows = source.rows  # Read first: if a row says that its run has ended, the records are complete.
        self.tally = Tally(OVERVIEW_FIELDS)
        self.run_ids: dict[str, str | None] = {}  # By run key.
        self.spent = {name: SpendingByRun(name) for name in SPENDING}
        self.judging = {name: SpendingByRun(name) for name in SPENDING}
        self._slowest: defaultdict[Key, dict[str, float]] = defaultdict(dict)
        self._errors: defaultdict[Key, Counter[str]] = defaultdict(Counter)

    @cached_property
    def runs(self) -> list[Entry]:
        """The entries of the selected runs that a report folder knows."""
        known = filter(None, map(self.source.runs.get, self.run_ids))
        return [*known, *self.source.runs_without_calls(self.selection)]

    @property
    def has_unknown_runs(self) -> bool:
        return not self.run_ids.keys() <= {*self.rows, *self.source.run_ids}

    def add(self, batch: RecordBatch) -> None:
        self.run_ids.update(zip(batch.runs(), batch.column("prompt_id"), strict=True))
        own, judging = batch.split_judging()
        for name in SPENDING:
            self.spent[name].add(own)
            self.judging[name].add(judging)
        self.tally.add(own)
        keys = zip(*map(own.column, OVERVIEW_FIELDS), strict=True)
        for run, key, ms, error in zip(
            own.runs(), keys, *map(own.column, ("duration_ms", "error")), strict=True
        ):
            if ms is not None and ms > self._slowest[key].get(run, -1):
                self._slowest[key][run] = ms
            if error is not None:
                self._errors[key][run] += 1

    def scores(self, name: str) -> dict[str, float]:
        """A score by run id, for the runs where it is a number or a boolean."""
        values = ((run["prompt_id"], run.get("scores", {}).get(name)) for run in self.runs)
        return {run_id: value for run_id, value in values if isinstance(value, int | float)}

    def slower_than(self, ms: float, prefix: Key) -> Blame:
        blame: dict[str, float] = {}
        for key in self._under(prefix, self._slowest):
            runs = self._slowest[key]
            blame |= {run: took for run, took in runs.items() if took > max(ms, blame.get(run, 0))}
        return blame

    def failing(self, prefix: Key) -> Blame:
        return sum(map(self._errors.__getitem__, self._under(prefix, self._errors)), Counter())

    def _under(self, prefix: Key, keys: Iterable[Key]) -> list[Key]:
        names = self.tally.dated_names()
        return [key for key in keys if (*key[:-1], names.get(key[-1], key[-1]))[: len(prefix)] == prefix]

    def verdict(
        self, name: str, status: str, message: str, blame: Blame | None = None, **figures: Any
    ) -> Verdict:
        weights = {} if blame is None or status == "passed" else blame
        at_fault = sorted(filter(weights.get, weights), key=lambda run: (-weights[run], run))
        runs = [self.run_ids.get(run, run) for run in at_fault[:MAX_EXAMPLES]]
        return {
            "check": name,
            "status": status,
            "message": message,
            **figures,
            "runs": runs,
            "run_count": len(at_fault),
        }

    def against_limit(
        self, name: str, about: str, value: float, limit: float, show: Callable[[float], str], blame: Blame
    ) -> Verdict:
        value = round(value, 8)  # Or 0.1 + 0.2 would be over a limit of 0.3.
        status, word = ("failed", "over") if value > limit else ("passed", "within")
        message = f"{about}: {show(value)}, {word} the limit of {show(limit)}"
        return self.verdict(name, status, message, blame, value=value, limit=limit)

    def unless_partial(self, verdict: Verdict, *parts: SpendingByRun) -> Verdict:
        """A sum that lacks some calls can fail, but cannot pass."""
        lacking = sum((part.lacking for part in parts), Counter[str]())
        if verdict["status"] != "passed" or not lacking:
            return verdict
        about = verdict["message"].partition(":")[0]
        cause = f"{about}: {plural(lacking.total(), 'call')} with {parts[0].kind.if_lacking}"
        return self.verdict(verdict["check"], "unknown", cause, lacking)
