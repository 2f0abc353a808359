"""Pricing records as they are read."""

from typing import Any

from ...prices import PriceTable, cost_usd
from ...tree.signals.cache_breaks import lost_usd
from .batch import RecordBatch
from .parse import TOOL_CALL

_NAMES = ("model", "request_model", "provider")
_COUNTS = ("input_tokens", "embedding_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")


def priced(batch: RecordBatch, prices: PriceTable) -> RecordBatch:
    """A record whose model has no row keeps the cost that it has."""
    for record in batch.records:
        if record["type"] != TOOL_CALL and (rates := prices.rates(*_typed(record, _NAMES, str))):
            prompt, embedded, *others = _typed(record, _COUNTS, int)
            if (cost := cost_usd(rates, embedded if prompt is None else prompt, *others)) is not None:
                record["cost_usd"] = cost
            if isinstance(lost := record.get("cache_lost_tokens"), int):
                record["cache_lost_usd"] = lost_usd(rates, lost, written=others[-1])
    return RecordBatch(batch.records)


def _typed(record: dict[str, Any], fields: tuple[str, ...], kind: type) -> list[Any]:
    """Another program's log may have anything in the fields that parsing does not check."""
    return [value if isinstance(value := record.get(field), kind) else None for field in fields]
