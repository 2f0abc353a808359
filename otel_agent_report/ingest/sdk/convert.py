"""Snapshots of SDK spans as plain spans, and what can be told of a snapshot before converting it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ...model import replays
from ...model.span import Event, Span
from ...steps.dialects.base import ParsedSpan
from ...steps.dialects.registry import read_span, readers_of
from ...steps.messages.parse import Message, read_messages
from .snapshot import Snapshot


class Converter:
    def __init__(self, on_unreadable: Callable[[str, Exception], None]) -> None:
        self._on_unreadable = on_unreadable
        # Nearly every span has the resource of the one before.
        self._resource: tuple[object, dict[str, Any] | None] = (None, None)

    def convert(self, trace_id: str, snapshots: Iterable[Snapshot]) -> Iterator[Span]:
        for taken in snapshots:
            try:
                if (resource := taken.resource) is not self._resource[0]:
                    self._resource = (resource, dict(resource.attributes) if resource else None)
                span = _span(trace_id, taken, self._resource[1])
                if replays.periods:
                    span.resource = replays.resource_at(span.start_ns, span.resource or {})
            except Exception as error:
                self._on_unreadable(trace_id, error)
            else:
                yield span


def _span(trace_id: str, taken: Snapshot, resource: dict[str, Any] | None) -> Span:
    return Span(
        trace_id,
        taken.span_id.to_bytes(8).hex(),
        taken.parent_id.to_bytes(8).hex() if taken.parent_id else None,
        str(taken.name),
        int(taken.start_ns or 0),
        None if taken.end_ns is None else int(taken.end_ns),
        taken.attributes,
        _scope_name(taken),
        resource,
        taken.failure is not None,
        taken.failure.description if taken.failure else None,
        tuple(map(_event, taken.events)) if taken.events else (),
        taken.parent_is_remote,
        taken.dropped_attributes,
    )


def _event(event: Any) -> Event:
    return Event(str(event.name), int(event.timestamp), dict(event.attributes or ()))


def _scope_name(taken: Snapshot) -> str:
    return str(taken.scope.name) if taken.scope else ""


def has_dialect(taken: Snapshot) -> bool:
    """A span with no dialect is never an agent step."""
    return bool(readers_of(str(taken.name), _scope_name(taken), taken.attributes))


def is_agent_span(taken: Snapshot) -> bool:
    return has_dialect(taken) and _parse(taken).kind != "step"


def read_reply(taken: Snapshot) -> list[Message]:
    """A model call's reply. Any other span has none."""
    parsed = _parse(taken)
    return read_messages(parsed.reply, "assistant") if parsed.kind == "chat" else []


def _parse(taken: Snapshot) -> ParsedSpan:
    copy = replace(taken, attributes=taken.attributes.copy())  # Dialects consume the attributes.
    return read_span(_span("", copy, None))
