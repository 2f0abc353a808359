"""What the Python SDK's console exporters print, as plain spans and logs.

That form has times to the microsecond, and no scope, span flags or count of dropped attributes.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from ..model.span import Event, Log, Span
from .otlp import fields
from .otlp.decode import checked, event_name

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def is_console_record(document: dict[str, Any]) -> bool:
    return _is_span(document) or ("body" in document and "severity_number" in document)


def _is_span(document: dict[str, Any]) -> bool:
    return "context" in document and "start_time" in document


def decode_console_record(document: dict[str, Any]) -> tuple[list[Span], list[Log]]:
    """The one span or log that *document* is; raise ValueError if it cannot be read."""
    if _is_span(document):
        return [_span(document)], []
    log = _log(document)
    return [], [log] if log.trace_id else []


def _span(record: dict[str, Any]) -> Span:
    get = record.get
    context = fields.mapping(get("context"), "context")
    status = fields.mapping(get("status"), "status")
    return checked(
        Span(
            trace_id=fields.trace_id(context.get("trace_id")),
            id=fields.span_id(context.get("span_id")),
            parent_id=fields.span_id(get("parent_id"), "the parent's id") or None,
            name=fields.text(get("name"), "the name"),
            start_ns=_time_ns(get("start_time"), "the start time"),
            end_ns=_time_ns(get("end_time"), "the end time") or None,
            attributes=_attributes(record),
            resource=_attributes(fields.mapping(get("resource"), "resource")),
            failed=status.get("status_code") == "ERROR",
            status_message=fields.text(status.get("description"), "the status message") or None,
            events=tuple(map(_event, fields.sequence(get("events"), "events"))),
        )
    )


def _event(value: Any) -> Event:
    record = fields.mapping(value, "an event")
    name = fields.text(record.get("name"), "an event's name")
    return Event(name, _time_ns(record.get("timestamp"), "an event's time"), _attributes(record))


def _log(record: dict[str, Any]) -> Log:
    get = record.get
    attributes = _attributes(record)
    return Log(
        trace_id=fields.trace_id(get("trace_id")),
        span_id=fields.span_id(get("span_id")),
        name=event_name(get("event_name"), attributes),
        time_ns=_time_ns(get("timestamp") or get("observed_timestamp"), "the time"),
        body=get("body"),
        attributes=attributes,
    )


def _attributes(record: dict[str, Any]) -> dict[str, Any]:
    return fields.mapping(record.get("attributes"), "attributes")


def _time_ns(value: Any, label: str) -> int:
    if not value:
        return 0
    try:
        since_epoch = datetime.fromisoformat(value) - _EPOCH
    except (ValueError, TypeError):
        raise ValueError(f"{label} is not an ISO 8601 time with a zone") from None
    return fields.unsigned(since_epoch // timedelta(microseconds=1) * 1000, label)
