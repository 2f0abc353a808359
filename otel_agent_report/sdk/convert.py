"""The SDK's spans as plain ones, in two steps: a quick copy in the hook, and the rest on the writer."""

from typing import Any

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import StatusCode

from ..model.span import Event, Span

# Queueing the span itself would keep a dozen of the SDK's objects alive for each, and the garbage
# collector's passes over them would cost the application several times what this copy does.
Snapshot = tuple[Any, ...]
TRACE_ID, ATTRIBUTES, PARENT, SPAN_ID, NAME, SCOPE, START, END = range(8)
_ERROR = StatusCode.ERROR


def snapshot(span: ReadableSpan) -> Snapshot:
    source: Any = span
    context, status = source.context, source.status
    return (
        context.trace_id,
        source.attributes.copy(),  # 25 times as fast as dict(), and safe while the span changes.
        source.parent,
        context.span_id,
        source.name,
        source.instrumentation_scope,
        source.start_time,
        source.end_time,
        source.resource,
        status if status.status_code is _ERROR else None,
        source.events,
        source.dropped_attributes,
    )


class Converter:
    def __init__(self) -> None:
        # Nearly every span has the resource and the trace of the one before.
        self._resource: tuple[object, dict[str, Any] | None] = (None, None)
        self._trace = (0, "")

    def convert(self, taken: Snapshot) -> Span:
        trace, attributes, parent, span_id, name, scope, start, end, resource, failure, events, dropped = (
            taken
        )
        if trace != self._trace[0]:
            self._trace = (trace, trace.to_bytes(16).hex())
        if resource is not self._resource[0]:
            self._resource = (resource, dict(resource.attributes) if resource else None)
        parent_id = parent and parent.span_id
        return Span(
            self._trace[1],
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
            events and tuple(Event(str(e.name), int(e.timestamp), dict(e.attributes or ())) for e in events),
            parent is not None and parent.is_remote,
            dropped,
        )
