"""Which records and runs a question is about: `since`, `until` and `where`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any

from ..._json import dumps
from ..._times import in_utc, parse_moment, stamp
from ...model.ages import age_seconds
from .batch import RecordBatch

When = str | date | datetime | None
Where = str | Iterable[str] | Mapping[str, object] | None
_DAY = re.compile(r"\d{4}-?\d\d-?\d\d")
_CONDITION = re.compile(r"\s*([^=!<>\s][^=!<>]*?)\s*(!=|==?)\s*(.*?)\s*", re.DOTALL)


@dataclass(frozen=True)
class Condition:
    """A field has one of these values or, if *negated*, none. `*` is any text, and "" is no value."""

    field: str
    negated: bool
    values: frozenset[str]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        globs = [".*".join(map(re.escape, value.split("*"))) for value in self.values if "*" in value]
        return re.compile("|".join(globs) or "(?!)", re.DOTALL)

    def holds(self, batch: RecordBatch) -> list[bool]:
        absent = "" in self.values

        def matches(value: Any) -> bool:
            if isinstance(value, list):
                return any(map(matches, value)) if value else absent
            return (
                absent
                if value is None
                else any(each in self.values or self._pattern.fullmatch(each) for each in _spellings(value))
            )

        column = batch.column(self.field)
        if set(map(type, column)) <= {str, type(None)}:
            verdicts = {value: matches(value) != self.negated for value in set(column)}
            return list(map(verdicts.__getitem__, column))
        return [matches(value) != self.negated for value in column]


def _spellings(value: Any) -> list[str]:
    if isinstance(value, str):
        return [value]
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        return [str(int(value)), str(float(value))]
    return [dumps(value).decode(), str(value)]


@dataclass(frozen=True, slots=True)
class Selection:
    since: str | None = None  # Stamps; *since* is inside the window and *until* is not.
    until: str | None = None
    conditions: tuple[Condition, ...] = ()

    def apply(self, batch: RecordBatch) -> RecordBatch:
        if self.since or self.until:
            since, until = self.since or "", self.until or "~"
            batch = batch.only([ts and since <= ts < until for ts in batch.column("ts")])
        for condition in self.conditions:
            batch = batch.only(condition.holds(batch))
        return batch

    def within(self, since: str | None, until: str | None) -> "Selection":
        return replace(self, since=since, until=until)


def select(since: When = None, until: When = None, where: Where = None) -> Selection:
    """Raises ValueError, naming the right forms."""
    first, last = _moment("since", since, ends=False), _moment("until", until, ends=True)
    if first and last and first >= last:
        raise ValueError(f"the window is empty: since is {first} and until is {last}")
    return Selection(first, last, _conditions(where))


def _moment(name: str, when: When, *, ends: bool) -> str | None:
    """A day stands for its first moment or, where it *ends* the window, for all of it."""
    if when is None:
        return None
    if isinstance(when, datetime):
        return stamp(in_utc(when))
    text, now = str(when).strip().lower(), datetime.now(UTC)
    if text in ("today", "yesterday"):
        text = str(now.date() - timedelta(days=text == "yesterday"))
    try:
        if (seconds := age_seconds(text)) is not None:
            return stamp(now - timedelta(seconds=seconds))
        return stamp(parse_moment(text) + timedelta(days=bool(ends and _DAY.fullmatch(text))))
    except (ValueError, OverflowError):
        raise ValueError(
            f"{name} takes a day (2027-01-31), a time (2027-01-31T14:00+01:00) or an age (7d); got {when!r}"
        ) from None


def _conditions(where: Where) -> tuple[Condition, ...]:
    values: dict[tuple[str, bool], list[str]] = {}
    if isinstance(where, Mapping):
        for name, wanted in where.items():
            options = wanted if isinstance(wanted, list | tuple | set) else [wanted]
            values[name, False] = ["" if each is None else _spellings(each)[0] for each in options]
    else:
        for text in [where] if isinstance(where, str) else where or ():
            if (match := _CONDITION.fullmatch(text)) is None:
                raise ValueError(f"where takes field=value or field!=value; got {text!r}")
            values.setdefault((match[1], match[2] == "!="), []).append(match[3])
    return tuple(Condition(name, negated, frozenset(each)) for (name, negated), each in values.items())
