"""One measurement in a process of its own: `trial.py SINK WORK FOLDER` prints its figures as JSON."""

import asyncio
import gc
import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from opentelemetry.sdk.trace import SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Tracer
from saved_traces import emit_trace, load_traces
from work import Turn, emit_at_pace, emit_request, emit_run, make_run

# Runs, the keywords of make_run, and the speed against a real agent's. At 0 the runs are a burst, one by one.
WORK = {
    "real pace": (100, {}, 1),
    "one run at a real pace": (1, {"turns": 20}, 1),
    "standard": (200, {}, 0),
    "100 turns": (30, {"turns": 100}, 0),
    "no content": (200, {"content": False}, 0),
    "flattened": (200, {"flattened": True}, 0),
    "flattened, 300 turns": (1, {"turns": 300, "flattened": True}, 0),
    "no agent step": (6000, None, 0),
    "start-up": (1, {}, 0),
    "100 turns, checkpointed": (1, {"turns": 100}, 120),
    "1,000 turns, checkpointed": (1, {"turns": 1000}, 120),
}


def make_sink(name: str, folder: Path) -> SpanProcessor:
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
    count, shape, speed = WORK[work]
    tracer = provider.get_tracer("benchmark")
    if shape is None:
        return [partial(emit_request, tracer)] * count, 0, 0
    # No two runs share a text or an id, so that no cache, ours or Python's, gets hits that real use lacks.
    runs = [make_run(seed, **shape) for seed in range(count)]
    turns = [turn for run in runs for turn in run]
    emitted = sum(len(str(value)) for turn in turns for value in (turn.chat | turn.tool).values())
    if speed:
        return [lambda: asyncio.run(_at_once(tracer, runs, speed))], 2 * len(turns), emitted
    return [partial(emit_run, tracer, run) for run in runs], 2 * len(turns), emitted


async def _at_once(tracer: Tracer, runs: list[list[Turn]], speed: float) -> int:
    return sum(
        await asyncio.gather(*(emit_at_pace(tracer, run, seed, speed) for seed, run in enumerate(runs)))
    )


def _warm_up(sink: str, folder: Path) -> None:
    """Take each sink's imports and first-use costs out of the measured time."""
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(make_sink(sink, folder))
    emit_run(provider.get_tracer("benchmark"), make_run(-1))
    provider.shutdown()


def main(sink: str, work: str, folder: Path) -> None:
    if work != "start-up":
        _warm_up(sink, folder.with_name(f"{folder.name} warm-up"))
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
