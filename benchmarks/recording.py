"""What recording costs the application, against the OTLP JSON file exporter behind the batch processor.

`python benchmarks/recording.py FILE...` compares the two on traces of your own, saved as OTLP/JSON.
"""

import json
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import mean

from trial import WORK

from otel_agent_report import tool

Line = tuple[str, str, str]
HERE = Path(__file__).parent
_TRIES = 5
# The headline figures get more rounds, which steadies their means.
_MORE_TRIES = dict.fromkeys(("standard", "no content", "no agent step"), 15) | {"real pace": 7}

_STALL = """
import asyncio, sys, time
from opentelemetry.sdk.trace import TracerProvider
from otel_agent_report import ReportProcessor
from work import emit_run, make_run

provider = TracerProvider()
provider.add_span_processor(ReportProcessor(dir=sys.argv[1], quiet=True))
emit_run(provider.get_tracer("benchmark"), make_run(0, turns=100))

async def longest_stall():
    longest, end = 0, time.perf_counter() + 1.5
    while (before := time.perf_counter()) < end:
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - before - 0.001)
    return longest

print(asyncio.run(longest_stall()) * 1000)
"""
_IMPORT = """
import time, opentelemetry.sdk.trace.export
start = time.perf_counter()
from otel_agent_report import ReportProcessor, agent, chat, install, tool
print((time.perf_counter() - start) * 1000)
"""


def in_process(*words: str) -> str:
    """What a fresh Python prints; it is given a new folder as its last argument."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *words, f"{folder}/report"]
        return subprocess.run(command, cwd=HERE, check=True, stdout=subprocess.PIPE, text=True).stdout


@cache
def trials(work: str, sinks: tuple[str, ...] = ("processor", "peer")) -> dict[str, dict[str, float]]:
    """Each sink's figures. They take turns, so that a slow spell of the machine falls on all."""
    results: dict[str, list[dict[str, float]]] = {sink: [] for sink in ("bare", *sinks)}
    is_paced = work in WORK and WORK[work][2]
    for _ in range(_MORE_TRIES.get(work, 1 if is_paced else _TRIES)):
        for sink, tries in results.items():
            tries.append(json.loads(in_process("trial.py", sink, work)))
    # A ratio of the best times goes to whichever side met a quiet spell. The few µs that the hooks add are
    # lost in the noise of a mean.
    figures = {
        sink: {
            name: (min if name == "thread_us" else mean)(each[name] for each in tries) for name in tries[0]
        }
        for sink, tries in results.items()
    }
    for sink in sinks:
        for name in ("cpu_us", "thread_us"):
            figures[sink][name] -= figures["bare"][name]
    return figures


def against_peer(what: str, work: str, target: str = "", sink: str = "processor") -> Line:
    figures = trials(work) if sink == "processor" else trials(work, (sink, "peer"))
    ours, theirs = figures[sink]["cpu_us"], figures["peer"]["cpu_us"]
    return f"CPU a span, {what}", f"{ours / theirs:.2f}x ({ours:,.0f} against {theirs:,.0f} µs)", target


def measure() -> Iterator[Line]:
    yield against_peer("100 runs at once at a real pace", "real pace", "2x; goal 1x")
    yield against_peer("one 20-turn run at a real pace", "one run at a real pace")
    yield against_peer("standard work in a burst", "standard", "1x; goal 0.5x")
    yield against_peer("100 turns", "100 turns", "0.3x; goal 0.25x")
    yield against_peer("no content on the spans", "no content", "1x; goal 0.5x")
    yield against_peer("traces with no agent step", "no agent step", "0.15x")
    yield against_peer("OpenInference's flattened messages", "flattened")
    yield against_peer("the same at 300 turns", "flattened, 300 turns")
    yield against_peer("standard work through `ReportExporter`", "standard", sink="exporter")
    ours, theirs = (trials("start-up")[sink]["cpu_us"] * 31 / 1000 for sink in ("processor", "peer"))
    yield "Start-up: imports and the first run", f"{ours:.0f} ms (the exporter: {theirs:.0f})", ""
    ours, theirs = (trials("standard")[sink]["thread_us"] for sink in ("processor", "peer"))
    yield "Time a span in the application's thread", f"{ours:.1f} µs (the exporter: {theirs:.1f})", "5 µs"
    stall = min(float(in_process("-c", _STALL)) for _ in range(_TRIES))
    yield "Longest stall of an asyncio loop while a 100-turn run is written", f"{stall:.1f} ms", "10 ms"
    ours, theirs = (trials("100 turns")[sink]["disk_bytes"] for sink in ("processor", "peer"))
    yield "Disk at 100 turns, all files", f"{ours / theirs:.3f}x ({ours / 30e6:.2f} MB a run)", "0.1x"
    short, long = (
        figures["cpu_us"] * figures["spans"] / figures["emitted_bytes"]
        for work in ("100 turns, checkpointed", "1,000 turns, checkpointed")
        for figures in [trials(work, ("processor",))["processor"]]
    )
    yield "CPU a byte emitted, 1,000 checkpointed turns against 100", f"{long / short:.2f}x", "linear: 1x"
    yield "A step helper with no provider", f"{_helper_us():.2f} µs", "1.5 µs"
    milliseconds = min(float(in_process("-c", _IMPORT)) for _ in range(_TRIES))
    yield "Importing the processor and the helpers on top of the SDK", f"{milliseconds:.0f} ms", "25 ms"
    seconds = min(timeit.repeat(lambda: in_process("-m", "otel_agent_report", "--help"), number=1))
    yield "`--help`", f"{seconds * 1000:.0f} ms", "150 ms"


def _helper_us() -> float:
    def call() -> None:
        with tool("search", {"query": "a"}) as step:
            step.result("b")

    return min(timeit.repeat(call, number=100_000)) * 10


if __name__ == "__main__":
    print(*against_peer("these traces", os.pathsep.join(map(os.path.abspath, sys.argv[1:])))[:2], sep=": ")
