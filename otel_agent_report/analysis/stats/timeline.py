"""Calls over time, and the geometry of the charts that show them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import floor, log10
from operator import attrgetter
from typing import NamedTuple

from ..._format import duration
from ..._times import moment_of_ms, ms_of_stamp
from ..records.fields import Entry, Reader
from ..records.parse import MODEL_CALL, TOOL_CALL, Call
from ..significance import quantile
from .tally import Tally

_MINUTE = 60_000
_WIDTHS_MS = {
    1_000: "second",
    10_000: "10 seconds",
    _MINUTE: "minute",
    5 * _MINUTE: "5 minutes",
    15 * _MINUTE: "15 minutes",
    60 * _MINUTE: "hour",
    180 * _MINUTE: "3 hours",
    360 * _MINUTE: "6 hours",
    1_440 * _MINUTE: "day",
    7 * 1_440 * _MINUTE: "7 days",
    28 * 1_440 * _MINUTE: "28 days",
    364 * 1_440 * _MINUTE: "364 days",
}
_MAX_SLOTS = 72
_Series = Mapping[int, Sequence[float]]  # By the start of a slot.


class Bar(NamedTuple):
    left: float  # All in percent of the plot.
    width: float
    heights: list[float]  # One for each series, overlaid.
    label: str


class Chart(NamedTuple):
    title: str
    series: list[tuple[str, str]]  # A name and a CSS class.
    top: str
    middle: str
    bars: list[Bar]
    first: str
    last: str


def charts(result: Entry, batches: Iterable[list[Call]]) -> list[Chart]:
    """*batches* are the calls of which *result* has the statistics."""
    if "first" not in result:
        return []
    first, last = ms_of_stamp(result["first"]), ms_of_stamp(result["last"])
    width = next((each for each in _WIDTHS_MS if last - first < each * _MAX_SLOTS), max(_WIDTHS_MS))
    readers: dict[str, Reader] = {
        "slot": lambda call: ms_of_stamp(call.ts) // width * width,
        "type": attrgetter("type"),
    }
    tally = Tally(readers, readers.__getitem__)
    for batch in batches:
        tally.add([call for call in batch if call.ts])
    calls = {start: [group.calls, group.errors] for (start,), group in tally.by("slot").items()}
    tokens = {}
    times: dict[str, dict[int, list[float]]] = {MODEL_CALL: {}, TOOL_CALL: {}}
    for (start, kind), group in tally.by("slot", "type").items():
        if kind == MODEL_CALL and "tokens" in (usage := group.usage()):
            tokens[start] = [usage["tokens"], usage.get("cached_tokens", 0)]
        if kind in times and group.ordered:
            times[kind][start] = [quantile(group.ordered, share) for share in (0.95, 0.5)]
    per, count = _WIDTHS_MS[width], "{:,.0f}".format
    wanted = (
        ("Model request duration", [("p95", "chat faint"), ("p50", "chat")], times[MODEL_CALL], duration),
        ("Tool call duration", [("p95", "tool faint"), ("p50", "tool")], times[TOOL_CALL], duration),
        (f"Calls per {per}", [("calls", "neutral faint"), ("errors", "error")], calls, count),
        (f"Tokens per {per}", [("tokens", "agent faint"), ("cached", "agent")], tokens, count),
    )
    slots = range(min(calls, default=0), max(calls, default=0) + width, width)
    return [_chart(title, series, values, show, slots) for title, series, values, show in wanted if values]


def _chart(
    title: str, series: list[tuple[str, str]], values: _Series, show: Callable[[float], str], slots: range
) -> Chart:
    slot = 100 / len(slots)
    width = min(slot * 0.8, 6)
    top = _round_up(max(map(max, values.values())))
    bars = []
    for start, figures in sorted(values.items()):
        said = ", ".join(f"{name} {show(each)}" for (name, _), each in zip(series, figures, strict=True))
        left = (slots.index(start) + 0.5) * slot - width / 2
        heights = [round(max(100 * figure / top, 1), 2) if figure else 0 for figure in figures]
        bars.append(Bar(round(left, 2), round(width, 2), heights, f"{moment_of_ms(start)} UTC: {said}"))
    chars = 19 if slots.step < _MINUTE else 16  # With or without the seconds.
    since, until = moment_of_ms(slots.start)[:chars], moment_of_ms(slots.stop)[:chars]
    return Chart(title, series, show(top), show(top / 2), bars, since, until)


def _round_up(value: float) -> float:
    """Round up to a number whose half is round too."""
    value = max(value, 2)
    tops = (step * 10.0 ** floor(log10(value)) for step in (1, 2, 3, 4, 6, 8, 10))
    return next(top for top in tops if top >= value and top % 2 == 0)
