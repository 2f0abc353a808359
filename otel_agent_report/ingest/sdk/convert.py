"""Snapshots of the SDK's spans as plain ones."""

from collections.abc import Callable
from typing import Any

from ...model.span import Event, Span
from .snapshot import Snapshot


class Converter:
    def __init__(self, on_unreadable: Callable[[str, Exception], None]) -> None:
        self._on_unreadable = on_unreadable
        # Nearly every span has the resource of the one before.
        self._resource: tuple[object, dict[str, Any] | None] = (None, None)

    def convert(self, trace_id: str, snapshots: list[Snapshot]) -> list[Span]:
        spans = []
        for (
            _, span_id, parent_id, remote, attributes, name, scope, start, end,
            resource, failure, events, dropped,
        ) in snapshots:  # fmt: skip
            try:
                if resource is not self._resource[0]:
                    self._resource = (resource, dict(resource.attributes) if resource else None)
                spans.append(
                    Span(
                        trace_id,
                        span_id.to_bytes(8).hex(),
                        parent_id.to_bytes(8).hex() if parent_id else None,
                        str(name),
                        int(start or 0),
                        None if end is None else int(end),
                        attributes,
                        str(scope.name) if scope else "",
                        self._resource[1],
                        failure is not None,
                        failure and failure.description,
                        events and tuple(map(_event, events)),
                        remote,
                        dropped,
                    )
                )
            except Exception as error:
                self._on_unreadable(trace_id, error)
        return spans


def _event(event: Any) -> Event:
    return Event(str(event.name), int(event.timestamp), dict(event.attributes or ()))
