"""The figures that `check` judges, each traceable to its runs, and the form of a verdict."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..._format import dollars, plural
from ..findings.evidence import MAX_EXAMPLES
from ..records.batch import RecordBatch
from ..records.parse import MODEL_CALL
from ..records.selection import Selection
from ..records.source import Source
from ..stats.counting import OVERVIEW_FIELDS
from ..stats.tally import Key, Tally

Verdict = dict[str, Any]
Blame = Mapping[str, float]  # Each run's share in a failure, by run key.


class Spending(NamedTuple):
    title: str
    show: Callable[[float], str]
    lack: str


SPENDING = {
    "cost": Spending("estimated cost", dollars, "no cost; record with prices"),
    "tokens": Spending("tokens", "{:,.0f}".format, "no token counts"),
}
_COLUMNS = ("prompt_id", "duration_ms", "error", "cost_usd", "tokens")


class Sample:
    """The selected calls of a source. Raises ValueError with *if_empty* if there are none."""

    def __init__(self, source: Source, selection: Selection, if_empty: str) -> None:
        self.tally = Tally(OVERVIEW_FIELDS)
        self.run_ids: dict[str, str | None] = {}  # By run key.
        self.recorded: set[str | None] = set()  # The runs that have any record, selected or not.
        self.spent = {name: defaultdict[str, float](int) for name in SPENDING}
        self.lacking = {name: Counter[str]() for name in SPENDING}  # Model calls without the figure.
        self._slowest: defaultdict[Key, dict[str, float]] = defaultdict(dict)
        self._errors: defaultdict[Key, Counter[str]] = defaultdict(Counter)
        selection = source.for_records(selection)
        for batch in source.batches(selection):
            self.recorded.update(batch.column("prompt_id"))
            self._add(selection.apply(batch))
        if not self.run_ids:
            raise ValueError(if_empty)

    def _add(self, batch: RecordBatch) -> None:
        self.tally.add(batch)
        keys = zip(*map(batch.column, OVERVIEW_FIELDS), strict=True)
        for run, key, run_id, ms, error, cost, tokens in zip(
            batch.runs(), keys, *map(batch.column, _COLUMNS), strict=True
        ):
            self.run_ids[run] = run_id
            if ms is not None and ms > self._slowest[key].get(run, -1):
                self._slowest[key][run] = ms
            if error is not None:
                self._errors[key][run] += 1
            has_usage = tokens is not None
            if has_usage:
                self.spent["tokens"][run] += tokens
            if cost is not None:
                self.spent["cost"][run] += cost
            if key[0] == MODEL_CALL and (has_usage or error is None):  # A refused request is not billed.
                if cost is None:
                    self.lacking["cost"][run] += 1
                if not has_usage:
                    self.lacking["tokens"][run] += 1

    def slower_than(self, ms: float, prefix: Key) -> Blame:
        blame: dict[str, float] = {}
        for key, runs in self._slowest.items():
            if key[: len(prefix)] == prefix:
                blame |= {run: took for run, took in runs.items() if took > max(ms, blame.get(run, 0))}
        return blame

    def failing(self, prefix: Key) -> Blame:
        return sum((runs for key, runs in self._errors.items() if key[: len(prefix)] == prefix), Counter())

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

    def judge(
        self, name: str, about: str, value: float, limit: float, show: Callable[[float], str], blame: Blame
    ) -> Verdict:
        value = round(value, 8)  # Or 0.1 + 0.2 would be over a limit of 0.3.
        status, word = ("failed", "over") if value > limit else ("passed", "within")
        message = f"{about}: {show(value)}, {word} the limit of {show(limit)}"
        return self.verdict(name, status, message, blame, value=value, limit=limit)

    def unless_partial(self, verdict: Verdict, spending: str) -> Verdict:
        """A sum that lacks some calls can fail, but cannot pass."""
        if verdict["status"] != "passed" or not (lacking := self.lacking[spending]):
            return verdict
        about = verdict["message"].partition(":")[0]
        cause = f"{about}: {plural(lacking.total(), 'model call')} with {SPENDING[spending].lack}"
        return self.verdict(verdict["check"], "unknown", cause, lacking)
