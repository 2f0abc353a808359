"""`stats`: calls, errors, durations, tokens and cost, by any fields, alone or beside a baseline."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Unpack

from ..._times import age_seconds, parse_moment, stamp
from ..records.selection import Selection, select
from ..records.source import Choice, Source, Sources, choose_counted
from .collector import Stats


def stats(
    source: Sources = "report",
    *,
    by: str | Sequence[str] = (),
    against: Sources | None = None,
    **choice: Unpack[Choice],
) -> dict[str, Any]:
    """The figures of the selected calls, in `groups` by the fields *by*, or else by type, tool and model.

    *against* is other data, or a window of the same data: a day, "14d..7d" or "previous".
    """
    return stats_of(*choose_counted(source, **choice), by, against)[0]


def stats_of(
    source: Source, selection: Selection, by: str | Sequence[str], against: Sources | Selection | None
) -> tuple[dict[str, Any], Selection]:
    """The result, and the selection that it is of: with no window of its own, what follows *against*."""
    if isinstance(against, str) and not os.path.exists(against):
        against = window_of(against, selection) or against
    if isinstance(against, Selection):
        window = selection.within(against.since, against.until)
        if not (selection.since or selection.until):
            selection = selection.within(window.until, None if window.until else window.since)
        current, baseline = (Stats(source, each, by, source.selected(each)) for each in (selection, window))
        return current.result(baseline), selection
    other = None if against is None else source.open_other(against)
    current = Stats(source, selection, by, source.selected(selection))
    if other is None:
        return current.result(), selection
    baseline = Stats(
        other, selection.within(None, None), by, other.baseline_batches(source, current.runs, selection)
    )
    return current.result(baseline) | {"bad_lines": source.bad_lines + other.bad_lines}, selection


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
