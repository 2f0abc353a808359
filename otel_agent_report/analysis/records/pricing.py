"""Pricing records as they are read, and runs from their records."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from ..._times import ms_of_stamp
from ...model.step import OPEN_OUTCOMES
from ...model.sums import NAMES, Sum
from ...model_names import Model
from ...prices import PriceTable
from ...store.folder import Folder
from ...store.index_rows import Row
from ...tree.cost import cost_of
from ...tree.signals.cache_breaks import lost_usd
from .grouping import add_by_run, split_judging
from .parse import MODEL_CALL, TOOL_CALL, Call, call_of

_COUNTS = {field: name for field, name in NAMES.items() if field.endswith("_tokens")}
_COUNTS |= {"cache_write_1h_tokens": "cacheWrite1hTokens", "web_searches": "webSearches"}
_CALLS = ("chatCalls", "toolCalls", "embeddingCalls", "retrievals")
_COST_FIGURES = ("costUsd", "costApproximate", "callsWithoutCost")


def priced(call: Call, prices: PriceTable) -> Call:
    """A call whose model has no price keeps the cost that it has, as does one that was played back."""
    if call.type == TOOL_CALL or (call.replay_of and call.input_tokens == 0):
        return call
    record = call.record()
    get = record.get
    model = Model.of(get("model"), get("request_model"), get("provider"), get("host"))
    if not (rates := prices.rates(model, _start_ns(call.ts) if prices.auto else 0)):
        return call
    # Another program's log may have anything in the fields that parsing does not check.
    counts = {name: record[field] for field, name in _COUNTS.items() if type(get(field)) is int}
    if cost := cost_of(counts, rates, get("unstated")):
        record["cost_usd"], rates = cost["costUsd"], cost["price"]
        record.pop("cost_approximate", None)
        if "costApproximate" in cost:
            record["cost_approximate"] = True
    if isinstance(lost := get("cache_lost_tokens"), int):
        record["cache_lost_usd"] = lost_usd(rates, lost, counts.get("cacheWriteTokens"))
    return call_of(record)


def _start_ns(ts: str | None) -> int:
    return _minute_ns(ts[:16]) if ts else time.time_ns()


@lru_cache(maxsize=1024)
def _minute_ns(minute: str) -> int:
    """Prices change on the minute."""
    return ms_of_stamp(f"{minute}Z") * 10**6


def priced_rows(rows: Mapping[str, Row], batches: Iterable[list[Call]], prices: PriceTable) -> dict[str, Row]:
    """The *rows* with new costs: from their records where those tell all, else from their slow journals."""
    totals: defaultdict[str, Sum] = defaultdict(Sum)
    judging: defaultdict[str, Sum] = defaultdict(Sum)
    older: set[str] = set()  # An earlier release's records lack the host.
    for batch in batches:
        calls = [priced(call, prices) for call in batch]
        add_by_run(totals, calls)
        add_by_run(judging, split_judging(calls)[1])
        older.update(call.run for call in calls if call.type == MODEL_CALL and call.instrumentation is None)
    found = {}
    for run_id, row in rows.items():
        total = totals[run_id]
        is_whole = all(total.figures.get(calls, 0) == row.get(calls, 0) for calls in _CALLS)
        needs_tree = row["outcome"] in OPEN_OUTCOMES or "costBudget" in row or "background" in row
        if is_whole and not (needs_tree or run_id in older):
            found[run_id] = _with_cost(row, total)
            if "judging" in row:
                found[run_id]["judging"] = _with_cost(row["judging"], judging[run_id])
        else:
            found[run_id] = _from_journal(row, prices)
    return found


def _from_journal(row: Row, prices: PriceTable) -> Row:
    from ...recorder.reader import read_row  # Slow to import, and seldom needed.

    try:
        new = read_row(Folder(row["folder"]), row["id"], prices)
    except (OSError, ValueError):  # Pruned meanwhile, or damaged.
        new = None
    return new | {"folder": row["folder"]} if new else row


def _with_cost(figures: Row, total: Sum) -> Row:
    new = total.as_report()
    kept = {name: figure for name, figure in figures.items() if name not in _COST_FIGURES}
    return kept | {name: new[name] for name in _COST_FIGURES if name in new}
