"""One OTLP/JSON request becomes plain spans and logs."""

import base64
import copy
import math
import random

import pytest

from otel_agent_report.ingest.otlp.decode import decode_request
from otel_agent_report.model.span import Event, Log, Span

TRACE, SPAN, PARENT = "fbefbe" + "ab" * 13, "ffff" + "cd" * 6, "0e" * 8


def pairs(**values):
    return [{"key": key, "value": value} for key, value in values.items()]


def span(**changes):
    return {"traceId": TRACE, "spanId": SPAN, "name": "chat", "startTimeUnixNano": "5", **changes}


def traces(*spans):
    resource = {"attributes": pairs(host={"stringValue": "a"})}
    scoped = {"scope": {"name": "lib"}, "spans": list(spans)}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [scoped]}]}


def logs(*records):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": list(records)}]}]}


def only_span(**changes):
    (found,), _ = decode_request(traces(span(**changes)), pytest.fail)
    return found


FULL_SPAN = span(
    parentSpanId=PARENT,
    endTimeUnixNano=1798773159312000001,
    attributes=pairs(n={"intValue": "3"}),
    status={"code": 2, "message": "boom"},
    events=[{"name": "retry", "timeUnixNano": "6", "attributes": pairs(ok={"boolValue": False})}],
    flags=0x301,
    droppedAttributesCount=4,
    fieldOfTheFuture=1,
)


def test_every_field_of_a_span_is_read():
    assert only_span(**FULL_SPAN) == Span(
        TRACE, SPAN, PARENT, "chat", 5, 1798773159312000001, {"n": 3}, "lib", {"host": "a"},
        True, "boom", (Event("retry", 6, {"ok": False}),), True, 4,
    )  # fmt: skip


@pytest.mark.parametrize(
    "spell",
    [
        lambda raw: raw.hex().upper(),
        lambda raw: "0x" + raw.hex(),
        lambda raw: base64.b64encode(raw).decode(),
        lambda raw: base64.urlsafe_b64encode(raw).decode().rstrip("="),
    ],
)
def test_ids_in_any_spelling_become_lower_case_hex(spell):
    found = only_span(traceId=spell(bytes.fromhex(TRACE)), spanId=spell(bytes.fromhex(SPAN)))
    assert (found.trace_id, found.id) == (TRACE, SPAN)


@pytest.mark.parametrize("parent", ["", None, "0" * 16, "AAAAAAAAAAA="])
def test_an_empty_parent_is_none(parent):
    found = only_span(parentSpanId=parent, flags=0x300)
    assert (found.parent_id, found.remote_parent) == (None, False)


@pytest.mark.parametrize(("flags", "remote"), [(0x100, False), (0x200, False), (0x300, True), ("769", True)])
def test_a_parent_is_remote_only_with_both_flags(flags, remote):
    assert only_span(parentSpanId=PARENT, flags=flags).remote_parent is remote


@pytest.mark.parametrize(
    ("code", "failed"), [(2, True), ("STATUS_CODE_ERROR", True), (1, False), ("STATUS_CODE_OK", False)]
)
def test_status_by_number_or_name(code, failed):
    assert only_span(status={"code": code}).failed is failed


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"intValue": 25}, 25),
        ({"intValue": 25.0}, 25),
        ({"intValue": str(2**70 + 1)}, 2**70 + 1),
        ({"intValue": "many"}, "many"),
        ({"doubleValue": 2}, 2.0),
        ({"doubleValue": "-Infinity"}, -math.inf),
        ({"bytesValue": "AP8="}, b"\x00\xff"),
        ({"stringValue": ""}, ""),
        ({"stringValue": None, "boolValue": False}, False),
        ({}, None),
        ({"arrayValue": {}}, []),
        ({"arrayValue": {"values": [{"intValue": "1"}, {}]}}, [1, None]),
        ({"kvlistValue": {"values": pairs(a_b={"stringValue": "x"})}}, {"a_b": "x"}),
    ],
)
def test_attribute_values_keep_their_type(value, expected):
    found = only_span(attributes=pairs(a=value)).attributes["a"]
    assert (found, type(found)) == (expected, type(expected))


def test_snake_case_keys_are_read_and_attribute_names_left_alone():
    record = {"trace_id": TRACE, "span_id": SPAN, "attributes": pairs(row_count={"int_value": "3"})}
    (found,), _ = decode_request({"resource_spans": [{"scope_spans": [{"spans": [record]}]}]})
    assert (found.id, found.attributes) == (SPAN, {"row_count": 3})


def test_logs_take_their_name_and_time_from_what_there_is():
    ids = {"traceId": TRACE, "spanId": SPAN}
    named = pairs(**{"event.name": {"stringValue": "old"}})
    request = logs(
        {**ids, "eventName": "new", "attributes": named, "timeUnixNano": "1", "observedTimeUnixNano": "2"},
        {**ids, "attributes": named, "timeUnixNano": "0", "observedTimeUnixNano": "2"},
        {**ids, "body": {"stringValue": "hello"}},
        {"traceId": "0" * 32, "body": {"stringValue": "outside any trace"}},
    )
    assert decode_request(request, pytest.fail)[1] == [
        Log(TRACE, SPAN, "new", 1, None, {"event.name": "old"}),
        Log(TRACE, SPAN, "old", 2, None, {"event.name": "old"}),
        Log(TRACE, SPAN, "", 0, "hello", {}),
    ]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (7, "it is not an object"),
        (span(traceId="PRIVATE"), "the trace id is not 16 bytes in hex or base64"),
        (span(spanId="0" * 16), "the span id is missing"),
        (span(name=["PRIVATE"]), "the name is not a string"),
        (span(startTimeUnixNano=math.inf), "the start time is not an unsigned 64-bit integer"),
        (span(startTimeUnixNano=None, endTimeUnixNano=10**18), "the start time is missing"),
        (span(attributes={"PRIVATE": 1}), 'the attributes are not a list of {"key", "value"} objects'),
    ],
)
def test_a_bad_span_is_reported_and_its_neighbours_kept(bad, cause):
    causes = []
    spans, _ = decode_request(traces(span(name="a"), bad, span(name="b")), causes.append)
    assert ([found.name for found in spans], causes) == (["a", "b"], [f"span 2: {cause}"])


@pytest.mark.parametrize("document", [None, [], "text", {"spans": []}, {"resourceSpans": 3}])
def test_a_wrong_shape_raises(document):
    with pytest.raises(ValueError, match="resourceSpans"):
        decode_request(document)


@pytest.mark.parametrize("document", [{}, {"resourceSpans": None}, {"resourceMetrics": [{}]}])
def test_a_request_may_be_empty(document):
    assert decode_request(document) == ([], [])


def test_any_value_in_any_place_is_read_or_refused():
    """Whatever is kept has the types that the rest of the package relies on."""
    rng = random.Random(1)
    junk = [None, True, -1, 1.5, math.nan, 10**30, "", "é" * 32, [], [None], [[]] * 32, {}, {"values": 1}]
    log = {"traceId": TRACE, "eventName": "e", "body": {"arrayValue": {"values": [{"bytesValue": "AA=="}]}}}
    for _ in range(3000):
        document = copy.deepcopy(traces(FULL_SPAN) | logs(log))
        places = [(document, key) for key in document]
        for holder, key in places:
            if isinstance(inner := holder[key], dict | list):
                places += [(inner, k) for k in (inner if isinstance(inner, dict) else range(len(inner)))]
        holder, key = rng.choice(places[2:])
        holder[key] = rng.choice(junk)
        spans, records = decode_request(document, lambda cause: None)
        assert spans or records
        for found in spans + records:
            assert len(found.trace_id) == 32
            assert all(isinstance(text, str) for text in [found.name, *found.attributes])
