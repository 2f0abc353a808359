"""A LangGraph program that fails on one question of three, deep inside a tool."""

import shop
from langgraph_agent import build_graph
from openinference.instrumentation.langchain import LangChainInstrumentor

import otel_agent_report

otel_agent_report.install(prices=shop.PRICES)
LangChainInstrumentor().instrument()

graph = build_graph([shop.get_order, shop.track_parcel], handle_tool_errors=False)
for order_id in ("A-1001", "A-1003", "A-1002"):
    try:
        print(graph.invoke({"messages": [("user", f"Where is {order_id}?")]})["messages"][-1].content)
    except Exception:
        print("Sorry, something went wrong.")  # All that the customer, or the log, ever sees.
