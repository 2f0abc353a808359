"""A pydantic-ai agent, traced by its own instrumentation."""

import shop
from model_server import choose_model
from pydantic_ai import Agent, ModelRetry

import otel_agent_report

otel_agent_report.install(prices=shop.PRICES)
Agent.instrument_all()

support = Agent(f"openai-chat:{choose_model()}", name="support", instructions=shop.INSTRUCTIONS)


@support.tool_plain
def get_order(order_id: str) -> dict:
    """Get an order's item and status."""
    try:
        return shop.get_order(order_id)
    except LookupError as error:
        raise ModelRetry(str(error)) from error


print(support.run_sync(shop.QUESTION).output)
