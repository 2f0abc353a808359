"""The SDK's spans as plain ones."""

from typing import Any

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import StatusCode

from ..model.span import Event, Span

_ERROR = StatusCode.ERROR


class Converter:
    def __init__(self) -> None:
        # Nearly every span has the resource and the trace of the one before.
        self._resource: tuple[object, dict[str, Any] | None] = (None, None)
        self._trace = (0, "")

    def convert(self, source: ReadableSpan, *, as_open: bool = False) -> Span:
        context: Any = source.context
        if context.trace_id != self._trace[0]:
            self._trace = (context.trace_id, f"{context.trace_id:032x}")
        if (resource := source.resource) is not self._resource[0]:
            self._resource = (resource, dict(resource.attributes) if resource else None)
        name, scope, parent, status = source.name, source.instrumentation_scope, source.parent, source.status
        start = int(source.start_time or 0)
        span = Span(
            self._trace[1],
            context.span_id.to_bytes(8).hex(),
            parent.span_id.to_bytes(8).hex() if parent is not None and parent.span_id else None,
            name if type(name) is str else str(name),
            start,
            None if as_open else int(source.end_time or start),
            copy_attributes(source),
            str(scope.name) if scope else "",
            self._resource[1],
            status.status_code is _ERROR,
            status.description,
            (),
            parent is not None and parent.is_remote,
            source.dropped_attributes,
        )
        if events := source.events:
            span.events = tuple(
                Event(str(e.name), int(e.timestamp), dict(e.attributes or ())) for e in events
            )
        return span


def copy_attributes(source: ReadableSpan) -> dict[str, Any]:
    attributes: Any = source.attributes
    copy: dict[str, Any] = attributes.copy()  # 25 times as fast as dict(), and safe while the span changes.
    return copy
