"""The filter language: `since`, `until` and `where`.

The index page implements the same rules; tests/filter_cases.json holds both to them.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import compress
from operator import ge, gt, le, lt
from typing import Any, TypeVar

from ..._json import to_text
from ..._times import age_seconds, in_utc, parse_moment, stamp
from ...model.signals import SIGNALS
from .fields import Entry, Reader, all_values_reader
from .parse import Call

When = str | date | datetime | None
Where = str | Iterable[str] | Mapping[str, object] | None
T = TypeVar("T")
_DAY = re.compile(r"\d{4}-?\d\d-?\d\d")
_CONDITION = re.compile(r"\s*([^=!<>\s][^=!<>]*?)\s*(!=|==?|<=?|>=?)\s*(.*?)\s*", re.DOTALL)
_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge}


@dataclass(frozen=True)
class Condition:
    """With `=` the field has one of *values*, and with `!=` none. A comparison has one value, a number.

    In a value, `*` is any text, and "" stands for an absent field. A list matches if any of its items does.
    """

    field: str
    operator: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.field}{self.operator}{' or '.join(self.values)}"

    def holds(self, values: list[Any]) -> Iterable[bool]:
        is_negated = self.operator == "!="
        if set(map(type, values)) <= {str, type(None)}:  # Texts repeat, so each is tested once.
            verdicts = {value: self._matches(value) != is_negated for value in set(values)}
            return map(verdicts.__getitem__, values)
        return [self._matches(value) != is_negated for value in values]

    def _matches(self, value: Any) -> bool:
        if value is None or value == []:
            return "" in self.values
        if isinstance(value, list):
            return any(map(self._matches, value))
        if compare := _COMPARISONS.get(self.operator):
            is_number = isinstance(value, int | float) or _NUMBER.fullmatch(str(value))
            return bool(is_number and compare(float(value), float(self.values[0])))
        if isinstance(value, bool):
            text, *shown = ("true", "pass", "yes") if value else ("false", "fail", "no")
            return any(each in shown or _matches_pattern(text, each) for each in map(str.lower, self.values))
        if isinstance(value, int | float) and value in self._numbers:
            return True
        text = _as_text(value)
        return text in self._texts or any(_matches_pattern(text, wanted) for wanted in self._patterns)

    @cached_property
    def _numbers(self) -> set[float]:
        # Not floats throughout, which would confuse long ids that differ in their last digits.
        return {
            int(each) if each.isdecimal() else float(each) for each in filter(_NUMBER.fullmatch, self.values)
        }

    @cached_property
    def _texts(self) -> set[str]:
        return set(self.values)

    @cached_property
    def _patterns(self) -> list[str]:
        return [value for value in self.values if "*" in value]


def _matches_pattern(text: str, pattern: str) -> bool:
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))  # Only `*` is special.


def _as_text(value: Any) -> str:
    return to_text(int(value) if isinstance(value, float) and value.is_integer() else value)


@dataclass(frozen=True, slots=True)
class Selection:
    since: str | None = None  # Stamps; *since* is inside the window and *until* is not.
    until: str | None = None
    conditions: tuple[Condition, ...] = ()
    skips_replays: bool = False

    def calls(self, calls: list[Call], reader: Callable[[str], Reader]) -> list[Call]:
        if self.skips_replays:
            calls = [call for call in calls if not call.replay_of]
        return self._apply(calls, reader)

    def runs(self, runs: Iterable[Entry]) -> list[Entry]:
        if self.skips_replays:
            runs = (run for run in runs if "replay_of" not in run or "went_live" in run)
        return self._apply(list(runs), all_values_reader)

    def is_trial(self, replay_of: str | None) -> bool:
        """A replay that went live part-way began as its original, so it is no attempt of its own."""
        return not (self.skips_replays and replay_of)

    def _apply(self, items: list[T], reader: Callable[[str], Reader]) -> list[T]:
        if self.since or self.until:
            since, until, read = self.since or "", self.until or "~", reader("ts")
            items = [item for item in items if (ts := read(item)) and since <= ts < until]
        for condition in self.conditions:
            items = list(compress(items, condition.holds(list(map(reader(condition.field), items)))))
        return items

    def overlaps(self, day: str) -> bool:
        return (self.since or "")[:10] <= day and f"{day}T00:00:00.000Z" < (self.until or "~")

    @property
    def fields(self) -> list[str]:
        return [condition.field for condition in self.conditions]

    def within(self, since: str | None, until: str | None) -> "Selection":
        return replace(self, since=since, until=until)

    def on_fields(self, is_wanted: Callable[[str], object]) -> "Selection":
        """The same window, with only the conditions on the wanted fields."""
        return replace(self, conditions=tuple(each for each in self.conditions if is_wanted(each.field)))


def select(since: When = None, until: When = None, where: Where = None) -> Selection:
    """Raises ValueError with a message that shows the accepted forms."""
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


def _spelt(field: str, values: list[str]) -> tuple[str, ...]:
    """A signal may also be given by its key in report.json."""
    is_signal = field.removeprefix("run.") == "signals"
    return tuple(SIGNALS[value].name if is_signal and value in SIGNALS else value for value in values)


def _conditions(where: Where) -> tuple[Condition, ...]:
    values: dict[tuple[str, str], list[str]] = {}
    comparisons = []
    if isinstance(where, Mapping):
        for field, wanted in where.items():
            options = wanted if isinstance(wanted, list | tuple | set) else [wanted]
            values[field, "="] = ["" if each is None else _as_text(each) for each in options]
    else:
        for text in [where] if isinstance(where, str) else where or ():
            if (match := _CONDITION.fullmatch(text)) is None:
                raise ValueError(f"where takes field=value, field!=value or 'field>number'; got {text!r}")
            field, operator, value = match.groups()
            if operator not in _COMPARISONS:
                values.setdefault((field, operator.replace("==", "=")), []).append(value)
            elif _NUMBER.fullmatch(value):
                comparisons.append(Condition(field, operator, (value,)))
            else:
                raise ValueError(f"{operator} takes a number, as in 'cost_usd{operator}0.5'; got {text!r}")
    return (
        *(Condition(field, operator, _spelt(field, each)) for (field, operator), each in values.items()),
        *comparisons,
    )
