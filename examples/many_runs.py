"""Many runs of an agent with three tools, one of which wastes tokens: `python many_runs.py [RUNS]`."""

import sys

import shop
from model_server import MODEL as SCRIPTED
from openai_loop import MODEL, answer

from otel_agent_report import install, workflow

install(prices=shop.PRICES)

runs = int(sys.argv[1]) if sys.argv[1:] else 30 if MODEL == SCRIPTED else 5  # A real model costs money.
for number in range(runs):
    with workflow("answer-customer", session_id=f"chat-{number}"):
        question = f"Where is A-100{1 + number % 2}, and can I return it?"
        answer(question, [shop.get_order, shop.search_policies, shop.track_parcel])
print(f"Answered {runs} questions.")
