"""A quick copy of an SDK span, which is all that the application's thread does."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from opentelemetry.attributes import BoundedAttributes
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode

from ...limits import MAX_SPAN_ATTRIBUTES

_ERROR = StatusCode.ERROR
_NO_PARENT = SpanContext(0, 0, is_remote=False)
_NAMES_A_CALL = re.compile(r"(?:span\.kind|operation\.name|model|model_name|provider|provider\.name)$")


class Snapshot(Struct, gc=False):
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
        bounded, status = span._attributes, span._status
        attributes, dropped = bounded._dict.copy(), bounded.dropped
        if dropped and type(bounded) is _KeepsDropped and (kept := bounded.kept) is not None:
            attributes, dropped = {**kept.copy(), **attributes}, dropped - bounded.kept_count + kept.dropped
        return Snapshot(
            context[0],  # A SpanContext is a tuple: trace_id, span_id, is_remote...
            context[1],
            parent[1],
            parent[2],
            attributes,
            span._name,
            span._instrumentation_scope,
            span._start_time,
            span._end_time,
            span._resource,
            status if status._status_code is _ERROR else None,
            span.events if span._events._dq else (),
            dropped,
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


def keep_dropped_attributes(span: Any, *, with_text: bool) -> None:
    """Have `snapshot` see the attributes that the SDK's limit drops from this open span.

    If the SDK is laid out otherwise, do nothing: the report then says which usage was lost.
    """
    try:
        bounded = span._attributes
        if type(bounded) is BoundedAttributes and len(bounded._dict) <= bounded.maxlen < MAX_SPAN_ATTRIBUTES:  # type: ignore[operator]
            bounded.keeps_text = with_text  # type: ignore[attr-defined]
            bounded.__class__ = _KeepsDropped
    except (AttributeError, TypeError):  # A TypeError also means that it has no limit.
        pass


class _KeepsDropped(BoundedAttributes):
    """Behaves as the SDK's class does for every other reader, and puts what it drops in `kept`."""

    maxlen: int
    keeps_text: bool
    kept: BoundedAttributes | None = None
    kept_count = 0
    _deleted: tuple[str, Any] | None = None

    def __setitem__(self, key: str, value: Any) -> None:
        if len(self._dict) < self.maxlen:
            BoundedAttributes.__setitem__(self, key, value)
            return
        oldest, dropped, self._deleted = next(iter(self._dict.items()), None), self.dropped, None
        BoundedAttributes.__setitem__(self, key, value)
        if self.dropped > dropped:  # Up to SDK 1.45 the oldest attribute goes, and from 1.46 the new one.
            self._keep(*(oldest if oldest and key in self._dict else (key, value)))

    def _set_items(self, attributes: Mapping[str, Any]) -> None:
        if len(self._dict) + len(attributes) <= self.maxlen:
            super()._set_items(attributes)
        else:
            self.update(attributes)

    def __delitem__(self, key: str) -> None:
        self._deleted = (key, self[key])
        super().__delitem__(key)
        if self.kept is not None:
            self.kept.pop(key, None)

    @property
    def dropped(self) -> int:
        return self.__dict__["dropped"]  # type: ignore[no-any-return]

    @dropped.setter
    def dropped(self, count: int) -> None:
        # OpenInference makes room by deleting an attribute and then counting it as dropped. A deletion that
        # is not counted is somebody's redaction, and must stand.
        self.__dict__["dropped"], deleted, self._deleted = count, self._deleted, None
        if deleted is not None:
            self._keep(*deleted)

    def _keep(self, key: str, value: Any) -> None:
        if self.kept is None:
            self.kept = BoundedAttributes(MAX_SPAN_ATTRIBUTES, None, False, self.max_value_len)
        if self.keeps_text or isinstance(value, int | float) or _NAMES_A_CALL.search(str(key)):
            self.kept[key] = value
            self.kept_count += 1
