"""A LangGraph program, traced by OpenInference."""

import shop
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from model_server import choose_model
from openinference.instrumentation.langchain import LangChainInstrumentor

import otel_agent_report


def build_graph(tools, handle_tool_errors):
    model = ChatOpenAI(model=choose_model()).bind_tools(tools)

    def support(state):
        return {"messages": [model.invoke([("system", shop.INSTRUCTIONS), *state["messages"]])]}

    graph = StateGraph(MessagesState)
    graph.add_node(support)
    graph.add_node("tools", ToolNode(tools, handle_tool_errors=handle_tool_errors))
    graph.add_edge(START, "support")
    graph.add_conditional_edges("support", tools_condition)
    graph.add_edge("tools", "support")
    return graph.compile(name="support-graph")


if __name__ == "__main__":
    otel_agent_report.install(prices=shop.PRICES)
    LangChainInstrumentor().instrument()

    graph = build_graph([shop.get_order], handle_tool_errors=True)
    print(graph.invoke({"messages": [("user", shop.QUESTION)]})["messages"][-1].content)
