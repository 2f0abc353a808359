"""Adding records up by any fields, in one pass and about eight bytes a record."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from hashlib import blake2b
from operator import itemgetter
from sys import intern
from typing import Any

from ..reading.batch import Batch, run_key
from ..reading.vocabulary import MODEL_CALL, Record
from .durations import Durations

Key = tuple[Any, ...]
_Step = tuple[Any, ...]  # Minus its duration, its _STEP_FIELDS and its id; so the slowest sorts first.
_SUMS = ("input_tokens", "output_tokens", "cached_tokens", "cost_usd", "output_bytes")
_COUNTS = ("calls", "errors", "retries", "model_calls", "with_usage", "with_cost")
_STEP_FIELDS = ("ts", "prompt_id", "session_id", "type", "tool", "model", "error")
_SLOWEST = 5


class Group:
    """The figures of some calls."""

    __slots__ = (*_COUNTS, "_slowest", "sums", "times")

    def __init__(self) -> None:
        self.calls = self.errors = self.retries = self.model_calls = self.with_usage = self.with_cost = 0
        self.sums: dict[str, float] = {}
        self._slowest: _Step | None = None
        self.times = Durations()

    @property
    def durations(self) -> Sequence[float]:
        """In rising order."""
        return self.times.ordered()

    def add(self, batch: Batch, places: list[int]) -> None:
        """Count the records at *places*, which are all of one type."""
        pick: Callable[[Sequence[Any]], Sequence[Any]] = (
            itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))
        )

        def known(field: str) -> Sequence[Any]:
            values = pick(batch.column(field))
            if all(values):
                return values
            if values[0] is None and values.count(None) == len(values):
                return ()
            return [value for value in values if value is not None]

        self.calls += len(places)
        self.errors += len(known("error"))
        self.retries += sum(attempts - 1 for attempts in known("attempts") if attempts)
        counts = {}
        for field in _SUMS:
            if values := known(field):
                self.sums[field] = self.sums.get(field, 0) + sum(values)
            counts[field] = len(values)
        if batch.column("type")[places[0]] == MODEL_CALL:
            self.model_calls += len(places)
            self.with_cost += counts["cost_usd"]
            if counts["input_tokens"] < len(places):
                usage = zip(
                    pick(batch.column("input_tokens")), pick(batch.column("output_tokens")), strict=True
                )
                counts["input_tokens"] = sum(pair != (None, None) for pair in usage)
            self.with_usage += counts["input_tokens"]
        if durations := known("duration_ms"):
            self.times.extend(durations)
            longest = max(durations)
            if self._slowest is None or longest >= -self._slowest[0]:
                column = batch.column("duration_ms")
                self._note_slowest(min(_step(batch, place) for place in places if column[place] == longest))

    def absorb(self, other: "Group") -> None:
        for name in _COUNTS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for field, figure in other.sums.items():
            self.sums[field] = self.sums.get(field, 0) + figure
        self.times.absorb(other.times)
        if other._slowest is not None:
            self._note_slowest(other._slowest)

    def _note_slowest(self, step: _Step) -> None:
        self._slowest = step if self._slowest is None else min(self._slowest, step)

    def usage(self) -> dict[str, Any]:
        """Tokens and cost. What no call stated is absent."""
        figures: dict[str, Any] = {field: self.sums[field] for field in _SUMS[:3] if field in self.sums}
        if "input_tokens" in figures or "output_tokens" in figures:
            figures["tokens"] = figures.get("input_tokens", 0) + figures.get("output_tokens", 0)
            if self.with_usage:
                figures["tokens_per_call"] = round(figures["tokens"] / self.with_usage, 1)
        if "cached_tokens" in figures and figures.get("input_tokens"):
            figures["cache_share"] = round(figures["cached_tokens"] / figures["input_tokens"], 6)
        if "cost_usd" in self.sums:
            figures["cost_usd"] = round(self.sums["cost_usd"], 8)
        for name, stated in (
            ("calls_without_usage", self.with_usage),
            ("calls_without_cost", self.with_cost),
        ):
            if stated < self.model_calls:
                figures[name] = self.model_calls - stated
        return figures

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"calls": self.calls, "errors": self.errors}
        if self.calls:
            figures["error_rate"] = round(self.errors / self.calls, 6)
        figures["retries"] = self.retries
        if self._slowest is not None:
            spread = {f"p{rank}": self.times.quantile(rank / 100) for rank in (50, 95, 99)}
            times = {"total": self.times.total(), **spread, "max": -self._slowest[0]}
            figures["duration_ms"] = {name: tidy(ms) for name, ms in times.items()}
        figures |= self.usage()
        if "output_bytes" in self.sums:
            figures["output_bytes"] = self.sums["output_bytes"]
        return figures if self._slowest is None else figures | {"slowest": _as_record(self._slowest)}


class Tally:
    """Groups by *fields*, which always include `type`."""

    def __init__(self, fields: Sequence[str]) -> None:
        self.fields = tuple(dict.fromkeys((*fields, "type")))
        self._slowest: list[_Step] = []
        self._groups: defaultdict[Key, Group] = defaultdict(Group)
        self._runs: set[int] = set()  # Digests, as there may be millions.
        self._stamps: list[str] = []

    def add(self, batch: Batch) -> None:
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
        positions = [self.fields.index(field) for field in fields]
        members: defaultdict[Key, list[Group]] = defaultdict(list)
        for key, group in self._groups.items():
            members[tuple(key[position] for position in positions)].append(group)
        return {key: merged(groups) for key, groups in members.items()}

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


def _step(batch: Batch, place: int) -> _Step:
    """Small, as every group keeps one and there may be a group for each run."""
    record = batch.record(place)
    names = (intern(record.get(field) or "") for field in _STEP_FIELDS)
    return -record["duration_ms"], *names, str(record.get("step_id") or "")


def _as_record(step: _Step) -> Record:
    known = zip((*_STEP_FIELDS, "step_id"), step[1:], strict=True)
    return {"duration_ms": tidy(-step[0]), **{field: value for field, value in known if value}}


def _digest(text: str) -> int:
    # Not `hash`, which differs from one process to the next.
    return int.from_bytes(blake2b(text.encode(), digest_size=7).digest())


def tidy(ms: float) -> float:
    return int(ms) if ms == int(ms) else round(ms, 4)
