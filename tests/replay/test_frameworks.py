"""Real programs are recorded on the scripted model, and then replayed with that model stopped."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from browser import lacking
from support import ROOT, Folder, assert_outputs_agree, nodes, run_command

from otel_agent_report import agent, chat, load_run, replay, tool

NODE = Path(__file__).with_name("node")
QUESTION = {"role": "user", "content": "Where are A-1001 and A-9999?"}
SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}}


def tool_calls(report):
    return sorted((each["data"]["callId"], str(each["data"]["input"])) for each in nodes(report, "tool"))


def assert_is_free_replay(replayed, original):
    data = replayed["data"]
    assert (data["replayOf"], data["tokens"], data["costUsd"]) == (original["runId"], 0, 0)
    assert len(tool_calls(original)) == 2 and tool_calls(replayed) == tool_calls(original)
    assert data["lastReply"] == original["data"]["lastReply"]
    assert "replayOf" not in original["data"]


@pytest.mark.skipif(
    not all(map(find_spec, ("pydantic_ai", "langgraph", "agents"))), reason="needs frameworks"
)
def test_the_python_frameworks(scripted, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "examples"), prepend=os.pathsep)
    run_each = "import runpy, sys; [runpy.run_module(name, run_name='__main__') for name in sys.argv[1:]]"
    program = [sys.executable, "-c", run_each, "pydantic_ai_agent", "langgraph_agent", "openai_agents_sdk"]
    recorded = subprocess.run(program, cwd=tmp_path, capture_output=True, encoding="utf-8", check=True)
    scripted.stop()
    originals = (folder := Folder(tmp_path / "report")).reports()
    done = run_command(
        "replay", *(each["runId"] for each in originals), "--strict", "--", *program, cwd=tmp_path
    )
    assert (done.returncode, done.stdout) == (0, recorded.stdout), done.stderr
    assert done.stderr.endswith("Replayed 6 of 6 model calls; 0 differences; 0 never asked for.\n")
    for original, replayed in zip(originals, folder.reports()[3:], strict=True):
        assert_is_free_replay(replayed, original)
    assert_outputs_agree(folder)


def test_the_node_ai_sdk(scripted, tmp_path):
    if not (shutil.which("node") and (NODE / "node_modules").is_dir()):
        lacking("run `npm install` in tests/replay/node")
    program, folder = ["node", NODE / "agent.js"], Folder(tmp_path / "report")
    recorded = subprocess.check_output([*program, "first.jsonl"], cwd=tmp_path, encoding="utf-8")
    scripted.stop()
    run_command("import", "first.jsonl", cwd=tmp_path)
    ids = [report["runId"] for report in folder.reports()]
    done = run_command(
        "replay", *ids, "--strict", "--live-tools=all", "--", *program, "second.jsonl", cwd=tmp_path
    )
    assert (done.returncode, done.stdout, len(ids)) == (0, recorded, 6), done.stderr
    run_command("import", "second.jsonl", cwd=tmp_path)
    for original, replayed in zip(folder.reports()[:6], folder.reports()[6:], strict=True):
        assert_is_free_replay(replayed, original)


def get_order(call_id, arguments, app):
    with tool("get_order", arguments, call_id=call_id, tracer_provider=app.provider) as step:
        return step.result(json.dumps({"status": "shipped"}))


def with_chat_completions(app, streams):
    client = pytest.importorskip("openai").OpenAI().chat.completions
    tools = [{"type": "function", "function": {"name": "get_order", "parameters": SCHEMA}}]
    request = {"model": "m", "messages": [QUESTION], "tools": tools}
    while True:
        with chat(**request, tracer_provider=app.provider) as call:
            if streams:
                with client.stream(**request, stream_options={"include_usage": True}) as stream:
                    whole = call.response(stream.get_final_completion())
            else:
                whole = call.response(client.create(**request))
        yield whole.choices[0].finish_reason, whole.usage.to_dict()
        if not (reply := whole.choices[0].message).tool_calls:
            return
        request["messages"].append(reply.to_dict())
        for each in reply.tool_calls:
            result = get_order(each.id, each.function.arguments, app)
            request["messages"].append({"role": "tool", "tool_call_id": each.id, "content": result})


def with_responses(app, streams):
    client = pytest.importorskip("openai").OpenAI().responses
    tools = [{"type": "function", "name": "get_order", "parameters": SCHEMA}]
    request = {"model": "m", "instructions": "Be brief.", "input": [QUESTION], "tools": tools}
    while True:
        with chat(**request, tracer_provider=app.provider) as call:
            if streams:
                with client.stream(**request) as stream:
                    whole = call.response(stream.get_final_response())
            else:
                whole = call.response(client.create(**request))
        yield whole.status, whole.usage.to_dict()
        if whole.output_text:
            return
        request["input"] += [each.to_dict() for each in whole.output]
        for each in whole.output:
            result = get_order(each.call_id, each.arguments, app)
            request["input"].append(
                {"type": "function_call_output", "call_id": each.call_id, "output": result}
            )


def with_anthropic(app, streams):
    client = pytest.importorskip("anthropic").Anthropic().messages
    tools = [{"name": "get_order", "input_schema": SCHEMA}]
    request = {"model": "m", "system": "Be brief.", "messages": [QUESTION], "tools": tools, "max_tokens": 99}
    while True:
        with chat(**request, tracer_provider=app.provider) as call:
            if streams:
                with client.stream(**request) as stream:
                    whole = call.response(stream.get_final_message())
            else:
                whole = call.response(client.create(**request))
        yield whole.stop_reason, whole.usage.to_dict()
        if whole.stop_reason != "tool_use":
            return
        results = [
            {"type": "tool_result", "tool_use_id": each.id, "content": get_order(each.id, each.input, app)}
            for each in whole.content
        ]
        request["messages"] += [
            {"role": "assistant", "content": whole.content},
            {"role": "user", "content": results},
        ]


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("program", [with_chat_completions, with_responses, with_anthropic])
def test_a_providers_client(program, streams, scripted, app):
    with agent("support", tracer_provider=app.provider):
        recorded = list(program(app, not streams))
    scripted.stop()
    with (
        replay(load_run(app.path), strict=True, live_tools="get_order"),
        agent("support", tracer_provider=app.provider),
    ):
        assert list(program(app, streams)) == recorded
    original, replayed = app.reports()
    assert_is_free_replay(replayed, original)
