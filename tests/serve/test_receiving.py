"""The receiver: encodings, status codes, and what a 200 promises."""

import gzip
import json
import signal
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPException

import pytest
from serve.serving import (
    JSON,
    PROTOBUF,
    SECRET,
    LogsData,
    TracesData,
    as_json,
    encoded,
    posix_only,
    run_id,
    small_run,
)
from support import assert_outputs_agree, chat_attributes, outline, span, wait_until

from otel_agent_report.serve.protocol import MAX_BODY_BYTES
from otel_agent_report.store.files import LockedFile

WHOLE = ["workflow helper", "  agent helper", "    chat m", "    tool search"]


def in_json(*spans):
    return json.dumps(as_json(TracesData.FromString(encoded(*spans)))).encode()


def in_pieces(body, size=100):
    """http.client sends an iterator chunked, with no Content-Length."""
    return (body[start : start + size] for start in range(0, len(body), size))


def message_of(answer):
    from google.rpc.status_pb2 import Status

    if answer.headers["Content-Type"] == "application/json":
        return answer.json()["message"]
    assert answer.headers["Content-Type"] == "application/x-protobuf"
    return Status.FromString(answer.body).message


def test_every_encoding_gives_the_same_report(server):
    compressions = [
        ("identity", bytes),
        ("gzip", gzip.compress),
        ("GZIP", lambda body: gzip.compress(body[:50]) + gzip.compress(body[50:])),
        ("deflate", zlib.compress),
    ]
    charset = {"Content-Type": "Application/JSON; charset=utf-8"}
    trace = 0
    for headers, encode, empty in (
        (PROTOBUF, encoded, b""),
        (JSON, in_json, b"{}"),
        (charset, in_json, b"{}"),
    ):
        for name, compress in compressions:
            for cut in (bytes, in_pieces):
                body = cut(compress(encode(*small_run(trace := trace + 1))))
                answer = server.post(body, headers | {"Content-Encoding": name})
                assert (answer.status, answer.body) == (200, empty)
                assert answer.headers["Content-Type"] in headers["Content-Type"].lower()
    reports = server.reports()
    assert len(reports) == trace
    assert outline(reports[0]) == WHOLE
    assert len({json.dumps(report).replace(report["runId"], "") for report in reports}) == 1
    assert SECRET.encode() not in server.all_bytes()
    assert server.stderr() == ""


def test_an_empty_request_succeeds(server):
    for path in ("/v1/traces", "/v1/logs"):
        for body, headers in ((b"", PROTOBUF), (b"{}", JSON), (b"", JSON)):
            assert server.post(body, headers, path).status == 200
    assert server.reports() == []


def test_bad_requests_get_their_status_and_a_cause(server):
    whole = encoded(*small_run())
    zipped, deflated = PROTOBUF | {"Content-Encoding": "gzip"}, PROTOBUF | {"Content-Encoding": "deflate"}
    for body, headers, status, cause in [
        (whole[:-3], PROTOBUF, 400, "not an OTLP request"),
        (whole, JSON, 400, "cannot be read as application/json"),
        (b'{"resourceSpans": [', JSON, 400, "cannot be read as application/json"),
        (b"[" * 100_000, JSON, 400, "nested too deeply"),
        (b'{"spans": []}', JSON, 400, "resourceSpans"),
        (b'{"resourceSpans": 3}', JSON, 400, "not a list"),
        (whole, zipped, 400, "not whole gzip"),
        (gzip.compress(whole)[:-9], zipped, 400, "not whole gzip"),
        (zlib.compress(whole)[:-9], deflated, 400, "not whole deflate"),
        (whole, PROTOBUF | {"Content-Encoding": "zstd"}, 415, "gzip"),
    ]:
        answer = server.post(body, headers)
        assert (answer.status, cause in message_of(answer)) == (status, True), answer
    assert server.post(whole, {"Content-Type": "text/plain"}).status == 415
    assert server.post(whole, {}).status == 415
    for path, status in (("/v1/metrics", 404), ("/v1/traces/v1/traces", 404), ("/", 405)):
        answer = server.post(whole, path=path)
        assert (answer.status, "/v1/traces" in message_of(answer)) == (status, True)
    answer = server.get("/v1/traces")
    assert (answer.status, answer.headers["Allow"]) == (405, "POST")
    assert server.reports() == []
    assert server.stderr().count("answered 400") == 1
    server.send(*small_run())
    assert outline(server.report()) == WHOLE


def test_partial_success_keeps_the_good_spans(server):
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    data = TracesData.FromString(encoded(*small_run()))
    data.resource_spans[0].scope_spans[0].spans.add(name="no ids")
    cause = "span 4: the trace id is missing"
    partial = ExportTraceServiceResponse.FromString(
        server.post(data.SerializeToString()).body
    ).partial_success
    assert (partial.rejected_spans, partial.error_message) == (1, cause)
    answer = server.post(json.dumps(as_json(data)), JSON)
    assert (answer.status, answer.json()) == (
        200,
        {"partialSuccess": {"rejectedSpans": "1", "errorMessage": cause}},
    )
    assert outline(server.report()) == WHOLE

    logs = LogsData(resource_logs=[{"scope_logs": [{"log_records": [{"trace_id": b"short"}, {}]}]}])
    answer = server.post(logs.SerializeToString(), path="/v1/logs")
    assert ExportLogsServiceResponse.FromString(answer.body).partial_success.rejected_log_records == 1
    answer = server.post(json.dumps(as_json(logs)), JSON, "/v1/logs")
    assert answer.json()["partialSuccess"]["rejectedLogRecords"] == "1"


def test_oversized_bodies_are_refused(server):
    with server.connect() as connection:  # The answer comes before any of the body is sent.
        connection.request("POST", "/v1/traces", None, PROTOBUF | {"Content-Length": MAX_BODY_BYTES + 1})
        assert connection.getresponse().status == 413
    answer = server.post(bytes(2**20) for _ in range(65))
    assert (answer.status, "64 MiB" in message_of(answer)) == (413, True)
    zeros = bytes(MAX_BODY_BYTES + 1)
    assert server.post(gzip.compress(zeros, 1) * 50, PROTOBUF | {"Content-Encoding": "gzip"}).status == 413
    assert server.post(zlib.compress(zeros, 1), PROTOBUF | {"Content-Encoding": "deflate"}).status == 413
    at_the_limit = in_json(*small_run()).ljust(MAX_BODY_BYTES)
    assert server.post(at_the_limit, JSON).status == 200
    assert outline(server.report()) == WHOLE


def test_a_retried_request_adds_nothing(server):
    server.send(*small_run())
    wait_until(lambda: len(server.records()) == 2)
    before = server.all_bytes()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: server.send(*small_run()), range(8)))
    assert server.all_bytes() == before


def test_what_was_answered_survives_a_kill(start_server):
    first = start_server()
    plain = span(4, 1, "SELECT orders", 1, 2, {"db.query.text": SECRET}, trace=3)
    first.send(*small_run(1), *small_run(2, at=100)[:2], plain)
    first.kill()
    assert SECRET.encode() not in first.all_bytes()

    second = start_server()
    wait_until(lambda: len(second.records()) == 4 and len(second.reports()) == 2)
    assert [report["data"]["outcome"] for report in second.reports()] == ["ok", "incomplete"]

    second.send(*small_run(1), *small_run(2, at=100), *small_run(3))
    wait_until(lambda: len(second.records()) == 6)
    reports = {report["runId"]: outline(report) for report in second.reports()}
    assert reports[run_id(1)] == reports[run_id(2)] == WHOLE
    assert "    step SELECT orders" in reports[run_id(3)]
    assert_outputs_agree(second)


@posix_only
def test_a_kill_among_many_senders_loses_nothing_that_was_answered(start_server):
    first, answered = start_server(), []

    def send_until_killed(sender):
        for trace in range(sender * 10**6, (sender + 1) * 10**6):
            try:
                first.send(*small_run(trace))
            except (OSError, HTTPException):
                return
            answered.append(run_id(trace))

    with ThreadPoolExecutor(4) as pool:
        senders = pool.map(send_until_killed, range(1, 5))
        try:
            wait_until(lambda: len(answered) > 20)
        finally:
            first.kill()
        list(senders)
    second = start_server()
    assert second.get("/").status == 200
    second.stop()
    found = {report["runId"]: outline(report) for report in second.reports()}
    assert [found[each] for each in answered] == [WHOLE] * len(answered)
    assert_outputs_agree(second)


@posix_only
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_finishes_the_reports(server, number):
    server.send(*small_run()[:2])
    with server.connect() as idle:
        idle.request("GET", "/live")
        idle.getresponse().read()
        assert server.stop(number) == 0
    assert server.report()["data"]["outcome"] == "incomplete"
    assert len(server.records()) == 2
    assert run_id(1).encode() in (server.path / "index.html").read_bytes()
    assert "receiving 2 spans" in server.stdout()
    assert server.stderr() == ""


def test_a_folder_that_takes_no_writes_gets_503_and_the_retry_is_stored_once(server):
    obstacle = server.path / run_id(1)
    obstacle.write_text("a file where the run's folder would go")
    for trace in (1, 2):
        answer = server.post(encoded(*small_run(trace)))
        assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
        assert "cannot be written" in message_of(answer)
    obstacle.unlink()
    for trace in (1, 2):
        wait_until(lambda trace=trace: server.post(encoded(*small_run(trace))).status == 200)
    wait_until(lambda: len(server.records()) == 4)
    assert [outline(report) for report in server.reports()] == [WHOLE, WHOLE]
    assert_outputs_agree(server)


def test_overload_gets_503_and_passes(server):
    """While the writer waits for a lock, requests pile up until there is no more room for them."""
    server.send(*small_run(1)[:1])
    padded = [in_json(*small_run(trace)).ljust(24 * 2**20) for trace in range(2, 9)]
    with ThreadPoolExecutor(8) as pool:
        with LockedFile(str(server.path / run_id(1) / ".journal")):
            posts = [pool.submit(server.post, encoded(*small_run(1)))]
            posts += [pool.submit(server.post, body, JSON) for body in padded * 2]
            refused = wait_until(
                lambda: [post for post in posts if post.done() and post.result().status != 200]
            )
            assert server.get("/live").status == 200
        assert refused[0].result().headers["Retry-After"] == "1"
    assert {post.result().status for post in posts} == {200, 503}
    assert "more is arriving" in server.stderr()
    for body in padded:
        wait_until(lambda body=body: server.post(body, JSON).status == 200)
    assert [outline(report) for report in server.reports()] == [WHOLE] * 8


def test_senders_that_hang_up_give_their_room_back(server):
    size = 50 * 2**20
    for _ in range(2):
        with ExitStack() as connections:
            for _ in range(2):
                connection = connections.enter_context(server.connect())
                connection.request("POST", "/v1/traces", bytes(size), PROTOBUF | {"Content-Length": size + 1})
    wait_until(lambda: server.post(in_json(*small_run()).ljust(size), JSON).status == 200)


def test_options_apply_to_received_spans(start_server, tmp_path):
    prices = tmp_path / "prices.toml"
    prices.write_text('unit = "per_1m"\n[models.m]\ninput = 1000\noutput = 10000\n')
    server = start_server("--no-content", "--prices", prices, env={"OTEL_AGENT_REPORT_FORMAT": "json"})
    server.send(*small_run())
    assert server.report()["data"]["costUsd"] == pytest.approx(0.2)
    assert b"Book it" not in server.all_bytes()
    assert not list(server.path.rglob("*.html"))


@posix_only
def test_a_deleted_folder_is_made_again(server):
    server.send(*small_run(1))
    wait_until(lambda: len(server.records()) == 2)
    server.path.rename(server.path.with_name("old"))
    server.send(span(1, None, "chat m", 0, 1, chat_attributes(1, 1), trace=2))
    assert server.report()["runId"] == run_id(2)
    assert [row["id"] for row in server.get("/live").json()["rows"]] == [run_id(2)]
