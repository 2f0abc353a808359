"""A pytest suite that fails when an answer costs too much: `pytest examples/test_cost_gate.py`."""

import os
from contextlib import contextmanager

import pytest
import shop
from openai_loop import answer

from otel_agent_report import install, load_run, workflow

LIMIT_USD = float(os.environ.get("LIMIT_USD", "0.005"))


@contextmanager
def costing_at_most(limit_usd, name):
    processor = install(dir="report", prices=shop.PRICES)  # Calling it again changes nothing.
    with workflow(name, budget={"max_cost_usd": limit_usd}) as step:
        yield
    processor.force_flush()
    run = load_run("report", f"{step.span.get_span_context().trace_id:032x}")
    # An unknown cost must not pass for a low one.
    assert run.cost_usd is not None and not run.data.get("callsWithoutCost"), (
        "a call has no price or no usage"
    )
    assert run.cost_usd <= limit_usd, f"it cost ${run.cost_usd:.4f}; see {run.path / 'index.html'}"


@pytest.mark.parametrize("order_id", ["A-1001", "A-9999"])
def test_an_answer_names_the_order(order_id):
    with costing_at_most(LIMIT_USD, f"ask about {order_id}"):
        assert order_id in answer(f"Where is {order_id}?")
