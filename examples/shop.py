"""The small shop that every example's agent works for: its instructions, data and tools."""

from pathlib import Path

PRICES = Path(__file__).with_name("prices.toml")
INSTRUCTIONS = "You are a shop's support agent. Look up each order before you speak of it. Be brief."
QUESTION = "Where are my orders A-1001 and A-9999?"

ORDERS = {
    "A-1001": {"item": "Ridgeline 2 tent", "status": "shipped", "tracking": "ZX-40417"},
    "A-1002": {"item": "Scree mid boots", "status": "shipped", "tracking": "ZX-40522"},
    "A-1003": {"item": "Gift card", "status": "sent by email"},
}


def get_order(order_id: str) -> dict:
    """Get an order's item and status."""
    if order_id not in ORDERS:
        raise LookupError(f"There is no order {order_id}")
    return ORDERS[order_id]


def track_parcel(order_id: str) -> str:
    """Get the carrier's latest scan of an order's parcel."""
    return f"{ORDERS[order_id]['tracking']} is out for delivery"  # A bug: gift cards have no parcel.


def search_policies(query: str) -> str:
    """Search the shop's policies."""
    # A waste: it returns the whole handbook, whatever the query.
    return "\n".join(
        f"Section {n}. Unused goods can be returned within 30 days, with a receipt." for n in range(150)
    )
