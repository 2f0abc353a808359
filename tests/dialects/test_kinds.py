"""Which spans are model calls, tool calls, agents or a framework's internals."""

import pytest
from support import (
    agent_attributes,
    chat_attributes,
    nodes,
    outline,
    span,
    tool_attributes,
)
from weather import KIND, J, figures, only


def test_a_chat_that_names_the_tools_it_asked_for_keeps_its_counts(app):
    names = {"gen_ai.tool.name": "weather, weather", "gen_ai.tool.call.id": "c1, c2"}
    report = app.send(span(1, None, "chat m", 0, 1, chat_attributes(90, 9, **names))).report()
    assert (figures(report), report["data"]["toolCalls"]) == ((90, 9, None), 0)


def test_an_openinference_agent_has_its_stated_name(app):
    report = app.send(span(1, None, "guide.arun", 0, 1, {KIND: "AGENT", "agent.name": "guide"})).report()
    assert outline(report) == ["workflow guide", "  agent guide"]


def test_every_layer_of_an_mcp_call_is_one_tool(app):
    call = {"mcp.method.name": "tools/call"}
    report = app.send(
        span(5, 1, "MCP send tools/list", 0, 1, {"mcp.method.name": "tools/list"}),
        span(4, 3, "tools/call weather", 4, 5, call, remote=True),
        span(3, 2, "MCP send tools/call weather", 3, 6, call),
        span(2, 1, "execute_tool weather", 2, 7, tool_attributes("weather")),
        span(1, None, "guide", 0, 9, agent_attributes("guide")),
    ).report()
    assert only(report, "tool")["children"] == []
    assert only(report, "step")["data"]["plumbing"]


def test_runtimes_are_plumbing(app):
    delivery = {"messaging.operation": "process", "recipient_agent_class": "Manager", "message": "all so far"}
    report = app.send(
        span(2, 1, "autogen process Manager_1f.(1f)-A", 1, 2, delivery),
        span(3, 1, "AutoFunctionInvocationLoop", 3, 4),
        span(4, 1, "a2a.server.events.queue.Queue.close", 5, 6, scope="a2a-python-sdk"),
        span(1, None, "guide", 0, 9, agent_attributes("guide")),
    ).report()
    steps = [(node["name"], node["data"]["plumbing"]) for node in nodes(report, "step")]
    assert steps == [
        ("autogen process Manager", True),
        ("AutoFunctionInvocationLoop", True),
        ("Queue.close", True),
    ]
    assert "all so far" not in J(report)


def test_a_pending_span_is_no_step(app):
    pending = chat_attributes(**{"logfire.span_type": "pending_span"})
    app.send(span(2, 1, "chat m", 0, 0, pending), span(1, None, "chat m", 0, 1, chat_attributes(9, 9)))
    assert outline(app.report()) == ["workflow m", "  chat m"]


@pytest.mark.parametrize(
    ("scope", "name", "attributes", "kind"),
    [
        (
            "openinference.instrumentation.llama_index",
            "OpenAI._prepare_chat_with_tools",
            {"openinference.span.kind": "LLM"},
            "step",
        ),
        (
            "openinference.instrumentation.llama_index",
            "ReActAgent.run",
            {"openinference.span.kind": "CHAIN"},
            "agent",
        ),
        (
            "openinference.instrumentation.openai_agents",
            "handoff to b",
            {"openinference.span.kind": "TOOL"},
            "step",
        ),
        (
            "openinference.instrumentation.langchain",
            "agent",
            {"openinference.span.kind": "AGENT", "metadata": J({"langgraph_node": "agent"})},
            "step",
        ),
        (
            "openinference.instrumentation.langchain",
            "expert",
            {"openinference.span.kind": "CHAIN", "metadata": J({"lc_agent_name": "expert"})},
            "agent",
        ),
        ("gcp.vertex.agent", "execute_tool (merged)", tool_attributes("(merged tools)"), "step"),
        ("any", "create_agent a", {"gen_ai.operation.name": "create_agent"}, "step"),
        ("any", "evicted kind", {"llm.token_count.completion": 5}, "chat"),
        ("any", "chat m", {"gen_ai.request.model": "m"}, "chat"),
        ("any", "embed", {"llm.request.type": "embedding", "gen_ai.request.model": "e"}, "step"),
    ],
)
def test_spans_whose_stated_kind_misleads(app, scope, name, attributes, kind):
    app.send(span(2, 1, name, 1, 2, attributes, scope=scope), span(1, None, "a", 0, 9, agent_attributes()))
    assert nodes(app.report())[2]["kind"] == kind


@pytest.mark.parametrize(
    ("second", "kind"), [(("b", 2), "parallel"), (("a", 5), "loop"), (("b", 5), "agent")]
)
def test_adks_orchestrators_are_known_by_their_shape(app, second, kind):
    name, start = second
    inner = span(2, 1, "a", 1, 4, agent_attributes("a")), span(3, 1, "a", start, 8, agent_attributes(name))
    outer = span(1, None, "a", 0, 9, agent_attributes("team"), scope="gcp.vertex.agent")
    assert app.send(*inner, outer).report()["children"][0]["kind"] == kind


def test_a_doubled_agent_and_a_sub_agents_own_session(app):
    inner = agent_attributes("guide", **{"traceloop.span.kind": "workflow"})
    sub = agent_attributes("expert", **{"gen_ai.conversation.id": "inner"})
    outer = agent_attributes("guide", **{"gen_ai.conversation.id": "outer"})
    report = app.send(
        span(3, 2, "a", 2, 7, sub), span(2, 1, "a", 1, 8, inner), span(1, None, "a", 0, 9, outer)
    ).report()
    assert (outline(report), report["data"]["sessionId"]) == (
        ["workflow guide", "  agent guide", "    agent expert"],
        "outer",
    )
