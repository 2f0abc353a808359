"""A trace as Jaeger's page and API give it. Status, scope and kind are tags there, and events are logs."""

from functools import partial
from typing import Any

from ...model.span import Event, Log, Span
from ..otlp import fields
from ..otlp.decode import new_span, read_each
from .reading import Reading

_BOOKKEEPING = ("otel.scope.version", "otel.library.version", "internal.span.format")


def matches(document: dict[str, Any]) -> bool:
    return {"spans", "processes"} <= document.keys() or {"operationName", "spanID"} <= document.keys()


def decode(document: dict[str, Any], reading: Reading) -> tuple[list[Span], list[Log]]:
    read = partial(_span, fields.mapping(document.get("processes"), "processes"))
    return read_each(read, fields.sequence(document.get("spans", [document]), "spans"), reading.reject), []


def _span(processes: dict[str, Any], record: Any) -> Span:
    get = fields.mapping(record, "it").get
    process = fields.mapping(get("process") or processes.get(str(get("processID"))), "the process")
    tags = _tags(get("tags"))
    for key in _BOOKKEEPING:
        tags.pop(key, None)
    scope = tags.pop("otel.scope.name", tags.pop("otel.library.name", None))
    failed = tags.pop("error", None) in (True, "true")
    kind, code = tags.pop("span.kind", None), tags.pop("otel.status_code", None)
    start_ns = fields.unsigned(get("startTime"), "the start time") * 1000
    if not start_ns:
        raise ValueError("the start time is missing")
    return new_span(
        trace_id=fields.trace_id(_padded(get("traceID"), 32)),
        id=fields.span_id(_padded(get("spanID"), 16)),
        parent_id=fields.span_id(_padded(_parent(record), 16), "the parent's id"),
        name=fields.text(get("operationName"), "the name"),
        start_ns=start_ns,
        end_ns=start_ns + fields.unsigned(get("duration"), "the duration") * 1000,
        status_message=fields.text(tags.pop("otel.status_description", None), "the status"),
        attributes=tags,
        scope=fields.text(scope, "the scope name"),
        resource=_tags(process.get("tags")) | {"service.name": process.get("serviceName")},
        failed=failed or fields.is_error(code),
        events=tuple(map(_event, fields.sequence(get("logs"), "logs"))),
        remote_parent=fields.is_remote(0, kind),
    )


def _parent(record: dict[str, Any]) -> Any:
    """A span's links are references too, of the type FOLLOWS_FROM."""
    for value in fields.sequence(record.get("references"), "references"):
        reference = fields.mapping(value, "a reference")
        if reference.get("refType") == "CHILD_OF" and reference.get("traceID") == record.get("traceID"):
            return reference.get("spanID")
    return record.get("parentSpanID")


def _padded(value: Any, digits: int) -> str:
    """Jaeger leaves out an id's leading zeros."""
    return fields.text(value, "an id").zfill(digits)


def _event(value: Any) -> Event:
    record = fields.mapping(value, "a log")
    attributes = _tags(record.get("fields"))
    time_ns = fields.unsigned(record.get("timestamp"), "a log's time") * 1000
    return Event(str(attributes.pop("event", "")), time_ns, attributes)


def _tags(value: Any) -> dict[str, Any]:
    tags = (fields.mapping(tag, "a tag") for tag in fields.sequence(value, "tags"))
    return fields.with_arrays({str(tag.get("key")): tag.get("value") for tag in tags})
