"""A quick copy of an SDK span, which is all that the application's thread does.

This is the only module that reads the SDK's private fields.
"""

from typing import Any, NamedTuple

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode

_ERROR = StatusCode.ERROR
_NO_PARENT = SpanContext(0, 0, is_remote=False)


class Snapshot(NamedTuple):
    """Queued instead of the span, whose many objects would slow the application's garbage collection."""

    trace_id: int
    span_id: int
    parent_id: int  # 0 if it has no parent.
    parent_is_remote: bool
    attributes: dict[str, Any]
    name: str
    scope: InstrumentationScope | None
    start_ns: int | None
    end_ns: int | None
    resource: Resource | None
    failure: Status | None
    events: tuple[Event, ...]
    dropped_attributes: int


def snapshot(span: Any) -> Snapshot:
    """The same as `public_snapshot` at under half the cost, if the span is laid out as we know it."""
    # A subclass from outside the SDK may override a property, for instance to redact.
    if type(span).__module__ != ReadableSpan.__module__:
        return public_snapshot(span)
    try:
        context, parent = span._context, span._parent or _NO_PARENT
        attributes, status = span._attributes, span._status
        return Snapshot(
            context[0],  # A SpanContext is a tuple: trace_id, span_id, is_remote...
            context[1],
            parent[1],
            parent[2],
            attributes._dict.copy(),
            span._name,
            span._instrumentation_scope,
            span._start_time,
            span._end_time,
            span._resource,
            status if status._status_code is _ERROR else None,
            span.events if span._events._dq else (),
            attributes.dropped,
        )
    except (AttributeError, TypeError):  # It was put together by hand, or the SDK is laid out otherwise.
        return public_snapshot(span)


def public_snapshot(span: Any) -> Snapshot:
    context, parent, status = span.context, span.parent or _NO_PARENT, span.status
    return Snapshot(
        context.trace_id,
        context.span_id,
        parent.span_id,
        parent.is_remote,
        span.attributes.copy(),  # 25 times as fast as dict(), and safe while the span changes.
        span.name,
        span.instrumentation_scope,
        span.start_time,
        span.end_time,
        span.resource,
        status if status.status_code is _ERROR else None,
        span.events,
        span.dropped_attributes,
    )
