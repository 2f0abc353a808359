"""Finding the runs that only repeat another run's model calls, as a second instrumentation traced them."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from zlib import crc32

from .background import without_repeats

Row = Mapping[str, Any]  # An index row, of which this needs `id`, `toolCalls` and `traced`.
DUPLICATE = "duplicate"
_SLACK_US = 1000  # Many clocks count whole milliseconds.
_NEIGHBOURS = 8  # A mock gives thousands of calls one id, so only those nearest in time are tried.


class _Call(NamedTuple):
    start_us: int
    end_us: int
    response: int  # Both keys are 0 where unknown.
    usage: int
    run: int  # The run's place in the order from the fullest.


def call_key(
    start_ms: float, duration_ms: float, response_id: Any, input_tokens: int | None, output_tokens: int | None
) -> list[int] | None:
    """What `traced` keeps of a model call; None if nothing could tell it from another."""
    response = crc32(str(response_id).encode()) if response_id else 0
    usage = input_tokens * 1000 + (output_tokens or 0) % 1000 if input_tokens else 0
    return [round(start_ms * 1000), round(duration_ms * 1000), response, usage] if response or usage else None


def traced(instrumentation: object, is_solo: bool, calls: Iterable[list[int] | None]) -> dict[str, Any]:
    """A row's `traced`. A solo run is one model call and nothing else."""
    return {"by": instrumentation, **({"solo": True} if is_solo else {}), "calls": [*filter(None, calls)]}


def duplicate_runs(rows: Iterable[Row]) -> dict[str, str]:
    """The id of each duplicate run, with that of the fuller run which has all its model calls."""
    runs = [row for row in rows if row.get("traced", {}).get("calls")]
    if len({run["traced"]["by"] for run in runs}) < 2 and not any("solo" in run["traced"] for run in runs):
        return {}
    runs.sort(key=_fullest_first)
    uses = Counter(call[2] for run in runs for call in run["traced"]["calls"])
    by_response: dict[int, list[_Call]] = {}
    by_usage: dict[int, list[_Call]] = {}

    def lists_of(call: _Call) -> Iterator[list[_Call]]:
        for index, key in ((by_response, call.response), (by_usage, call.usage)):
            if key:
                yield index.setdefault(key, [])

    def twins(call: _Call) -> dict[int, _Call]:
        """By run, the nearest call that this one repeats."""
        near: list[_Call] = []
        for calls in lists_of(call):
            at = bisect_left(calls, call)
            near += calls[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]
        same = [each for each in near if _is_same(call, each, runs, is_mock=uses[call.response] > 2)]
        return {each.run: each for each in sorted(same, key=lambda each: -abs(each.start_us - call.start_us))}

    found = {}
    for place, run in enumerate(runs):
        calls = [
            _Call(start, start + length, response, usage, place)
            for start, length, response, usage in run["traced"]["calls"]
        ]
        options = list(map(twins, calls)) if twins(calls[0]) else [{}]
        for other in reversed(options[0]):
            matched = {each[other] for each in options if other in each}
            if len(matched) == len(calls) and runs[other]["toolCalls"] >= run["toolCalls"]:
                found[run["id"]] = runs[other]["id"]
                for call in matched:  # Each call has one duplicate at most.
                    for kept in lists_of(call):
                        del kept[bisect_left(kept, call)]
                break
        else:
            for call in calls:
                for kept in lists_of(call):
                    insort(kept, call)
    return found


def recounted(rows: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """By id, the rows that other runs change. A duplicate gets the outcome DUPLICATE, and is left out."""
    found = duplicate_runs(rows)
    marked = {row["id"]: row | {"outcome": DUPLICATE} for row in rows if row.get("id") in found}
    return marked | without_repeats([row for row in rows if row.get("id") not in found])


def mark_duplicates(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    changed = recounted(rows)
    return [changed.get(row.get("id", ""), row) for row in rows]


def _fullest_first(run: Row) -> tuple[Any, ...]:
    calls = run["traced"]["calls"]
    return "solo" in run["traced"], -len(calls), -run["toolCalls"], min(calls)[0], run["id"]


def _is_same(call: _Call, other: _Call, runs: list[Row], *, is_mock: bool) -> bool:
    """*is_mock*: more than two calls have this response id."""
    ours, theirs = runs[call.run]["traced"], runs[other.run]["traced"]
    is_second_tracer = None not in (ours["by"], theirs["by"]) and ours["by"] != theirs["by"]
    if not (is_second_tracer or ("solo" in ours and call.response and not (is_mock and "solo" in theirs))):
        return False
    overlap = min(call.end_us, other.end_us) - max(call.start_us, other.start_us)
    shorter = min(call.end_us - call.start_us, other.end_us - other.start_us)
    if not (call.response and other.response):  # With no id to go by, one must lie inside the other.
        return call.usage == other.usage and overlap >= max(shorter - _SLACK_US, 0)
    if is_mock:
        return (call.response, call.usage) == (other.response, other.usage) and overlap > 0
    return call.response == other.response and (overlap > 0 or max(shorter, -overlap) <= _SLACK_US)
