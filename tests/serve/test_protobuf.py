"""Protobuf gives exactly the spans and logs that the JSON form of the same request gives."""

import json
import random

import pytest
from corpus import every_case, files_of
from serve.serving import LogsData, TracesData, as_json, as_protobuf, encoded, small_run

from otel_agent_report.ingest.otlp.decode import decode_request
from otel_agent_report.ingest.otlp.protobuf import decode_logs, decode_spans


def assert_same(document, body):
    from_json, from_protobuf = [], []
    expected = decode_request(document, from_json.append)
    if "resourceLogs" in document:
        found = ([], decode_logs(body, from_protobuf.append))
    else:
        found = (decode_spans(body, from_protobuf.append), [])
    assert repr(found) == repr(expected)  # Unlike ==, it tells 1 from 1.0 and True, and matches NaN.
    assert from_protobuf == [cause.removesuffix(" in hex or base64") for cause in from_json]
    return found


@every_case
def test_recordings(case):
    for file in files_of(case):
        for line in file.read_bytes().splitlines():
            assert_same(document := json.loads(line), as_protobuf(document))


def fill_value(value, generator, depth):
    choices = {
        "string_value": ["", "text", "注文 \0"],
        "bool_value": [True, False],
        "int_value": [0, 1, -(2**63), 2**63 - 1],
        "double_value": [0.0, 1.0, 0.1, float("nan"), float("-inf")],
        "bytes_value": [b"", b"\xff\xfe"],
    }
    kind = generator.choice([*choices, None, *(["array", "map"] if depth < 3 else [])])
    if kind == "array":
        value.array_value.SetInParent()
        for _ in range(generator.randrange(3)):
            fill_value(value.array_value.values.add(), generator, depth + 1)
    elif kind == "map":
        value.kvlist_value.SetInParent()
        fill_attributes(value.kvlist_value.values, generator, depth + 1)
    elif kind:
        setattr(value, kind, generator.choice(choices[kind]))


def fill_attributes(pairs, generator, depth=0):
    for _ in range(generator.randrange(4)):
        fill_value(pairs.add(key=generator.choice(["", "a", "b", "event.name"])).value, generator, depth)


def some_id(generator, size):
    return generator.choice([b"", bytes(size), b"\1\2\3", *[generator.randbytes(size)] * 9])


def some_time(generator):
    return generator.choice([0, 5, 1_798_761_600 * 10**9, 2**64 - 1])


def test_random_spans():
    kept = 0
    for seed in range(300):
        generator, data = random.Random(seed), TracesData()
        for _ in range(2):
            group = data.resource_spans.add()
            fill_attributes(group.resource.attributes, generator)
            scoped = group.scope_spans.add(scope={"name": generator.choice(["", "scope"])})
            record = scoped.spans.add(
                trace_id=some_id(generator, 16),
                span_id=some_id(generator, 8),
                parent_span_id=some_id(generator, 8),
                name=generator.choice(["", "name"]),
                start_time_unix_nano=some_time(generator),
                end_time_unix_nano=some_time(generator),
                flags=generator.choice([0, 1, 0x100, 0x200, 0x301]),
                status={"code": generator.randrange(4), "message": generator.choice(["", "failed"])},
                dropped_attributes_count=generator.randrange(2),
            )
            fill_attributes(record.attributes, generator)
            for _ in range(generator.randrange(3)):
                event = record.events.add(name="event", time_unix_nano=some_time(generator))
                fill_attributes(event.attributes, generator)
        kept += len(assert_same(as_json(data), data.SerializeToString())[0])
    assert kept > 200


def test_random_logs():
    kept = 0
    for seed in range(300):
        generator, data = random.Random(seed), LogsData()
        record = (data.resource_logs.add().scope_logs.add()).log_records.add(
            trace_id=some_id(generator, 16),
            span_id=some_id(generator, 8),
            event_name=generator.choice(["", "gen_ai.choice"]),
            time_unix_nano=some_time(generator),
            observed_time_unix_nano=some_time(generator),
        )
        fill_value(record.body, generator, 0)
        fill_attributes(record.attributes, generator)
        kept += len(assert_same(as_json(data), data.SerializeToString())[1])
    assert kept > 150


def test_damaged_bytes_give_spans_or_a_value_error():
    whole, refused = encoded(*small_run()), 0
    for seed in range(500):
        generator, body = random.Random(seed), bytearray(whole)
        body[generator.randrange(len(body))] = generator.randrange(256)
        try:
            assert len(decode_spans(bytes(body), lambda _: None)) <= 3
        except ValueError:
            refused += 1
    assert refused > 50
    with pytest.raises(ValueError, match="not an OTLP request"):
        decode_spans(whole[:-3], lambda _: None)
