"""Saved traces, emitted again through a tracer, so that they can be timed as the made-up work is."""

import subprocess
import sys
from pathlib import Path
from pickle import dumps, loads

from msgspec.structs import astuple
from opentelemetry.context import Context
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import StatusCode, set_span_in_context


def load_traces(paths: list[str], spans_wanted: int) -> list[list[tuple]]:
    """The files' traces, copied afresh until there are enough spans."""
    # In another process, so that this one has imported nothing of ours when its clock starts.
    pickled = subprocess.run([sys.executable, __file__, *paths], check=True, stdout=subprocess.PIPE).stdout
    copies = -(-spans_wanted // sum(map(len, loads(pickled))))
    return [trace for _ in range(copies) for trace in loads(pickled)]


def emit_trace(provider: TracerProvider, tracers: dict, trace: list[tuple]) -> int:
    """Emit *trace*, whose spans are in start order, under new ids; return how many spans that was."""
    started = {}
    for _, span_id, parent_id, name, start, _, attributes, scope, _, failed, message, events, *_ in trace:
        if scope not in tracers:
            tracers[scope] = provider.get_tracer(scope or "unnamed")
        parent = started.get(parent_id) or next(iter(started.values()), None)
        context = set_span_in_context(parent) if parent else Context()
        span = tracers[scope].start_span(name, context, attributes=attributes, start_time=start)
        started[span_id] = span
        for event_name, time_ns, fields in events:
            span.add_event(event_name, fields, time_ns)
        if failed:
            span.set_status(StatusCode.ERROR, message)
    for _, span_id, _, _, _, end, *_ in reversed(trace):
        started[span_id].end(end)
    return len(trace)


def _read_traces(paths: list[str]) -> list[list[tuple]]:
    from otel_agent_report.ingest.files import read_file

    traces: dict[tuple[str, str], dict[str, tuple]] = {}
    for path in paths:
        with Path(path).open("rb") as file:
            for spans, _ in read_file(file, lambda line, cause: sys.exit(f"line {line}: {cause}")):
                for span in spans:
                    span.events = tuple(map(tuple, span.events))
                    traces.setdefault((path, span.trace_id), {})[span.id] = astuple(span)
    return [sorted(spans.values(), key=lambda span: (span[4], -(span[5] or 0))) for spans in traces.values()]


if __name__ == "__main__":
    sys.stdout.buffer.write(dumps(_read_traces(sys.argv[1:])))
