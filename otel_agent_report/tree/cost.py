"""What one call cost."""

from collections.abc import Mapping
from typing import Any

from ..package_prices import Rates
from .node import TreeNode

_LONG_CONTEXT_TOKENS = 200_000  # Several providers charge more from here on.
SMALLEST_CACHED_PROMPT = 1024  # Tokens. The large providers cache no shorter prompt.


def price_call(node: TreeNode) -> None:
    """The user's price wins over a cost that the span states; the two are never added."""
    data, facts = node.data, node.facts
    if (price := facts.get("price")) is not None and (cost := cost_of(data, price, unstated(node))):
        data.update(cost)
    elif "stated_cost" in facts:
        data.update(costUsd=round_cost(facts["stated_cost"]), costSource="stated")
        if "is_share" in facts:
            data["costApproximate"] = True


def unstated(node: TreeNode) -> str | None:
    """What the call's counts leave out: a special `rate`, its `cache` reads, or its writes' `lifetime`."""
    if "special_rate" in node.facts:
        return "rate"
    if "omits_lifetime" in node.facts and "cacheWrite1hTokens" not in node.data:
        return "lifetime"
    may_be_cached = "omits_cache" in node.facts and node.data.get("promptTokens", 0) >= SMALLEST_CACHED_PROMPT
    return "cache" if may_be_cached and "cachedTokens" not in node.data else None


def cost_of(counts: Mapping[str, Any], rates: Rates, left_out: str | None) -> dict[str, Any] | None:
    """The cost fields of a call with these *counts*, named as in a report.

    None if no count is known, or if the rate for its output is missing.
    """
    get = counts.get
    embedded, completion = get("embeddingTokens"), get("completionTokens")
    prompt = get("promptTokens", embedded)
    if (prompt is None and completion is None) or (completion and "output" not in rates):
        return None
    if "tiers" in rates:
        rates = rates.copy()
        for start, higher in rates.pop("tiers"):
            if (prompt or 0) > start:
                rates |= higher
    read, written, searches = get("cachedTokens", 0), get("cacheWriteTokens", 0), get("webSearches", 0)
    for_an_hour = min(get("cacheWrite1hTokens", 0), written)
    plain = rates["input"]
    to_write = rates.get("cacheWrite", plain)
    per_million = (
        max((prompt or 0) - read - written, 0) * plain
        + read * rates.get("cacheRead", plain)
        + (written - for_an_hour) * to_write
        + for_an_hour * rates.get("cacheWrite1h", to_write)
        + (completion or 0) * rates.get("output", 0)
    )
    fees = rates.get("request", 0) + searches * rates.get("webSearch", 0)
    cost = {"costUsd": round_cost(per_million / 1e6 + fees), "costSource": "prices", "price": rates}
    if (
        "approximate" in rates
        or left_out == "rate"
        or (left_out == "cache" and "cacheRead" in rates)
        or (left_out == "lifetime" and "cacheWrite1h" in rates)
        or (read and "cacheRead" not in rates)
        or (written and "cacheWrite" not in rates)
        or (for_an_hour and "cacheWrite1h" not in rates)
        or (searches and "webSearch" not in rates)
        or (embedded is None and (prompt is None or completion is None))
        or (embedded is None and prompt > _LONG_CONTEXT_TOKENS and "source" not in rates)
    ):
        cost["costApproximate"] = True
    return cost


def round_cost(dollars: float) -> float:
    return round(dollars, 12)
