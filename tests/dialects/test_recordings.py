"""Recordings of real clients. `recordings/programs` makes them, against a scripted server."""

from pathlib import Path

import pytest
from support import Folder, assert_outputs_agree, nodes

from otel_agent_report.cli.main import main

RECORDINGS = Path(__file__).parent / "recordings"
FIGURES = ("promptTokens", "completionTokens", "cachedTokens", "cacheWriteTokens")
CLAUDE, OTHERS = (9600, 870, 4000, 600), (9000, 870, 4000, None)
NO_CACHE = (9000, 870, None, None)
# The figures of each call: when the reply comes whole, and then when it is streamed.
CONVERSATIONS = {
    "adk-gemini": (OTHERS,),
    "agentcore-strands": (CLAUDE,),
    "any_agent-tinyagent": (NO_CACHE,),
    "genkit-openai": (OTHERS,),
    "langchain-openllmetry": (CLAUDE, CLAUDE),
    "livekit-openai": (OTHERS,),
    "agents_sdk-openinference": (NO_CACHE, OTHERS),
    "anthropic-ai-sdk-5": (CLAUDE, CLAUDE),
    "anthropic-openinference": (CLAUDE, CLAUDE),
    "bedrock-ai-sdk-5": ((5600, 870, None, 600), CLAUDE),
    "bedrock-openinference": (CLAUDE, CLAUDE),
    "bedrock-openllmetry": (CLAUDE, CLAUDE),
    "bedrock-otel": (CLAUDE, CLAUDE),
    "gemini-ai-sdk-5": (OTHERS, OTHERS),
    "gemini-openinference": (OTHERS, OTHERS),
    "gemini-openllmetry": (OTHERS, OTHERS),
    "openai-ai-sdk-5": (NO_CACHE, OTHERS),
}
MODELS = ("gpt-5", "claude-sonnet-4-5", "claude-sonnet-4-6", "gemini-2.5-flash", "text-embedding-3-small")


@pytest.fixture
def imported(tmp_path):
    def run(name):
        prices = tmp_path / "prices.toml"
        rows = (f'["{model}"]\ninput = 2\noutput = 10\ncache_read = 1\ncache_write = 3\n' for model in MODELS)
        prices.write_text('unit = "per_1m"\n' + "".join(rows), encoding="utf-8")
        words = [
            "import",
            *RECORDINGS.glob(f"{name}.jsonl*"),
            "--dir",
            tmp_path / "report",
            "--prices",
            prices,
        ]
        assert main(list(map(str, words))) == 0
        assert_outputs_agree(folder := Folder(tmp_path / "report"))
        return folder

    return run


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_a_conversation_whole_and_streamed(name, imported):
    reports = [report for report in imported(name).reports() if report["data"]["chatCalls"]]
    for report, figures in zip(reports, CONVERSATIONS[name], strict=True):
        asking, answering = nodes(report, "chat")
        for data in (asking["data"], answering["data"]):
            assert tuple(data.get(field) or None for field in FIGURES) == figures
            assert data["costUsd"] and data.get("costApproximate", False) == ("cachedTokens" not in data)
        ((call,),) = (message["parts"] for message in asking["data"]["reply"])
        assert (call["type"], call["name"], call["arguments"]) == ("tool_call", "weather", {"city": "Oslo"})
        (tool,) = nodes(report, "tool")
        assert (tool["name"], tool["data"]["askedBy"]) == ("weather", asking["id"])
        if "promptDelta" in answering["data"]:  # Of the history, only the tool's result is new.
            (told,) = (each for each in answering["data"]["promptDelta"] if each.get("role") == "tool")
            assert answering["data"]["promptDelta"][-1] is told and len(answering["data"]["newMessages"]) == 1
        totals = report["data"]
        assert (totals["firstMessage"], totals["lastReply"]) == ("Weather in Oslo?", "Take an umbrella.")


@pytest.mark.parametrize("name", ["embeddings-openinference", "embeddings-openllmetry", "openai-ai-sdk-5"])
def test_an_embedding(name, imported):
    folder = imported(name)
    (record,) = (record for record in folder.records() if record["type"] == "embedding_call")
    assert (record["model"], record["embedding_tokens"], record["cost_usd"]) == (MODELS[-1], 12, 0.000024)
    assert nodes(folder.reports()[-1])[-1]["data"]["input"] == "Oslo"
    assert b"0.123456" not in folder.all_bytes()


def test_a_tool_that_awaits_approval_pauses_the_run(imported):
    assert imported("approval-pydantic-ai").report()["data"]["outcome"] == "paused"


@pytest.mark.parametrize(("name", "tool_name"), [("codex-cli", "exec_command"), ("gemini-cli", "read_file")])
def test_a_cli_whose_log_records_complete_its_spans(name, tool_name, imported):
    report = imported(name).report()
    chats, (tool,) = nodes(report, "chat"), nodes(report, "tool")
    assert [tuple(chat["data"].get(field) or None for field in FIGURES) for chat in chats] == [OTHERS, OTHERS]
    assert all(chat["durationMs"] >= 50 for chat in chats)  # The server takes so long to answer.
    assert tool["name"] == tool_name
    assert "oslo.txt" in str(tool["data"]["input"]) and "drizzle" in str(tool["data"]["output"])
    assert report["data"]["costUsd"] and "costApproximate" not in report["data"]
    assert (report["data"]["outcome"], report["data"]["signals"]) == ("ok", {})


def test_a_search_of_a_vector_database(imported):
    (search,) = (
        node for node in nodes(imported("chroma-openllmetry").report()) if "operation" in node["data"]
    )
    assert search["data"]["output"] == [
        {"id": "a", "score": 0, "content": "Wet."},
        {"id": "b", "score": 2, "content": "Dry."},
    ]
