"""Lengths of time as people type them."""

import re

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AGE = re.compile(r"(\d+(?:\.\d+)?) ?(s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?|w|weeks?)")


def age_seconds(text: str) -> float | None:
    """The seconds in `30d` or `2 hours`, or None if *text* is no such thing."""
    match = _AGE.fullmatch(text.strip().lower())
    return float(match[1]) * _UNITS[match[2][0]] if match else None
