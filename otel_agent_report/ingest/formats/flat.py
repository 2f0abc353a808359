"""One JSON object for each span or log record: console exporters, CloudWatch, tables' rows, dumps of spans.

These differ in little but spelling, so keys are compared in lower case and without underscores or dots.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from math import isnan
from typing import Any

from ..._json import maybe_json
from ...model.span import Event, Log, Span
from ..otlp import fields
from ..otlp.decode import event_name, new_span
from .reading import Reading

_ID_KEYS = ("spanid", "contextspanid", "context", "spancontext")
_START_KEYS = ("starttimeunixnano", "starttime", "starttimems", "starttimens")
_END_KEYS = ("endtimeunixnano", "endtime", "endtimems", "endtimens")
_TIME_KEYS = ("timeunixnano", "timestamp", "time", "hrtime", "observedtimeunixnano", "observedtimestamp")
_ATTRIBUTE_KEYS = ("attributes", "spanattributes", "logattributes")
_CLICKHOUSE_KEYS = frozenset(("spanname", "timestamp", "duration"))
# Phoenix and ClickHouse's JSON type nest attributes by the dots in their names. Not so what these hold:
_NESTED_KEYS = ("openinference", "llm", "gen_ai", "llm.input_messages", "llm.output_messages")
_VALUE_KEYS = tuple(
    """.value metadata parameters json_schema .arguments .result .content .variables .messages
    system_instructions .definitions .retrieval.documents""".split()
)
_OPENINFERENCE_KINDS = ("LLM", "TOOL", "AGENT", "CHAIN", "RETRIEVER", "EMBEDDING")
_API_KINDS = {1: "SERVER", 4: "CONSUMER"}  # The SDKs number the kinds from 0, and OTLP from 1.


class _Record:
    """An object whose keys may be in any spelling."""

    def __init__(self, value: Any, label: str) -> None:
        # Reversed, so that the first of two spellings wins.
        items = reversed(fields.mapping(value, label).items())
        self.values = {_normalized(key): item for key, item in items if not _is_null(item)}

    def first(self, *keys: str) -> Any:
        return next((value for key in keys if (value := self.values.get(key))), None)

    def nested(self, *keys: str) -> "_Record":
        value = maybe_json(self.first(*keys))
        return _Record(value if isinstance(value, dict) else None, "")

    def has(self, *keys: str) -> bool:
        return not self.values.keys().isdisjoint(keys)

    def time_ns(self, keys: tuple[str, ...], label: str, reading: Reading) -> int:
        key = next((key for key in keys if self.values.get(key)), "")
        read = fields.unsigned if key.endswith(("nano", "ns")) else reading.time_ns
        return read(self.values.get(key), label)


@lru_cache(1024)
def _normalized(key: str) -> str:
    return key.replace("_", "").replace(".", "").lower()


def _is_null(value: Any) -> bool:
    return type(value) is float and isnan(value)  # What pandas puts in an empty cell.


def is_console_record(document: dict[str, Any]) -> bool:
    """Whether the Python SDK's console exporters printed *document*."""
    return {"context", "start_time"} <= document.keys() or {"body", "severity_number"} <= document.keys()


def as_rows(document: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The rows of a Phoenix table that pandas saved by column, as it does by default, or as `split`."""
    if isinstance(ids := document.get("context.span_id"), dict):
        columns = {name: column for name, column in document.items() if isinstance(column, dict)}
        return [{name: column.get(key) for name, column in columns.items()} for key in ids]
    if isinstance(names := document.get("columns"), list) and isinstance(rows := document.get("data"), list):
        return [
            dict(zip(map(str, names), row, strict=False)) for row in rows if isinstance(row, list)
        ] or None
    return None


def matches(document: dict[str, Any]) -> bool:
    record = _Record(document, "")
    is_log = record.has("body") and record.has(*_TIME_KEYS) and record.has(*_ATTRIBUTE_KEYS, "severitynumber")
    return _is_span(record) or is_log or document.get("type") == "metric" or record.has("scopemetrics")


def _is_span(record: _Record) -> bool:
    return record.has(*_ID_KEYS) and (record.has(*_START_KEYS) or record.values.keys() >= _CLICKHOUSE_KEYS)


def decode(document: dict[str, Any], reading: Reading) -> tuple[list[Span], list[Log]]:
    record = _Record(document, "")
    ids = record if record.has("spanid", "contextspanid") else record.nested("context", "spancontext")
    trace_id = fields.trace_id(ids.first("traceid", "contexttraceid"))
    span_id = fields.span_id(ids.first("spanid", "contextspanid"))
    if _is_span(record):
        return [_span(record, trace_id, span_id, _all_attributes(document, record), reading)], []
    if not record.has("body") or not trace_id:
        return [], []
    attributes = _all_attributes(document, record)
    name = event_name(record.first("eventname"), attributes)
    time_ns = record.time_ns(_TIME_KEYS, "the time", reading)
    return [], [Log(trace_id, span_id, name, time_ns, record.first("body"), attributes)]


def _span(record: _Record, trace_id: str, span_id: str, attributes: dict[str, Any], reading: Reading) -> Span:
    parent, status = record.nested("parent", "parentspancontext"), record.nested("status")
    stated_parent = record.first("parentspanid", "parentid") or parent.first("spanid")
    kind = record.first("kind", "spankind")
    if kind in _OPENINFERENCE_KINDS:  # Phoenix moves the attribute here.
        attributes.setdefault("openinference.span.kind", kind)
    elif type(kind) is int and record.has("kind") and not record.has("starttimeunixnano"):
        kind = _API_KINDS.get(kind)
    code = status.first("code", "statuscode") or record.first("statuscode", "status")
    message = status.first("message", "description") or record.first("statusmessage")
    scope = record.nested("scope", "instrumentationscope", "instrumentationlibrary").first("name")
    start_ns, end_ns = _times(record, reading)
    return new_span(
        trace_id=trace_id,
        id=span_id,
        parent_id=fields.span_id(stated_parent, "the parent's id"),
        name=fields.text(record.first("spanname", "name"), "the name"),
        start_ns=start_ns,
        end_ns=end_ns,
        attributes=attributes,
        scope=fields.text(scope or record.first("scopename"), "the scope name"),
        resource=_resource(record),
        failed=fields.is_error(code),
        status_message=fields.text(message, "the status message"),
        events=tuple(_events(record, start_ns, reading)),
        remote_parent=parent.first("isremote", "remote") is True or fields.is_remote(0, kind),
        dropped_attributes=fields.unsigned(record.first("droppedattributescount"), "the dropped count"),
    )


def _times(record: _Record, reading: Reading) -> tuple[int, int]:
    if record.values.keys() >= _CLICKHOUSE_KEYS:
        start_ns = record.time_ns(_TIME_KEYS, "the start time", reading)
        return start_ns, start_ns and start_ns + fields.unsigned(record.first("duration"), "the duration")
    start_ns = record.time_ns(_START_KEYS, "the start time", reading)
    return start_ns, record.time_ns(_END_KEYS, "the end time", reading)


def _resource(record: _Record) -> dict[str, Any]:
    stated = record.nested("resource").first("attributes", "rawattributes")
    resource = _attributes(stated or record.first("resource", "resourceattributes"))
    return {"service.name": name} | resource if (name := record.first("servicename")) else resource


def _events(record: _Record, start_ns: int, reading: Reading) -> Iterator[Event]:
    for value in fields.sequence(maybe_json(record.first("events", "spanevents")), "events"):
        event = _Record(value, "an event")
        name = fields.text(event.first("name", "eventname"), "an event's name")
        time_ns = event.time_ns(_TIME_KEYS, "an event's time", reading)
        yield Event(name, time_ns, _attributes(event.first("attributes")))
    # ClickHouse has a column for each field of the events.
    for index, name in enumerate(fields.sequence(record.first("eventsname"), "the events' names")):
        time_ns, attributes = start_ns, {}
        with suppress(LookupError, TypeError, ValueError):
            attributes = fields.with_arrays(_attributes(record.first("eventsattributes")[index]))
            time_ns = reading.time_ns(record.first("eventstimestamp")[index], "")
        yield Event(str(name), time_ns, attributes)


def _all_attributes(document: dict[str, Any], record: _Record) -> dict[str, Any]:
    attributes = _attributes(record.first(*_ATTRIBUTE_KEYS))
    columns = {key[len("attributes.") :]: document[key] for key in document if key.startswith("attributes.")}
    if columns or any(isinstance(attributes.get(key), dict | list) for key in _NESTED_KEYS):
        return _flattened(attributes | columns)
    return attributes if record.has("attributes") else fields.with_arrays(attributes)


def _flattened(nested: dict[str, Any]) -> dict[str, Any]:
    attributes, items = {}, list(nested.items())
    for key, value in items:
        is_nested = not key.endswith(_VALUE_KEYS)
        if is_nested and isinstance(value, dict):
            items += [(f"{key}.{name}", item) for name, item in value.items()]
        elif is_nested and value and isinstance(value, list) and isinstance(value[0], dict):
            items += [(f"{key}.{index}", item) for index, item in enumerate(value)]
        elif value is not None and not _is_null(value):
            attributes[key] = value
    return attributes


def _attributes(value: Any) -> dict[str, Any]:
    """An object, or a list: of pairs (Node), of Key and Value (Go), or of OTLP's key and value."""
    value = maybe_json(value)
    if not isinstance(value, list):
        return fields.mapping(value, "attributes")
    try:
        if isinstance(value[0], list):
            return {str(key): item for key, item in value}
        return {str(pair["Key"]): pair["Value"]["Value"] for pair in value}
    except (LookupError, TypeError, ValueError):
        return fields.attributes(value)
