"""`stats`: calls, errors, durations, tokens and cost, by any fields, alone or beside a baseline."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from ..model.ages import age_seconds
from ..reading.batch import Batch
from ..reading.selection import Selection, When, Where, select
from ..reading.source import Source, Sources, as_source
from ..reading.times import parse_moment, stamp
from ..reading.vocabulary import MODEL_CALL
from .complaints import complaint
from .movement import moves
from .tally import Group, Key, Tally, merged

OVERVIEW_FIELDS = ("type", "tool", "model")
_MAX_COMPLAINTS = 10_000
_SHOWN_COMPLAINTS = 20


def stats(
    source: Sources = "report",
    *,
    by: str | Sequence[str] = (),
    since: When = None,
    until: When = None,
    where: Where = None,
    against: Sources | None = None,
) -> dict[str, Any]:
    """The figures of the selected calls, in `groups` by the fields *by*, or else by type, tool and model.

    *against* is other data, or a window of the same data: a day, "14d..7d" or "previous".
    """
    return figure_out(as_source(source), select(since, until, where), by, against)


def figure_out(
    source: Source,
    selection: Selection,
    by: str | Sequence[str],
    against: Sources | None,
    drain: Callable[[Iterator[Batch]], object] = lambda batches: deque(batches, 0),
) -> dict[str, Any]:
    """*drain* must take all the selected batches. The source is read once, as it may be a pipe."""
    counter, baseline = Counting(by), Counting(by)
    if isinstance(against, str) and not os.path.exists(against) and (window := _window(against, selection)):
        if not (selection.since or selection.until):
            selection = selection.within(window.until, None if window.until else window.since)

        selection, window = source.for_records(selection), source.for_records(window)

        def share_out(batch: Batch) -> Batch:
            baseline.add(window.apply(batch))
            return counter.add(selection.apply(batch))

        drain(map(share_out, source.batches(selection, window)))
        return counter.result(source, baseline)
    other = None if against is None else source.beside(against)
    drain(map(counter.add, source.selected(selection)))
    if other is None:
        return counter.result(source)
    deque(map(baseline.add, other.selected(selection.within(None, None))), 0)
    return counter.result(source, baseline) | {"bad_lines": source.bad_lines + other.bad_lines}


def _window(text: str, selection: Selection) -> Selection | None:
    if text == "previous":
        if selection.since is None:
            raise ValueError("against previous needs since, to know how long the window is")
        start = parse_moment(selection.since)
        end = parse_moment(selection.until) if selection.until else datetime.now(UTC)
        return selection.within(stamp(start - (end - start)), selection.since)
    first, dots, last = text.partition("..")
    if age_seconds(text) is not None:
        raise ValueError(f"against needs both ends of the window, as in 14d..7d; got {text!r}")
    try:
        window = select(first or None, (last if dots else first) or None)
    except ValueError as error:
        if "/" in text or os.sep in text or not text.lstrip(".")[:1].isdigit():
            return None
        raise ValueError(f"against takes a folder, a file, a day, 14d..7d or previous; {error}") from None
    return selection.within(window.since, window.until)


class Counting:
    """The statistics of batches as they pass."""

    def __init__(self, by: str | Sequence[str]) -> None:
        names = (name.strip() for each in ([by] if isinstance(by, str) else by) for name in each.split(","))
        self._asked = tuple(dict.fromkeys(filter(None, names)))
        if clash := {"calls", "errors", "retries", "tokens", "slowest", "against", "moved"} & set(
            self._asked
        ):
            raise ValueError(f"cannot group by {clash.pop()}, which is one of the figures")
        self._by = self._asked or OVERVIEW_FIELDS
        self._tally = Tally(self._asked or (*OVERVIEW_FIELDS, "agent"))
        self._failures: dict[Key, dict[str, Any]] = {}

    def add(self, batch: Batch) -> Batch:
        self._tally.add(batch)
        for record in batch.only(batch.column("error")).records:
            step = {field: record.get(field) for field in OVERVIEW_FIELDS}
            key = (*step.values(), complaint(record["error"]))
            if key not in self._failures and len(self._failures) >= _MAX_COMPLAINTS:
                continue
            failure = self._failures.setdefault(key, step | {"count": 0})
            failure["count"] += 1
            example = {field: record.get(field) for field in ("ts", "prompt_id", "error")}
            if "error" not in failure or _order(example.values()) > _order(map(failure.get, example)):
                failure |= example  # The latest.
        return batch

    def result(self, source: Source, baseline: "Counting | None" = None) -> dict[str, Any]:
        tally = self._tally
        groups, types = tally.by(*self._by), tally.by("type")
        if groups:
            unseen = (name for at, name in enumerate(self._asked) if all(key[at] is None for key in groups))
            source.report_unseen(unseen)
        result: dict[str, Any] = {"by": list(self._by), **tally.extent(), "bad_lines": source.bad_lines}
        result["groups"] = _entries(self._by, groups, baseline._tally.by(*self._by) if baseline else None)
        result["types"] = _entries(("type",), types, baseline._tally.by("type") if baseline else None)
        result["total"] = merged(list(types.values())).figures()
        if not self._asked:
            agents = tally.by("type", "agent")
            spent = [
                {"agent": key[1], "calls": group.calls, **group.usage()}
                for key, group in agents.items()
                if key[0] == MODEL_CALL
            ]
            result["agents"] = sorted(spent, key=lambda entry: (-entry.get("tokens", 0), str(entry["agent"])))
        failures = sorted(self._failures.values(), key=lambda each: (-each["count"], _order(each.values())))
        result["failures"] = failures[:_SHOWN_COMPLAINTS]
        result["slowest"] = tally.slowest()
        if baseline is not None:
            result["against"] = baseline._tally.extent()
            if not result["against"]["runs"]:
                raise ValueError("there are no records to set the figures against")
        return result


def _entries(
    by: Sequence[str], groups: dict[Key, Group], baseline: dict[Key, Group] | None
) -> list[dict[str, Any]]:
    entries = []
    for key in {**groups, **(baseline or {})}:
        group = groups.get(key) or Group()
        entry = dict(zip(by, key, strict=True))
        entry |= {name: figure for name, figure in group.figures().items() if name not in entry}
        if baseline is not None and key in baseline:
            entry["against"] = baseline[key].figures()
            entry["moved"] = moves(baseline[key], group)
        # Time runs forward; anything else has the group that took longest first.
        leading = [value for name, value in zip(by, key, strict=True) if name in ("day", "hour", "type")]
        took = sum(group.durations)
        entries.append(((_order(leading), -took, -group.calls, _order(key)), entry))
    return [entry for _, entry in sorted(entries, key=lambda pair: pair[0])]


def _order(values: Iterable[Any]) -> list[str]:
    return ["" if value is None else str(value) for value in values]
