"""Real exporters and recordings of real frameworks give the reports that the in-process path gives."""

import json
import os
import shutil
import subprocess
from contextlib import suppress

import pytest
from corpus import CASES, assert_matches_truth, every_case, files_of
from serve.serving import HERE, JSON, PROTOBUF, SECRET, as_protobuf, posix_only
from support import (
    START_NS,
    agent_attributes,
    blocks,
    chat_attributes,
    message,
    nodes,
    span,
    tool_attributes,
    wait_until,
)

TOKEN = "a-token-for-this-test"
PROMPT = [message("system", "Be brief."), message("user", f"Wie spät ist es in 東京? {SECRET}")]
# The arguments of support.span, with the parent first.
STEPS = [
    (1, None, "invoke_agent helper", 0, 90, agent_attributes(**{"gen_ai.conversation.id": "s-1"})),
    (2, 1, "chat m", 1, 20, chat_attributes(100, 10, prompt=PROMPT, reply=[message("assistant", "Wait.")])),
    (
        3,
        1,
        "execute_tool clock",
        21,
        30,
        tool_attributes("clock", {"zone": "JST"}, "9:00", rows=3, ratio=0.5),
    ),
    (4, 1, "execute_tool map", 22, 40, tool_attributes("map", cached=False, tags=["a", "b"], fails="no map")),
    (5, 1, "chat m", 41, 80, chat_attributes(150, 20, prompt=PROMPT, reply=[message("assistant", "Nine.")])),
]


@posix_only
@every_case
def test_recordings_match_their_truth(case, server):
    as_json = CASES.index(case) % 2  # test_protobuf.py shows that both encodings give the same spans.
    for file in files_of(case)[:: 1 if as_json else -1]:  # Logs first, or spans first.
        for line in file.read_bytes().splitlines():
            document = json.loads(line)
            body, headers = (line, JSON) if as_json else (as_protobuf(document), PROTOBUF)
            answer = server.post(body, headers, "/v1/logs" if "resourceLogs" in document else "/v1/traces")
            assert (answer.status, answer.body) in ((200, b""), (200, b"{}"))
    assert server.stop() == 0
    assert_matches_truth(case, server)


@pytest.mark.parametrize("compression", ["none", "gzip", "deflate"])
def test_the_python_exporter(compression, start_server, app, monkeypatch):
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    server = start_server("--token", TOKEN)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization=Bearer%20{TOKEN}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", compression)
    app.provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    with app.span(STEPS[0][2], STEPS[0][5]):
        for _, _, name, _, _, attributes in STEPS[1:]:
            with suppress(LookupError), app.span(name, attributes):
                if "fails" in attributes:
                    raise LookupError(attributes["fails"])
            app.provider.force_flush()
    assert_same_outputs(server, app)


@pytest.fixture
def node_packages():
    if not (shutil.which("node") and (HERE / "node/node_modules/@opentelemetry/sdk-node").is_dir()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run `npm install` in tests/serve/node")


def test_the_node_recipe_sends_its_spans_and_succeeds_with_the_server_down(node_packages, server):
    recipe = blocks("docs/live.md", "js")[0]
    agent = f"""import {{ trace }} from "@opentelemetry/api";
        trace.getTracer("app").startSpan("a", {{ attributes: {json.dumps(agent_attributes())} }}).end();"""
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url, "OTEL_METRICS_EXPORTER": "none"}

    def run(**more):
        command = ["node", "--input-type=module", "--eval", recipe + agent]
        env = os.environ | variables | more
        return subprocess.run(
            command, cwd=HERE / "node", env=env, check=True, timeout=60, capture_output=True
        )

    run()
    assert server.stop() == 0
    assert server.report()["name"] == "helper"
    assert b"Spans were not sent" in run(OTEL_EXPORTER_OTLP_TIMEOUT="300").stderr


@pytest.mark.parametrize(("package", "compression"), [("http", "gzip"), ("proto", "none")])
def test_the_node_exporter(package, compression, node_packages, start_server, app):
    server = start_server("--token", TOKEN)
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": server.url,
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{TOKEN}",
        "OTEL_EXPORTER_OTLP_COMPRESSION": compression,
    }
    subprocess.run(
        ["node", HERE / "node" / "agent.js", package],
        input=json.dumps({"startMs": START_NS // 10**6, "steps": STEPS}).encode(),
        env=os.environ | variables,
        check=True,
        timeout=60,
    )
    app.send(*(span(*step, error=step[5].get("fails")) for step in STEPS))
    assert_same_outputs(server, app)


def assert_same_outputs(server, app):
    expected = app.report()
    assert [node["status"] for node in nodes(expected, "tool")] == ["ok", "error"]
    assert expected["data"]["tokens"] == 280
    wait_until(lambda: len(server.records()) == 4)
    assert server.report() == expected
    assert sorted(server.records(), key=str) == sorted(app.records(), key=str)
    assert SECRET.encode() not in server.all_bytes()


def test_the_python_log_exporter(server, app):
    from opentelemetry._logs import LogRecord
    from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor

    app.provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{server.url}/v1/traces")))
    logs = LoggerProvider(shutdown_on_exit=False)
    logs.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter(f"{server.url}/v1/logs")))
    with app.span("chat m", chat_attributes(1, 1)):
        record = LogRecord(event_name="gen_ai.user.message", body={"content": f"Only in a log. {SECRET}"})
        logs.get_logger("test").emit(record)
    logs.shutdown()
    assert server.report()["data"]["firstMessage"].startswith("Only in a log.")
    assert SECRET.encode() not in server.all_bytes()
