"""One JSON object for each span or log record: console exporters, CloudWatch, Copilot CLI, dumps of spans.

These differ in little but spelling, so keys are compared in lower case and without underscores.
"""

from functools import lru_cache
from typing import Any

from ...model.span import Event, Log, Span
from ..otlp import fields
from ..otlp.decode import OnRejected, checked, event_name

_ID_KEYS = ("spanid", "context", "spancontext")
_START_KEYS = ("starttimeunixnano", "starttime", "starttimems", "starttimens")
_END_KEYS = ("endtimeunixnano", "endtime", "endtimems", "endtimens")
_TIME_KEYS = ("timeunixnano", "timestamp", "time", "hrtime", "observedtimeunixnano", "observedtimestamp")
_OPENINFERENCE_KINDS = ("LLM", "TOOL", "AGENT", "CHAIN", "RETRIEVER", "EMBEDDING")
_API_KINDS = {1: "SERVER", 4: "CONSUMER"}  # The SDKs number the kinds from 0, and OTLP from 1.


class _Record:
    """An object whose keys may be in any spelling."""

    def __init__(self, value: Any, label: str) -> None:
        self.values = {_normalized(key): item for key, item in fields.mapping(value, label).items()}

    def first(self, *keys: str) -> Any:
        return next((value for key in keys if (value := self.values.get(key))), None)

    def nested(self, *keys: str) -> "_Record":
        value = self.first(*keys)
        return _Record(value if isinstance(value, dict) else None, "")

    def has(self, *keys: str) -> bool:
        return not self.values.keys().isdisjoint(keys)

    def time_ns(self, keys: tuple[str, ...], label: str) -> int:
        key = next((key for key in keys if self.values.get(key)), "")
        read = fields.unsigned if key.endswith(("nano", "ns")) else fields.time_ns
        return read(self.values.get(key), label)


@lru_cache(1024)
def _normalized(key: str) -> str:
    return key.replace("_", "").lower()


def is_console_record(document: dict[str, Any]) -> bool:
    """Whether the Python SDK's console exporters printed *document*."""
    return {"context", "start_time"} <= document.keys() or {"body", "severity_number"} <= document.keys()


def matches(document: dict[str, Any]) -> bool:
    record = _Record(document, "")
    is_span = record.has(*_ID_KEYS) and record.has(*_START_KEYS)
    is_log = record.has("body") and record.has(*_TIME_KEYS) and record.has("attributes", "severitynumber")
    return is_span or is_log or document.get("type") == "metric" or record.has("scopemetrics")


def decode(document: dict[str, Any], on_rejected: OnRejected) -> tuple[list[Span], list[Log]]:
    record = _Record(document, "")
    ids = record if record.has("spanid") else record.nested("context", "spancontext")
    if record.has(*_ID_KEYS) and record.has(*_START_KEYS):
        return [_span(record, ids)], []
    if not record.has("body") or not (trace_id := fields.trace_id(ids.first("traceid"))):
        return [], []
    attributes = _attributes(record.first("attributes"))
    name = event_name(record.first("eventname"), attributes)
    time_ns = record.time_ns(_TIME_KEYS, "the time")
    return [], [
        Log(trace_id, fields.span_id(ids.first("spanid")), name, time_ns, record.first("body"), attributes)
    ]


def _span(record: _Record, ids: _Record) -> Span:
    parent, status = record.nested("parent", "parentspancontext"), record.nested("status")
    stated_parent = record.first("parentspanid", "parentid") or parent.first("spanid")
    parent_id = fields.span_id(stated_parent, "the parent's id") or None
    attributes = _attributes(record.first("attributes"))
    kind = record.first("kind", "spankind")
    if kind in _OPENINFERENCE_KINDS:  # Phoenix moves the attribute here.
        attributes.setdefault("openinference.span.kind", kind)
    elif type(kind) is int and record.has("kind") and not record.has("starttimeunixnano"):
        kind = _API_KINDS.get(kind)
    code = status.first("code", "statuscode") or record.first("statuscode", "status")
    message = status.first("message", "description") or record.first("statusmessage")
    resource = record.nested("resource").first("attributes", "rawattributes") or record.first("resource")
    scope = record.nested("scope", "instrumentationscope", "instrumentationlibrary").first("name")
    return checked(
        Span(
            trace_id=fields.trace_id(ids.first("traceid")),
            id=fields.span_id(ids.first("spanid")),
            parent_id=parent_id,
            name=fields.text(record.first("name"), "the name"),
            start_ns=record.time_ns(_START_KEYS, "the start time"),
            end_ns=record.time_ns(_END_KEYS, "the end time") or None,
            attributes=attributes,
            scope=fields.text(scope, "the scope name"),
            resource=_attributes(resource),
            failed=fields.is_error(code),
            status_message=fields.text(message, "the status message") or None,
            events=tuple(map(_event, fields.sequence(record.first("events", "spanevents"), "events"))),
            remote_parent=parent_id is not None
            and (parent.first("isremote", "remote") is True or fields.is_remote(0, kind)),
            dropped_attributes=fields.unsigned(record.first("droppedattributescount"), "the dropped count"),
        )
    )


def _event(value: Any) -> Event:
    record = _Record(value, "an event")
    name = fields.text(record.first("name", "eventname"), "an event's name")
    return Event(name, record.time_ns(_TIME_KEYS, "an event's time"), _attributes(record.first("attributes")))


def _attributes(value: Any) -> dict[str, Any]:
    """An object, or a list: of pairs (Node), of Key and Value (Go), or of OTLP's key and value."""
    if not isinstance(value, list):
        return fields.mapping(value, "attributes")
    try:
        if isinstance(value[0], list):
            return {str(key): item for key, item in value}
        return {str(pair["Key"]): pair["Value"]["Value"] for pair in value}
    except (LookupError, TypeError, ValueError):
        return fields.attributes(value)
