"""Other tools' files give the same spans as OTLP, and anything else gets one line that says what to do."""

import copy
import gzip
import io
import json
import random
import tarfile
from dataclasses import replace

import pytest
from support import EXTRA_TRACES, Folder, needs_extra_traces, nodes, outline

from otel_agent_report.cli.main import main
from otel_agent_report.ingest import documents
from otel_agent_report.ingest.files import read_file
from otel_agent_report.model.span import Event, Log, Span

TRACE, ID, PARENT = "00" * 8 + "ab" * 8, "0c" * 8, "0e" * 8
START, END = 1_790_000_000_123_000_000, 1_790_000_001_500_000_000
ATTRIBUTES = {"gen_ai.tool.name": "mail", "n": 3}
RESOURCE = {"service.name": "shop"}
EVENT = Event("retry", START, {"n": 3})
SPAN = Span(TRACE, ID, PARENT, "run", START, END, ATTRIBUTES, "lib", RESOURCE, True, "jam", (EVENT,), True)


def pairs(values):
    kinds = {str: "stringValue", int: "intValue"}
    return [{"key": key, "value": {kinds[type(value)]: value}} for key, value in values.items()]


def tags(values):
    return [{"key": key, "type": "string", "value": value} for key, value in values.items()]


def go_pairs(values):
    return [{"Key": key, "Value": {"Type": "STRING", "Value": value}} for key, value in values.items()]


IDS = {"traceId": TRACE, "spanId": ID, "parentSpanId": PARENT, "name": "run"}
NANOS = {"startTimeUnixNano": START, "endTimeUnixNano": END}
OTLP_SPAN = IDS | NANOS | {
    "kind": "SPAN_KIND_SERVER", "attributes": pairs(ATTRIBUTES), "status": {"code": 2, "message": "jam"},
    "events": [{"name": "retry", "timeUnixNano": START, "attributes": pairs({"n": 3})}],
}  # fmt: skip
GROUP = {"resource": {"attributes": pairs(RESOURCE)}}
OTLP = {"resourceSpans": [GROUP | {"scopeSpans": [{"scope": {"name": "lib"}, "spans": [OTLP_SPAN]}]}]}
OLD_SCOPES = [{"instrumentationLibrary": {"name": "lib"}, "spans": [OTLP_SPAN]}]
CLOUDWATCH = IDS | NANOS | {
    "kind": "SERVER", "attributes": ATTRIBUTES, "status": {"code": "ERROR", "message": "jam"},
    "scope": {"name": "lib"}, "resource": {"attributes": RESOURCE},
    "events": [{"name": "retry", "timeUnixNano": START, "attributes": {"n": 3}}],
}  # fmt: skip
JAEGER_STATUS = {
    "error": True,
    "otel.status_description": "jam",
    "otel.scope.name": "lib",
    "span.kind": "server",
}
FORMATS = {
    "tempo": {"batches": [GROUP | {"instrumentationLibrarySpans": OLD_SCOPES}]},
    "tempo v2": {"trace": OTLP, "metrics": {"inspectedBytes": "9"}},
    "jaeger v3": {"result": OTLP},
    "jaeger": {"data": [{"processes": {"p1": {"serviceName": "shop"}}, "spans": [{
        "traceID": "ab" * 8, "spanID": ID[1:], "operationName": "run", "processID": "p1",
        "references": [
            {"refType": "FOLLOWS_FROM", "traceID": "ab" * 8, "spanID": "1"},
            {"refType": "CHILD_OF", "traceID": "ab" * 8, "spanID": PARENT},
        ],
        "startTime": START // 1000, "duration": (END - START) // 1000,
        "tags": tags(ATTRIBUTES | JAEGER_STATUS),
        "logs": [{"timestamp": START // 1000, "fields": tags({"event": "retry", "n": 3})}],
    }]}], "errors": None},
    "cloudwatch": CLOUDWATCH,
    "cloudwatch console": [{"@timestamp": "2026-09-21 14:13:20.123", "@message": CLOUDWATCH}],
    "cloudwatch events": {"events": [{"timestamp": 1, "message": json.dumps(CLOUDWATCH)}]},
    "cloudwatch query": {"results": [[{"field": "@message", "value": json.dumps(CLOUDWATCH)}]]},
    "node": {
        "_spanContext": {"traceId": TRACE, "spanId": ID}, "parentSpanContext": {"spanId": PARENT},
        "name": "run",
        "kind": 1, "startTime": divmod(START, 10**9), "endTime": divmod(END, 10**9), "attributes": ATTRIBUTES,
        "status": {"code": 2, "message": "jam"}, "instrumentationScope": {"name": "lib"},
        "resource": {"_rawAttributes": [["service.name", "shop"]]},
        "events": [{"name": "retry", "time": divmod(START, 10**9), "attributes": {"n": 3}}],
    },
    "go": {
        "Name": "run", "SpanContext": {"TraceID": TRACE, "SpanID": ID}, "Parent": {"SpanID": PARENT},
        "SpanKind": 2,
        "StartTime": "2026-09-21T16:13:20.123+02:00", "EndTime": "2026-09-21T14:13:21.500000000Z",
        "Attributes": go_pairs(ATTRIBUTES), "Status": {"Code": "Error", "Description": "jam"},
        "InstrumentationScope": {"Name": "lib"}, "Resource": go_pairs(RESOURCE),
        "Events": [{"Name": "retry", "Time": "2026-09-21T14:13:20.123Z", "Attributes": go_pairs({"n": 3})}],
    },
    "dump": {"spans": [{
        "context": {"trace_id": int(TRACE, 16), "span_id": int(ID, 16)}, "name": "run",
        "parent": {"span_id": int(PARENT, 16), "is_remote": True}, "start_time": 1790000000.123,
        "end_time": END // 10**6, "attributes": ATTRIBUTES, "status": "StatusCode.ERROR",
        "status_message": "jam", "scope": {"name": "lib"}, "resource": RESOURCE,
        "span_events": [{"event_name": "retry", "timestamp": START // 1000, "attributes": {"n": 3}}],
    }]},
}  # fmt: skip


def read(data):
    found, problems = [], []
    data = data if isinstance(data, bytes) else json.dumps(data, indent=1).encode()
    for spans, logs in read_file(io.BytesIO(data), lambda line, cause: problems.append(cause)):
        found += spans + logs
    return found, problems


@pytest.mark.parametrize("name", FORMATS)
def test_every_field_of_a_span_is_read(name):
    assert read(FORMATS[name]) == ([SPAN], [])


@pytest.mark.parametrize("name", ["tempo", "jaeger", "cloudwatch events"])
def test_a_download_over_the_limit_is_read_in_pieces(name, monkeypatch):
    monkeypatch.setattr(documents, "_SPLIT_ABOVE_CHARS", 2**18)
    monkeypatch.setattr(documents, "MAX_DOCUMENT_CHARS", 2**19)
    key, elements = next(iter(FORMATS[name].items()))
    data = json.dumps(FORMATS[name] | {key: elements * 2000}, indent=1).encode()
    assert len(data) > 2**20
    assert read(data + json.dumps(OTLP).encode()) == ([SPAN] * 2001, [])
    assert read(data[:-200]) == ([SPAN] * 1999, ["not valid JSON: it is incomplete"])


def test_a_jaeger_span_with_no_start_is_not_put_in_1970():
    span = FORMATS["jaeger"]["data"][0]["spans"][0] | {"startTime": None}
    assert read(span) == ([], ["span 1: the start time is missing"])


def test_flat_log_records_are_read_and_metrics_skipped():
    log = {
        "traceId": TRACE,
        "spanId": ID,
        "timeUnixNano": START,
        "body": {"a": 1},
        "attributes": {"event.name": "e"},
    }
    expected = Log(TRACE, ID, "e", START, {"a": 1}, {"event.name": "e"})
    assert read([{"type": "metric", "name": "m"}, log, log | {"traceId": ""}]) == ([expected], [])


def observation(name, kind, **more):
    times = {"startTime": "2026-09-21T14:13:20.123Z", "endTime": "2026-09-21T14:13:21.500Z"}
    return {"id": f"id of {name}", "traceId": "order-17", "type": kind, "name": name, **times, **more}


LANGFUSE = {
    "trace": {"name": "booking", "sessionId": "s-1", "metadata": '{"tenant": "acme"}'},
    "observations": [
        observation(
            "ask", "GENERATION", model="m", input=[{"role": "user", "content": "Any post?"}],
            output="Let me see.",
            usageDetails={"input": 20, "input_cached_tokens": 80, "output": 5, "total": 105},
            costDetails={"total": 0.25},
        ),
        observation("mail", "TOOL", input={"box": 3}, level="ERROR", statusMessage="jammed"),
        observation("note", "EVENT", endTime=None, parentObservationId="id of mail"),
    ],
}  # fmt: skip


def imported(tmp_path, *paths):
    assert main(["import", *map(str, paths), "--dir", str(tmp_path / "report")]) == 0
    return Folder(tmp_path / "report")


def test_a_langfuse_trace_with_ids_of_its_own_and_no_root(tmp_path):
    (tmp_path / "trace.json").write_text(json.dumps(LANGFUSE))
    report = imported(tmp_path, tmp_path / "trace.json").report()
    assert sorted(outline(report)) == ["    step note", "  chat m", "  tool mail !", "workflow booking"]
    expected = {"promptTokens": 100, "cachedTokens": 80, "completionTokens": 5, "costUsd": 0.25}
    expected |= {"sessionId": "s-1", "firstMessage": "Any post?"}
    assert {key: report["data"][key] for key in expected} == expected
    assert nodes(report, "tool")[0]["data"]["input"] == {"box": 3}
    assert not any("state" in node["data"] for node in nodes(report))


def test_a_later_download_of_a_langfuse_trace_adds_its_scores(tmp_path):
    scores = [
        {"name": "correct", "dataType": "BOOLEAN", "value": 0, "stringValue": "False"},
        {"name": "tone", "dataType": "CATEGORICAL", "value": 0, "stringValue": "curt"},
        {"name": "toxicity", "dataType": "NUMERIC", "value": 0, "timestamp": "2026-09-22T10:00:00.000Z"},
    ]
    for count in (1, 3):
        (tmp_path / "trace.json").write_text(json.dumps(LANGFUSE | {"scores": scores[:count]}))
        report = imported(tmp_path, tmp_path / "trace.json").report()
    assert (
        json.dumps(report["data"]["scores"], sort_keys=True)
        == '{"correct": false, "tone": "curt", "toxicity": 0}'
    )


@needs_extra_traces
@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("samples/langfuse-export-ai-sdk.json", [1, 62, 85, 1]),
        ("samples/langfuse-export-pydantic-ai.json", [4, 1315, 209, 3]),
        ("samples/flat-spans-pydantic-ai.json", [2, 1251, 78, 1]),
        ("cases/format-flat-spans-a/spans.json", [2, 41000, 300, 1]),
        ("cases/format-jaeger-a/spans.json", [1, 120, 14, 1]),
        ("cases/format-tempo-a/spans.json", [1, 120, 14, 1]),
    ],
)
def test_real_downloads(name, figures, tmp_path):
    data = imported(tmp_path, EXTRA_TRACES / name).report()["data"]
    assert [data[key] for key in ("chatCalls", "promptTokens", "completionTokens", "toolCalls")] == figures


def test_any_value_in_any_place_is_read_or_refused():
    rng = random.Random(1)
    junk = [None, True, -1, 1.5, 1e300, 10**40, "", "é:" * 16, "NaN", [], [None], [[]] * 2, {}, {"values": 1}]
    for _ in range(2000):
        document = json.loads(json.dumps([rng.choice([*FORMATS.values(), LANGFUSE])]))
        places = [(document, 0)]
        for holder, key in places:
            if isinstance(inner := holder[key], dict | list):
                places += [(inner, k) for k in (inner if isinstance(inner, dict) else range(len(inner)))]
        holder, key = rng.choice(places)
        holder[key] = copy.deepcopy(rng.choice(junk))
        for span in read(document)[0]:
            assert (len(span.trace_id), len(span.id)) == (32, 16)
            assert 0 <= span.start_ns < 2**64
            assert all(isinstance(text, str) for text in [span.name, span.scope, *span.attributes])


@pytest.fixture
def messages():
    """The span, a log record and a metric in protobuf."""
    pytest.importorskip("opentelemetry.exporter.otlp.proto.http")
    from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
    from serve.serving import as_protobuf

    log = {"traceId": TRACE, "spanId": ID, "timeUnixNano": START, "body": {"stringValue": "hello"}}
    metric = {"name": "tokens", "sum": {"data_points": [{"as_int": 300, "time_unix_nano": START}]}}
    return [
        as_protobuf(OTLP),
        MetricsData(resource_metrics=[{"scope_metrics": [{"metrics": [metric]}]}]).SerializeToString(),
        as_protobuf({"resourceLogs": [{"scopeLogs": [{"logRecords": [log]}]}]}),
    ]


def with_lengths(messages):
    return b"".join(len(message).to_bytes(4) + message for message in messages)


def test_the_collectors_binary_files(messages):
    both = [SPAN, Log(TRACE, ID, "", START, "hello", {})]
    assert read(with_lengths(messages)) == read(gzip.compress(with_lengths(messages))) == (both, [])
    assert read(messages[0]) == ([SPAN], [])
    assert read(with_lengths(messages)[:-3]) == ([SPAN], ["the file ends in the middle of a message"])
    damaged = with_lengths([messages[0][:-3], *messages])
    assert read(damaged) == (both, ["message 1: not an OTLP request in protobuf"])
    compress = pytest.importorskip("zstandard").compress
    assert read(with_lengths(map(compress, [json.dumps(OTLP).encode(), *messages[1:]]))) == (both, [])


def tar_archive():
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("spans.json"))
    return archive.getvalue()


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (tar_archive(), "a tar archive; unpack it"),
        (b"PK\3\4" + bytes(99), "a zip archive"),
        (b'{"type": "model_call", "prompt_id": "p"}\n' * 900, "step records"),
        (json.dumps([{"traceId": TRACE, "id": ID, "localEndpoint": {}}] * 900, indent=1).encode(), "Zipkin"),
        (b"{\n  traceId: 'ab',\n  name: 'run'\n}\n" * 900, "Node's console exporter"),
        (b"id,name,start,end\n" + b"1,a,2,3\n" * 900, "CSV"),
        (b"<!DOCTYPE html>\n<p>Sign in", "a web page"),
        (json.dumps(FORMATS["jaeger"], indent=1).encode()[:200], "line 1: not valid JSON: it is incomplete"),
        (random.Random(1).randbytes(99_999), "no spans"),
        (b"", "no spans"),
    ],
    ids=range(10),
)
def test_another_kind_of_file_gets_one_line(data, said, tmp_path, capsys):
    (tmp_path / "file").write_bytes(data)
    assert main(["import", str(tmp_path / "file"), "--dir", str(tmp_path / "report")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line


def test_a_folder_is_searched_except_for_hidden_files_and_reports(tmp_path, capsys):
    for number, name in enumerate(["a.json", "day/b", ".git/c.json", ".d.json"], 1):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        tool = {"traceId": f"{number:032x}", "attributes": {"gen_ai.operation.name": "execute_tool"}}
        (tmp_path / name).write_text(json.dumps(CLOUDWATCH | tool))
    for number in range(30):
        (tmp_path / f"notes{number}.txt").write_text("text")
    for _ in range(2):
        assert len(imported(tmp_path, tmp_path).reports()) == 2
        assert capsys.readouterr().err.splitlines()[5:] == ["25 more files hold no spans"]


def test_spans_with_no_agent_step_are_a_failure(tmp_path, capsys):
    (tmp_path / "file").write_text(json.dumps(CLOUDWATCH | {"attributes": {}}))
    assert main(["import", str(tmp_path / "file"), "--dir", str(tmp_path / "report")]) == 2
    assert "none is an agent, model or tool step" in capsys.readouterr().err


def test_a_parent_is_local_unless_the_span_is_a_server_or_a_consumer():
    assert read(CLOUDWATCH | {"kind": "INTERNAL"})[0] == [replace(SPAN, remote_parent=False)]
