"""What many tests share: an application with a real provider, and ways to read what it left."""

import json
import os
import re
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from otel_agent_report import ReportExporter, ReportProcessor

ROOT = Path(__file__).parent.parent
# An optional folder of traces from elsewhere, with their right figures.
EXTRA_TRACES = Path(os.environ.get("EXTRA_TRACES") or ROOT / "extra-traces").absolute()
needs_extra_traces = pytest.mark.skipif(not EXTRA_TRACES.is_dir(), reason="EXTRA_TRACES is not set")
START_NS = 1_798_761_600 * 10**9  # 2027-01-01T00:00:00Z
WAYS = ("processor", "batch", "simple")


class Folder:
    """A report folder, read as a user's script would."""

    def __init__(self, path):
        self.path = Path(path)

    def reports(self):
        found = [json.loads(path.read_bytes()) for path in self.path.glob("*/report.json")]
        return sorted(found, key=lambda report: report["startedAt"])

    def report(self):
        (report,) = self.reports()
        return report

    def records(self):
        files = sorted(self.path.glob("steps/*.jsonl"))
        return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]

    def all_bytes(self):
        return b"\n".join(path.read_bytes() for path in self.path.rglob("*") if path.is_file())


class App(Folder):
    """Its readers flush first; `disk` reads without."""

    def __init__(self, way="processor", **options):
        super().__init__(options["dir"] or "none")
        self.disk = Folder(self.path)
        self.provider = TracerProvider(resource=Resource({"service.name": "shop"}), shutdown_on_exit=False)
        if way == "processor":
            self.sink = self.processor = ReportProcessor(**options)
        else:
            self.sink = ReportExporter(**options)
            self.processor = {"batch": BatchSpanProcessor, "simple": SimpleSpanProcessor}[way](self.sink)
        self.provider.add_span_processor(self.processor)
        self.tracer = self.provider.get_tracer("test")

    def span(self, name, attributes=None):
        return self.tracer.start_as_current_span(name, attributes=attributes)

    def send(self, *spans):
        """Hand over spans made by `span()`, as if they had just ended."""
        for each in spans:
            self.processor.on_end(each)
        return self

    def reports(self):
        self.provider.force_flush()
        return super().reports()

    def records(self):
        self.provider.force_flush()
        return super().records()

    def all_bytes(self):
        self.provider.force_flush()
        return super().all_bytes()


def span(
    number,
    parent,
    name,
    start,
    end,
    attributes=None,
    *,
    scope="test",
    error=None,
    events=(),
    trace=1,
    remote=False,
):
    """An ended SDK span with fixed ids, and times in milliseconds. `events` are (name, attributes) pairs."""
    start_ns = START_NS + round(start * 10**6)
    return ReadableSpan(
        name,
        SpanContext(trace, number, False, TraceFlags(1)),
        SpanContext(trace, parent, remote, TraceFlags(1)) if parent else None,
        Resource({"service.name": "shop"}),
        attributes or {},
        [Event(event, values, start_ns) for event, values in events],
        instrumentation_scope=InstrumentationScope(scope),
        status=Status(StatusCode.UNSET) if error is None else Status(StatusCode.ERROR, error or None),
        start_time=start_ns,
        end_time=START_NS + round(end * 10**6),
    )


def as_sdk_span(plain):
    """One of our plain spans, as the SDK would have handed it over."""

    def context(span_id, remote):
        return SpanContext(int(plain.trace_id, 16), int(span_id, 16), remote, TraceFlags(1))

    return ReadableSpan(
        plain.name,
        context(plain.id, False),
        plain.parent_id and context(plain.parent_id, plain.remote_parent),
        Resource(plain.resource or {}),
        plain.attributes,
        [Event(event.name, event.attributes, event.time_ns) for event in plain.events],
        instrumentation_scope=InstrumentationScope(plain.scope),
        status=Status(StatusCode.ERROR, plain.status_message) if plain.failed else Status(),
        start_time=plain.start_ns,
        end_time=plain.end_ns,
    )


def agent_attributes(name="helper", **more):
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name, **more}


def chat_attributes(tokens_in=None, tokens_out=None, model="m", prompt=None, reply=None, **more):
    stated = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": tokens_in,
        "gen_ai.usage.output_tokens": tokens_out,
        "gen_ai.input.messages": prompt and json.dumps(prompt),
        "gen_ai.output.messages": reply and json.dumps(reply),
    }
    return {key: value for key, value in stated.items() if value is not None} | more


def tool_attributes(name="search", arguments=None, result=None, **more):
    stated = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.arguments": None if arguments is None else json.dumps(arguments),
        "gen_ai.tool.call.result": result,
    }
    return {key: value for key, value in stated.items() if value is not None} | more


def message(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def nodes(report, kind=None):
    found, stack = [], [report]
    while stack:
        found.append(node := stack.pop())
        stack += reversed(node["children"])
    return [node for node in found if kind in (None, node["kind"])]


def outline(node, depth=0):
    """["workflow trip", "  tool search !", ...], where ! marks a failure."""
    line = f"{'  ' * depth}{node['kind']} {node['name']}{' !' if node['status'] == 'error' else ''}"
    return [line, *(line for child in node["children"] for line in outline(child, depth + 1))]


def assert_outputs_agree(folder):
    """The records add up to the totals of the reports."""
    totals, records = [report["data"] for report in folder.reports()], folder.records()
    assert len({(record["prompt_id"], record["step_id"]) for record in records}) == len(records)
    for field, kind in (("chatCalls", "model_call"), ("toolCalls", "tool_call")):
        assert sum(data[field] for data in totals) == sum(record["type"] == kind for record in records), field
    failed = sum(record["type"] == "tool_call" and "error" in record for record in records)
    assert sum(data["toolErrors"] for data in totals) == failed
    for field, key in (
        ("promptTokens", "input_tokens"),
        ("completionTokens", "output_tokens"),
        ("cachedTokens", "cached_tokens"),
        ("costUsd", "cost_usd"),
    ):
        difference = sum(data.get(field, 0) for data in totals) - sum(
            record.get(key, 0) for record in records
        )
        assert abs(difference) < 1e-9, field


def blocks(page, language):
    """The code blocks of a page of the docs."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def run_command(*words, **options):
    """The real command in a subprocess."""
    command = [sys.executable, "-m", "otel_agent_report", *map(str, words)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, **options)


def wait_until(condition, seconds=20):
    """For what happens with no flush to wait on."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


PRELUDE = """
import os, sys, time
import otel_agent_report
from opentelemetry import trace

tracer = trace.get_tracer("program")

def agent(name="helper", **more):
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return tracer.start_as_current_span(name, attributes=attributes, **more)

def tool(name="search", **more):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return tracer.start_as_current_span(name, attributes=attributes, **more)

def run(tools=1):
    with agent():
        for _ in range(tools):
            with tool():
                pass
"""


def start_program(directory, source, *, before=(), environment=(), name="program.py"):
    """Start *source* in *directory*, with `agent`, `tool` and `run` defined. Its folder is `report` there."""
    (directory / name).write_text(PRELUDE + textwrap.dedent(source), encoding="utf-8")
    return subprocess.Popen(
        [*before, sys.executable, name],
        cwd=directory,
        env={**os.environ, "OTEL_AGENT_REPORT_QUIET": "1", **dict(environment)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


def run_program(directory, source, *, code=0, **options):
    """The same, to its end; return its stderr."""
    with start_program(directory, source, **options) as process:
        try:
            _, errors = process.communicate(timeout=240)
        finally:
            process.kill()
    assert process.returncode == code, errors
    return errors


def socket_of_nobody():
    """A socket belongs to the user who made it."""
    if sys.platform != "linux" or os.geteuid() != 0:
        pytest.skip("only root can act as another user, and only Linux names a socket's owner")
    os.seteuid(65534)
    try:
        return socket.socket()
    finally:
        os.seteuid(0)
