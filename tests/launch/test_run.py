"""`run`, on each way to start a program and each way in which one sets up tracing itself."""

import os
import signal
import socket
import sys
import sysconfig
import urllib.request
from contextlib import suppress

import pytest
from support import Folder

posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
WORK = """
from otel_agent_report import agent, chat, tool

def work():
    with agent("support"):
        with chat(model="m", messages=[{"role": "user", "content": "private"}]) as call:
            call.response({"usage": {"input_tokens": 1000, "output_tokens": 100}})
        with tool("search") as step:
            step.result({"error": "down"})
"""
OWN_PROVIDER = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
import otel_agent_report

provider, exporter = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(exporter))
"""


def script(name):
    return os.path.join(sysconfig.get_path("scripts"), name)


def test_it_ends_with_each_runs_outcome_signals_cost_and_page(launcher):
    launcher.write('unit = "per_1m"\n[m]\ninput = 10\noutput = 100', "prices.toml")
    launcher.write(WORK + "import os; os.chdir(os.sep); work(); print('answer'); exit(3)")
    output, errors = launcher.run(sys.executable, "-m", "app", flags=["--prices", "prices.toml"], status=3)
    assert output == "answer\n"
    assert errors.splitlines() == [
        "otel-agent-report: recorded 1 run",
        "  support: ok, 1 error result; 1 model call, 1 tool call, $0.0200",
        "    .../report/ID/index.html",
    ]
    unpriced = launcher.run(status=3)[1]
    assert "recorded 1 run\n" in unpriced  # Not the folder's earlier one.
    assert "cost unknown" in unpriced and "Try `--prices auto`" in unpriced
    assert launcher.run(flags=["--quiet"], status=3) == ("answer\n", "")


def test_the_programs_own_provider_works_even_if_it_is_set_late(launcher):
    launcher.write(
        WORK + OWN_PROVIDER + "work(); trace.set_tracer_provider(provider); work(); provider.shutdown()\n"
        "print(trace.get_tracer_provider() is provider, len(exporter.get_finished_spans()))"
    )
    output, errors = launcher.run()
    assert output == "True 3\n" and "recorded 2 runs" in errors
    assert len(launcher.records()) == 4


@pytest.mark.parametrize(
    "set_up",
    [
        "otel_agent_report.install(dir='own', content=False)",
        "provider.add_span_processor(BatchSpanProcessor(otel_agent_report.ReportExporter(dir='own', "
        "content=False))); trace.set_tracer_provider(provider)",
    ],
)
def test_a_program_that_records_itself_keeps_its_options_and_is_recorded_once(launcher, set_up):
    launcher.write(f"{WORK}{OWN_PROVIDER}{set_up}; work()")
    _, errors = launcher.run()
    own = Folder(launcher.folder / "own")
    assert len(own.records()) == 2 and b"private" not in own.all_bytes()
    assert not (launcher.folder / "report").exists()
    assert "    .../own/ID/index.html\n" in errors


def test_pytest_with_its_output_captured(launcher):
    launcher.write(WORK + "def test_it(): work()", "test_app.py")
    only_ours = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "otel_agent_report.testing.plugin"}
    output, errors = launcher.run(script("pytest"), "-q", "-Werror", **only_ours)
    assert "1 passed" in output and "recorded 1 run\n" in errors


@posix
def test_uvicorn_with_workers_that_are_stopped_at_once(launcher):
    pytest.importorskip("uvicorn")
    launcher.write(
        WORK + "async def api(scope, receive, send):\n"
        "    work()\n"
        "    await send({'type': 'http.response.start', 'status': 200})\n"
        "    await send({'type': 'http.response.body'})"
    )
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    server = launcher.start(script("uvicorn"), "app:api", "--workers=2", f"--port={port}", "--lifespan=off")
    try:
        next(line for line in server.stderr if "Started server process" in line)
        opener, served = urllib.request.build_opener(urllib.request.ProxyHandler({})), 0
        while served < 4 and server.poll() is None:
            with suppress(urllib.error.URLError):  # Until a worker listens.
                served += opener.open(f"http://127.0.0.1:{port}", timeout=60).status == 200
    finally:
        server.terminate()
    assert "recorded 4 runs" in launcher.finish(server)[1]
    assert [report["data"]["outcome"] for report in launcher.reports()] == ["ok"] * 4


@posix
def test_a_killed_programs_run_gets_its_page_and_the_signal_is_passed_on(launcher):
    launcher.write(
        WORK + "import os\nfrom otel_agent_report._writers import flush_writers\n"
        "with agent('outer'): work(); flush_writers(); os.kill(os.getpid(), 9)"
    )
    _, errors = launcher.run(status=-signal.SIGKILL)
    assert "outer: interrupted" in errors
    assert launcher.report()["data"]["outcome"] == "interrupted"


@posix
def test_ctrl_c_ends_it_as_it_would_the_program(launcher):
    launcher.write(WORK + "with agent('outer'): raise KeyboardInterrupt")
    assert "outer: cancelled; no calls" in launcher.run(status=-signal.SIGINT)[1]


def test_it_says_why_there_is_no_run(launcher):
    launcher.write("import sys; print([name for name in ('opentelemetry', 'orjson') if name in sys.modules])")
    assert launcher.run() == (
        "[]\n",
        "otel-agent-report: no run was recorded: the program made no traced model call or tool call.\n",
    )
    assert "did you mean: python app.py" in launcher.run("app.py", status=2)[1]
    assert "format must be one of" in launcher.run(flags=["--format", "pdf"], status=2)[1]
