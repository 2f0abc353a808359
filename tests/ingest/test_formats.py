"""Other tools' files give the same spans as OTLP, and anything else gets one line that says what to do."""

import copy
import gzip
import io
import json
import random
import re
import tarfile
import uuid

import pytest
from msgspec.structs import replace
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
CLICKHOUSE = {
    "Timestamp": "2026-09-21 14:13:20.123000000", "Duration": str(END - START), "TraceId": TRACE,
    "SpanId": ID, "ParentSpanId": PARENT, "SpanName": "run", "SpanKind": "Server", "ServiceName": "shop",
    "ScopeName": "lib", "SpanAttributes": ATTRIBUTES, "StatusCode": "Error", "StatusMessage": "jam",
    "Events.Timestamp": ["2026-09-21 14:13:20.123"], "Events.Name": ["retry"],
    "Events.Attributes": [{"n": 3}],
}  # fmt: skip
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
    "cloudwatch in s3": b"2026-09-21T14:13:20.123Z " + json.dumps(CLOUDWATCH).encode(),
    "cloudwatch tail": b"2026-09-21T14:13:20.123000+00:00 default " + json.dumps(CLOUDWATCH).encode(),
    "clickhouse": {"meta": [{"name": "Timestamp", "type": "DateTime64(9)"}], "data": [CLICKHOUSE], "rows": 1},
    "clickhouse, nested": CLICKHOUSE | {"SpanAttributes": {"gen_ai": {"tool": {"name": "mail"}}, "n": 3}},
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
    for spans, logs in read_file(
        io.BufferedReader(io.BytesIO(data)), lambda line, cause: problems.append(cause)
    ):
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


def report_of(tmp_path, *documents):
    (tmp_path / "file").write_text("\n".join(map(json.dumps, documents)))
    return imported(tmp_path, tmp_path / "file").report()


def in_snake_case(record):
    return {re.sub("[A-Z]", lambda match: f"_{match[0].lower()}", key): record[key] for key in record}


def test_a_langfuse_trace_as_its_python_sdk_saves_it():
    saved = in_snake_case(LANGFUSE["trace"]) | {
        "observations": [*map(in_snake_case, LANGFUSE["observations"])]
    }
    assert read(saved | {"prompt_id": None}) == read(LANGFUSE)


def test_langfuse_observations_that_carry_their_traces_fields(tmp_path):
    chat = observation("ask", "GENERATION", providedModelName="m", sessionId="s-2", userId="u", tags=["vip"])
    report = report_of(tmp_path, {"data": [chat], "meta": {}})
    data = nodes(report, "chat")[0]["data"]
    assert (report["data"]["sessionId"], data["model"], data["user.id"]) == ("s-2", "m", "u")
    assert data["langfuse.trace.tags"] == '["vip"]'


def test_a_langfuse_call_with_no_name_and_no_end(tmp_path):
    chat = observation(None, "GENERATION", endTime=None, usage={"input": 9, "output": 2, "input_cost": 3})
    assert report_of(tmp_path, chat)["data"]["tokens"] == 11


ESTIMATE = {"usageDetails": {"input": 500, "output": 200, "total": 700}, "costDetails": {"total": 0.7}}
COUNTED = {"usageDetails": {"input": 90, "output": 9, "total": 99}}
RAW = {"output": {"choices": [{"text": "Hm."}], "usage": {"prompt_tokens": 90, "completion_tokens": 9}}}


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [
        (ESTIMATE, COUNTED, (99, None)),
        (ESTIMATE, COUNTED | {"costDetails": {"total": 0.1}}, (99, 0.1)),
        (ESTIMATE | {"providedCostDetails": {"total": 0.7}}, COUNTED, (99, 0.7)),
        (ESTIMATE | RAW, {}, (99, None)),
        (COUNTED | RAW | {"costDetails": {"total": 0.1}}, {}, (99, 0.1)),
        ({"metadata": {"attributes": {"gen_ai.usage.input_tokens": 99}}}, ESTIMATE, (99, None)),
        (ESTIMATE, {}, (700, 0.7)),  # Nothing better is known.
        (ESTIMATE | {"providedUsageDetails": ESTIMATE["usageDetails"]}, COUNTED, (700, 0.7)),
    ],
)
def test_langfuses_estimate_gives_way_to_stated_counts(tmp_path, outer, inner, expected):
    client = observation("client", "GENERATION", parentObservationId="id of wrapper", **inner)
    data = report_of(tmp_path, observation("wrapper", "GENERATION", **outer), client)["data"]
    assert (data["tokens"], data.get("costUsd")) == expected


@pytest.mark.parametrize(
    "ids",
    [
        [str(uuid.UUID(int=number)) for number in (1, 2, 3)],
        [f"{number:024x}" for number in (1, 2, 3)],
        [f"call-00000{number}" for number in (0, 1, 2)],  # The same bytes, as base64.
        ["0", "../é", "x" * 500],
    ],
)
@pytest.mark.parametrize("as_otlp", [False, True])
def test_any_text_is_an_id(ids, as_otlp):
    spans = [
        NANOS | {"traceId": ids[0], "spanId": each, "parentSpanId": parent}
        for each, parent in zip(ids, ["", *ids], strict=False)
    ]
    document = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]} if as_otlp else spans
    found, problems = read(document)
    assert (problems, found) == ([], read(document)[0])
    assert [span.parent_id for span in found] == [None, found[0].id, found[1].id]
    assert len({span.id for span in found}) == 3
    assert all(re.fullmatch("[0-9a-f]{48}", span.trace_id + span.id) for span in found)


def test_times_with_no_zone_are_utc_and_that_is_said_once(tmp_path, capsys):
    for number in (1, 2):
        tool = {"TraceId": f"{number:032x}", "SpanAttributes": {"gen_ai.operation.name": "execute_tool"}}
        (tmp_path / f"{number}.json").write_text(json.dumps([CLICKHOUSE | tool] * 2))
    assert {report["startedAt"] for report in imported(tmp_path, tmp_path).reports()} == {START // 10**6}
    assert capsys.readouterr().err == "times with no zone in 2 files were taken as UTC\n"


def test_arrays_that_were_stored_as_text():
    stored = {"stop": '["a","b"]', "spaced": "[1, 2]", "output.value": "[1,2]", "note": "[draft]"}
    jaeger = FORMATS["jaeger"]["data"][0]["spans"][0] | {"tags": tags(stored)}
    for document in (jaeger, CLICKHOUSE | {"SpanAttributes": stored}):
        assert read(document)[0][0].attributes == stored | {"stop": ["a", "b"]}


def test_a_row_of_clickhouses_logs():
    row = {"Timestamp": CLICKHOUSE["Timestamp"], "TraceId": TRACE, "SpanId": ID, "Body": "hello"}
    found = read(row | {"LogAttributes": {"event.name": "e"}})
    assert found == ([Log(TRACE, ID, "e", START, "hello", {"event.name": "e"})], [])


ASKS = {"message.tool_calls": [{"tool_call.function.name": "mail", "tool_call.function.arguments": "{}"}]}
PHOENIX = [
    {
        "name": "ask", "span_kind": "LLM", "context.trace_id": TRACE, "context.span_id": ID,
        "parent_id": float("nan"), "start_time": START // 10**6, "end_time": END // 10**6, "events": [],
        "attributes.llm.input_messages": [{"message": {"role": "user", "content": "Any post?"}}],
        "attributes.llm.output_messages": [{"message.role": "assistant"} | ASKS],
        "attributes.llm.token_count": {"prompt": 90.0, "prompt_details": {"cache_read": 40}},
        "attributes.session": {"id": "s-1"}, "attributes.metadata": {"box": 3}, "attributes.tool.name": None,
    }
]  # fmt: skip


def by_column(rows):
    return {name: {row["context.span_id"]: row[name] for row in rows} for name in rows[0]}


@pytest.mark.parametrize(
    "table", [PHOENIX, by_column(PHOENIX), {"columns": [*PHOENIX[0]], "data": [[*PHOENIX[0].values()]]}]
)
def test_phoenixs_table(table, tmp_path):
    report = report_of(tmp_path, table)
    expected = {"promptTokens": 90, "cachedTokens": 40, "sessionId": "s-1", "firstMessage": "Any post?"}
    assert {key: report["data"][key] for key in expected} == expected
    data = nodes(report, "chat")[0]["data"]
    assert (data["reply"][0]["parts"][0]["name"], data["metadata"]) == ("mail", {"box": 3})
    assert "tool.name" not in data


def run(number, kind, name, inputs, outputs, **more):
    ids = {"id": f"run {number}", "trace_id": "run 1", "parent_run_id": "run 1" if number > 1 else None}
    times = {"start_time": f"2026-09-21T14:13:2{number}", "end_time": "2026-09-21T14:13:29"}
    return ids | times | {"run_type": kind, "name": name, "inputs": inputs, "outputs": outputs, **more}


def serialized(name, text, **more):
    return {"lc": 1, "id": ["langchain_core", "messages", name], "kwargs": {"content": text, **more}}


SAID = serialized("AIMessage", "Let me see.", usage_metadata={"input_tokens": 90, "output_tokens": 9})
LANGSMITH = [
    run(1, "chain", "desk", {}, {}, prompt_tokens=90, extra={"metadata": {"thread_id": "s-1"}}),
    run(
        2, "llm", "ChatOpenAI",
        {"messages": [[serialized("SystemMessage", "Be brief."), serialized("HumanMessage", "Any post?")]]},
        {"generations": [[{"message": SAID}]]},
        extra={"invocation_params": {"model": "m"}}, total_cost="0.25",
        prompt_token_details={"cache_read": 40},
    ),
    run(3, "tool", "mail", {"input": "{'box': 3}"}, None, error="jammed"),
]  # fmt: skip


def nested_runs():
    bare = [{key: each[key] for key in each.keys() - {"trace_id", "parent_run_id"}} for each in LANGSMITH]
    return bare[0] | {"child_runs": bare[1:]}


ENDING = ("end_time", "outputs", "error")
POSTS = [{key: each[key] for key in each.keys() - ENDING} | {"operation": "post"} for each in LANGSMITH]
PATCHES = [{key: each.get(key) for key in ("id", *ENDING)} for each in LANGSMITH]
PATCHES[0]["operation"] = "patch"


@pytest.mark.parametrize(
    "lines", [LANGSMITH, [{"runs": LANGSMITH}], [nested_runs()], POSTS + PATCHES, PATCHES + POSTS[::-1]]
)
def test_langsmiths_runs(lines, tmp_path, capsys):
    report = report_of(tmp_path, *lines)
    assert (outline(report), capsys.readouterr().err) == (["workflow desk", "  chat m", "  tool mail !"], "")
    expected = {"tokens": 99, "cachedTokens": 40, "costUsd": 0.25, "sessionId": "s-1"}
    assert {key: report["data"][key] for key in expected} == expected
    assert [each["role"] for each in nodes(report, "chat")[0]["data"]["promptDelta"]] == ["system", "user"]
    assert nodes(report, "tool")[0]["data"]["input"] == {"box": 3}


def test_langsmiths_runs_with_one_half_missing():
    spans, problems = read(POSTS[:2] + PATCHES[1:])
    assert {span.name: span.end_ns is None for span in spans} == {"desk": True, "ChatOpenAI": False}
    assert problems == ["the post is missing for 1 of its patches; join the files that hold both"]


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
    samples = [each for each in FORMATS.values() if not isinstance(each, bytes)]
    samples += [LANGFUSE, PHOENIX, by_column(PHOENIX), LANGSMITH, nested_runs()]
    for _ in range(3000):
        document = json.loads(json.dumps([rng.choice(samples)]))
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


def test_a_zstd_file_of_any_format(messages):
    compress = pytest.importorskip("zstandard").compress
    frames = [compress(json.dumps(OTLP).encode() + b"\n")] * 3
    assert read(b"".join(frames)) == ([SPAN] * 3, [])
    assert read(compress(with_lengths(messages[:1] * 2000))) == ([SPAN] * 2000, [])
    cause = "the zstd data is cut short or damaged; what follows cannot be read"
    assert read(b"".join(frames)[:-9]) == read(b"".join(frames[:2]) + bytes(9)) == ([SPAN] * 2, [cause])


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
        (b'{"span_id": "a", "root_span_id": "a", "span_attributes": {}, "prompt_id": 1}', "Braintrust's"),
        (b'{"object": "trace.span", "id": "span_1", "trace_id": "trace_1", "span_data": {}}', "Agents SDK's"),
        (b'{"parentUuid": null, "type": "user", "runId": "r"}', "Claude Code transcript"),
        (b'{"timestamp": "2026-09-21T14:13:20Z", "type": "session_meta", "payload": {}}', "Codex"),
        (b'{"sessionId": "s", "projectHash": "h", "messages": []}', "Gemini CLI"),
    ],
    ids=range(15),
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
