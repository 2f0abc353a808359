"""An OpenAI Agents SDK program, traced by OpenInference, with the SDK's own uploads off."""

import shop
from agents import Agent, Runner, function_tool, set_trace_processors
from model_server import choose_model
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

import otel_agent_report

set_trace_processors([])  # The default one sends every trace to OpenAI.

otel_agent_report.install(prices=shop.PRICES)
OpenAIAgentsInstrumentor().instrument()

# By default the SDK keeps the reason for a failure from both the model and the trace.
get_order = function_tool(shop.get_order, failure_error_function=lambda _, error: str(error))
support = Agent("support", instructions=shop.INSTRUCTIONS, model=choose_model(), tools=[get_order])
print(Runner.run_sync(support, shop.QUESTION).final_output)
