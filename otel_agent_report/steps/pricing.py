"""Noting what a step's cost will be worked out from."""

from collections.abc import Mapping
from typing import Any

from ..model.step import Step
from ..prices import Price, find_row
from .dialects.base import ParsedSpan

_RATES = {"input": "input", "output": "output", "cache_read": "cacheRead", "cache_write": "cacheWrite"}


class PriceLookup:
    def __init__(self, prices: Mapping[str, Price]) -> None:
        self._prices = prices
        self._by_model: dict[str, dict[str, Any] | None] = {}

    def add(self, parsed: ParsedSpan, step: Step) -> None:
        facts = step.facts
        if parsed.cost is not None:
            # Frameworks state 0 for a model that they have no price for; the user's own 0 means free.
            by_user = step.data.pop("costSource", None)
            if (cost := amount(parsed.cost)) is not None and (cost or by_user):
                facts["stated_cost"] = cost
        if self._prices and (price := self._price(parsed.model) or self._price(parsed.request_model)):
            facts["price"] = price
            if parsed.special_rate:
                facts["special_rate"] = True

    def _price(self, model: Any) -> dict[str, Any] | None:
        if not isinstance(model, str):
            return None
        if model not in self._by_model:
            row = find_row(self._prices, model)
            rates = {} if row is None else vars(self._prices[row])
            known = {_RATES[name]: rate for name, rate in rates.items() if rate is not None}
            self._by_model[model] = {"row": row, **known} if known else None
        return self._by_model[model]


def amount(value: Any) -> float | None:
    """*value* as dollars or seconds, if it can be either."""
    if value is None:
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < 1e9 else None
