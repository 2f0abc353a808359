"""Reading the fields that `--by` and `--where` take, from a call or from a run's entry."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from operator import methodcaller
from typing import Any

from ..._json import SORT_KEYS, to_text
from ..._times import stamp_of_ms
from ...load.runs import load_from
from ...model.run_fields import CALL_FIELDS, ROW_KEYS, RUN_FIELDS, SIGNAL_COUNTS
from ...model.signals import SIGNALS
from ...model.sums import Sum
from ...store.index_rows import Row
from .parse import Call

Entry = dict[str, Any]  # An object of a command's JSON, such as a run or a group of calls.
Reader = Callable[[Any], Any]  # Gives a field of a call or of an entry, or None.
TIME_PARTS = {"day": (10, ""), "hour": (13, ":00Z")}

# `cost_usd` of a call is its own, and `run.cost_usd` is that of its run.
OF_RUN = {f"run.{field}": field for field in RUN_FIELDS}
BUILT_IN = frozenset((*CALL_FIELDS, *RUN_FIELDS, *OF_RUN, *TIME_PARTS))
_RUN_ONLY = RUN_FIELDS.keys() - CALL_FIELDS.keys() - {"tokens"}
# The sum that each figure follows from.
_SUMS = dict.fromkeys(("cost_usd", "cost_per_run"), "cost_usd") | dict.fromkeys(
    ("tokens", "input_tokens", "output_tokens", "tokens_per_run"), "tokens"
)
_PRICED = ("cost_usd", "cost_approximate", "calls_without_cost", "judging", "signals")


def is_of_run(field: str) -> bool:
    """Whether a call gets this field from its run."""
    return field in _RUN_ONLY or field in OF_RUN or field.startswith("score.")


def depends_on_prices(field: str) -> bool:
    """Whether other prices can change this field of a run. Its signals include being over budget."""
    return OF_RUN.get(field, field) in _PRICED


def meta_name(field: str) -> str | None:
    """The meta that *field* stands for: `meta.tenant`, or a bare `tenant`, which is no built-in field."""
    return None if field in BUILT_IN or field.startswith("score.") else field.removeprefix("meta.")


def reader(field: str) -> Reader:
    name, meta = OF_RUN.get(field, field), meta_name(field)
    if name in TIME_PARTS:
        return lambda item: time_part(name, item.get("ts"))
    if name == "tokens":
        return _tokens
    if name in ("request", "answer"):
        return partial(_whole_text, name)
    if name.startswith("score."):
        return lambda item: _at(item.get("scores"), name.removeprefix("score."))
    if meta is None:
        return methodcaller("get", name)
    if meta != field:
        return lambda item: _at(item.get("meta"), meta)
    # Another program's log may have a field of this name.
    return lambda item: _at(item.get("meta"), meta) if (own := _at(item, field)) is None else own


def all_values_reader(field: str) -> Reader:
    """For a run's entry. It gives a list where the run has several values of this meta."""
    read, meta = reader(field), meta_name(field)

    def read_all(entry: Entry) -> Any:
        first, more = read(entry), _at(entry.get("more_meta"), meta or "")
        return first if more is None else more if first is None else [first, *more]

    return read if meta is None else read_all


def has_value(items: Iterable[Any], read: Reader) -> bool:
    return any(value is not None for value in map(read, items))


def label(value: Any) -> Any:
    """A list or an object becomes JSON text, so that any value can name a group."""
    return to_text(value, SORT_KEYS) if isinstance(value, list | dict) else value


def time_part(field: str, ts: str | None) -> str | None:
    """The `day` or the `hour` of a time."""
    width, suffix = TIME_PARTS[field]
    return ts and ts[:width] + suffix


def _tokens(item: Call | Entry) -> int | None:
    sent, received = item.get("input_tokens"), item.get("output_tokens")
    return sent if received is None else (sent or 0) + received


def _whole_text(field: str, item: Call | Entry) -> Any:
    """An index row has only the start of a long request or answer."""
    if isinstance(item, dict) and item.get(field, "").endswith("…"):
        with suppress(OSError, ValueError):  # Pruned meanwhile.
            return getattr(load_from(item["folder"], item["prompt_id"]), field)
    return item.get(field)


def _at(value: Any, path: str) -> Any:
    while isinstance(value, dict | Call):
        if (found := value.get(path)) is not None or "." not in path:  # A name may have dots of its own.
            return found
        name, _, path = path.partition(".")
        value = value.get(name)
    return None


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
