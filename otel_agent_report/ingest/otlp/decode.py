"""One parsed OTLP/JSON request as plain spans and logs."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any, TypeVar

from ...model.span import PLACING_KEYS, Event, Log, Span
from . import fields

_REQUEST_KEYS = frozenset({"resourceSpans", "resourceLogs", "resourceMetrics", "batches"})
_SNAKE_CASE_KEYS = frozenset({"resource_spans", "resource_logs", "resource_metrics"})
_OLD_KEYS = {  # Before OTLP 0.15, and still in Tempo.
    "scopeSpans": "instrumentationLibrarySpans",
    "scopeLogs": "instrumentationLibraryLogs",
    "scope": "instrumentationLibrary",
}
_YEAR_NS = 365 * 86_400 * 10**9

OnRejected = Callable[[str], None]
T = TypeVar("T")
_InScope = tuple[Any, str, dict[str, Any]]  # A record, its scope's name and its resource's attributes.


def is_request(document: Any) -> bool:
    """Whether *document* has the outer shape of a request. An empty object is an empty request."""
    return isinstance(document, dict) and (
        not document or not _REQUEST_KEYS.isdisjoint(document) or not _SNAKE_CASE_KEYS.isdisjoint(document)
    )


def decode_request(
    document: Any, on_rejected: OnRejected = lambda cause: None, *, strict: bool = True
) -> tuple[list[Span], list[Log]]:
    """The spans and logs of a request; raise ValueError if *document* is none.

    A part that cannot be read is left out, and *on_rejected* gets the cause, once for each such part.
    Logs outside any trace, and metrics, are skipped silently. Unless *strict*, any text is an id.
    """
    if not is_request(document):
        raise ValueError('not an OTLP request: expected an object with "resourceSpans" or "resourceLogs"')
    if not _SNAKE_CASE_KEYS.isdisjoint(document):
        try:
            document = _in_camel_case(document)
        except RecursionError:
            raise ValueError("the request is nested too deeply") from None

    if "batches" in document:  # Tempo's name.
        document = {"resourceSpans": document["batches"]}

    spans = _records(document, "resourceSpans", "scopeSpans", "spans", on_rejected)
    logs = _records(document, "resourceLogs", "scopeLogs", "logRecords", on_rejected)
    return (
        read_each(partial(_span, strict), spans, on_rejected),
        read_each(partial(_log, strict), (log for log, _, _ in logs), on_rejected, "log record"),
    )


def _records(
    document: dict[str, Any], resources_key: str, scopes_key: str, records_key: str, on_rejected: OnRejected
) -> Iterator[_InScope]:
    for number, group in enumerate(fields.sequence(document.get(resources_key), resources_key), 1):
        try:
            group = fields.mapping(group, "it")
            resource = fields.attributes(fields.mapping(group.get("resource"), "resource").get("attributes"))
            scopes = fields.sequence(group.get(scopes_key) or group.get(_OLD_KEYS[scopes_key]), scopes_key)
        except ValueError as error:
            on_rejected(f"entry {number} of {resources_key}: {error}")
            continue
        for scope_number, scoped in enumerate(scopes, 1):
            try:
                scoped = fields.mapping(scoped, "it")
                scope = fields.mapping(scoped.get("scope") or scoped.get(_OLD_KEYS["scope"]), "scope")
                name = fields.text(scope.get("name"), "the scope name")
                records = fields.sequence(scoped.get(records_key), records_key)
            except ValueError as error:
                on_rejected(f"entry {scope_number} of {scopes_key}: {error}")
                continue
            for record in records:
                yield record, name, resource


def _span(strict: bool, found: _InScope) -> Span:
    record, scope, resource = found
    get = fields.mapping(record, "it").get
    status = fields.mapping(get("status"), "status")
    flags = fields.unsigned(get("flags"), "flags")
    return new_span(
        trace_id=fields.trace_id(get("traceId"), strict=strict),
        id=fields.span_id(get("spanId"), strict=strict),
        parent_id=fields.span_id(get("parentSpanId"), "the parent's id", strict=strict),
        name=fields.text(get("name"), "the name"),
        start_ns=fields.unsigned(get("startTimeUnixNano"), "the start time"),
        end_ns=fields.unsigned(get("endTimeUnixNano"), "the end time"),
        attributes=fields.attributes(get("attributes")),
        scope=scope,
        resource=resource,
        failed=fields.is_error(status.get("code")),
        status_message=fields.text(status.get("message"), "the status message"),
        events=tuple(map(_event, fields.sequence(get("events"), "events"))),
        remote_parent=fields.is_remote(flags, get("kind")),
        dropped_attributes=fields.unsigned(get("droppedAttributesCount"), "droppedAttributesCount"),
    )


def read_each(
    read: Callable[[Any], T | None], records: Iterable[Any], on_rejected: OnRejected, noun: str = "span"
) -> list[T]:
    """Read each record, leaving out those that give None, and reporting those that raise ValueError."""
    found = []
    for number, record in enumerate(records, 1):
        try:
            if (item := read(record)) is not None:
                found.append(item)
        except ValueError as error:
            on_rejected(f"{noun} {number}: {error}")
    return found


def new_span(**stated: Any) -> Span:
    """From fields that are empty where they are absent. Raises ValueError if the ids or the start are."""
    span = Span(**stated)
    span.parent_id, span.end_ns = span.parent_id or None, span.end_ns or None
    span.status_message = span.status_message or None
    span.remote_parent = span.remote_parent and span.parent_id is not None
    if not span.trace_id:
        raise ValueError("the trace id is missing")
    if not span.id:
        raise ValueError("the span id is missing")
    if max(span.start_ns, span.end_ns or 0) >= 2**64:
        raise ValueError("a time is out of range")
    if not span.start_ns and (span.end_ns or 0) > _YEAR_NS:  # A test's fake clock may start at zero.
        raise ValueError("the start time is missing")
    return span


def _event(value: Any) -> Event:
    record = fields.mapping(value, "an event")
    return Event(
        fields.text(record.get("name"), "an event's name"),
        fields.unsigned(record.get("timeUnixNano"), "an event's time"),
        fields.attributes(record.get("attributes")),
    )


def _log(strict: bool, record: Any) -> Log | None:
    get = fields.mapping(record, "it").get
    trace_id = fields.trace_id(get("traceId"), strict=strict)
    attributes = fields.attributes(get("attributes"))
    if not trace_id and PLACING_KEYS.isdisjoint(attributes):
        return None
    return Log(
        trace_id=trace_id,
        span_id=fields.span_id(get("spanId"), strict=strict),
        name=event_name(get("eventName"), attributes),
        time_ns=fields.unsigned(get("timeUnixNano"), "the time")
        or fields.unsigned(get("observedTimeUnixNano"), "the observed time"),
        body=fields.any_value(get("body")),
        attributes=attributes,
    )


def event_name(stated: Any, attributes: dict[str, Any]) -> str:
    """Older senders put a log's event name in an attribute."""
    name = stated or attributes.get("event.name")
    return name if isinstance(name, str) else ""


def _in_camel_case(value: Any) -> Any:
    """Rename every key. Attribute names are safe, since they are values of "key"."""
    if isinstance(value, dict):
        return {camel_case(key): _in_camel_case(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_in_camel_case(item) for item in value]
    return value


@lru_cache(256)
def camel_case(key: str) -> str:
    first, *others = key.split("_")
    return first + "".join(map(str.capitalize, others))
