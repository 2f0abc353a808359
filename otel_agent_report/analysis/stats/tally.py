"""Adding up calls by any fields, in one pass and about 32 bytes a call."""

import heapq
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, MutableSequence, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import fsum
from operator import attrgetter
from typing import Any, NamedTuple

from ...model.sums import Sum
from ...model_names import without_release
from ..records.fields import Entry, Reader, label
from ..records.grouping import add_calls
from ..records.parse import CHECKED_FIELDS, Call
from ..significance import quantile
from ..wording import round_ms

OVERVIEW_FIELDS = ("type", "tool", "model", "retriever")
Key = tuple[Any, ...]
# The negated duration, so that the slowest sorts first; then _SLOW_FIELDS. It is far smaller than a Call.
SlowCall = tuple[Any, ...]
_SLOW_FIELDS = ("ts", "prompt_id", "session_id", "type", "tool", "model", "retriever", "error", "step_id")
_CALL_COUNTS = ("model_calls", "tool_calls", "embedding_calls", "retrievals")  # A group says `calls`.


class ByRun(NamedTuple):
    """A group's calls with their runs: runs are independent, and the calls of one run are not."""

    calls: list[str]  # The run of each call,
    errors: list[str]  # of each that failed,
    error_results: list[str]  # of each that returned an error,
    timed: list[str]  # and of each of the durations.
    durations: MutableSequence[float]


@dataclass(slots=True)
class Group:
    """The figures of a set of calls, which are either added or those of its *parts*."""

    parts: Sequence["Group"] = ()
    calls: int = 0
    errors: int = 0
    retries: int = 0
    output_bytes: int | None = None
    total: Sum = field(default_factory=Sum)
    slowest: list[SlowCall] = field(default_factory=list)  # At most one.
    _added: ByRun = field(default_factory=lambda: ByRun([], [], [], [], array("d")))
    _ordered: Sequence[float] = ()

    @property
    def runs(self) -> set[str]:
        return set(self._added.calls).union(*[part.runs for part in self.parts])

    @property
    def by_run(self) -> ByRun:
        if not self.parts:
            return self._added
        return ByRun(
            *(list(chain(*lists)) for lists in zip(*(part.by_run for part in self.parts), strict=True))
        )

    @property
    def ordered(self) -> Sequence[float]:
        """The durations in rising order. Those of the parts are sorted stretches, which merge quickly."""
        if not self._ordered:
            self._ordered = array(
                "d", sorted(chain(self._added.durations, *(part.ordered for part in self.parts)))
            )
        return self._ordered

    def add(self, calls: list[Call]) -> None:
        """*calls* are all of one type. Add them all before reading any figure."""
        add_calls(self.total, calls)
        runs, errors, error_results, timed, durations = self._added
        runs += [call.run for call in calls]
        errors += [call.run for call in calls if call.error]
        error_results += [call.run for call in calls if call.error_result]
        timed += [call.run for call in calls if call.duration_ms is not None]
        durations += array("d", [call.duration_ms for call in calls if call.duration_ms is not None])
        self.calls, self.errors = len(runs), len(errors)
        self.retries += sum([call.attempts - 1 for call in calls if call.attempts])
        if sizes := [call.output_bytes for call in calls if call.output_bytes is not None]:
            self.output_bytes = (self.output_bytes or 0) + sum(sizes)
        self.slowest = slowest_of(self.slowest, calls, 1)

    def usage(self) -> Entry:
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

    def figures(self) -> Entry:
        figures: Entry = {"calls": self.calls, "errors": self.errors}
        if self.calls:
            figures["error_rate"] = round(self.errors / self.calls, 6)
        figures["retries"] = self.retries
        if times := self.ordered:
            p50, p95, p99 = (round_ms(quantile(times, share)) for share in (0.5, 0.95, 0.99))
            total, longest = round_ms(fsum(times)), round_ms(times[-1])
            figures["duration_ms"] = {"total": total, "p50": p50, "p95": p95, "p99": p99, "max": longest}
        figures |= self.usage()
        if self.output_bytes is not None:
            figures["output_bytes"] = self.output_bytes
        if self.slowest:
            figures["slowest"] = slow_entry(self.slowest[0])
        return figures


def merged(groups: Sequence[Group]) -> Group:
    if len(groups) == 1:
        return groups[0]
    sizes = [group.output_bytes for group in groups if group.output_bytes is not None]
    return Group(
        groups,
        calls=sum(group.calls for group in groups),
        errors=sum(group.errors for group in groups),
        retries=sum(group.retries for group in groups),
        output_bytes=sum(sizes) if sizes else None,
        total=Sum.total(group.total for group in groups),
        slowest=sorted(call for group in groups for call in group.slowest)[:1],
    )


class Tally:
    """Groups calls by *fields* and by `type`."""

    def __init__(self, fields: Iterable[str], reader: Callable[[str], Reader] = attrgetter) -> None:
        self._readers = {name: reader(name) for name in (*fields, "type")}
        self._groups: defaultdict[Key, Group] = defaultdict(Group)
        self.runs: set[str] = set()

    def add(self, calls: list[Call]) -> None:
        columns = [
            map(read, calls) if name in CHECKED_FIELDS else map(label, map(read, calls))
            for name, read in self._readers.items()
        ]
        members = defaultdict(list)
        for key, call in zip(zip(*columns, strict=True), calls, strict=True):
            members[key].append(call)
        for key, alike in members.items():
            self._groups[key].add(alike)
        self.runs.update([call.run for call in calls])

    def by(self, *fields: str) -> dict[Key, Group]:
        """Regroup by some of the fields. Do not modify the groups, which may be the tally's own."""
        rows = [(dict(zip(self._readers, key, strict=True)), group) for key, group in self._groups.items()]
        dated = (
            _dated_names({labels["model"] for labels, _ in rows} - {None, ""}) if "model" in fields else {}
        )
        members = defaultdict(list)
        for labels, group in rows:
            if labels.get("model") in dated:
                labels["model"] = dated[labels["model"]]
            members[tuple(map(labels.get, fields))].append(group)
        return {key: merged(groups) for key, groups in members.items()}


def _dated_names(models: set[str]) -> dict[str | None, str]:
    """Each model's only dated name, by its undated one, which is all that a failed call has."""
    undated = {model: without_release(model) for model in models}
    dated = {model for model in models if model != undated[model] and not model.endswith("latest")}
    releases = Counter(map(undated.get, dated))
    only = {undated[model]: model for model in dated if releases[undated[model]] == 1}
    return {model: only[undated[model]] for model in models - dated if undated[model] in only}


def slowest_of(known: list[SlowCall], calls: list[Call], count: int) -> list[SlowCall]:
    """The *count* slowest among the *known* ones and *calls*."""
    floor = -known[-1][0] if len(known) == count else 0
    slow = [
        (call.duration_ms, call)
        for call in calls
        if call.duration_ms is not None and call.duration_ms >= floor
    ]
    if not slow:
        return known
    floor = min(heapq.nlargest(count, [ms for ms, _ in slow]))
    new = [(-ms, *[getattr(call, name) or "" for name in _SLOW_FIELDS]) for ms, call in slow if ms >= floor]
    return sorted(known + new)[:count]


def slow_entry(call: SlowCall) -> Entry:
    named = zip(_SLOW_FIELDS, call[1:], strict=True)
    return {"duration_ms": round_ms(-call[0]), **{name: value for name, value in named if value}}
