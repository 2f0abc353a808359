"""The server: spans received in a second, memory under overload, and how soon a step can be seen.

Requests are encoded ahead, in the batch processor's batches of 512, so that only the server is measured.
"""

import http.client
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
from opentelemetry.exporter.otlp.json.common.trace_encoder import encode_spans as encode_as_json
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from work import emit_run, make_run

from otel_agent_report import ReportProcessor

RUNS = 600
BATCH = 512
POLL_SECONDS = 0.4  # As the pages do.
TARGET = "over 3,000"
MARK = b"\xffbench\xff\xff"  # Every trace id begins with it, so that encoded requests can be given new ones.


class MarkedIds(RandomIdGenerator):
    def generate_trace_id(self) -> int:
        return int.from_bytes(MARK + os.urandom(8))


class Server:
    def __init__(self, process: subprocess.Popen, folder: Path) -> None:
        greeting = "".join(process.stdout.readline() for _ in range(4))
        self.port = int(re.search(r"ENDPOINT=\S+:(\d+)", greeting)[1])
        self.process = psutil.Process(process.pid)
        self.folder = folder

    def ask(self, path: str, body: bytes | None = None) -> tuple[http.client.HTTPResponse, bytes]:
        kind = "application/json" if body and body.startswith(b"{") else "application/x-protobuf"
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request("POST" if body else "GET", path, body, {"Content-Type": kind})
            response = connection.getresponse()
            return response, response.read()

    def send(self, body: bytes) -> int:
        """Until it is taken, as an exporter does. Return how often it was refused."""
        refused = 0
        while (status := self.ask("/v1/traces", body)[0].status) != 200:
            assert status == 503, status
            refused += 1
            time.sleep(1)
        return refused

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])


@contextmanager
def serving(expected_records: int | None = None, folder: Path | None = None) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = folder or Path(scratch)
        command = [sys.executable, "-m", "otel_agent_report", "serve", "--dir", folder, "--port", "0"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as process:
            try:
                yield Server(process, folder)
                if expected_records is not None:
                    time.sleep(1)  # The last records are written a tick after the answer.
                    files = folder.glob("steps/*")
                    assert sum(path.read_bytes().count(b"\n") for path in files) == expected_records
            finally:
                process.terminate()
                process.communicate()


@contextmanager
def repeating(action: Callable[[], None], seconds: float) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            action()

    with ThreadPoolExecutor(1) as pool:
        repeated = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        repeated.result()


def record(count: int, **shape: object) -> list[ReadableSpan]:
    provider, exporter = TracerProvider(id_generator=MarkedIds()), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    runs = [make_run(seed, **shape) for seed in range(min(count, 20))]
    for index in range(count):
        emit_run(provider.get_tracer("benchmark"), runs[index % len(runs)])
    return list(exporter.get_finished_spans())


def bodies(spans: list[ReadableSpan], *, as_json: bool = False, size: int = BATCH) -> list[bytes]:
    batches = [spans[start : start + size] for start in range(0, len(spans), size)]
    if as_json:
        return [encode_as_json(batch).to_json().encode() for batch in batches]
    return [encode_spans(batch).SerializeToString() for batch in batches]


def rate(server: Server, requests: list[bytes], spans: int) -> str:
    """One sender, which waits for each answer."""
    cpu_start, start = server.cpu_seconds(), time.perf_counter()
    for body in requests:
        server.send(body)
    seconds, cpu_seconds = time.perf_counter() - start, server.cpu_seconds() - cpu_start
    return f"{spans / seconds:,.0f} ({cpu_seconds / spans * 1e6:,.0f} µs of CPU a span)"


def rate_beside_a_huge_run(requests: list[bytes], spans: int) -> str:
    huge = record(1, turns=15_000, content=False)
    growth = iter(bodies(huge[-1000:-1], size=1))
    with serving() as server:
        for body in bodies(huge[:-1000], size=5_000):
            server.send(body)
        revision = "0"

        def grow_and_poll() -> None:
            nonlocal revision
            server.send(next(growth))
            response, _ = server.ask(f"/{huge[0].context.trace_id:032x}/live?revision={revision}")
            revision = response.getheader("X-Revision", revision)
            server.ask("/live?cursor=now")

        grow_and_poll()
        # Long enough for the huge run to be worked out several times.
        rounds = [body.replace(MARK, os.urandom(len(MARK))) for _ in range(8) for body in requests]
        with repeating(grow_and_poll, POLL_SECONDS):
            return rate(server, rounds, spans * 8)


def overload(requests: list[bytes]) -> str:
    peak = 0
    with serving(RUNS * 20) as server, ThreadPoolExecutor(200) as pool:

        def watch_memory() -> None:
            nonlocal peak
            peak = max(peak, server.process.memory_info().rss)

        with repeating(watch_memory, 0.02):
            refused = sum(pool.map(server.send, requests * 6))
    offered = sum(map(len, requests)) * 6
    return f"{peak / 2**20:,.0f} MiB with {offered / 2**20:,.0f} MiB offered; {refused} answers were 503"


def delay() -> str:
    """From a step's start in this process to its being in the server's answer."""
    delays = []
    with serving() as server:
        provider = TracerProvider()
        provider.add_span_processor(ReportProcessor(dir=server.folder, quiet=True))
        tracer = provider.get_tracer("benchmark")
        with tracer.start_as_current_span("run", attributes={"gen_ai.operation.name": "invoke_agent"}) as top:
            path = f"/{top.context.trace_id:032x}/live"
            for number in range(20):
                with tracer.start_as_current_span(name := f"step {number}.") as step:
                    while name.encode() not in server.ask(path)[1]:
                        time.sleep(0.01)
                    delays.append((time.time_ns() - step.start_time) / 1e9)
        provider.shutdown()
    return f"{statistics.median(delays):.2f} s, at worst {max(delays):.2f} s"


def poll_cost(request: bytes) -> str:
    """An idle poll of the index with 50,000 runs in it, against one with a few."""
    with serving() as few, serving() as many:
        servers = (few, many)
        for server in servers:
            server.send(request)
        time.sleep(3)  # The run that the batch cuts short gets its files.
        rows = many.folder / ".agent-report" / "runs"
        row = json.loads(rows.read_bytes().splitlines()[0])
        with rows.open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(row | {"id": f"{number:032x}"}) + "\n" for number in range(50_000))
        cursors = [json.loads(server.ask("/live?cursor=now")[1])["cursor"] for server in servers]
        starts = [server.cpu_seconds() for server in servers]
        for _ in range(1000):  # In turn, so that other load on the machine falls on both alike.
            for server, cursor in zip(servers, cursors, strict=True):
                server.ask(f"/live?cursor={cursor}")
        costs = [server.cpu_seconds() - start for server, start in zip(servers, starts, strict=True)]
    return f"{costs[1] / costs[0]:.2f} times ({costs[1]:.2f} ms of CPU a poll)"


def measure() -> list[tuple[str, str, str]]:
    spans = record(RUNS)
    requests, results = bodies(spans), []
    for encoding, encoded in (("protobuf", requests), ("JSON", bodies(spans, as_json=True))):
        with serving(RUNS * 20) as server:
            results.append(
                (f"Spans received a second, {encoding}", rate(server, encoded, len(spans)), TARGET)
            )
    return [
        *results,
        (
            "Spans received a second, while a growing run of 45,000 steps is watched",
            rate_beside_a_huge_run(requests, len(spans)),
            TARGET,
        ),
        ("Peak memory of the server, 200 senders at once", overload(requests), "bounded"),
        ("From a step's start to the server showing it", delay(), f"under {1 - POLL_SECONDS:.1f} s"),
        ("A poll of the index at 50,000 runs, against 17", poll_cost(requests[0]), "about 1"),
    ]


if __name__ == "__main__":
    for what, measured, target in measure():
        print(f"{what}: {measured} (target: {target})")
