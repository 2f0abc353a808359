"""Calls over time, and the geometry of the charts that show them."""

from math import floor, log10
from typing import NamedTuple

from ..._format import duration
from ..._times import moment_of_ms, ms_of_stamp
from ..records.batch import RecordBatch, indexes_by
from ..records.parse import MODEL_CALL, TOOL_CALL
from ..significance import quantile
from .tally import Group, merged

_MINUTE = 60_000
_WIDTHS_MS = {  # Each divides the next, so that slots can be merged when the time range grows.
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


class Timeline:
    def __init__(self) -> None:
        self._width = min(_WIDTHS_MS)
        self._slots: dict[tuple[int, str], Group] = {}  # By start and type.

    def add(self, batch: RecordBatch) -> RecordBatch:
        starts = [ms_of_stamp(ts) if ts else None for ts in batch.column("ts")]
        known = [*(start for start in starts if start is not None), *(start for start, _ in self._slots)]
        span = max(known, default=0) - min(known, default=0)
        width = next(
            (each for each in _WIDTHS_MS if each >= self._width and span < each * _MAX_SLOTS), max(_WIDTHS_MS)
        )
        if width != self._width:
            members: dict[tuple[int, str], list[Group]] = {}
            for (start, kind), group in self._slots.items():
                members.setdefault((start - start % width, kind), []).append(group)
            self._width, self._slots = width, {key: merged(groups) for key, groups in members.items()}
        slots = (None if at is None else at - at % width for at in starts)
        for (slot, kind), indexes in indexes_by(zip(slots, batch.column("type"), strict=True)).items():
            if slot is not None:
                self._slots.setdefault((slot, kind), Group()).add(batch, indexes)
        return batch

    def charts(self) -> list[Chart]:
        calls: dict[int, list[float]] = {}
        tokens: dict[int, list[float]] = {}
        times: dict[str, dict[int, list[float]]] = {MODEL_CALL: {}, TOOL_CALL: {}}
        for (start, kind), group in self._slots.items():
            before = calls.get(start, [0, 0])
            calls[start] = [before[0] + group.calls, before[1] + group.errors]
            if kind == MODEL_CALL and "tokens" in (usage := group.usage()):
                tokens[start] = [usage["tokens"], usage.get("cached_tokens", 0)]
            if group.durations and kind in times:
                times[kind][start] = [quantile(group.durations, share) for share in (0.95, 0.5)]
        per = _WIDTHS_MS[self._width]
        wanted = (
            ("Model request duration", [("p95", "chat faint"), ("p50", "chat")], times[MODEL_CALL], True),
            ("Tool call duration", [("p95", "tool faint"), ("p50", "tool")], times[TOOL_CALL], True),
            (f"Calls per {per}", [("calls", "neutral faint"), ("errors", "error")], calls, False),
            (f"Tokens per {per}", [("tokens", "agent faint"), ("cached", "agent")], tokens, False),
        )
        return [self._chart(*each) for each in wanted if each[2]]

    def _chart(
        self, title: str, series: list[tuple[str, str]], values: dict[int, list[float]], is_time: bool
    ) -> Chart:
        show = duration if is_time else "{:,.0f}".format
        first, last = (pick(start for start, _ in self._slots) for pick in (min, max))
        slot = 100 * self._width / (last + self._width - first)
        width = min(slot * 0.8, 6)
        top = _round_up(max(map(max, values.values())))
        bars = []
        for start, figures in sorted(values.items()):
            said = ", ".join(f"{name} {show(each)}" for (name, _), each in zip(series, figures, strict=True))
            label = f"{moment_of_ms(start)} UTC: {said}"
            left = ((start - first) / self._width + 0.5) * slot - width / 2
            heights = [round(max(100 * figure / top, 1), 2) if figure else 0 for figure in figures]
            bars.append(Bar(round(left, 2), round(width, 2), heights, label))
        chars = 19 if self._width < _MINUTE else 16  # With or without the seconds.
        since, until = moment_of_ms(first)[:chars], moment_of_ms(last + self._width)[:chars]
        return Chart(title, series, show(top), show(top / 2), bars, since, until)


def _round_up(value: float) -> float:
    """Round up to a number whose half is round too."""
    value = max(value, 2)
    tops = (step * 10.0 ** floor(log10(value)) for step in (1, 2, 3, 4, 6, 8, 10))
    return next(top for top in tops if top >= value and top % 2 == 0)
