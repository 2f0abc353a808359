"""`stats`: calls, errors, durations, tokens and cost, by any fields, alone or beside a baseline."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from ..._times import age_seconds, parse_moment, stamp
from ...prices import PricesArgument
from ..records.batch import RecordBatch
from ..records.selection import Selection, When, Where, select
from ..records.source import Source, Sources, as_source
from .collector import StatsCollector


def stats(
    source: Sources = "report",
    *,
    by: str | Sequence[str] = (),
    since: When = None,
    until: When = None,
    where: Where = None,
    against: Sources | None = None,
    prices: PricesArgument = None,
) -> dict[str, Any]:
    """The figures of the selected calls, in `groups` by the fields *by*, or else by type, tool and model.

    *against* is other data, or a window of the same data: a day, "14d..7d" or "previous".
    """
    return compute_stats(
        as_source(source, prices), select(since, until, where).without_replays(), by, against
    )


def compute_stats(
    source: Source,
    selection: Selection,
    by: str | Sequence[str],
    against: Sources | Selection | None,
    drain: Callable[[Iterator[RecordBatch]], object] = lambda batches: deque(batches, 0),
) -> dict[str, Any]:
    """*drain* must take all the selected batches. The source is read once, as it may be a pipe."""
    if isinstance(against, str) and not os.path.exists(against):
        against = window_of(against, selection) or against
    if isinstance(against, Selection):
        window = against
        if not (selection.since or selection.until):
            selection = selection.within(window.until, None if window.until else window.since)
        current, baseline = (
            StatsCollector(source, each, by, is_compared=True) for each in (selection, window)
        )

        def count_both(batch: RecordBatch) -> RecordBatch:
            baseline.add(window.apply(batch))
            return current.add(selection.apply(batch))

        drain(map(count_both, source.batches(selection, window)))
        return current.result(baseline)
    current = StatsCollector(source, selection, by, is_compared=against is not None)
    other = None if against is None else source.open_other(against)
    drain(map(current.add, source.selected(selection)))
    if other is None:
        return current.result()
    baseline = StatsCollector(other, selection.within(None, None), by, is_compared=True)
    deque(map(baseline.add, other.baseline_batches(source, current.runs, selection)), 0)
    return current.result(baseline) | {"bad_lines": source.bad_lines + other.bad_lines}


def window_of(text: str, selection: Selection) -> Selection | None:
    """The window that `against` names; None if *text* looks like a path."""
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
