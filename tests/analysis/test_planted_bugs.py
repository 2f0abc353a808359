"""Five bugs that raise nothing, in a real pydantic-ai agent, found from the commands' output alone."""

import re
from contextlib import suppress
from itertools import count
from uuid import uuid4

import pytest
from pydantic_ai import Agent, UsageLimitExceeded, UsageLimits
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.usage import RequestUsage
from step_records import answer, command
from support import App

from otel_agent_report import Price

SEARCH, TRACK = ("search", {"query": "returns"}), ("track", {"order": "A-1"})
TEST, READ = ("shell", {"command": "pytest"}), ("read", {"path": "db.py"})
TIDY = ("write", {"content": "db: x\n" * 50, "path": "config.yaml"})
CODING = [TEST, *(("read", {"path": f"m{n}.py"}) for n in range(12)), TIDY, *[TEST, READ] * 23]


def run_agent(app, name, calls, *, days=30, parcel="in Leeds", clock=False):
    script, ticks, files = iter(calls), count(), {}

    def model(messages, info):
        part = ToolCallPart(*call) if (call := next(script, None)) else TextPart("Done.")
        usage = RequestUsage(input_tokens=2000 + len(messages), cache_read_tokens=0 if clock else 1920)
        return ModelResponse([part], usage=usage)

    def instructions():
        return f"It is 10:00:0{next(ticks)}.\n" * clock + "Be kind."

    def search(query: str):
        return {"request_id": str(uuid4()), "text": f"Return within {days} days."}

    def track(order: str):
        return parcel

    def read(path: str):
        return f"# {path}"

    def write(content: str, path: str):
        files[path] = content

    def shell(command: str):
        return {"exit_code": len(files), "stderr": "KeyError: 'database'" * len(files), "took": next(ticks)}

    tools = [search, track, read, write, shell]
    agent = Agent(FunctionModel(model, model_name="m"), name=name, instructions=instructions, tools=tools)
    agent.instrument = InstrumentationSettings(tracer_provider=app.provider)
    with suppress(UsageLimitExceeded):
        agent.run_sync("Help?", usage_limits=UsageLimits(request_limit=60))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    prices = {"m": Price.per_1m(input=2, output=8, cache_read=0.2)}
    app = App(dir=tmp_path_factory.mktemp("planted") / "report", prices=prices, format="json")
    run_agent(app, "support", [SEARCH, TRACK])
    run_agent(app, "support", [SEARCH, TRACK], days=14)
    run_agent(app, "carrier", [TRACK], parcel={"error": "carrier API 503"})
    run_agent(app, "malformed", [("track", '{"order": "A')])
    run_agent(app, "clock", [SEARCH], clock=True)
    run_agent(app, "coder", CODING)
    app.provider.shutdown()
    return app.path


def test_findings_names_all_but_the_stale_document(folder):
    text = command("findings", folder).stdout
    assert "carrier API 503" in text and "track with arguments that are not valid JSON" in text
    assert '$0.0036. In one of them, line 1 of the system prompt changed: "It is 10:00:00."' in text
    assert "in circles with read, shell" in text and "cache it" not in text


def test_the_list_shows_which_runs_that_ended_well_have_signals(folder):
    conditions = ("signals=error_result", "signals=cacheBreaks", "outcome=ok")
    runs = answer("list", folder, *(f"--where={each}" for each in conditions))
    assert [run["name"] for run in runs["runs"]] == ["clock", "carrier"]
    assert re.search(r"ok .*error_result .*carrier", command("list", folder).stdout)


def test_grep_and_diff_find_the_stale_document(folder):
    assert command("grep", "14 days", folder).stdout.count("tool search output") == 1
    text = command("diff", "--dir", folder, "--where", "name=support").stdout
    assert "They part at tool search" in text and "within [+14+] days" in text


def test_show_leads_from_the_loop_to_the_turn_that_broke_the_configuration(folder):
    text = command("show", "--dir", folder, "--where", "name=coder").stdout
    assert re.search(r"write\(path=config.yaml.*\n15 .*KeyError: 'database'.*DIFFERS FROM TURN 1\n", text)
    assert "x23: the 2 calls from turn 15 again" in text
