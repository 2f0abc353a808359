"""Times and ages. A stamp is a record's `ts`: UTC to the millisecond, in a form that sorts as text."""

import re
from datetime import UTC, datetime, timedelta

DAY_MS = 86_400_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AGE = re.compile(r"(\d+(?:\.\d+)?) ?(s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?|w|weeks?)")


def parse_moment(text: str) -> datetime:
    """Any ISO 8601 time; one with no offset is UTC. Raises ValueError."""
    return in_utc(datetime.fromisoformat(text.strip().upper()))


def in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("the time is out of range") from None


def stamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")[:23] + "Z"


def stamp_of_ms(epoch_ms: float) -> str:
    return stamp(_EPOCH + timedelta(milliseconds=epoch_ms))


def moment_of_ms(epoch_ms: float) -> str:
    """As people read it: `2027-01-31 09:30:00`, in UTC."""
    return stamp_of_ms(epoch_ms)[:19].replace("T", " ")


def ms_of_stamp(text: str) -> int:
    return (datetime.fromisoformat(text) - _EPOCH) // _MILLISECOND


def age_seconds(text: str) -> float | None:
    """The seconds in `30d` or `2 hours`, or None if *text* is no such thing."""
    match = _AGE.fullmatch(text.strip().lower())
    return float(match[1]) * _UNITS[match[2][0]] if match else None
