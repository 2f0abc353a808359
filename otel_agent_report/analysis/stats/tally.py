"""Adding records up by any fields, in one pass and about eight bytes a record."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from hashlib import blake2b
from itertools import compress, repeat
from operator import itemgetter
from typing import Any

from msgspec import Struct, field

from ..records.batch import RecordBatch, run_key
from ..records.parse import MODEL_CALL, Record
from .durations import Durations

Key = tuple[Any, ...]
_Step = tuple[Any, ...]  # Minus its duration, its _STEP_FIELDS and its id; so the slowest sorts first.
_TOKENS = ("input_tokens", "output_tokens", "cached_tokens")
_SUMS = (*_TOKENS, "cost_usd", "output_bytes")
_COUNTED = ("error", "attempts", "duration_ms", *_SUMS)
_STEP_FIELDS = ("ts", "prompt_id", "session_id", "type", "tool", "model", "error")
_SLOWEST = 5


class Group(Struct, gc=False):
    """The figures of some calls. A Struct is small and quick to pickle, and there may be one for each run."""

    calls: int = 0
    errors: int = 0
    retries: int = 0
    model_calls: int = 0
    with_usage: int = 0
    with_cost: int = 0
    sums: dict[str, float] = field(default_factory=dict)
    times: Durations = field(default_factory=Durations)
    _slowest: _Step | None = None

    @property
    def durations(self) -> Sequence[float]:
        """In rising order."""
        return self.times.ordered()

    def add(self, batch: RecordBatch, places: list[int]) -> None:
        """Count the records at *places*, which are all of one type."""
        count, first = len(places), places[0]
        pick: Callable[[Sequence[Any]], Sequence[Any]] = (
            itemgetter(*places) if count > 1 else lambda column: (column[first],)
        )
        nothing = (None,) * count
        errors, attempts, durations, *amounts = [
            values if all(values) else () if values == nothing else [v for v in values if v is not None]
            for values in map(pick, map(batch.column, _COUNTED))
        ]
        self.calls += count
        self.errors += len(errors)
        if attempts:
            self.retries += sum(each - 1 for each in attempts if each)
        for name, values in compress(zip(_SUMS, amounts, strict=True), amounts):
            self.sums[name] = self.sums.get(name, 0) + sum(values)
        if batch.column("type")[first] == MODEL_CALL:
            inputs, _, _, costs, _ = amounts
            self.model_calls += count
            self.with_cost += len(costs)
            self.with_usage += count
            if len(inputs) < count:
                usage = zip(*map(pick, map(batch.column, _TOKENS[:2])), strict=True)
                self.with_usage -= list(usage).count((None, None))
        if durations:
            self.times.extend(durations)
            longest = max(durations)
            if self._slowest is None or longest >= -self._slowest[0]:
                column = batch.column("duration_ms")
                for place in places:
                    if column[place] == longest:
                        self._note_slowest(_step(batch, place))

    def absorb(self, other: "Group") -> None:
        self.calls += other.calls
        self.errors += other.errors
        self.retries += other.retries
        self.model_calls += other.model_calls
        self.with_usage += other.with_usage
        self.with_cost += other.with_cost
        sums = self.sums
        for name, figure in other.sums.items():
            sums[name] = sums.get(name, 0) + figure
        self.times.absorb(other.times)
        if other._slowest is not None:
            self._note_slowest(other._slowest)

    def _note_slowest(self, step: _Step) -> None:
        if self._slowest is None or step < self._slowest:
            self._slowest = step

    def usage(self) -> dict[str, Any]:
        """Tokens and cost. What no call stated is absent."""
        figures: dict[str, Any] = {name: self.sums[name] for name in _TOKENS if name in self.sums}
        if "input_tokens" in figures or "output_tokens" in figures:
            figures["tokens"] = figures.get("input_tokens", 0) + figures.get("output_tokens", 0)
            if self.with_usage:
                figures["tokens_per_call"] = round(figures["tokens"] / self.with_usage, 1)
        if "cached_tokens" in figures and figures.get("input_tokens"):
            figures["cache_share"] = round(figures["cached_tokens"] / figures["input_tokens"], 6)
        if "cost_usd" in self.sums:
            figures["cost_usd"] = round(self.sums["cost_usd"], 8)
        if self.with_usage < self.model_calls:
            figures["calls_without_usage"] = self.model_calls - self.with_usage
        if self.with_cost < self.model_calls:
            figures["calls_without_cost"] = self.model_calls - self.with_cost
        return figures

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"calls": self.calls, "errors": self.errors}
        if self.calls:
            figures["error_rate"] = round(self.errors / self.calls, 6)
        figures["retries"] = self.retries
        if self._slowest is not None:
            p50, p95, p99 = map(tidy, self.times.quantiles((0.5, 0.95, 0.99)))
            total, longest = tidy(self.times.total()), tidy(-self._slowest[0])
            figures["duration_ms"] = {"total": total, "p50": p50, "p95": p95, "p99": p99, "max": longest}
        figures |= self.usage()
        if "output_bytes" in self.sums:
            figures["output_bytes"] = self.sums["output_bytes"]
        if self._slowest is not None:
            figures["slowest"] = _as_record(self._slowest)
        return figures


class Tally:
    """Groups by *fields*, which always include `type`."""

    def __init__(self, fields: Sequence[str]) -> None:
        self.fields = tuple(dict.fromkeys((*fields, "type")))
        self._slowest: list[_Step] = []
        self._groups: defaultdict[Key, Group] = defaultdict(Group)
        self._runs: set[int] = set()  # Digests, as there may be millions.
        self._stamps: list[str] = []

    def add(self, batch: RecordBatch) -> None:
        places: defaultdict[Key, list[int]] = defaultdict(list)
        for place, key in enumerate(zip(*map(batch.labels, self.fields), strict=True)):
            places[key].append(place)
        for key, members in places.items():
            self._groups[key].add(batch, members)
        prompts = set(batch.column("prompt_id"))
        if all(run_key(None, prompt) is prompt for prompt in prompts):
            self._runs.update(map(_digest, prompts))
        else:
            pairs = set(zip(batch.column("session_id"), batch.column("prompt_id"), strict=True))
            self._runs.update(_digest(run_key(*pair)) for pair in pairs)
        if stamps := [*filter(None, batch.column("ts")), *self._stamps]:
            self._stamps = [min(stamps), max(stamps)]
        floor = -self._slowest[-1][0] if len(self._slowest) == _SLOWEST else 0
        durations = batch.column("duration_ms")
        if max(filter(None, durations), default=0) >= floor:
            timed = [(ms, place) for place, ms in enumerate(durations) if ms is not None and ms >= floor]
            least = min(heapq.nlargest(_SLOWEST, timed), default=(0,))[0]
            slow = [_step(batch, place) for ms, place in timed if ms >= least]
            self._slowest = heapq.nsmallest(_SLOWEST, self._slowest + slow)

    def absorb(self, other: "Tally") -> None:
        for key, group in other._groups.items():
            if (known := self._groups.setdefault(key, group)) is not group:
                known.absorb(group)
        self._runs |= other._runs
        stamps = sorted(self._stamps + other._stamps)
        self._stamps = stamps[:1] + stamps[-1:]
        self._slowest = heapq.nsmallest(_SLOWEST, self._slowest + other._slowest)

    def settle(self) -> None:
        """Do the sorting now."""
        for group in self._groups.values():
            group.times.settle()

    def slowest(self) -> list[Record]:
        return list(map(_as_record, self._slowest))

    def by(self, *fields: str) -> dict[Key, Group]:
        """The groups by some of the fields. They are not to be changed."""
        return {key: merged(groups) for key, groups in self._members(fields).items()}

    def take(self, *fields: str) -> Iterator[tuple[Key, Group]]:
        """Like `by`, but the tally lets go of each group, to leave room for what is made of it."""
        members = self._members(fields)
        self._groups.clear()
        for key, groups in members.items():
            yield key, merged(groups)
            groups.clear()

    def _members(self, fields: Sequence[str]) -> dict[Key, list[Group]]:
        members: defaultdict[Key, list[Group]] = defaultdict(list)
        labels = [map(itemgetter(self.fields.index(name)), self._groups) for name in fields]
        keys = zip(*labels, strict=True) if labels else repeat(())
        for key, group in zip(keys, self._groups.values(), strict=False):
            members[key].append(group)
        return members

    def extent(self) -> dict[str, Any]:
        """How many runs there were, and when the first and the last call started."""
        return {"runs": len(self._runs), **dict(zip(("first", "last"), self._stamps, strict=False))}


def merged(groups: Sequence[Group]) -> Group:
    if len(groups) == 1:
        return groups[0]
    whole = Group()
    for group in groups:
        whole.absorb(group)
    return whole


def _step(batch: RecordBatch, place: int) -> _Step:
    """Small, as every group keeps one and there may be a group for each run."""
    record = batch.record(place)
    names = [record.get(name) or "" for name in _STEP_FIELDS]
    return -record["duration_ms"], *names, str(record.get("step_id") or "")


def _as_record(step: _Step) -> Record:
    record = {"duration_ms": tidy(-step[0])}
    record.update(compress(zip((*_STEP_FIELDS, "step_id"), step[1:], strict=True), step[1:]))
    return record


def _digest(text: str) -> int:
    # Not `hash`, which differs from one process to the next.
    return int.from_bytes(blake2b(text.encode(), digest_size=7).digest())


def tidy(ms: float) -> float:
    return round(ms, 4) if ms % 1 else int(ms)
