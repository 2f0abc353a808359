"""Every recording gives its true figures, through every way in."""

import json
import random

import pytest
from corpus import assert_matches_truth, every_case, files_of
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags
from support import SHARED, WAYS, Folder

from otel_agent_report.cli.main import main
from otel_agent_report.ingest.otlp.decode import decode_request


def read(case):
    spans, logs = [], []
    for file in files_of(case):
        for line in file.read_bytes().splitlines():
            more_spans, more_logs = decode_request(json.loads(line))
            spans += more_spans
            logs += more_logs
    return spans, logs


def as_sdk_span(span):
    def context(span_id, remote):
        return SpanContext(int(span.trace_id, 16), int(span_id, 16), remote, TraceFlags(1))

    return ReadableSpan(
        span.name,
        context(span.id, False),
        span.parent_id and context(span.parent_id, span.remote_parent),
        Resource(span.resource or {}),
        span.attributes,
        [Event(event.name, event.attributes, event.time_ns) for event in span.events],
        instrumentation_scope=InstrumentationScope(span.scope),
        status=Status(StatusCode.ERROR, span.status_message) if span.failed else Status(),
        start_time=span.start_ns,
        end_time=span.end_ns,
    )


@every_case
@pytest.mark.parametrize("content", [True, False])
def test_import(case, content, tmp_path):
    words = ["import", *map(str, files_of(case)), "--dir", str(tmp_path), "--records", "content"]
    assert main([*words, "--content", str(content)]) == 0
    folder = Folder(tmp_path)
    assert_matches_truth(case, folder, content=content)

    before = folder.all_bytes()
    assert main([*words, "--content", str(content)]) == 0
    assert folder.all_bytes() == before


@every_case
@pytest.mark.parametrize("way", WAYS)
def test_replay(case, way, make_app):
    app = make_app(way)
    spans, logs = read(case)
    for log in logs:
        app.sink.writer.put_log(log)
    app.send(*map(as_sdk_span, spans))
    assert_matches_truth(case, app)


@every_case
def test_any_order_and_batching_gives_the_same_report(case, make_app):
    results = []
    for seed in range(2):
        app, generator = make_app("batch"), random.Random(seed)
        spans, logs = read(case)
        if seed:
            spans += read(case)[0][::3]
            generator.shuffle(spans)
        for span in spans:
            app.send(as_sdk_span(span))
            if seed and generator.random() < 0.3:
                app.provider.force_flush()
        for log in logs:
            app.sink.writer.put_log(log)
        app.provider.shutdown()
        results.append(app.disk.reports())
    assert results[0] == results[1]


@pytest.mark.skipif(not (SHARED / "samples").is_dir(), reason="no samples beside the checkout")
@pytest.mark.parametrize(
    ("name", "figures"), [("langchain-rag", (1, 0, 629, 19)), ("openai-research", (6, 0, 17_952, 7_122))]
)
def test_indented_arrays_with_base64_ids(name, figures, tmp_path):
    assert main(["import", str(SHARED / "samples" / f"{name}.otlp.json"), "--dir", str(tmp_path)]) == 0
    data = Folder(tmp_path).report()["data"]
    assert (data["chatCalls"], data["toolCalls"], data["promptTokens"], data["completionTokens"]) == figures
