"""What `run` adds to a program's start, and `prices="auto"` to a span."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from statistics import mean

from recording import Line, in_process

_ROUNDS = 9
# It prints the time at which it could make its first model call.
_PROGRAM = """
import time, openai
from opentelemetry import trace
{}
trace.get_tracer("benchmark").start_span("first").end()
print(time.time())
"""
_BY_HAND = "from openinference.instrumentation.openai import OpenAIInstrumentor as I; I().instrument()"
_BURST = """
import sys, time
from opentelemetry.sdk.trace import TracerProvider
from otel_agent_report import ReportProcessor
from work import emit_run, make_run

runs = [make_run(seed) for seed in range(201)]
for turn in (turn for run in runs for turn in run):
    # A model with tiers, at an address.
    turn.chat |= dict.fromkeys(("gen_ai.request.model", "gen_ai.response.model"), "claude-sonnet-4-5")
    turn.chat |= {"gen_ai.provider.name": "anthropic", "server.address": "api.anthropic.com"}
provider = TracerProvider()
provider.add_span_processor(ReportProcessor(dir=sys.argv[2], prices=sys.argv[1] or None))
emit_run(tracer := provider.get_tracer("benchmark"), runs.pop())
provider.force_flush()
process, thread = time.process_time(), time.thread_time()
for run in runs:
    emit_run(tracer, run)
thread = time.thread_time() - thread
provider.shutdown()
print(time.process_time() - process, thread)
"""


def _start_ms(*command: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        began = time.time()
        done = subprocess.run([sys.executable, *command], cwd=folder, check=True, capture_output=True)
    return (float(done.stdout) - began) * 1000


def measure() -> Iterator[Line]:
    by_hand = ("-c", _PROGRAM.format(_BY_HAND))
    under_run = (
        "-m",
        "otel_agent_report",
        "run",
        "--prices=auto",
        "--",
        sys.executable,
        "-c",
        _PROGRAM.format(""),
    )
    rounds = [(_start_ms(*by_hand), _start_ms(*under_run)) for _ in range(_ROUNDS)]
    theirs, ours = map(min, zip(*rounds, strict=True))
    figure = f"{ours - theirs:+.0f} ms, {ours / theirs:.2f}x ({theirs:.0f} ms)"
    yield "`run`, until the first span, against the instrumentor turned on by hand", figure, "150 ms"

    bursts = [
        [float(word) for prices in ("", "auto") for word in in_process("-c", _BURST, prices).split()]
        for _ in range(_ROUNDS)
    ]
    plain, plain_thread, priced, priced_thread = zip(*bursts, strict=True)
    yield 'CPU a span with `prices="auto"`, against none', f"{mean(priced) / mean(plain):.2f}x", "1.1x"
    yield "The same in the application's thread", f"{min(priced_thread) / min(plain_thread):.2f}x", "1x"
