"""Counting a background response once, when one run starts it and others fetch it."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, TypeVar

Row = dict[str, Any]  # An index row. `background` has a [key, step id, figures] for each such call.
_Key = list[int]  # From `call_key`.
T = TypeVar("T")


def repeats_among(background: Iterable[tuple[_Key, T]], others: Iterable[_Key]) -> Iterator[T]:
    """The *background* calls that do not count: all of a response but the first that has its usage."""
    if not (ranked := sorted(background, key=lambda each: (not each[0][3], each[0][0]))):
        return
    counted = {(response, usage) for _, _, response, usage in others if usage}
    for (_, _, response, usage), call in ranked:
        if (response, usage) in counted:
            yield call
        counted |= {(response, usage), (response, 0)}


def without_repeats(rows: Collection[Row]) -> dict[str, Row]:
    """By id, the rows that have such repeats, less their figures. `uncounted` has the steps' ids."""
    background = ((call[0], (row, call)) for row in rows for call in row.get("background", ()))
    others = (key for row in rows for key in row.get("traced", {}).get("calls", ()))
    changed: dict[str, Row] = {}
    for stored, call in repeats_among(background, others):
        row = changed.setdefault(stored["id"], stored.copy())
        row["background"] = [each for each in row["background"] if each is not call]
        row["uncounted"] = [*row.get("uncounted", ()), call[1]]
        for name in call[2].keys() & row.keys() - {"costApproximate"}:
            row[name] = round(row[name] - call[2][name], 12)
            if not row[name] and name != "chatCalls":
                del row[name]
    return changed
