"""What one call cost."""

from ..prices import cost_usd
from .node import TreeNode

_LONG_CONTEXT_TOKENS = 200_000  # Several providers charge more from here on.
SMALLEST_CACHED_PROMPT = 1024  # Tokens. The large providers cache no shorter prompt.


def price_call(node: TreeNode) -> None:
    """The user's price wins over a cost that the span states; the two are never added."""
    data, facts = node.data, node.facts
    price = facts.get("price")
    embedded = data.get("embeddingTokens")
    prompt, completion = data.get("promptTokens", embedded), data.get("completionTokens")
    read, written = data.get("cachedTokens"), data.get("cacheWriteTokens")
    if price is not None and (cost := cost_usd(price, prompt, completion, read, written)) is not None:
        data.update(costUsd=cost, costSource="prices", price=price)
        may_be_cached = "omits_cache" in facts and read is None and (prompt or 0) >= SMALLEST_CACHED_PROMPT
        if "special_rate" in facts or (
            embedded is None
            and (
                (read and "cacheRead" not in price)
                or (written and "cacheWrite" not in price)
                or (may_be_cached and "cacheRead" in price)
                or prompt is None
                or prompt > _LONG_CONTEXT_TOKENS
                or completion is None
            )
        ):
            data["costApproximate"] = True
    elif "stated_cost" in facts:
        data.update(costUsd=round_cost(facts["stated_cost"]), costSource="stated")


def round_cost(dollars: float) -> float:
    return round(dollars, 12)
