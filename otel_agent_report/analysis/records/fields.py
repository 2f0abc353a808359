"""What the commands make of the fields of calls and runs."""

from typing import Any

from ..._times import stamp_of_ms
from ...model.run_fields import CALL_FIELDS, ROW_KEYS, RUN_FIELDS, SIGNAL_COUNTS
from ...model.signals import SIGNALS
from ...model.sums import Sum
from ...store.index_rows import Row

Entry = dict[str, Any]  # An object of a command's JSON, such as a run or a group of calls.

# `cost_usd` of a call is its own, and `run.cost_usd` is that of its run.
OF_RUN = {f"run.{field}": field for field in RUN_FIELDS}
BUILT_IN = frozenset((*CALL_FIELDS, *RUN_FIELDS, *OF_RUN, "day", "hour"))
_RUN_ONLY = RUN_FIELDS.keys() - CALL_FIELDS.keys() - {"tokens"}
# The sum that each figure follows from.
_SUMS = dict.fromkeys(("cost_usd", "cost_per_run"), "cost_usd") | dict.fromkeys(
    ("tokens", "input_tokens", "output_tokens", "tokens_per_run"), "tokens"
)
_PRICED = ("cost_usd", "cost_approximate", "calls_without_cost", "judging", "signals")


def is_run_only(field: str) -> bool:
    """Whether a call gets this field from its run."""
    return field in _RUN_ONLY or field.startswith("score.")


def depends_on_prices(field: str) -> bool:
    """Whether other prices can change this field of a run. Its signals include being over budget."""
    return OF_RUN.get(field, field) in _PRICED


def meta_name(field: str) -> str | None:
    """The meta that *field* stands for: `meta.tenant`, or a bare `tenant`, which is no built-in field."""
    return None if field in BUILT_IN or field.startswith("score.") else field.removeprefix("meta.")


def entry_of(row: Row) -> Entry:
    """An index row under the names of RUN_FIELDS."""
    entry = {"prompt_id": row["id"], "ts": stamp_of_ms(row["startedAt"])}
    entry |= {field: row[key] for field, key in ROW_KEYS.items() if key in row}
    signals = row.get("signals", {})
    entry |= {field: signals.get(key, 0) for field, key in SIGNAL_COUNTS.items()}
    if signals:
        entry["signals"] = [SIGNALS[key].name for key in signals if key in SIGNALS]
    if row.get("moreMeta"):
        entry["more_meta"] = row["moreMeta"]
    if judging := row.get("judging"):
        entry["judging"] = Sum.of_report(judging).as_entry() | {"duration_ms": judging["elapsedMs"]}
    return entry


def marked(entry: Entry, field: str, text: str) -> str:
    """*text* after the marks of its sum, if *field* is a figure of tokens or cost."""
    return Sum.of_entry(entry).mark(_SUMS[field], text) if field in _SUMS else text
