"""One OTLP request in protobuf as plain spans and logs: the same ones that `decode` gives for its JSON."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from ...model.span import PLACING_KEYS, Event, Log, Span
from .decode import OnRejected, event_name, new_span, read_each
from .fields import is_remote

_Data = TypeVar("_Data", bound=Message)
_ERROR = trace_pb2.Status.STATUS_CODE_ERROR
_SCALARS = frozenset({"string_value", "bool_value", "int_value", "double_value", "bytes_value"})


def decode_spans(body: bytes, on_rejected: OnRejected) -> list[Span]:
    """The valid spans of an export request; raise ValueError if *body* is not a request."""
    groups = _parse(trace_pb2.TracesData, body).resource_spans
    return read_each(lambda found: _span(*found), _spans_in(groups), on_rejected)


def _spans_in(groups: Iterable[trace_pb2.ResourceSpans]) -> Iterator[tuple[Any, str, dict[str, Any]]]:
    """Each span, with the name of its scope and the attributes of its resource."""
    for group in groups:
        resource = _attributes(group.resource.attributes)
        for scoped in group.scope_spans:
            yield from zip(scoped.spans, repeat(scoped.scope.name), repeat(resource))


def decode_logs(body: bytes, on_rejected: OnRejected) -> list[Log]:
    """The same for log records. Those that cannot be placed in a trace are skipped."""
    groups = _parse(logs_pb2.LogsData, body).resource_logs
    records = (record for group in groups for scoped in group.scope_logs for record in scoped.log_records)
    return read_each(_log, records, on_rejected, "log record")


def check_metrics(body: bytes) -> None:
    """Raise ValueError unless *body* is a request of metrics."""
    _parse(metrics_pb2.MetricsData, body)


def _parse(kind: type[_Data], body: bytes) -> _Data:
    try:
        return kind.FromString(body)
    except DecodeError:
        raise ValueError("not an OTLP request in protobuf") from None


def _span(record: trace_pb2.Span, scope: str, resource: dict[str, Any]) -> Span:
    status, events = record.status, record.events
    return new_span(
        trace_id=_hex_id(record.trace_id, 16, "the trace id"),
        id=_hex_id(record.span_id, 8, "the span id"),
        parent_id=_hex_id(record.parent_span_id, 8, "the parent's id"),
        name=record.name,
        start_ns=record.start_time_unix_nano,
        end_ns=record.end_time_unix_nano,
        attributes=_attributes(record.attributes),
        scope=scope,
        resource=resource,
        failed=status.code == _ERROR,
        status_message=status.message,
        events=tuple(map(_event, events)) if events else (),
        remote_parent=is_remote(record.flags, record.kind),
        dropped_attributes=record.dropped_attributes_count,
    )


def _event(record: trace_pb2.Span.Event) -> Event:
    return Event(record.name, record.time_unix_nano, _attributes(record.attributes))


def _log(record: logs_pb2.LogRecord) -> Log | None:
    trace_id = _hex_id(record.trace_id, 16, "the trace id")
    if not trace_id and PLACING_KEYS.isdisjoint(pair.key for pair in record.attributes):
        return None
    attributes = _attributes(record.attributes)
    return Log(
        trace_id=trace_id,
        span_id=_hex_id(record.span_id, 8, "the span id"),
        name=event_name(record.event_name, attributes),
        time_ns=record.time_unix_nano or record.observed_time_unix_nano,
        body=_value(record.body),
        attributes=attributes,
    )


def _hex_id(raw: bytes, size: int, label: str) -> str:
    if raw and len(raw) != size:
        raise ValueError(f"{label} is not {size} bytes")
    return raw.hex() if any(raw) else ""


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    return getattr(value, kind) if kind is not None and kind in _SCALARS else None
