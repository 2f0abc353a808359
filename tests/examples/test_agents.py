"""Real frameworks on the scripted model server: each report equals what the server served."""

import json
import runpy
import sys
import threading
from importlib.util import find_spec

import pytest
from support import ROOT, nodes


def needs(*modules):
    return pytest.mark.skipif(not all(map(find_spec, modules)), reason=f"needs {', '.join(modules)}")


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("openai_loop.py", marks=needs("openai")),
        pytest.param("pydantic_ai_agent.py", marks=needs("pydantic_ai")),
        pytest.param("langgraph_agent.py", marks=needs("langgraph", "openinference")),
        pytest.param("openai_agents_sdk.py", marks=needs("agents", "openinference")),
    ],
)
def test_the_report_equals_the_ledger(run_example, server, name):
    outcome = run_example(name, OPENAI_BASE_URL=server.url, OPENAI_API_KEY="k")
    outcome.assert_equals_ledger()
    assert not any(server.ledger.values())  # With no OPENAI_MODEL, a key spends nothing.
    report = outcome.folder.report()
    data = report["data"]
    assert (data["outcome"], data["chatCalls"], data["toolErrors"]) == ("recovered", 2, 1)
    assert data["firstMessage"] == "Where are my orders A-1001 and A-9999?"
    assert data["lastReply"] == outcome.stdout.strip()
    uncached = data["promptTokens"] - data["cachedTokens"]
    assert data["costUsd"] == pytest.approx(
        (2 * uncached + 0.2 * data["cachedTokens"] + 8 * data["completionTokens"]) / 1e6
    )

    first, second = nodes(report, "chat")
    assert second["data"]["continues"] == first["id"]
    assert {item.get("role") for item in second["data"]["promptDelta"]}.isdisjoint(("system", "user"))
    calls = {call["data"]["input"]["order_id"]: call for call in nodes(report, "tool")}
    assert {call["data"]["askedBy"] for call in calls.values()} == {first["id"]}
    assert len({call["data"]["callId"] for call in calls.values()}) == 2
    assert "There is no order A-9999" in json.dumps(
        [calls["A-9999"]["error"], calls["A-9999"]["data"].get("output")]
    )


@needs("langchain", "openinference")
def test_with_no_code_at_all(run_example):
    run = (sys.executable, "-m", "otel_agent_report", "run", "--quiet", "--", sys.executable)
    outcome = run_example("no_code.py", before=run)
    outcome.assert_equals_ledger()
    assert outcome.folder.report()["name"] == "support"


@pytest.fixture
def server():
    with runpy.run_path(str(ROOT / "examples" / "model_server.py"))["ModelServer"]() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@needs("openai")
def test_the_usual_variables_choose_another_provider(run_example, server):
    outcome = run_example(
        "openai_loop.py", OPENAI_BASE_URL=server.url, OPENAI_API_KEY="k", OPENAI_MODEL="other"
    )
    outcome.assert_equals_ledger(server.ledger)
    first, _ = nodes(outcome.folder.report(), "chat")
    assert (first["data"]["model"], first["data"]["attempts"]) == ("other", 2)


@needs("openai")
def test_the_server_streams(app, server):
    from openai import OpenAI

    from otel_agent_report import chat

    create = chat(tracer_provider=app.provider)(
        OpenAI(base_url=server.url, api_key="k").chat.completions.create
    )
    messages = [{"role": "user", "content": "Hello"}]
    list(create(model="m", messages=messages, stream=True, stream_options={"include_usage": True}))
    data = app.report()["data"]
    assert (data["lastReply"], data["completionTokens"]) == (
        "Which order is this about?",
        server.ledger["output_tokens"],
    )
