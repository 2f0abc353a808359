"""What one call cost."""

from .node import TreeNode

_LONG_CONTEXT_TOKENS = 200_000  # Several providers charge more from here on.


def price_call(node: TreeNode) -> None:
    """The user's price wins over a cost that the span states; the two are never added."""
    data, facts = node.data, node.facts
    price = facts.get("price")
    if price is not None and ("promptTokens" in data or "completionTokens" in data):
        prompt, read, written = (
            data.get(name, 0) for name in ("promptTokens", "cachedTokens", "cacheWriteTokens")
        )
        per_million = (
            max(prompt - read - written, 0) * price["input"]
            + read * price.get("cacheRead", price["input"])
            + written * price.get("cacheWrite", price["input"])
            + data.get("completionTokens", 0) * price["output"]
        )
        data.update(costUsd=round_cost(per_million / 1e6), costSource="prices", price=price)
        if (
            (read and "cacheRead" not in price)
            or (written and "cacheWrite" not in price)
            or prompt > _LONG_CONTEXT_TOKENS
            or "special_rate" in facts
            or not ("promptTokens" in data and "completionTokens" in data)
        ):
            data["costApproximate"] = True
    elif "stated_cost" in facts:
        data.update(costUsd=round_cost(facts["stated_cost"]), costSource="stated")


def round_cost(dollars: float) -> float:
    return round(dollars, 12)
