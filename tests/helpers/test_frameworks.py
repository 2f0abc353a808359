"""The helpers on functions that a real framework calls."""

import asyncio
import dataclasses
import sys
from typing import Annotated

import pytest
from support import nodes

from otel_agent_report import meta, tool, workflow

pytestmark = pytest.mark.usefixtures("quick_start")


@dataclasses.dataclass
class Deps:
    index_key: str = "private-value"


def inputs(app):
    return [node["data"]["input"] for node in nodes(app.report(), "tool")]


def test_pydantic_ai_reads_a_decorated_tool_whose_call_counts_once_without_its_context(app):
    pydantic_ai = pytest.importorskip("pydantic_ai")

    def forecast(ctx: pydantic_ai.RunContext[Deps], city: str) -> str:
        """The forecast."""

    assert pydantic_ai.Tool(tool(forecast)).tool_def == pydantic_ai.Tool(forecast).tool_def
    with pytest.raises(TypeError, match="directly on the function"):
        tool(pydantic_ai.Tool(forecast))
    forecaster = pydantic_ai.Agent("test", tools=[tool(forecast)], deps_type=Deps)
    forecaster.instrument = True
    asyncio.run(forecaster.run("Weather?", deps=Deps()))
    assert inputs(app) == [{"city": "a"}]
    assert b"private-value" not in app.all_bytes()


def test_the_agents_sdks_context_is_left_out(app):
    agents = pytest.importorskip("agents")

    def forecast(ctx, city: str, more: dict):
        """The forecast."""

    context = agents.RunContextWrapper(Deps())
    tool(forecast)(context, "Oslo", {"nested": [context, agents.Agent("a")]})
    assert inputs(app) == [{"city": "Oslo", "more": {"nested": ["<RunContextWrapper>", "<Agent>"]}}]
    with pytest.raises(TypeError, match="FunctionTool"):
        tool(agents.function_tool(forecast, strict_mode=False))


@pytest.fixture
def run_in_graph(app):
    """Has a LangGraph graph, traced by OpenInference, call a function as its tool."""
    instrumentor = pytest.importorskip("openinference.instrumentation.langchain").LangChainInstrumentor()
    from langchain_core.messages import AIMessage
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    def run(function):
        graph = StateGraph(MessagesState).add_node("tools", ToolNode([function])).add_edge(START, "tools")
        call = {"name": function.__name__, "args": {"city": "Oslo"}, "id": "c1"}
        graph.compile().invoke({"messages": [AIMessage("", tool_calls=[call])]})

    instrumentor.instrument(tracer_provider=app.provider)
    yield run
    instrumentor.uninstrument()


def test_helpers_work_before_an_instrumented_langchain_is_used(app, run_in_graph, monkeypatch):
    monkeypatch.delitem(sys.modules, "langchain_core.runnables.config")
    monkeypatch.delattr("langchain_core.runnables")
    with workflow("first"):
        meta(rows=3)
    assert app.report()["data"]["meta"] == {"rows": 3}


def test_meta_in_a_langgraph_tool_lands_on_that_tool(app, run_in_graph):
    def forecast(city: str):
        """The forecast."""
        meta(rows=3)

    run_in_graph(forecast)
    with workflow("around"):
        run_in_graph(forecast)
    assert [nodes(report, "tool")[0]["data"]["meta"] for report in app.reports()] == [{"rows": 3}] * 2


def test_a_decorated_langgraph_tool_counts_once_without_what_is_injected(app, run_in_graph):
    from langchain_core.runnables import RunnableConfig
    from langgraph.prebuilt import InjectedState, ToolRuntime

    @tool
    def forecast(
        city: str, runtime: ToolRuntime, config: RunnableConfig, state: Annotated[dict, InjectedState]
    ):
        """The forecast."""

    run_in_graph(forecast)
    (ours,) = [span for span in app.spans() if span.name == "execute_tool forecast"]
    assert ours.attributes["gen_ai.tool.call.arguments"] == '{"city":"Oslo"}'
    assert app.report()["data"]["toolCalls"] == 1


def test_a_reply_from_langchain_s_cache_spends_nothing(app, run_in_graph):
    from langchain_core.caches import InMemoryCache
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    reply = AIMessage("Hi", usage_metadata={"input_tokens": 10, "output_tokens": 2, "total_tokens": 12})
    model = GenericFakeChatModel(messages=iter([reply]), cache=InMemoryCache())
    with workflow("w", tracer_provider=app.provider):
        assert [model.invoke("Hello").content for _ in range(3)] == ["Hi"] * 3
    spent = [(each["data"]["tokens"], each["data"].get("costUsd")) for each in nodes(app.report(), "chat")]
    assert spent == [(12, None), (0, 0), (0, 0)]
