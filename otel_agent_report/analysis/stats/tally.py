"""Adding up records by any fields, in one pass and about eight bytes a record."""

import heapq
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from math import fsum
from operator import itemgetter
from typing import Any, TypeVar

from ...model.sums import Sum
from ...model_names import without_release
from ..records.batch import RecordBatch, indexes_by
from ..records.parse import Record
from ..significance import quantile
from ..wording import round_ms

OVERVIEW_FIELDS = ("type", "tool", "model", "retriever")
Key = tuple[Any, ...]
T = TypeVar("T")
M = TypeVar("M", "Group", "Runs")
_SlowCall = tuple[Any, ...]  # The negated duration, so that the slowest sorts first; then _SLOW_FIELDS.
_SLOW_FIELDS = ("ts", "prompt_id", "session_id", "type", "tool", "model", "retriever", "error", "step_id")
_CALL_COUNTS = ("model_calls", "tool_calls", "embedding_calls", "retrievals")  # A group says `calls`.
_SLOWEST = 5


class Runs:
    """A group's calls by run key: runs are independent, and the calls of one run are not."""

    def __init__(self) -> None:
        self.calls: list[str] = []  # The run of each call.
        self.errors = Counter[str]()
        self.timed: list[str] = []  # The run of each duration.
        self.durations = array("d")

    def add(self, runs: list[str], column: Callable[[str], Sequence[Any]]) -> None:
        is_timed = [each is not None for each in column("duration_ms")]
        self.calls += runs
        self.errors.update(compress(runs, column("error")))
        self.timed += compress(runs, is_timed)
        self.durations.extend(compress(column("duration_ms"), is_timed))

    def merge(self, other: "Runs") -> None:
        self.calls += other.calls
        self.errors.update(other.errors)
        self.timed += other.timed
        self.durations += other.durations


@dataclass(slots=True)
class Group:
    """The figures of a set of calls."""

    calls: int = 0
    errors: int = 0
    retries: int = 0
    output_bytes: int | None = None
    total: Sum = field(default_factory=Sum)
    runs: set[str] = field(default_factory=set)  # Run keys, if the tally keeps them.
    _durations: "array[float]" = field(default_factory=lambda: array("d"))
    _sorted_count: int = 0
    _slowest: _SlowCall | None = None

    @property
    def durations(self) -> Sequence[float]:
        """In rising order."""
        if self._sorted_count < len(self._durations):
            self._durations = array("d", sorted(self._durations))
            self._sorted_count = len(self._durations)
        return self._durations

    def add(self, batch: RecordBatch, indexes: list[int]) -> None:
        """Count the records at *indexes*, which are all of one type."""
        column = batch.columns_at(indexes)
        self.total.add_records(batch.column("type")[indexes[0]], column)
        self.calls += len(indexes)
        self.errors += len(indexes) - column("error").count(None)
        self.retries += sum(each - 1 for each in filter(None, column("attempts")))
        if any(sizes := column("output_bytes")) or 0 in sizes:
            self.output_bytes = (self.output_bytes or 0) + sum(filter(None, sizes))
        if not all(durations := column("duration_ms")):
            durations = [ms for ms in durations if ms is not None]
        if durations:
            self._durations.fromlist(list(durations))
            longest = max(durations)
            if self._slowest is None or longest >= -self._slowest[0]:
                for index, ms in zip(indexes, column("duration_ms"), strict=True):
                    if ms == longest:
                        self._note_slowest(_slow_call(batch, index))

    def merge(self, other: "Group") -> None:
        self.calls += other.calls
        self.errors += other.errors
        self.retries += other.retries
        self.total.add(other.total)
        self.runs |= other.runs
        if other.output_bytes is not None:
            self.output_bytes = (self.output_bytes or 0) + other.output_bytes
        self._durations.extend(other.durations)  # Sorted stretches make the next sort a quick merge.
        if other._slowest is not None:
            self._note_slowest(other._slowest)

    def _note_slowest(self, call: _SlowCall) -> None:
        if self._slowest is None or call < self._slowest:
            self._slowest = call

    def usage(self) -> dict[str, Any]:
        """Tokens and cost. A figure that no call stated is absent."""
        figures = self.total.as_entry()
        with_usage = figures.get("model_calls", 0) - figures.get("calls_without_usage", 0)
        if "tokens" in figures and with_usage:
            figures["tokens_per_call"] = round(figures["tokens"] / with_usage, 1)
        if "cached_tokens" in figures and figures.get("input_tokens"):
            figures["cache_share"] = round(figures["cached_tokens"] / figures["input_tokens"], 6)
        if "cost_usd" in figures:
            figures["cost_usd"] = round(figures["cost_usd"], 8)
        return {name: figure for name, figure in figures.items() if name not in _CALL_COUNTS}

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"calls": self.calls, "errors": self.errors}
        if self.calls:
            figures["error_rate"] = round(self.errors / self.calls, 6)
        figures["retries"] = self.retries
        if times := self.durations:
            p50, p95, p99 = (round_ms(quantile(times, share)) for share in (0.5, 0.95, 0.99))
            total, longest = round_ms(fsum(times)), round_ms(times[-1])
            figures["duration_ms"] = {"total": total, "p50": p50, "p95": p95, "p99": p99, "max": longest}
        figures |= self.usage()
        if self.output_bytes is not None:
            figures["output_bytes"] = self.output_bytes
        if self._slowest is not None:
            figures["slowest"] = _as_record(self._slowest)
        return figures


class Tally:
    """Groups calls by *fields* and by `type`. With *with_runs*, each group knows its runs.

    With *by_run*, the calls are also kept by run, for comparing with a baseline. That takes time.
    """

    def __init__(self, fields: Sequence[str], *, with_runs: bool = False, by_run: bool = False) -> None:
        self.fields = tuple(dict.fromkeys((*fields, "type")))
        self._slowest: list[_SlowCall] = []
        self._groups: defaultdict[Key, Group] = defaultdict(Group)
        self._with_runs = with_runs
        self._by_run: defaultdict[Key, Runs] | None = defaultdict(Runs) if by_run else None
        self.runs: dict[str, str] = {}  # Each run key to itself, so that the groups share one copy.
        self.first_and_last: list[str] = []  # The earliest and the latest `ts`.

    def add(self, batch: RecordBatch) -> None:
        indexes = indexes_by(zip(*map(batch.labels, self.fields), strict=True))
        runs = list(map(self.runs.setdefault, keys := batch.runs(), keys))
        for key, members in indexes.items():
            self._groups[key].add(batch, members)
            if self._with_runs:
                self._groups[key].runs.update(map(runs.__getitem__, members))
            if self._by_run is not None:
                self._by_run[key].add([runs[at] for at in members], batch.columns_at(members))
        if stamps := [*filter(None, batch.column("ts")), *self.first_and_last]:
            self.first_and_last = [min(stamps), max(stamps)]
        floor = -self._slowest[-1][0] if len(self._slowest) == _SLOWEST else 0
        durations = batch.column("duration_ms")
        if max(filter(None, durations), default=0) >= floor:
            timed = [(ms, index) for index, ms in enumerate(durations) if ms is not None and ms >= floor]
            least = min(heapq.nlargest(_SLOWEST, timed), default=(0,))[0]
            slow = [_slow_call(batch, index) for ms, index in timed if ms >= least]
            self._slowest = heapq.nsmallest(_SLOWEST, self._slowest + slow)

    def slowest(self) -> list[Record]:
        return list(map(_as_record, self._slowest))

    def _dated_names(self) -> dict[Any, str]:
        """Each model's only dated name, by its undated one, which is all that a failed call has."""
        if "model" not in self.fields:
            return {}
        models = set(filter(None, map(itemgetter(self.fields.index("model")), self._groups)))
        undated = {model: without_release(str(model)) for model in models}
        dated = {model for model in models if model != undated[model] and not str(model).endswith("latest")}
        releases = Counter(map(undated.get, dated))
        only = {undated[model]: model for model in dated if releases[undated[model]] == 1}
        return {model: only[undated[model]] for model in models - dated if undated[model] in only}

    def by(self, *fields: str) -> dict[Key, Group]:
        """Regroup by some of the fields. Do not modify the groups, which may be the tally's own."""
        return {key: merged(parts) for key, parts in self._regrouped(self._groups, fields).items()}

    def runs_by(self, *fields: str) -> dict[Key, Runs]:
        """With the keys of `by`. Empty unless the tally was made with *by_run*."""
        return {key: merged(parts) for key, parts in self._regrouped(self._by_run or {}, fields).items()}

    def _regrouped(self, groups: Mapping[Key, T], fields: Sequence[str]) -> dict[Key, list[T]]:
        indexes = list(map(self.fields.index, fields))
        members: defaultdict[Key, list[T]] = defaultdict(list)
        names, at = self._dated_names(), self.fields.index("model") if "model" in fields else None
        for key, group in groups.items():
            if at is not None and key[at] in names:
                key = (*key[:at], names[key[at]], *key[at + 1 :])
            members[tuple(map(key.__getitem__, indexes))].append(group)
        return members


def merged(groups: Sequence[M]) -> M:
    if len(groups) == 1:
        return groups[0]
    whole = type(groups[0])()
    for group in groups:
        whole.merge(group)
    return whole


def _slow_call(batch: RecordBatch, index: int) -> _SlowCall:
    """A tuple, to save memory: every group keeps one, and there may be a group for each run."""
    record = batch.record(index)
    return -record["duration_ms"], *[str(record.get(name) or "") for name in _SLOW_FIELDS]


def _as_record(call: _SlowCall) -> Record:
    named = zip(_SLOW_FIELDS, call[1:], strict=True)
    return {"duration_ms": round_ms(-call[0]), **{name: value for name, value in named if value}}
