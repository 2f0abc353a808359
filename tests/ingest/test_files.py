"""A saved file gives the same spans in every layout, and damage costs only the damaged part."""

import contextlib
import gzip
import io
import json
import random
import subprocess
import sys
import tracemalloc

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from support import EXTRA_TRACES, needs_extra_traces

from otel_agent_report.ingest import documents, files
from otel_agent_report.ingest.files import read_file

TEXT = 'PRIVATE 東京 😀 {"resourceSpans": [\n'


def request(number, value=None):
    span = {
        "traceId": "ab" * 16,
        "spanId": f"{number:016x}",
        "name": str(number),
        "attributes": [{"key": "a", "value": value or {"stringValue": TEXT}}],
    }
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


REQUESTS = [request(number) for number in (1, 2, 3)]
LINES = [json.dumps(document, ensure_ascii=False) for document in REQUESTS]
INDENTED = [json.dumps(document, indent=2) for document in REQUESTS]


def read(data):
    spans, logs, problems = [], [], []
    stream = io.BufferedReader(io.BytesIO(data.encode() if isinstance(data, str) else data))
    for new_spans, new_logs in read_file(stream, lambda line, cause: problems.append((line, cause))):
        spans += new_spans
        logs += new_logs
    assert "PRIVATE" not in str(problems)
    return spans, logs, problems


def outline(data):
    """The names of the spans, and the lines of the problems."""
    spans, _, problems = read(data)
    return "".join(span.name for span in spans), [line for line, _ in problems]


@pytest.fixture(params=[1, 37, 2**18])
def any_chunk_size(request, monkeypatch):
    for module, name in ((documents, "_CHUNK"), (files, "_CHUNK_BYTES")):
        monkeypatch.setattr(module, name, request.param)
    monkeypatch.setattr(files, "_HEAD_BYTES", 8)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "\n\n" + " \n\t\n".join(LINES) + "\n\n",
        "".join(LINES),
        "\n\ufeff".join(LINES),
        "\n".join(INDENTED),
        json.dumps(REQUESTS),
        json.dumps(REQUESTS, indent=0),
        json.dumps(REQUESTS, indent="\t"),
    ],
    ids=range(8),
)
@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text[:50].encode("utf-8-sig")) + gzip.compress(text[50:].encode()),
    ],
    ids=["plain", "notepad", "powershell", "gzip"],
)
def test_every_layout_gives_the_same_spans(text, save, any_chunk_size):
    spans, _, problems = read(save(text))
    assert [(span.name, span.attributes["a"]) for span in spans] == [(name, TEXT) for name in "123"]
    assert problems == []


@pytest.mark.parametrize("data", [b"", b"\n", b"[]", b"{}", b"\xef\xbb\xbf", gzip.compress(b"", mtime=0)])
def test_an_empty_file_gives_nothing(data):
    assert read(data) == ([], [], [])


def test_a_bare_integer_past_64_bits_stays_exact():
    (span,), _, _ = read(json.dumps(request(1, {"intValue": 2**70 + 1})))
    assert span.attributes == {"a": 2**70 + 1}


def test_gzip_is_read_from_standard_input():
    code = (
        "import sys; from otel_agent_report.ingest.files import read_file;"
        "print(*(spans[0].name for spans, _ in read_file(sys.stdin.buffer, print)))"
    )
    data = gzip.compress("\n".join(LINES).encode())
    assert subprocess.check_output([sys.executable, "-c", code], input=data).strip() == b"1 2 3"


@pytest.mark.parametrize(
    "bad",
    [
        "PRIVATE",
        "\0\0\0",
        "42",
        '{"PRIVATE": 1}',
        '{"resourceSpans": 1}',
        '{"a":' * 1500,
        '{"a":' + "1" * 5000,
    ],
    ids=range(7),
)
def test_a_bad_line_is_reported_with_its_number(bad, any_chunk_size):
    assert outline("\n".join([bad, LINES[0], "", bad, *LINES[1:], bad])) == ("123", [1, 4, 7])


@pytest.mark.parametrize(("texts", "joint"), [(LINES, "\n"), (LINES, ""), (INDENTED, "\n")], ids=range(3))
def test_a_document_cut_anywhere_does_not_spoil_the_next(texts, joint):
    for cut in range(1, len(texts[0])):
        assert outline(texts[0][:cut] + joint + "\n".join(texts[1:])) == ("23", [1]), cut


def test_a_fault_in_an_array_costs_one_element_and_names_its_line():
    spans, _, problems = read(json.dumps(REQUESTS, indent=2).replace('"name": "1"', '"name" "1"'))
    assert [span.name for span in spans] == ["2", "3"]
    assert problems == [(2, "not valid JSON: expecting ':' delimiter on line 11")]


def test_a_fault_at_the_very_end_is_not_taken_for_a_cut():
    assert "incomplete" not in read(LINES[0][:-1] + ",}")[2][0][1]
    assert "incomplete" in read(LINES[0][:-1])[2][0][1]


def test_an_array_that_ends_early_is_reported():
    assert outline(f"[\n{LINES[0]},\n{LINES[1]},") == ("12", [3])


def test_another_encoding_is_reported_and_still_read():
    spans, _, problems = read(LINES[0].encode().replace("東京".encode(), b"\xe9"))
    assert len(spans) == 1
    assert "not UTF-8" in problems[0][1]


def test_a_truncated_gzip_gives_all_that_it_holds():
    data = gzip.compress("\n".join(LINES).encode(), compresslevel=0)
    spans, _, problems = read(data[:-30])
    assert [span.name for span in spans] == ["1", "2"]
    assert "gzip" in problems[0][1]


def test_a_document_over_the_limit_is_refused_and_the_rest_read(monkeypatch):
    monkeypatch.setattr(documents, "MAX_DOCUMENT_CHARS", 10**6)
    huge = json.dumps(request(9, {"stringValue": "x" * 3 * 10**6}))
    spans, _, ((line, cause),) = read("\n".join([LINES[0], huge, LINES[1]]))
    assert ([span.name for span in spans], line) == (["1", "2"], 2)
    assert "limit of 1,000,000" in cause


def test_many_bad_lines_give_a_short_list_of_problems():
    _, _, problems = read("text\n" * 5000 + LINES[0])
    assert [line for line, _ in problems] == [*range(1, 11), 0]
    assert "4,990 more" in problems[-1][1]


@pytest.mark.parametrize(
    ("first", "joint"), [('{"resourceSpans": [\n', "\n"), ("[", ","), ('{"a": "\n', "\n")]
)
def test_memory_does_not_grow_with_the_file(first, joint):
    line = json.dumps(request(1, {"stringValue": "x" * 10_000}))
    stream = io.BufferedReader(io.BytesIO((first + joint.join([line] * 2000)).encode()))
    tracemalloc.start()
    try:
        count = sum(len(spans) for spans, _ in read_file(stream, lambda line, cause: None))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert count == 2000
    assert peak < 3_000_000


@pytest.fixture
def console():
    """The output of a real program that prints between its spans, and those spans."""
    out = io.StringIO()
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=out)))
    tracer = provider.get_tracer("test")
    print("[INFO] starting", {"a": 1}, '\n{"json": true}\n{}\n{\n{"open": [', file=out)
    with tracer.start_as_current_span("agent", {}, start_time=1_700_000_000_123_456_000) as agent:
        with contextlib.suppress(KeyError), tracer.start_as_current_span("tool") as tool:
            tool.set_attributes({"a": TEXT, "sizes": [1, 2**70]})
            raise KeyError("gone")
        print("A streamed answer with no newline", end="", file=out)
    print("done {", file=out)
    return out.getvalue(), agent, tool


def test_console_spans_are_read_from_among_prints(console, any_chunk_size):
    text, real_agent, real_tool = console
    (tool, agent), _, problems = read(text)
    assert problems == []
    assert (agent.name, agent.parent_id, agent.start_ns) == ("agent", None, real_agent.start_time)
    assert (int(tool.trace_id, 16), int(tool.id, 16)) == real_tool.context[:2]
    assert tool.end_ns == pytest.approx(real_tool.end_time, abs=2000)
    assert (tool.parent_id, tool.attributes) == (agent.id, {"a": TEXT, "sizes": [1, 2**70]})
    assert (tool.failed, tool.status_message, agent.failed) == (True, "KeyError: 'gone'", False)
    assert tool.events[0].attributes["exception.type"] == "KeyError"
    assert tool.resource == dict(real_tool.resource.attributes)


def test_a_cut_console_span_is_a_problem_though_prints_are_not(console):
    names, lines = outline(console[0][:-100])
    assert (names, len(lines)) == ("tool", 1)


def test_console_logs_are_read():
    sdk = pytest.importorskip("opentelemetry.sdk._logs")
    export = pytest.importorskip("opentelemetry.sdk._logs.export")
    if not hasattr(export, "ConsoleLogRecordExporter"):
        pytest.skip("this SDK has no events")
    out = io.StringIO()
    provider = sdk.LoggerProvider(shutdown_on_exit=False)
    provider.add_log_record_processor(export.SimpleLogRecordProcessor(export.ConsoleLogRecordExporter(out)))
    logger = provider.get_logger("test")
    logger.emit(body="outside any span")
    with TracerProvider(shutdown_on_exit=False).get_tracer("test").start_as_current_span("chat") as span:
        out.write("thinking...")
        logger.emit(event_name="gen_ai.choice", body={"content": TEXT}, attributes={"n": 1})
    _, (log,), problems = read(out.getvalue())
    assert (log.name, log.body, log.attributes, problems) == (
        "gen_ai.choice",
        {"content": TEXT},
        {"n": 1},
        [],
    )
    assert int(log.span_id, 16) == span.context.span_id
    assert span.start_time - 2000 < log.time_ns < span.end_time + 2000


def mutated(data, rng):
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        junk = rng.choice([b"", *(bytes([byte]) for byte in b'{}[]",:\\\n\r\0\xff'), b"null", data[at:][:40]])
        data = data[:at] + junk + data[at + rng.choice([0, 1, 30]) :]
    return data


def test_damage_never_costs_a_later_document_or_depends_on_chunks(console, monkeypatch):
    rng = random.Random(2)
    monkeypatch.setattr(files, "_HEAD_BYTES", 8)
    monkeypatch.setattr(files, "_CHUNK_BYTES", 16)
    for _ in range(200):
        text = rng.choice([LINES[0], INDENTED[0], json.dumps(REQUESTS[:2], indent=1), console[0]])
        data = b"\n".join([mutated(text.encode(), rng), json.dumps(request(7)).encode(), b""])
        monkeypatch.setattr(documents, "_CHUNK", 2**18)
        spans, _, problems = read(data)
        assert spans[-1].name == "7", data
        monkeypatch.setattr(documents, "_CHUNK", rng.randint(1, 99))
        assert read(data) == (spans, [], problems), data


def test_damaged_gzip_is_a_problem_and_never_an_exception():
    rng = random.Random(3)
    packed = gzip.compress("\n".join(LINES).encode(), mtime=0)
    for _ in range(200):
        names, lines = outline(mutated(packed, rng))
        assert names == "123" or lines


@needs_extra_traces
def test_real_recordings_are_read_in_full():
    paths = [*EXTRA_TRACES.glob("corpus/**/spans.otlp.jsonl"), *EXTRA_TRACES.glob("samples/*.otlp.json")]
    assert paths
    for path in paths:
        spans, _, problems = read(path.read_bytes())
        assert (len(spans), problems) == (path.read_bytes().count(b'"startTimeUnixNano"'), []), path
