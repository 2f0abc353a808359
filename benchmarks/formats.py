"""Importing the same runs from each format, at a usual size and at ten times that."""

import json
import multiprocessing
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from analysis import COMMAND, timed
from opentelemetry.exporter.otlp.json.common.trace_encoder import encode_spans as encode_as_json
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from work import emit_run, make_run
from zstandard import compress

SIZES = (200, 2_000)
TURNS = 3
Trace = tuple[ReadableSpan, ...]


def _ids(span: ReadableSpan) -> tuple[str, str, str | None]:
    parent = span.parent and f"{span.parent.span_id:016x}"
    return f"{span.context.trace_id:032x}", f"{span.context.span_id:016x}", parent


def _times(span: ReadableSpan) -> list[str]:
    return [datetime.fromtimestamp(ns / 1e9, UTC).isoformat() for ns in (span.start_time, span.end_time)]


def _flat(span: ReadableSpan) -> dict:
    ids = dict(zip(("traceId", "spanId", "parentSpanId"), _ids(span), strict=True))
    times = {"startTimeUnixNano": span.start_time, "endTimeUnixNano": span.end_time}
    return ids | times | {"name": span.name, "attributes": dict(span.attributes)}


def _jaeger(span: ReadableSpan) -> dict:
    trace_id, span_id, parent_id = _ids(span)
    return {
        "traceID": trace_id,
        "spanID": span_id,
        "operationName": span.name,
        "references": [{"refType": "CHILD_OF", "traceID": trace_id, "spanID": parent_id}] * bool(parent_id),
        "startTime": span.start_time // 1000,
        "duration": (span.end_time - span.start_time) // 1000,
        "tags": [{"key": key, "value": value} for key, value in span.attributes.items()],
    }


def _langfuse(span: ReadableSpan) -> dict:
    ids = dict(zip(("traceId", "id", "parentObservationId"), _ids(span), strict=True))
    start, end = _times(span)
    rest = {"name": span.name, "type": "SPAN", "metadata": {"attributes": dict(span.attributes)}}
    return ids | rest | {"startTime": start, "endTime": end}


def _clickhouse(span: ReadableSpan) -> dict:
    ids = dict(zip(("TraceId", "SpanId", "ParentSpanId"), _ids(span), strict=True))
    times = {"Timestamp": _times(span)[0], "Duration": span.end_time - span.start_time}
    attributes = {key: str(value) for key, value in span.attributes.items()}
    return ids | times | {"SpanName": span.name, "SpanAttributes": attributes}


def _phoenix(span: ReadableSpan) -> dict:
    ids = dict(zip(("context.trace_id", "context.span_id", "parent_id"), _ids(span), strict=True))
    times = dict(zip(("start_time", "end_time"), _times(span), strict=True))
    return (
        ids
        | times
        | {"name": span.name}
        | {f"attributes.{key}": item for key, item in span.attributes.items()}
    )


def _langsmith(span: ReadableSpan) -> tuple[dict, dict]:
    """A run's post and its patch."""
    ids = dict(zip(("trace_id", "id", "parent_run_id"), _ids(span), strict=True))
    get, (start, end) = span.attributes.get, _times(span)
    kind = {"chat": "llm", "execute_tool": "tool"}.get(get("gen_ai.operation.name"), "chain")
    inputs = {"messages": json.loads(get("gen_ai.input.messages", "[]"))}
    outputs = {"output": get("gen_ai.output.messages") or get("gen_ai.tool.call.result")}
    post = {"operation": "post", "name": span.name, "run_type": kind, "start_time": start, "inputs": inputs}
    return ids | post, ids | {"operation": "patch", "end_time": end, "outputs": outputs}


def _protobuf(trace: Trace) -> bytes:
    message = encode_spans(trace).SerializeToString()
    return len(message).to_bytes(4) + message


def _files(traces: list[Trace]) -> Iterator[tuple[str, str | bytes]]:
    spans = [span for trace in traces for span in trace]
    otlp = [encode_as_json(trace).to_dict() for trace in traces]
    yield "OTLP JSON", "\n".join(map(json.dumps, otlp))
    yield "OTLP protobuf", b"".join(map(_protobuf, traces))
    yield "Tempo", json.dumps({"batches": [batch for each in otlp for batch in each["resourceSpans"]]})
    yield "Jaeger", json.dumps({"data": [{"spans": [*map(_jaeger, trace)]} for trace in traces]})
    exports = (
        {"trace": {"id": _ids(trace[0])[0]}, "observations": [*map(_langfuse, trace)]} for trace in traces
    )
    yield "Langfuse", "\n".join(map(json.dumps, exports))
    yield "OTLP JSON in zstd", b"".join(compress(json.dumps(each).encode() + b"\n") for each in otlp)
    yield "LangSmith", "\n".join(json.dumps(half) for span in spans for half in _langsmith(span))
    yield "ClickHouse", "\n".join(json.dumps(_clickhouse(span)) for span in spans)
    yield "Phoenix", json.dumps([*map(_phoenix, spans)])
    yield "timestamped lines", "\n".join(f"{_times(span)[0]} {json.dumps(_flat(span))}" for span in spans)
    yield "CloudWatch", json.dumps({"events": [{"message": json.dumps(_flat(span))} for span in spans]})
    yield "lines of spans", "\n".join(json.dumps(_flat(span)) for span in spans)
    yield "console output", "\n".join(span.to_json() for span in spans)


def _write_files(folder: Path, runs: int) -> None:
    provider, exporter, traces = TracerProvider(), InMemorySpanExporter(), []
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    for seed in range(runs):
        emit_run(provider.get_tracer("benchmark"), make_run(seed, TURNS))
        traces.append(exporter.get_finished_spans())
        exporter.clear()
    folder.mkdir()
    for name, content in _files(traces):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def measure() -> Iterator[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(runs)) for runs in SIZES]
        # In a process of its own: a child starts with the peak memory of its parent.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.starmap(_write_files, zip(folders, SIZES, strict=True))
        for name in sorted((path.name for path in folders[0].iterdir()), key=str.lower):
            timings = []
            for folder, runs in zip(folders, SIZES, strict=True):
                with tempfile.TemporaryDirectory() as report:
                    timings.append(timed(*COMMAND, "import", folder / name, "--dir", report))
                    records = sum(day.read_bytes().count(b"\n") for day in Path(report).glob("steps/*"))
                    assert records == 2 * TURNS * runs, name
            usual, large = timings
            figure = f"{usual.cpu:.2f} and {large.cpu:.1f} s of CPU"
            figure += f" ({large.cpu / usual.cpu:.1f} times); {large.megabytes:.0f} MB"
            yield f"`import`, {name}, {SIZES[0]} and {SIZES[1]:,} runs", figure, "linear"
