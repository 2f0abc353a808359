"""The ways in that touch global state, each in a process of its own."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from support import Folder, nodes, outline, run_program

ONE_RUN = ["workflow helper", "  agent helper", "    tool search"]
EMIT_A_PROMPT = """
    from otel_agent_report.ingest.sdk.logs import logs_module

    def emit_prompt():
        api, fields = logs_module("opentelemetry.logs"), {"attributes": {"event.name": "gen_ai.user.message"}}
        logger, fields["body"] = api.get_logger("client"), {"content": "from a log"}
        try:
            logger.emit(**fields)
        except TypeError:  # Before SDK 1.38.
            sdk, ids = logs_module("opentelemetry.sdk.logs"), trace.get_current_span().get_span_context()
            place = ids.trace_id, ids.span_id, ids.trace_flags
            logger.emit(sdk.LogRecord(time.time_ns(), None, *place, **fields))

    def chat():
        return tracer.start_as_current_span("chat m", attributes={"gen_ai.operation.name": "chat"})
"""


def test_install_creates_a_provider_and_can_be_repeated(tmp_path):
    source = "assert otel_agent_report.install(log=True) is otel_agent_report.install(log=True); run()"
    assert run_program(tmp_path, source).count("tool search") == 1
    assert outline(Folder(tmp_path / "report").report()) == ONE_RUN


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_provider_of_ours_neither_uses_nor_minds_the_programs_random_numbers(tmp_path):
    source = """
        import random
        random.seed(1)
        otel_agent_report.install()
        with agent():
            assert random.random() == random.Random(1).random()
            for _ in range(3):
                random.seed(0)
                with tool():
                    pass
            if not os.fork():
                with tool():
                    pass
                trace.get_tracer_provider().force_flush()
                os._exit(0)
            with tool():
                os.wait()
    """
    run_program(tmp_path, source)
    assert Folder(tmp_path / "report").report()["data"]["toolCalls"] == 5


def test_install_joins_the_provider_that_is_there(tmp_path):
    source = """
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

        provider = TracerProvider(shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=sys.stderr)))
        trace.set_tracer_provider(provider)
        otel_agent_report.install()
        run()
    """
    assert run_program(tmp_path, source).count('"span_id"') == 2
    assert outline(Folder(tmp_path / "report").report()) == ONE_RUN


def test_a_provider_that_takes_no_processor_is_explained(tmp_path):
    source = "trace.set_tracer_provider(trace.NoOpTracerProvider()); otel_agent_report.install(); run()"
    (line,) = run_program(tmp_path, source).splitlines()
    assert "takes no span processor" in line


def test_a_process_with_no_agent_step_says_so_once(tmp_path):
    source = "otel_agent_report.install(quiet=False); tracer.start_span('GET /').end()"
    (line,) = run_program(tmp_path, source).splitlines()
    assert "none was an agent, model or tool step" in line


@pytest.mark.parametrize(("more", "lines"), [("", 1), ("run()", 0)])
def test_a_process_that_saw_no_span_says_so_once(tmp_path, more, lines):
    source = f"""
        otel_agent_report.install(quiet=False)
        otel_agent_report.install(quiet=False, format="json")
        {more}
    """
    assert run_program(tmp_path, source).count("saw no span") == lines


def test_a_process_that_crashed_before_any_span_leaves_the_last_word_to_its_traceback(tmp_path):
    source = "otel_agent_report.install(quiet=False); raise KeyError('no key')"
    assert run_program(tmp_path, source, code=1).splitlines()[-1] == "KeyError: 'no key'"


def prompt_in(folder):
    return nodes(Folder(folder).report(), "chat")[0]["data"]["promptDelta"][0]["parts"][0]["content"]


@pytest.mark.parametrize("log_comes_last", [False, True])
def test_install_joins_log_records_in_either_order(tmp_path, log_comes_last):
    source = f"""
    processor = otel_agent_report.install()
    with chat() as span:
        if {log_comes_last}:
            span.end()
            processor.force_flush()
        emit_prompt()
    """
    run_program(tmp_path, EMIT_A_PROMPT + source)
    assert prompt_in(tmp_path / "report") == "from a log"


def test_no_code_at_all(tmp_path):
    launcher = shutil.which("opentelemetry-instrument", path=Path(sys.executable).parent)
    if launcher is None:
        pytest.skip("opentelemetry-distro is not installed")
    variables = {
        "OTEL_TRACES_EXPORTER": "agent_report",
        "OTEL_LOGS_EXPORTER": "agent_report",
        "OTEL_METRICS_EXPORTER": "none",
        "OTEL_AGENT_REPORT_DIR": "elsewhere",
        "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS": "*",  # Importing every framework takes seconds.
    }
    source = EMIT_A_PROMPT + "\n    with agent(), chat():\n        emit_prompt()\n"
    run_program(tmp_path, source, before=[launcher], environment=variables)
    assert prompt_in(tmp_path / "elsewhere") == "from a log"
    assert len(Folder(tmp_path / "elsewhere").records()) == 1


def test_idle_costs_nothing(tmp_path):
    source = """
        import threading
        from otel_agent_report.ingest.sdk.writer import Writer

        processor = otel_agent_report.install()
        assert threading.active_count() == 1 and "jinja2" not in sys.modules
        waits, wait = [], Writer._wait
        Writer._wait = lambda self, seconds: waits.append(seconds) or wait(self, seconds)
        run()
        while waits[-1:] != [None]:  # A wait with no timeout: only a span ends it.
            time.sleep(0.05)
        assert os.path.exists("report/index.html")
    """
    run_program(tmp_path, source)


def test_a_console_that_is_not_utf_8_gets_ascii(tmp_path):
    source = "otel_agent_report.install(log=True)\nwith agent('注文'), tool(): pass"
    errors = run_program(tmp_path, source, environment={"PYTHONIOENCODING": "cp1252"})
    assert errors.isascii()
    assert "> agent \\u6ce8\\u6587" in errors and "| + tool search" in errors
