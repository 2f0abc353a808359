"""A trace as Langfuse's page and API give it.

Each observation becomes the span that the Langfuse SDK would send for it. If it reached Langfuse as
another instrumentation's span, that span's attributes are in its metadata, and are put back.
"""

import re
from functools import partial
from typing import Any

from msgspec.structs import replace

from ..._json import json_of, maybe_json
from ...model.scores import COMMENT, EVENT, LABEL, NAME, VALUE
from ...model.span import Log, Span
from ..otlp import fields
from ..otlp.decode import camel_case, new_span, read_each
from .reading import Reading

_PREFIX = "langfuse.observation."
_SPAN_PARTS = ("attributes", "resourceAttributes", "scope")
_TOKEN_COUNT = re.compile(r"usage\.|token_count\.")
_TOTALS = frozenset(("input", "output", "total"))


def matches(document: dict[str, Any]) -> bool:
    observations = document.get("observations")
    first = observations[0] if isinstance(observations, list) and observations else document
    if not isinstance(first, dict) or not str(first.get("type", "")).isupper():
        return False
    keys = _renamed(first).keys()
    return {"id", "traceId", "startTime"} <= keys and "spanId" not in keys


def _renamed(record: dict[str, Any]) -> dict[str, Any]:
    """The Python SDK and the exports to storage have the API's keys in snake case."""
    return {camel_case(key): value for key, value in record.items()}


def decode(document: dict[str, Any], reading: Reading) -> tuple[list[Span], list[Log]]:
    if "observations" not in document:
        return [_span(reading, document)], []
    trace = _renamed(fields.mapping(document.get("trace", document), "the trace"))
    observations = fields.sequence(document["observations"], "observations")
    spans = read_each(partial(_span, reading), observations, reading.reject)
    roots = [span for span in spans if span.parent_id is None]
    if len(roots) > 1:  # Before version 3 of the SDK, the trace itself was the root.
        root = replace(roots[0], id=_hex_id(f"trace {roots[0].trace_id}", 16), attributes={}, scope="")
        root.name, root.failed, root.status_message = str(trace.get("name") or "trace"), False, None
        root.start_ns = min(span.start_ns for span in spans)
        root.end_ns = max(span.end_ns or span.start_ns for span in spans)
        for span in roots:
            span.parent_id = root.id
        roots = [root]
        spans.append(root)
    for root in roots:
        metadata = {f"langfuse.trace.metadata.{key}": item for key, item in _metadata(trace)[0].items()}
        root.attributes |= _as_attributes(_of_trace(trace) | metadata)
    scores = fields.sequence(trace.get("scores") or document.get("scores"), "scores") if roots else ()
    return spans, [_score(score, roots[0]) for score in scores if isinstance(score, dict)]


def _of_trace(record: dict[str, Any]) -> dict[str, Any]:
    """What a trace says of itself. Version 2 of the API repeats it on each observation."""
    get = record.get
    return {
        "langfuse.session.id": get("sessionId"),
        "user.id": get("userId"),
        "langfuse.trace.tags": get("tags"),
    }


def _score(record: dict[str, Any], root: Span) -> Log:
    """As a log record, so that a later download of the same trace adds its new scores."""
    get = _renamed(record).get
    stated = {NAME: get("name"), COMMENT: get("comment")}
    if get("dataType") == "BOOLEAN":
        stated[VALUE] = bool(get("value"))
    elif get("stringValue"):
        stated[LABEL] = get("stringValue")
    else:
        stated[VALUE] = get("value")
    span_id = _hex_id(get("observationId"), 16) or root.id
    time_ns = fields.time_ns(get("timestamp"), "a score's time") or root.start_ns
    return Log(root.trace_id, span_id, EVENT, time_ns, None, _as_attributes(stated))


def _span(reading: Reading, record: Any) -> Span:
    record = _renamed(fields.mapping(record, "it"))
    get = record.get
    metadata, attributes, resource, scope = _metadata(record)
    stated = {"type": str(get("type")).lower(), "input": get("input"), "output": get("output")}
    stated |= {f"metadata.{key}": value for key, value in metadata.items()}
    if get("type") in ("GENERATION", "EMBEDDING"):
        stated |= {"model.name": get("model") or get("providedModelName"), "cost_details": get("costDetails")}
        if not any(map(_TOKEN_COUNT.search, attributes)):  # The span's own counts beat Langfuse's reading.
            stated |= _usage(record) | {"model.parameters": get("modelParameters")}
    attributes |= _as_attributes({_PREFIX + key: item for key, item in stated.items()} | _of_trace(record))
    start_ns = reading.time_ns(get("startTime"), "the start time")
    end_ns = reading.time_ns(get("endTime"), "the end time")
    if not end_ns and (get("type") == "EVENT" or get("output") is not None or _counts(record).get("output")):
        end_ns = start_ns  # It was logged in one piece, when it was over.
    return new_span(
        trace_id=_hex_id(get("traceId"), 32),
        id=_hex_id(get("id"), 16),
        parent_id=_hex_id(get("parentObservationId"), 16),
        name=fields.text(get("name"), "the name"),
        start_ns=start_ns,
        end_ns=end_ns,
        attributes=attributes,
        scope=fields.text(scope.get("name"), "the scope name"),
        resource=resource,
        failed=get("level") == "ERROR",
        status_message=fields.text(get("statusMessage"), "the status message"),
    )


def _usage(record: dict[str, Any]) -> dict[str, Any]:
    """Langfuse estimates the input and output of a call that states none, and most exports do not say so."""
    usage = _counts(record)
    if record.get("providedUsageDetails") or not usage or not usage.keys() <= _TOTALS:
        return {"usage_details": usage}
    provided = _as_object(record.get("providedCostDetails"))
    fallback = {"usage": usage, "cost": record.get("costDetails")}
    return {"fallback": fallback, "cost_details": provided if any(provided.values()) else None}


def _counts(record: dict[str, Any]) -> dict[str, Any]:
    older = {key: value for key, value in _as_object(record.get("usage")).items() if key in _TOTALS}
    return _as_object(record.get("usageDetails")) or older


def _metadata(record: dict[str, Any]) -> list[dict[str, Any]]:
    """The user's own metadata, then the original span's attributes, resource and scope."""
    metadata = dict(_as_object(record.get("metadata")))
    return [metadata, *(_as_object(metadata.pop(part, None)) for part in _SPAN_PARTS)]


def _as_object(value: Any) -> dict[str, Any]:
    return parsed if isinstance(parsed := maybe_json(value), dict) else {}


def _as_attributes(values: dict[str, Any]) -> dict[str, Any]:
    return {
        key: json_of(value).decode() if isinstance(value, dict | list) else value
        for key, value in values.items()
        if value not in (None, {}, [])
    }


def _hex_id(value: Any, digits: int) -> str:
    return fields.stable_id(fields.text(value, "an id"), digits)
