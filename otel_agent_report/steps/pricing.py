"""Noting what a step's cost will be worked out from."""

from ..model.step import Step
from ..prices import PriceTable
from .dialects.base import ParsedSpan
from .messages.usage import amount


def add_price(parsed: ParsedSpan, step: Step, table: PriceTable | None) -> None:
    facts = step.facts
    if parsed.cost is not None:
        # Frameworks state 0 for a model that they have no price for; the user's own 0 means free.
        by_user = step.data.pop("costSource", None)
        if (cost := amount(parsed.cost)) is not None and (cost or by_user):
            facts["stated_cost"] = cost
    if parsed.special_rate:
        facts["special_rate"] = True
    if table is not None:
        names = (parsed.model, parsed.request_model, parsed.provider)
        if rates := table.rates(*(name if isinstance(name, str) else None for name in names)):
            facts["price"] = rates
