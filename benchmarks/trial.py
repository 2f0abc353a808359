"""One measurement in a process of its own: `trial.py SINK WORK FOLDER` prints its figures as JSON."""

import gc
import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import call
from pathlib import Path

from opentelemetry.sdk.trace import SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from replay import emit_trace, load_traces
from work import emit_request, emit_run, make_run

# Runs, the keywords of make_run, and the pause inside each call in seconds. Runs that pause go on at once.
WORK = {
    "standard": (600, {}, 0),
    "100 turns": (30, {"turns": 100}, 0),
    "no content": (600, {"content": False}, 0),
    "flattened": (300, {"flattened": True}, 0),
    "flattened, 300 turns": (1, {"turns": 300, "flattened": True}, 0),
    "no agent step": (6000, None, 0),
    "one run": (1, {}, 0),
    "trickle": (1, {"turns": 30}, 0.3),
    "side by side": (100, {}, 0.5),
    "100 turns, checkpointed": (1, {"turns": 100}, 0.005),
    "1,000 turns, checkpointed": (1, {"turns": 1000}, 0.005),
}


def make_sink(name: str, folder: Path) -> SpanProcessor:
    """Each imports what it needs here, inside the measured time."""
    if name == "bare":
        return SpanProcessor()
    if name == "processor":
        from otel_agent_report import ReportProcessor

        return ReportProcessor(dir=folder, quiet=True)
    if name == "exporter":
        from otel_agent_report import ReportExporter

        exporter = ReportExporter(dir=folder, quiet=True)
    else:
        from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter

        folder.mkdir(exist_ok=True)
        exporter = FileSpanExporter(path=str(folder / "spans.jsonl"))
    return BatchSpanProcessor(exporter, max_queue_size=1_000_000)  # So that it drops nothing.


def plan(work: str, provider: TracerProvider) -> tuple[list[Callable[[], int]], int | None, int]:
    """A function for each trace that emits it, the number of records due, and the bytes to be emitted."""
    if work not in WORK:  # Paths of saved traces.
        tracers: dict = {}
        traces = load_traces(work.split(os.pathsep), spans_wanted=10_000)
        return [partial(emit_trace, provider, tracers, trace) for trace in traces], None, 0
    count, shape, pause = WORK[work]
    tracer = provider.get_tracer("benchmark")
    if shape is None:
        return [partial(emit_request, tracer)] * count, 0, 0
    # No two runs share a text or an id, so that no cache, ours or Python's, gets hits that real use lacks.
    runs = [make_run(seed, **shape) for seed in range(count)]
    turns = [turn for run in runs for turn in run]
    emitted = sum(len(str(value)) for turn in turns for value in (turn.chat | turn.tool).values())
    wait = partial(time.sleep, pause) if pause else lambda: None
    emitters = [partial(emit_run, tracer, run, wait) for run in runs]
    return [partial(_side_by_side, emitters)] if pause else emitters, 2 * len(turns), emitted


def _side_by_side(emitters: list[Callable[[], int]]) -> int:
    with ThreadPoolExecutor(len(emitters)) as pool:
        return sum(pool.map(call, emitters))


def main(sink: str, work: str, folder: Path) -> None:
    provider = TracerProvider(span_limits=SpanLimits(max_span_attributes=10_000))
    emitters, records_due, emitted_bytes = plan(work, provider)
    gc.collect()

    process_start = time.process_time()
    provider.add_span_processor(make_sink(sink, folder))
    thread_start, spans = time.thread_time(), 0
    while emitters:
        spans += emitters.pop()()  # The application lets go of its text, as a real one does.
    thread_seconds = time.thread_time() - thread_start
    provider.shutdown()
    process_seconds = time.process_time() - process_start

    if sink == "peer":
        assert sum(line.count(b'"spanId"') for line in (folder / "spans.jsonl").open("rb")) == spans
    elif sink != "bare" and records_due is not None:
        records = sum(path.read_bytes().count(b"\n") for path in folder.glob("steps/*"))
        assert records == records_due, "records were lost"
    figures = {
        "cpu_us": process_seconds / spans * 1e6,
        "thread_us": thread_seconds / spans * 1e6,
        "spans": spans,
        "disk_bytes": sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()),
        "emitted_bytes": emitted_bytes,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
