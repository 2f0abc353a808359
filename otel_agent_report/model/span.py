"""A span and a log record, in one shape whether they came from the SDK, a file or the receiver."""

from typing import Any, NamedTuple

from msgspec import Struct

from .scores import RESPONSE_ID

# A log record outside any trace is kept only if it has one of these, by which it can still be placed.
PLACING_KEYS = frozenset((RESPONSE_ID, "prompt_id"))  # The second is Gemini CLI's.


class Event(NamedTuple):
    name: str
    time_ns: int
    attributes: dict[str, Any]


class Span(Struct, gc=False):
    """Ids are lower-case hex. Values are as the sender gave them: not yet cleaned or masked."""

    trace_id: str
    id: str
    parent_id: str | None
    name: str
    start_ns: int
    end_ns: int | None  # None while the span is open.
    attributes: dict[str, Any]
    scope: str = ""  # The name of the instrumentation that made it.
    resource: dict[str, Any] | None = None
    failed: bool = False  # Status ERROR.
    status_message: str | None = None
    events: tuple[Event, ...] = ()
    remote_parent: bool = False
    dropped_attributes: int = 0


def text_size(attributes: dict[str, Any]) -> int:
    """Roughly the memory that a span's attributes hold."""
    size = 0
    for value in attributes.values():
        if type(value) is str:
            size += len(value)
    return size


class Log(NamedTuple):
    """A log record that points at a span."""

    trace_id: str
    span_id: str
    name: str  # The event name, or "" if it has none.
    time_ns: int
    body: Any
    attributes: dict[str, Any]
