"""A pytest suite for an agent: `pytest examples/test_support_agent.py --agent-report`.

The last test fails, because the agent reads the whole handbook before it tracks the parcel.
"""

import pytest
import shop
from openai_loop import answer

from otel_agent_report import install

install(prices=shop.PRICES)


@pytest.mark.parametrize("order_id", ["A-1001", "A-9999"])
def test_an_answer_names_the_order_and_is_cheap(agent_run, order_id):
    assert order_id in answer(f"Where is {order_id}?")
    assert agent_run.cost_usd < 0.005


def test_the_parcel_is_tracked_straight_after_the_order_is_found(agent_run):
    answer("Where is A-1001?", [shop.get_order, shop.track_parcel, shop.search_policies])
    assert agent_run.tool_names[:2] == ["get_order", "track_parcel"]
