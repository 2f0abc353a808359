"""A change and its interval in words, as `compare`, `check` and `stats --against` all give them."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial

from ..._format import plural
from ...model.scores import FAULT_NOUNS
from ..records.fields import Entry
from ..wording import number_text, percent

Writer = Callable[[float], str]
_ROUNDED_AWAY = re.compile(r"^(?:<(\$)0\.0001|0(?:\.0)?(?![.\d]))")


def writer(change: Entry, write: Writer = number_text) -> Writer:
    return percent if change["is_rate"] else partial(_visible, write)


def _visible(write: Writer, value: float) -> str:
    """With two digits where *write* would keep none, as of a cheap model's cost."""
    return _ROUNDED_AWAY.sub(rf"\g<1>{Decimal(f'{value:.2g}'):f}", write(value))


def interval_text(change: Entry, write: Writer = number_text) -> str:
    """Such as "-38.6 to -5.1 points" or "+120 ms to +1.2 s"."""
    low, high = change["interval"]
    if change["is_rate"]:
        return f"{low * 100:+.1f} to {high * 100:+.1f} points"
    ends = [f"{'-' if end < 0 else '+'}{_visible(write, abs(end))}" for end in (low, high) if end is not None]
    if high is None:
        return "too few runs to tell" if low <= -change["before"] else f"{ends[0]} to any rise"
    return " to ".join(ends)


def change_text(change: Entry, write: Writer = number_text, marks: tuple[str, str] = ("", "")) -> str:
    """Such as "100% → 80% (-35.3 to -2.2 points)"."""
    before, after = (writer(change, write)(change[side]) for side in ("before", "after"))
    return f"{marks[0]}{before} → {marks[1]}{after} ({interval_text(change, write)})"


def measure_name(change: Entry, quote: Callable[[str], str] = str) -> str:
    return "failed runs" if change["kind"] == "outcome" else quote(change["measure"])


def evidence(change: Entry) -> str:
    """The change of a score or of failed runs, the cases behind it, and what is still open."""
    said = change_text(change)
    has_risen_for_better = change["direction"] == "better" and change["after"] > change["before"]
    if has_risen_for_better and re.match(f"(?:{FAULT_NOUNS})(?:.?score)?$", change["measure"], re.IGNORECASE):
        said += ", taking higher to be better"
    if change.get("worse_cases") or change.get("better_cases"):
        counts = change["worse_cases"], change["better_cases"]
        said += f", worse in {plural(counts[0], 'case')} and better in {counts[1]:,}"
    if change["verdict"] == "unclear":
        loss = change["possible_loss"]
        said += (
            f", so a loss of {f'{loss * 100:.1f} points' if change['is_rate'] else percent(loss)} is possible"
        )
        noun = "cases" if change["cases"] else "runs on each side"
        for key, outcome in (("cases_to_settle", "settle it"), ("cases_to_halve", "halve that")):
            if key in change:
                said += f" (about {change[key]:,} {noun} would {outcome})"
    return said
