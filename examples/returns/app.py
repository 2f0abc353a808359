"""A shop's returns desk. It has no tracing code."""

import sys
from pathlib import Path

from pydantic_ai import Agent

PROMPT = "You help with returns. Look the order up, then email its return label."


def get_order(order_id: str) -> dict:
    """Get an order's item and its customer's address."""
    return {"item": "Ridgeline 2 tent", "email": f"customer{order_id[-2:]}@example.com"}


def send_label(order_id: str, email: str) -> dict:
    """Email the return label of an order."""
    with Path("outbox.txt").open("a") as outbox:  # Stands for the mail server.
        print(order_id, email, file=outbox)
    return {"error": "mailbox full"} if int(order_id[-2:]) % 2 else {"sent": True}


desk = Agent("openai-chat:gpt-4.1-mini", name="returns", instructions=PROMPT, tools=[get_order, send_label])

if __name__ == "__main__":
    print(desk.run_sync(sys.argv[1]).output)
