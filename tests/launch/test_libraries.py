"""Real frameworks and clients under `run` and `install(instrument=True)`, against the model's own counts."""

import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import nodes

pytestmark = pytest.mark.skipif(not find_spec("openinference"), reason="needs the test extra")
UNTRACED = str(Path(__file__).with_name("untraced.py"))
NO_INSTRUMENTORS = """
import importlib.metadata as metadata
found = metadata.entry_points
metadata.entry_points = lambda **by: [] if by.get("group") == "opentelemetry_instrumentor" else found(**by)
"""


def told(errors):
    return sorted(line.partition(": ")[2] for line in errors.splitlines() if " trac" in line)


def test_each_agent_is_one_run_with_the_calls_that_were_served(launcher):
    programs = ("langgraph", "agents_sdk", "pydantic_ai", "loops", "openai", "anthropic")
    _, errors = launcher.run(sys.executable, UNTRACED, *programs, flags=["--prices", "auto"])
    launcher.assert_equals_ledger()
    runs = [report["data"] for report in launcher.reports()]
    assert sorted((run["firstMessage"], run["chatCalls"], run.get("toolCalls", 0)) for run in runs) == [
        ("agents_sdk A-1", 2, 1),
        ("anthropic", 1, 0),
        ("anthropic streamed", 1, 0),
        ("langchain alone", 1, 0),
        ("langchain loop A-1", 2, 1),
        ("langgraph A-1", 3, 1),
        ("langgraph async A-1", 3, 1),
        ("langgraph async A-2", 3, 1),
        ("langgraph streamed A-1", 3, 1),
        ("loop A-1", 2, 0),
        ("loop A-2", 2, 0),
        ("openai", 1, 0),
        ("pydantic_ai A-1", 2, 1),
    ]
    assert all(run["lastReply"] and run["costUsd"] and "costApproximate" not in run for run in runs)
    assert told(errors) == [
        "tracing anthropic with openinference-instrumentation-anthropic",
        "tracing langchain with openinference-instrumentation-langchain",
        "tracing openai with openinference-instrumentation-openai",
        "tracing openai_agents with openinference-instrumentation-openai-agents",
        "tracing pydantic_ai with its own spans",
    ]
    assert "and 8 more: .../report/index.html" in errors


def test_a_run_that_resumes_after_an_approval_has_its_tool_and_both_parts_replay(launcher):
    launcher.run(sys.executable, UNTRACED, "approval")
    launcher.assert_equals_ledger()
    waiting, resumed = launcher.reports()
    assert (waiting["data"]["outcome"], nodes(waiting, "tool")[0]["data"]["state"]) == ("paused", "paused")
    assert [tool["data"]["output"] for tool in nodes(resumed, "tool")] == [{"status": "shipped"}]
    replay = [sys.executable, "-m", "otel_agent_report", "replay", "--strict"]
    runs = [report["runId"] for report in launcher.reports()]
    _, errors = launcher.run(*replay, *runs, "--", sys.executable, UNTRACED, "approval", plain=True)
    assert errors.endswith("Replayed 2 of 2 model calls; 0 differences; 0 never asked for.\n")


def test_with_no_instrumentor_the_line_to_install_one_is_given(launcher):
    launcher.write(NO_INSTRUMENTORS + "import langchain_openai, untraced; untraced.anthropic()")
    _, errors = launcher.run()
    launcher.assert_equals_ledger()
    assert {report["data"]["lastReply"] for report in launcher.reports()} == {"Which order is this about?"}
    assert told(errors) == [  # Nothing on openai, which only the framework imported.
        "langchain is not traced. To trace it: pip install openinference-instrumentation-langchain",
        "tracing anthropic with its own spans",
    ]


def test_a_client_that_the_program_uses_beside_a_framework_is_named_too(launcher):
    launcher.write("""
        import sys; sys.path.insert(0, "site-packages")
        import dspy
        from groq import Groq
    """)
    (launcher.folder / "site-packages").mkdir()
    launcher.write("import groq, cohere", "site-packages/dspy.py")
    launcher.write("class Groq: pass", "site-packages/groq.py")
    launcher.write("", "site-packages/cohere.py")
    assert [line.split()[-1] for line in told(launcher.run()[1]) if "pip" in line] == [
        "openinference-instrumentation-dspy",
        "openinference-instrumentation-groq",
    ]


def test_the_programs_own_instrumentor_replaces_ours(launcher):
    launcher.write("""
        import openai, untraced
        from opentelemetry.instrumentation.openai import OpenAIInstrumentor
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

        provider, exporter = TracerProvider(), InMemorySpanExporter()
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        OpenAIInstrumentor().instrument(tracer_provider=provider)
        untraced.openai()
        print([span.name for span in exporter.get_finished_spans()])
    """)
    output, _ = launcher.run()
    assert output == "['openai.chat']\n"
    launcher.assert_equals_ledger()
    assert b"openinference" not in launcher.all_bytes()


@pytest.mark.parametrize("set_up", ["", NO_INSTRUMENTORS + "import otel_agent_report as o; late = o.install"])
def test_the_programs_exporter_gets_no_prompt_that_it_would_not_have_got(launcher, set_up):
    launcher.write(f"""late = list\n{set_up}\n
import os, anthropic, untraced
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

early = anthropic.Anthropic()
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(formatter=lambda span: span.name)))
late()
with trace.get_tracer("app").start_as_current_span("request"):
    untraced.pydantic_ai()
    early.messages.create(model="claude-haiku-4-5", max_tokens=9, messages=untraced.user("private"))
print([name for name in os.environ if "CONTENT" in name])
""")
    output, _ = launcher.run()
    assert output == "request[]\n"
    launcher.assert_equals_ledger()
    assert launcher.report()["name"] == "request" and b"private" in launcher.all_bytes()


def test_a_framework_that_is_told_to_record_no_content_is_not_bypassed_through_its_client(launcher):
    launcher.write("""
        import openai, pydantic_ai, untraced
        pydantic_ai.Agent.instrument_all(pydantic_ai.InstrumentationSettings(include_content=False))
        untraced.pydantic_ai()
    """)
    launcher.run()
    launcher.assert_equals_ledger()
    assert b"A-1" not in launcher.all_bytes()


def test_install_traces_what_is_imported_and_obeys_any_familys_content_switch(launcher):
    launcher.write("""
        import openai, untraced, otel_agent_report
        otel_agent_report.install(instrument=True)
        otel_agent_report.install(instrument=True)
        untraced.openai()
    """)
    off = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "false"}
    _, errors = launcher.run(plain=True, **off)
    launcher.assert_equals_ledger()
    assert told(errors) == ["tracing openai with openinference-instrumentation-openai"]
    assert b"Which order" not in launcher.all_bytes()
